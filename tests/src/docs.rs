//! Every Rust sample in the README and the manual is a doctest, and every link leads somewhere.

#[cfg(test)]
use std::{fs, path::Path};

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
    distributed "docs/program/distributed.md"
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

#[cfg(test)]
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The Markdown files in a folder of the repository and below it.
#[cfg(test)]
fn pages_in(folder: &str) -> Vec<String> {
    let root = Path::new(ROOT);
    let mut pages = Vec::new();
    for entry in fs::read_dir(root.join(folder)).unwrap() {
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
fn the_readme_links_to_every_page() {
    for path in pages_in("docs") {
        assert!(
            include_str!("../../README.md").contains(&format!("]({path})")),
            "the README has no link to {path}"
        );
    }
}

/// The anchor that GitHub gives a line of Markdown, if it is a heading.
#[cfg(test)]
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim();
    let title = title.to_lowercase().replace(' ', "-");
    Some(title.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', ""))
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut pages = pages_in("docs");
    pages.extend(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(String::from));
    for page in pages {
        let path = Path::new(ROOT).join(&page);
        let text = fs::read_to_string(&path).unwrap();
        // Code is inside an odd number of backticks, and may look like a link.
        let prose = String::from_iter(text.split('`').step_by(2));
        let links = prose.split("](").skip(1);
        let links = links.map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.clone(),
                _ => path.with_file_name(file),
            };
            assert!(target.exists(), "{page}: {link} leads to no file");
            if !heading.is_empty() {
                let text = fs::read_to_string(target).unwrap();
                assert!(
                    text.lines().filter_map(anchor).any(|it| it == heading),
                    "{page}: {link} leads to no heading"
                );
            }
        }
    }
}
