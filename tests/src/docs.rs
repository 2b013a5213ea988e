//! Every sample in the README and the manual is a doctest.

macro_rules! pages {
    ($($name:ident $path:literal)+) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )+

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),+];
    };
}

pages! {
    readme "README.md"
    accelerate "docs/accelerate.md"
    accuracy "docs/accuracy.md"
    architecture "docs/architecture.md"
    compatibility "docs/compatibility.md"
    databases "docs/databases.md"
    default_model "docs/default-model.md"
    dgl_and_pyg "docs/dgl-and-pyg.md"
    edges "docs/edges.md"
    formats "docs/formats.md"
    from_pyg "docs/from-pyg.md"
    functions "docs/functions.md"
    gpu "docs/gpu.md"
    graph_structure "docs/graph-structure.md"
    graphs "docs/graphs.md"
    layers "docs/layers.md"
    messages "docs/messages.md"
    onnx "docs/onnx.md"
    performance "docs/performance.md"
    molecules "docs/molecules.md"
    program "docs/program.md"
    python "docs/python.md"
    tasks "docs/tasks.md"
    tensors "docs/tensors.md"
    trees "docs/trees.md"
    typed_graphs "docs/typed-graphs.md"
    verdict "docs/verdict.md"
}

/// The tutorial's samples are parts of one program.
#[cfg(doctest)]
#[doc = concat!("```\n", include_str!("../../crates/sinew/examples/tutorial.rs"), "```")]
mod tutorial {}

#[test]
fn the_tutorials_samples_make_up_its_example() {
    let (_, program) = include_str!("../../crates/sinew/examples/tutorial.rs")
        .split_once("\n\n")
        .unwrap();
    let blocks = include_str!("../../docs/tutorial.md")
        .split("```rust\n")
        .skip(1);
    assert_eq!(
        Vec::from_iter(blocks.map(|block| block.split_once("```").unwrap().0)).join("\n"),
        program
    );
}

#[test]
fn every_page_is_listed() {
    for page in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap() {
        let path = format!("docs/{}", page.unwrap().file_name().display());
        assert!(
            !path.ends_with(".md") || path == "docs/tutorial.md" || PAGES.contains(&path.as_str()),
            "the samples in {path} are not tested"
        );
    }
}

#[test]
fn the_readme_shows_the_karate_example_as_it_is() {
    let (_, program) = include_str!("../../crates/sinew/examples/karate.rs")
        .split_once("\n\n")
        .unwrap();
    assert!(include_str!("../../README.md").contains(program));
}
