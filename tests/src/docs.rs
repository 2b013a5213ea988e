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
    accuracy "docs/accuracy.md"
    compatibility "docs/compatibility.md"
    formats "docs/formats.md"
    gpu "docs/gpu.md"
    performance "docs/performance.md"

    architecture "docs/internals/architecture.md"
    storage "docs/internals/storage.md"
    testing "docs/internals/testing.md"

    commands "docs/program/commands.md"
    databases "docs/program/databases.md"
    edges "docs/program/edges.md"
    models "docs/program/models.md"
    molecules "docs/program/molecules.md"
    report "docs/program/report.md"
    scripts "docs/program/scripts.md"
    tables "docs/program/tables.md"
    training "docs/program/training.md"

    accelerate "docs/python/accelerate.md"
    package "docs/python/package.md"

    dgl_and_pyg "docs/rust/dgl-and-pyg.md"
    files "docs/rust/files.md"
    functions "docs/rust/functions.md"
    graph_structure "docs/rust/graph-structure.md"
    graphs "docs/rust/graphs.md"
    layers "docs/rust/layers.md"
    messages "docs/rust/messages.md"
    onnx "docs/rust/onnx.md"
    tasks "docs/rust/tasks.md"
    tensors "docs/rust/tensors.md"
    trees "docs/rust/trees.md"
    typed_graphs "docs/rust/typed-graphs.md"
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
    let blocks = include_str!("../../docs/rust/tutorial.md")
        .split("```rust\n")
        .skip(1);
    assert_eq!(
        Vec::from_iter(blocks.map(|block| block.split_once("```").unwrap().0)).join("\n"),
        program
    );
}

/// The Markdown files in a folder of the repository and below it.
#[cfg(test)]
fn pages_in(folder: &str) -> Vec<String> {
    let root = std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let mut pages = Vec::new();
    for entry in std::fs::read_dir(root.join(folder)).unwrap() {
        let path = format!("{folder}/{}", entry.unwrap().file_name().display());
        if root.join(&path).is_dir() {
            pages.extend(pages_in(&path));
        } else if path.ends_with(".md") {
            pages.push(path);
        }
    }
    pages
}

#[test]
fn every_page_is_listed() {
    for path in pages_in("docs") {
        assert!(
            path == "docs/rust/tutorial.md" || PAGES.contains(&path.as_str()),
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
