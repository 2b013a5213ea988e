use proptest::prelude::*;

use super::*;
use crate::testing::config;
use crate::{ByName, Ids};

/// The node types of [`typed_graphs`], with their counts.
pub(crate) const TYPES: [(&str, usize); 3] = [("user", 4), ("order", 6), ("item", 3)];
/// Times in [`typed_graphs`] are below this, so that many are equal.
pub(crate) const END_OF_TIME: i64 = 8;

/// Multigraphs with a relation within a type, two between the same types, and all their reverses. Orders have times,
/// and so do the edges of `views` and `follows`.
pub(crate) fn typed_graphs() -> impl Strategy<Value = TypedIndex> {
    let edges = prop::collection::vec((0..12usize, 0..12usize, 0..END_OF_TIME), 0..14);
    let order_times = prop::collection::vec(0..END_OF_TIME, 6);
    (prop::array::uniform5(edges), order_times).prop_map(|(edges, order_times)| {
        let mut graph = TypedIndex::new();
        for (name, count) in TYPES {
            graph.add_node_type(name, count).unwrap();
        }
        graph.set_node_times("order", order_times).unwrap();
        let relations = [
            ("user", "places", "order"),
            ("order", "holds", "item"),
            ("user", "views", "item"),
            ("user", "likes", "item"),
            ("user", "follows", "user"),
        ];
        for (relation, edges) in relations.into_iter().zip(edges) {
            let num_src = graph.num_nodes(relation.0).unwrap();
            let num_dst = graph.num_nodes(relation.2).unwrap();
            let src = Ids::from_iter(edges.iter().map(|edge| edge.0 % num_src));
            let dst = Ids::from_iter(edges.iter().map(|edge| edge.1 % num_dst));
            graph.add_relation(relation, src, dst).unwrap();
            if ["views", "follows"].contains(&relation.1) {
                let times = Vec::from_iter(edges.iter().map(|edge| edge.2));
                graph.set_edge_times(relation.1, times).unwrap();
            }
        }
        graph.with_reverse_relations().unwrap()
    })
}

pub(crate) fn shop() -> TypedIndex {
    let mut shop = TypedIndex::new();
    shop.add_node_type("user", 2).unwrap();
    shop.add_node_type("item", 4).unwrap();
    shop.add_relation(("user", "buys", "item"), [0, 0, 1], [2, 1, 2])
        .unwrap();
    shop
}

#[track_caller]
pub(crate) fn assert_fails<T: fmt::Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

proptest! {
    #![proptest_config(config())]
    #[test]
    fn a_graph_and_its_schema_survive_a_round_trip(graph in typed_graphs()) {
        let bytes = postcard::to_stdvec(&(&graph, graph.schema())).unwrap();
        let (loaded, schema): (TypedIndex, GraphSchema) = postcard::from_bytes(&bytes).unwrap();
        prop_assert!(loaded == graph && schema == *graph.schema());
    }

    #[test]
    fn the_nodes_of_a_joined_graph_give_it_back(first in typed_graphs(), second in typed_graphs()) {
        let joined = TypedIndex::join([&first, &second])?;
        for (place, graph) in [first, second].iter().enumerate() {
            let nodes = TYPES.map(|(name, count)| (name, Ids::from(place * count..(place + 1) * count)));
            prop_assert_eq!(&joined.node_subgraph(&nodes.into())?.into_index(), graph);
        }
    }

    #[test]
    fn the_graph_before_a_time_has_exactly_what_is_earlier(graph in typed_graphs(), time in 0..=END_OF_TIME) {
        let past = graph.before(time)?;
        let is_earlier = |times: Option<&[i64]>, id: usize| times.is_none_or(|times| times[id] < time);
        for (relation, index) in graph.relations() {
            let src_times = graph.node_times(relation.src_type())?;
            let dst_times = graph.node_times(relation.dst_type())?;
            let edge_times = graph.edge_times(relation.key())?;
            let expected = index.edges().enumerate().filter(|&(edge, (src, dst))| {
                is_earlier(edge_times, edge) && is_earlier(src_times, src) && is_earlier(dst_times, dst)
            });
            let src_ids = past.node_ids().get(relation.src_type())?;
            let dst_ids = past.node_ids().get(relation.dst_type())?;
            let found = past.index().relation(relation.key())?.edges();
            let found = found.map(|(src, dst)| (src_ids.get(src).unwrap(), dst_ids.get(dst).unwrap()));
            prop_assert!(past.edge_ids(relation.key())?.iter().zip(found).eq(expected));
        }
    }
}

