use super::*;

#[test]
fn a_list_of_one_repeats_against_the_other() {
    let mut graph = GraphIndex::from_edges(4, 0, [1, 2]).unwrap();
    assert_eq!(graph.add_edges(1..3, [3]).unwrap(), 2..4);
    assert_eq!(graph.add_edges(0, []).unwrap(), 4..4);
    assert_eq!(
        graph,
        GraphIndex::from_edges(4, [0, 0, 1, 2], [1, 2, 3, 3]).unwrap()
    );
}

#[test]
fn a_node_count_that_was_given_is_kept() {
    assert_eq!(
        GraphIndex::from_edges(10, [0], [1]).unwrap().num_nodes(),
        10
    );
    assert_eq!(GraphIndex::from_edges(10, [], []).unwrap().num_nodes(), 10);
}

#[test]
fn a_call_that_fails_changes_nothing() {
    let mut graph = GraphIndex::from_edges(3, [0], [1]).unwrap();
    let before = graph.clone();
    let error = graph.add_edges([0, 1], [2, 3]).unwrap_err();
    assert_eq!(error.to_string(), "node 3 is out of range: the count is 3");
    assert!(
        graph.add_edges([0, 1], [0, 1, 2]).is_err() && graph.add_edges(0, 0..usize::MAX).is_err()
    );
    assert!(graph.add_nodes(usize::MAX).is_err() && graph.add_bipartite_nodes(1, 1).is_err());
    assert!(same_index(&graph, &before));
}

#[test]
fn a_clone_is_a_snapshot() {
    let mut graph = GraphIndex::from_edges(2, [0], [1]).unwrap();
    let snapshot = graph.clone();
    let sources = graph.src();
    graph.add_nodes(1).unwrap();
    graph.add_edges(2, 0).unwrap();
    assert_eq!(
        (snapshot.num_nodes(), snapshot.num_edges(), sources.len()),
        (2, 1, 1)
    );
}

#[test]
fn a_bipartite_graph_keeps_its_sides_apart() {
    let mut graph = GraphIndex::bipartite(2, 2, [0], [1]).unwrap();
    assert_ne!(graph, GraphIndex::from_edges(2, [0], [1]).unwrap());
    graph.add_bipartite_nodes(0, 3).unwrap();
    graph.add_edges(1, 4).unwrap();
    let error = graph.add_edges(4, 1).unwrap_err();
    assert_eq!(
        error.to_string(),
        "source node 4 is out of range: the count is 2"
    );
}
