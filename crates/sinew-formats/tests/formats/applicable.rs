//! An option either applies to what is read, or is refused.

use sinew_formats::{read_database, read_typed_graphs};
use sinew_options::{Domain, Options};
use sinew_tensor::Tensor;

use super::typed::sample;
use super::*;

/// The options that `read` refuses whatever their value. Each is tried alone, on top of `base`.
fn refused<T>(base: ReadOptions, read: impl Fn(&ReadOptions) -> Result<T>) -> String {
    let mut refused = Vec::new();
    for option in ReadOptions::declarations() {
        let value = match &option.domain {
            Domain::Toggle => "false",
            Domain::Choice { names, .. } => &names[0],
            _ => "x",
        };
        let options = base.clone().set(option.name, option.parse(value).unwrap());
        let is_refusal = |error: sinew_storage::Error| {
            let causes = [
                "it is for",
                "does not apply",
                "are read from a table",
                "its own atoms",
            ];
            error.option() == Some(option.name)
                && causes.iter().any(|it| error.message().contains(it))
        };
        if read(&options.unwrap()).is_err_and(is_refusal) {
            refused.push(option.name);
        }
    }
    refused.join(" ")
}

#[test]
fn a_typed_graph_refuses_the_options_of_plain_ones_and_of_databases() {
    assert_eq!(
        refused(ReadOptions::new(), |options| read_typed_graphs(
            sample("shop"),
            options
        )),
        "nodes id unlisted ends node_types weight relation time smiles sparse dense directed edge_sheet node_sheet schema ignore"
    );
}

#[test]
fn a_database_refuses_the_options_of_graphs() {
    let files = Files::new(&[("customers.csv", "id,city\n1,Oslo\n")]);
    assert_eq!(
        refused(ReadOptions::new(), |options| read_database(
            files.path(""),
            options
        )),
        "nodes id unlisted ends node_types weight relation time smiles sparse dense directed format edge_sheet node_sheet"
    );
}

#[test]
fn the_options_of_a_node_table_or_a_sheet_need_one() {
    let files = Files::new(&[("edges.csv", "from,to\na,b\n"), ("nodes.csv", "id\na\nb\n")]);
    let read = |options: &ReadOptions| read_graphs(files.path("edges.csv"), options);
    assert_eq!(
        refused(ReadOptions::new(), read),
        "id unlisted edge_sheet node_sheet schema ignore"
    );
    assert_eq!(
        refused(ReadOptions::new().nodes(files.path("nodes.csv")), read),
        "edge_sheet node_sheet schema ignore"
    );
    let error = read(&ReadOptions::new().node_sheet("people")).unwrap_err();
    assert_eq!(error.remedies()[0].option(), "nodes");
}

#[test]
fn molecules_refuse_the_options_of_edge_lists() {
    let files = Files::new(&[("drugs.csv", "smiles,y\nCCO,1\n")]);
    assert_eq!(
        refused(ReadOptions::new().smiles("smiles"), |options| read_graphs(
            files.path("drugs.csv"),
            options
        )),
        "nodes unlisted ends dense edge_sheet node_sheet schema ignore"
    );
}

#[test]
fn graphs_in_memory_refuse_the_options_of_files() {
    let column = |name, id| sinew_table::DataColumn::from_texts(name, [id]);
    let edges = Table::new([column("from", "a"), column("to", "a")]).unwrap();
    let nodes = Table::new([column("id", "a")]).unwrap();
    assert_eq!(
        refused(ReadOptions::new(), |options| GraphData::from_tables(
            &edges,
            Some(&nodes),
            options
        )),
        "smiles edge_sheet node_sheet schema ignore"
    );
    let arrays = [("edge_index", Tensor::new([[0], [1]]).unwrap())];
    assert_eq!(
        refused(ReadOptions::new(), |options| GraphData::from_arrays(
            arrays.clone(),
            options
        )),
        "id unlisted ends smiles format edge_sheet node_sheet schema ignore"
    );
}
