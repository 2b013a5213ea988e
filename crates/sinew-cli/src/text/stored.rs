//! Describing a file that the library saved.

use indicatif::HumanBytes;

use super::number::counted;
use super::{Facts, Grid, Spelling};
use crate::stored::{CHECKPOINT, Contents, Entry, Size};

pub fn summary(contents: &Contents, spelling: &dyn Spelling) -> String {
    let mut facts = Facts::default();
    facts.add(
        "Holds",
        format!("{}, in {}", contents.holds, HumanBytes(contents.bytes)),
    );
    if let Some(Size {
        graphs,
        nodes,
        edges,
    }) = contents.size
    {
        facts.add(
            "Size",
            [
                counted(graphs, "graph"),
                counted(nodes, "node"),
                counted(edges, "directed edge"),
            ]
            .join(", "),
        );
    }
    if contents.holds == CHECKPOINT {
        facts.add(
            "Use",
            format!(
                "the command that wrote it goes on from it with {}",
                spelling.option("resume", Some("true"))
            ),
        );
    }
    if contents.entries.is_empty() {
        return facts.to_string();
    }
    let rows = contents.entries.iter().map(row);
    let grid = Grid::new(["Tensor", "Type", "Shape", ""], 4, rows);
    format!("{facts}\n{grid}")
}

fn row(entry: &Entry) -> Vec<String> {
    vec![
        entry.name.clone(),
        entry.dtype.map_or("graph", |dtype| dtype.name()).into(),
        entry.shape.to_string(),
        entry.group.unwrap_or_default().into(),
    ]
}
