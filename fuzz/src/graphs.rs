//! Reading graphs, and checking that what was read holds together.

use std::path::Path;

use sinew::database::{is_database, read_database};
use sinew::io::{
    Format, GraphData, ReadOptions, Table, TypedData, WriteOptions, load_from, read_graphs,
    read_typed_graphs, save_to, write_graphs,
};

use crate::{Folder, split_files};

/// Reads an input that is one file of this name. Its length picks the direction.
pub fn read_file(name: &str, input: &[u8]) {
    let folder = Folder::new(&[(name, input)]);
    let options = if input.len() % 4 == 0 {
        ReadOptions::new().directed(true)
    } else {
        ReadOptions::new()
    };
    read(&folder.join(name), &options);
}

/// Reads an input of several files, below a line of options such as `directed weight=3`. The edges are the file
/// whose name starts with `edges`, or else the folder; `nodes` and `bags` are joined to them.
pub fn read_files(input: &[u8]) {
    let (head, files) = split_files(input);
    let folder = Folder::new(&files);
    let find = |start| {
        files
            .iter()
            .find(|(name, _)| name.starts_with(start))
            .map(|(name, _)| folder.join(name))
    };
    let mut options = String::from_utf8_lossy(head)
        .split(' ')
        .fold(ReadOptions::new(), with_option);
    options = find("nodes").into_iter().fold(options, ReadOptions::nodes);
    options = find("bags").into_iter().fold(options, ReadOptions::sparse);
    read(&find("edges").unwrap_or(folder.path().to_owned()), &options);
}

fn with_option(options: ReadOptions, word: &str) -> ReadOptions {
    match word.split_once('=').unwrap_or((word, "")) {
        ("directed", value) => options.directed(value != "0"),
        ("weight", column) => options.weight(column),
        ("id", column) => options.id(column),
        ("ends", column) => options.ends(column, "1"),
        ("header", value) => options.edge_header(value != "0").node_header(value != "0"),
        ("comma", value) => options.decimal_comma(value != "0"),
        ("comments", value) => options.comments(value != "0"),
        ("day", value) => options.day_first(value != "0"),
        ("encoding", label) => options.encoding(label),
        ("matrix", _) => options.format(Format::Matrix),
        ("time", column) => options.time(column),
        ("smiles", column) => options.smiles(column),
        ("relation", column) => options.relation(column),
        ("types", names) => options.node_types(names.split(',')),
        ("unlabelled", values) => options.unlabelled(values.split(',')),
        ("unlisted", action) => action
            .parse()
            .into_iter()
            .fold(options, ReadOptions::unlisted),
        _ => options,
    }
}

pub fn read(path: &Path, options: &ReadOptions) {
    match read_graphs(path, options) {
        Ok(data) => check(&data),
        Err(error) => assert!(error.file().is_some(), "the error names no file: {error}"),
    }
    if is_database(path, options) {
        match read_database(path, options) {
            Ok(database) => drop(database.before(database.now() - 1).unwrap().index()),
            Err(error) => assert!(error.file().is_some(), "the error names no file: {error}"),
        }
    }
    if matches!(Format::detect(path), Ok(Format::Dgl | Format::Ogb)) {
        match read_typed_graphs(path, &ReadOptions::new()) {
            Ok(data) => check_typed(&data),
            Err(error) => assert!(error.file().is_some(), "the error names no file: {error}"),
        }
    }
}

/// The first graphs can be taken out, and every cell of theirs can be read.
fn check_typed(data: &TypedData) {
    for graph in (0..data.num_graphs().min(8)).map(|at| data.graph(at).unwrap()) {
        for name in graph.index().schema().node_types() {
            check_table(graph.nodes(name).unwrap());
        }
        for (relation, edges) in graph.index().relations() {
            let table = graph.edges(relation.key()).unwrap();
            assert_eq!(table.num_rows(), edges.num_edges());
            check_table(table);
        }
    }
}

/// Every cell can be read, and what is written reads back with as many nodes and edges.
pub fn check(data: &GraphData) {
    [data.nodes(), data.edges(), data.graphs()]
        .into_iter()
        .for_each(check_table);
    let mut stored = Vec::new();
    save_to(&mut stored, data).unwrap();
    assert_eq!(
        load_from::<GraphData>(&stored[..]).unwrap().index(),
        data.index()
    );

    let Some(name) = ["g.graphml", "g.txt", "g.csv", "g.npz"].get(stored.len() % 12) else {
        return;
    };
    let folder = Folder::new(&[]);
    if write_graphs(folder.join(name), data, &WriteOptions::new().raw(true)).is_ok() {
        let mut options = ReadOptions::new().directed(true);
        if matches!(*name, "g.txt" | "g.csv") {
            options = options
                .ends("1", "2")
                .node_types(["node"])
                .comments(true)
                .edge_header(*name == "g.csv");
        }
        // An edge list is refused if its ids look rounded or its last row like a total, and loses a row that is its header again.
        let back = read_graphs(folder.join(name), &options);
        if matches!(*name, "g.txt" | "g.csv")
            && !back.as_ref().is_ok_and(|back| back.warnings().is_empty())
        {
            return;
        }
        let back = back.unwrap();
        // An archive lists an undirected edge twice.
        assert!(back.num_edges() == data.num_edges() || (*name == "g.npz" && !data.is_directed()));
    }
}

pub fn check_table(table: &Table) {
    for column in table.columns().iter().take(64) {
        assert!(
            column
                .numbers()
                .iter()
                .all(|numbers| numbers.len() == table.num_rows())
        );
        assert!(
            column
                .labels()
                .map_or(true, |labels| labels.count() == table.num_rows())
        );
        drop((
            column.as_label(),
            column.holds_lists(),
            column.list_items(),
            column.list_numbers(),
        ));
        drop((column.to_tensor(), column.feature_names().next()));
    }
}