#[test]
fn a_wrong_name_is_named_beside_the_right_ones() {
    let mut shop = shop();
    assert_fails(
        shop.num_nodes("users"),
        r#"no node type "users"; the node types are "user", "item""#,
    );
    assert_fails(
        shop.relation("buy"),
        r#"no relation "buy"; the relations are "user:buys:item""#,
    );
    assert_fails(
        shop.add_relation(("user", "rates", "film"), 0, 0),
        r#"relation "user:rates:film": there is no node type "film""#,
    );
    assert_fails(
        shop.add_relation(("item", "suits", "user"), 0, 2),
        r#""item:suits:user": destination node 2 is out of range"#,
    );
    assert_fails(shop.add_node_type("user", 1), "already");
    assert_fails(shop.add_relation(("user", "buys", "item"), 0, 0), "already");
    assert_eq!(shop, self::shop());
}

#[test]
fn relations_that_share_a_name_go_by_their_keys() -> Result<()> {
    let mut shop = shop();
    shop.add_relation(("user", "buys", "user"), 0, 1)?;
    assert_fails(
        shop.relation("buys"),
        r#"give one of "user:buys:item", "user:buys:user""#,
    );
    assert!(!shop.relation("user:buys:user")?.is_bipartite());
    assert_eq!(shop.with_relations(["user:buys:item"])?, self::shop());
    Ok(())
}

#[test]
fn times_on_the_wrong_table_are_named() {
    let mut shop = shop();
    assert_fails(
        shop.set_node_times("user", [1, 2, 3]),
        r#"3 times were given for the 2 nodes of type "user"; they would fit the edges of "user:buys:item""#,
    );
    assert_fails(
        shop.set_edge_times("buys", [1, 2, 3, 4]),
        r#"they would fit the nodes of type "item""#,
    );
    assert_fails(
        shop.set_node_times("buys", [1, 2, 3]),
        "is a relation, not a node type",
    );
    assert_fails(
        shop.set_edge_times("user", [1, 2]),
        "is a node type, not a relation",
    );
    assert!(!shop.has_times());
}

#[test]
fn a_relation_and_its_reverse_get_the_same_times_and_lose_the_same_edges() -> Result<()> {
    for [named, other] in [["buys", "rev_buys"], ["rev_buys", "buys"]] {
        let mut shop = shop().with_reverse_relations()?;
        shop.set_edge_times(named, [5, 6, 7])?;
        let rest = shop.without_edges(&ByName::from([(named, Ids::from(1))]))?;
        assert_eq!(*rest.edge_ids(other)?, [0, 2]);
        assert_eq!(rest.index().edge_times(other)?, Some(&[5, 7][..]));
    }
    Ok(())
}

#[test]
fn graphs_that_differ_in_schema_or_times_are_not_joined() -> Result<()> {
    let mut timed = shop();
    timed.set_node_times("user", [1, 2])?;
    assert_fails(
        TypedIndex::join([shop(), timed]),
        r#""user" has times in graph 1, but none in graph 0"#,
    );
    assert_fails(
        TypedIndex::join([shop(), shop().with_reverse_relations()?]),
        "rev_buys",
    );
    Ok(())
}

#[test]
fn a_stored_graph_that_breaks_a_rule_is_refused() {
    let load = |dst_type: &str, dst: &[u32], times: Option<&[i64]>| {
        let nodes = vec![("a", 2u64, None::<&[i64]>)];
        let edges = vec![(("a", "to", dst_type), vec![0u32, 1], dst, times)];
        postcard::from_bytes::<TypedIndex>(&postcard::to_stdvec(&(nodes, edges)).unwrap())
    };
    assert!(load("a", &[1, 0], Some(&[3, 4])).is_ok());
    assert!(load("b", &[1, 0], None).is_err() && load("a", &[1, 2], None).is_err());
    assert!(load("a", &[1], None).is_err() && load("a", &[1, 0], Some(&[3])).is_err());
}
