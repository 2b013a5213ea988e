//! Describing graphs with several node types or relations.

use sinew::Result;
use sinew::io::{DataColumn, Role, Table, TypedData};

use super::number::{count, counted};
use super::{Facts, Grid, list, names, shorten};

const MAX_NAME: usize = 60;

pub fn summary(data: &TypedData) -> Result<String> {
    let index = data.index();
    let mut types = Grid::new(["Node type", "Columns", "Nodes"], 2, []);
    for name in index.schema().node_types() {
        types.rows.push(row(name, data.nodes(name)?));
    }
    let mut relations = Grid::new(["Relation", "Columns", "Edges"], 2, []);
    for relation in index.schema().relations() {
        relations
            .rows
            .push(row(relation.key(), data.edges(relation.key())?));
    }
    let mut facts = Facts::default();
    facts.add(
        "Size",
        format!(
            "{}, {}, {}",
            counted(data.num_graphs(), "graph"),
            counted(index.schema().node_types().len(), "node type"),
            counted(index.schema().relations().len(), "relation")
        ),
    );
    if data.graphs().columns().len() > 1 {
        facts.add("Graph columns", columns(data.graphs()));
    }
    Ok(format!(
        "{facts}\n{types}\n{relations}\nThe other commands need one node type and one relation. The library reads this with read_typed_graphs.\n"
    ))
}

fn row(name: &str, table: &Table) -> Vec<String> {
    vec![
        shorten(name, MAX_NAME).into(),
        columns(table),
        count(table.num_rows()),
    ]
}

/// Such as `feat[128] (numeric), year`.
fn columns(table: &Table) -> String {
    let describe = |column: &DataColumn| {
        let mut text = shorten(column.name(), MAX_NAME).into_owned();
        if column.width() > 1 {
            text += &format!("[{}]", column.width());
        }
        if let Some(role) = column
            .role()
            .map(names::role)
            .filter(|&role| role != column.name())
        {
            text += &format!(" ({role})");
        }
        text
    };
    let shown = table
        .columns()
        .iter()
        .filter(|column| column.role() != Some(Role::Id));
    list(Vec::from_iter(shown.map(describe)))
}
