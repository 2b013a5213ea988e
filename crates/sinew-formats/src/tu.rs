//! TU folders: `NAME_A.txt`, `NAME_graph_indicator.txt`, and optional labels and attributes. Ids count from 1.

use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::internal::{ColumnExt, Draft, TableExt, check_implied, next_number};
use sinew_table::{DataColumn, Role, Table};

use crate::files::file_names;
use crate::numeric::{NumberGrid, existing, for_each_row, required};

/// The names of the TU sets in a folder.
pub fn sets(folder: &Path) -> Vec<String> {
    let set = |name: &String| {
        name.trim_end_matches(".gz")
            .strip_suffix("_A.txt")
            .map(str::to_owned)
    };
    let mut sets: Vec<_> = file_names(folder).iter().filter_map(set).collect();
    sets.dedup();
    sets
}

pub fn read(folder: &Path) -> Result<Draft> {
    let sets = sets(folder);
    let [name] = &sets[..] else {
        bail!(
            Format,
            "a TU folder has one file called NAME_A.txt, but this has {}",
            sets.len()
        );
    };
    let file = |part: &str| folder.join(format!("{name}_{part}.txt"));
    let matrix = |part: &str| {
        existing(file(part))
            .map(|path| NumberGrid::read(&path))
            .transpose()
    };

    let mut graph_of = Vec::new();
    let indicator = required(file("graph_indicator"))?;
    for_each_row(&indicator, |[graph]| {
        ensure!(graph > 0, Format, "graphs are numbered from 1, not 0");
        graph_of.push(next_number(graph - 1)?);
        Ok(())
    })?;
    let nodes = graph_of.len();
    let mut src = Vec::new();
    let mut dst = Vec::new();
    for_each_row(&required(file("A"))?, |ends: [usize; 2]| {
        for (node, list) in ends.into_iter().zip([&mut src, &mut dst]) {
            ensure!(
                (1..=nodes).contains(&node),
                OutOfRange,
                "node {node} is out of range: the nodes are 1 to {nodes}"
            );
            list.push(next_number(node - 1)?);
        }
        let [from, to] = ends;
        ensure!(
            graph_of[from - 1] == graph_of[to - 1],
            Format,
            "nodes {from} and {to} are in different graphs"
        );
        Ok(())
    })?;

    let mut draft = Draft::new(Table::of(DataColumn::numbered(1, nodes)), src, dst);
    for (table, level) in [(&mut draft.nodes, "node"), (&mut draft.edges, "edge")] {
        if let Some(labels) = matrix(&format!("{level}_labels"))? {
            labels
                .columns(&format!("{level}_label"))
                .try_for_each(|column| table.push(column.with_role(Role::Categorical)))?;
        }
        if let Some(attributes) = matrix(&format!("{level}_attributes"))? {
            table.push(attributes.block(&format!("{level}_attributes"))?)?;
        }
    }

    // Sets for regression keep their targets as graph attributes.
    let labels = matrix("graph_labels")?;
    let attributes = matrix("graph_attributes")?;
    let columns: Vec<_> = match (&labels, &attributes) {
        (Some(labels), _) => labels
            .labels()
            .chain(attributes.iter().flat_map(|all| all.columns("attribute")))
            .collect(),
        (None, _) => attributes.iter().flat_map(NumberGrid::labels).collect(),
    };
    let mentioned = graph_of.iter().max().map_or(0, |&last| last as usize + 1);
    check_implied("graphs", mentioned, nodes).map_err(|error| error.in_file(&indicator))?;
    let mut graphs = Table::of(DataColumn::numbered(1, mentioned));
    columns
        .into_iter()
        .try_for_each(|column| graphs.push(column))?;
    draft.group(&graph_of, graphs)?;
    Ok(draft)
}
