//! Training and predicting, from tables in memory.

mod columns;
mod databases;
mod known_labels;
mod learning;
mod models;
mod ranks;
mod rare_classes;
mod resuming;
mod search;
mod verdict;

use std::ops::ControlFlow::Continue;

use sinew_formats::{GraphData, ReadOptions};
use sinew_storage::{Result, Rng};
use sinew_table::{DataColumn, Role, Table};
use sinew_tasks::{Effort, Model, Report, Roles, TrainOptions, train};

fn try_fit(data: &GraphData, roles: &Roles, options: &TrainOptions) -> Result<(Model, Report)> {
    train(data, roles, options, |_| Continue(()))
}

fn fit(data: &GraphData, roles: &Roles, options: &TrainOptions) -> (Model, Report) {
    try_fit(data, roles, options).unwrap()
}

fn quick() -> TrainOptions {
    TrainOptions::new()
        .effort(Effort::Quick)
        .hidden(8)
        .epochs(3)
        .baselines(false)
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

#[track_caller]
fn assert_warns(warnings: &[String], words: &str) {
    assert!(
        warnings.iter().any(|warning| warning.contains(words)),
        "{warnings:?} lack {words:?}"
    );
}

fn bits(model: &Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    sinew_io::save_to(&mut bytes, model).unwrap();
    bytes
}

fn numbers(name: &str, rows: usize, cell: impl FnMut(usize) -> f64) -> DataColumn {
    DataColumn::from_numbers(name, (0..rows).map(cell))
}

fn texts<T: AsRef<str>>(name: &str, rows: usize, cell: impl FnMut(usize) -> T) -> DataColumn {
    DataColumn::from_texts(name, (0..rows).map(cell))
}

/// Nodes are numbered from 0. Edges have a column `w`.
fn graph(edges: &[(usize, usize)], columns: Vec<DataColumn>, options: &ReadOptions) -> GraphData {
    let count = edges.len();
    let edges = [
        numbers("from", count, |edge| edges[edge].0 as f64),
        numbers("to", count, |edge| edges[edge].1 as f64),
        numbers("w", count, |edge| 1.0 + (edge % 3) as f64),
    ];
    let ids = numbers("id", columns[0].num_rows(), |node| node as f64);
    let nodes = Table::new([ids].into_iter().chain(columns)).unwrap();
    GraphData::from_tables(&Table::new(edges).unwrap(), Some(&nodes), options).unwrap()
}

/// A path through all rows.
fn path(columns: Vec<DataColumn>) -> GraphData {
    let edges: Vec<_> = (1..columns[0].num_rows())
        .map(|node| (node - 1, node))
        .collect();
    graph(&edges, columns, &ReadOptions::new())
}

/// Even and odd nodes, whose feature `x` is their label plus noise. With `alike`, edges join equal labels only.
fn groups(nodes: usize, noise: f64, alike: bool, options: &ReadOptions) -> GraphData {
    let mut rng = Rng::new(1);
    let mut edge = |from: usize| {
        (
            from,
            if alike {
                2 * rng.below(nodes / 2) + from % 2
            } else {
                rng.below(nodes)
            },
        )
    };
    let edges: Vec<_> = (0..6 * nodes).map(|at| edge(at % nodes)).collect();
    let columns = vec![
        texts("parity", nodes, |node| ["even", "odd"][node % 2]).with_role(Role::Label),
        numbers("x", nodes, |node| (node % 2) as f64 + noise * rng.normal())
            .with_role(Role::Numeric),
    ];
    graph(&edges, columns, options)
}

/// Chains of three like atoms, whose label follows from their bonds alone. Every tenth is one atom with no bond.
fn molecules(count: usize, label: impl Fn(usize) -> f64) -> GraphData {
    let size = |molecule: usize| if molecule % 10 == 9 { 1 } else { 3 };
    let owners: Vec<usize> = (0..count)
        .flat_map(|molecule| vec![molecule; size(molecule)])
        .collect();
    let bonded: Vec<usize> = (1..owners.len())
        .filter(|&atom| owners[atom] == owners[atom - 1])
        .collect();
    let edges = Table::new([
        numbers("from", bonded.len(), |bond| (bonded[bond] - 1) as f64),
        numbers("to", bonded.len(), |bond| bonded[bond] as f64),
        texts("bond", bonded.len(), |bond| {
            ["single", "double"][owners[bonded[bond]] % 2]
        })
        .with_role(Role::Categorical),
    ]);
    let nodes = Table::new([
        numbers("atom", owners.len(), |atom| atom as f64),
        numbers("molecule", owners.len(), |atom| owners[atom] as f64),
        texts("element", owners.len(), |_| "C").with_role(Role::Categorical),
    ]);
    let ids = numbers("id", count, |molecule| molecule as f64);
    let graphs = Table::new([ids, numbers("y", count, label).with_role(Role::Label)]).unwrap();
    let atoms = GraphData::from_tables(&edges.unwrap(), Some(&nodes.unwrap()), &ReadOptions::new());
    atoms.unwrap().into_graphs("molecule", &graphs).unwrap()
}
