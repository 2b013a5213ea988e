//! From the graphs of a file to batches.

use sinew::Result;
use sinew::graph::{Categories, GraphSet};
use sinew::io::{DataColumn, GraphData, ReadOptions, Table};

/// Graph `p` is a - b with a loop at b, `empty` has no nodes, and `q` is c - d - e.
fn three_graphs(options: &ReadOptions) -> Result<GraphData> {
    let edges = Table::new([
        DataColumn::from_texts("from", ["c", "a", "b", "e"]),
        DataColumn::from_texts("to", ["d", "b", "b", "d"]),
        DataColumn::from_numbers("length", [3, 1, 2, 4]),
    ])?;
    let nodes = Table::new([
        DataColumn::from_texts("id", ["a", "b", "c", "d", "e"]),
        DataColumn::from_texts("graph", ["p", "p", "q", "q", "q"]),
        DataColumn::from_texts("element", ["O", "C", " c", "", "o"]),
    ])?;
    let graphs = Table::new([DataColumn::from_texts("name", ["p", "empty", "q"])])?;
    GraphData::from_tables(&edges, Some(&nodes), options)?.into_graphs("graph", &graphs)
}

fn with_lengths(data: &GraphData) -> Result<GraphSet> {
    GraphSet::new(data)?.with_edge_field("length", data.edges().column("length")?.to_tensor()?)
}

#[test]
fn a_batch_has_the_listed_graphs_with_undirected_edges_both_ways() -> Result<()> {
    let data = three_graphs(&ReadOptions::new())?;
    let elements = Categories::new(data.nodes().select("element")?)?.encode(data.nodes())?;
    let batch = with_lengths(&data)?
        .with_node_field("element", elements)?
        .batch([2, 1, 0])?;
    assert_eq!(batch.node_counts(), [3, 0, 2]);
    assert_eq!(
        batch.node_field("element")?.to_vec::<i64>()?,
        [1, 0, 2, 2, 1]
    );
    assert_eq!(
        Vec::from_iter(batch.index().edges()),
        [(0, 1), (2, 1), (1, 0), (1, 2), (3, 4), (4, 4), (4, 3)]
    );
    assert_eq!(
        batch.edge_field("length")?.to_vec::<f32>()?,
        [3.0, 4.0, 3.0, 4.0, 1.0, 2.0, 1.0]
    );
    Ok(())
}

#[test]
fn directed_edges_stay_as_listed_and_a_graph_may_repeat() -> Result<()> {
    let batch = with_lengths(&three_graphs(&ReadOptions::new().directed(true))?)?.batch([2, 2])?;
    assert_eq!(
        Vec::from_iter(batch.index().edges()),
        [(0, 1), (2, 1), (3, 4), (5, 4)]
    );
    assert_eq!(
        batch.edge_field("length")?.to_vec::<f32>()?,
        [3.0, 4.0, 3.0, 4.0]
    );
    Ok(())
}

#[test]
fn an_unknown_graph_or_category_or_a_misshapen_field_is_named() -> Result<()> {
    let data = three_graphs(&ReadOptions::new())?;
    let set = GraphSet::new(&data)?;
    let categories = Categories::new(data.nodes().select("element")?)?;
    let others = Table::new([DataColumn::from_texts("element", ["C", "N"])])?;
    for (error, cause) in [
        (set.batch([3]).unwrap_err(), "graph 3"),
        (
            categories.encode(&others).unwrap_err(),
            r#"row 2: column "element": "N" is no known category"#,
        ),
        (
            set.with_edge_field("e", categories.encode(data.nodes())?)
                .unwrap_err(),
            "the 4 listed edges",
        ),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}
