use std::collections::BTreeSet;

use proptest::prelude::*;
use rayon::ThreadPoolBuilder;
use sinew_storage::Rng;

use super::*;
use crate::index::parent;
use crate::testing::{config, graphs, node_lists};
use crate::typed::tests::{END_OF_TIME, assert_fails, shop, typed_graphs};
use crate::{
    GraphIndex, Loader, NegativeSampler, NeighbourSampler, TypedLinkLoader, TypedNodeLoader,
};

/// Users with times, among which the same user often comes at different times.
fn examples() -> impl Strategy<Value = (Vec<usize>, Vec<i64>)> {
    prop::collection::vec((0..4usize, 0..=END_OF_TIME), 0..6)
        .prop_map(|all| all.into_iter().unzip())
}

fn fanouts() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop::sample::select(vec![0, 1, 2, TypedSampler::ALL]), 0..4)
}

/// The later of an edge's time and its source's, if either has one.
fn time_of(graph: &TypedIndex, relation: &str, edge: usize) -> Option<i64> {
    let src = graph.relation(relation).unwrap().src().get(edge).unwrap();
    let src_type = graph.schema().relation(relation).unwrap().src_type();
    let own = graph.edge_times(relation).unwrap().map(|times| times[edge]);
    own.max(graph.node_times(src_type).unwrap().map(|times| times[src]))
}

/// Checks each destination of each block against a scan of the parent's edges. `is_hidden` gets a relation's key, an
/// example and the parent's ids of two ends.
fn check_sample(
    graph: &TypedIndex,
    sampler: &TypedSampler,
    sample: &TypedSample,
    times: &[i64],
    is_hidden: impl Fn(&str, usize, (usize, usize)) -> bool,
) -> Result<()> {
    let example_of = |node_type: &str, place| {
        sample
            .examples(node_type)
            .map_or(0, |all| all.get(place).unwrap())
    };
    let fanouts = sampler.check(graph)?;
    for (layer, block) in sample.blocks().iter().rev().enumerate() {
        for ((relation, index), fanouts) in block.relations().zip(&fanouts) {
            let key = relation.key();
            let all = Vec::from_iter(graph.relation(key)?.edges());
            let src_ids = block.src_ids().get(relation.src_type())?;
            let dst_ids = block.dst_ids().get(relation.dst_type())?;
            assert_eq!(
                (index.num_src(), index.num_dst()),
                (src_ids.len(), dst_ids.len())
            );
            for (place, node) in dst_ids.iter().enumerate() {
                let example = example_of(relation.dst_type(), place);
                let mut taken = BTreeSet::new();
                for ((src, _), edge) in index
                    .edges()
                    .zip(block.edge_ids(key)?)
                    .filter(|((_, dst), _)| *dst == place)
                {
                    assert_eq!(all[edge], (src_ids.get(src).unwrap(), node));
                    assert_eq!(example_of(relation.src_type(), src), example);
                    assert!(taken.insert(edge));
                }
                let mut visible = Vec::from_iter((0..all.len()).filter(|&edge| {
                    let is_past =
                        time_of(graph, key, edge).is_none_or(|time| time < times[example]);
                    all[edge].1 == node && is_past && !is_hidden(key, example, all[edge])
                }));
                assert_eq!(taken.len(), visible.len().min(fanouts[layer]));
                visible.sort_by_key(|&edge| time_of(graph, key, edge));
                if sampler.latest
                    && visible
                        .iter()
                        .any(|&edge| time_of(graph, key, edge).is_some())
                {
                    visible.drain(..visible.len() - taken.len());
                }
                assert!(taken.iter().all(|edge| visible.contains(edge)));
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config())]
    #[test]
    fn a_plain_graph_is_the_case_of_one_type_and_one_relation(graph in graphs(), seeds in node_lists(), fanouts in fanouts()) {
        let plain = NeighbourSampler::new(fanouts.clone()).sample(&graph, &seeds, &mut Rng::new(3))?;
        let typed = TypedIndex::from_plain(&graph, "node", "to")?;
        let typed = TypedSampler::new(fanouts).sample(&typed, "node", &seeds, &mut Rng::new(3))?;
        prop_assert_eq!(plain.blocks().len(), typed.blocks().len());
        for (plain, typed) in plain.blocks().iter().zip(typed.blocks()) {
            prop_assert_eq!(plain.index(), typed.relation("to")?);
            prop_assert_eq!(plain.src_ids(), typed.src_ids().get("node")?);
            prop_assert_eq!(plain.edge_ids(), typed.edge_ids("to")?);
        }
    }

    #[test]
    fn each_relation_takes_its_own_fanout(graph in typed_graphs(), (seeds, _) in examples(), fanouts in fanouts()) {
        let graph = graph.without_times();
        let sampler = TypedSampler::new(fanouts.clone()).relation_fanouts("rev_views", fanouts.into_iter().rev());
        let sample = sampler.sample(&graph, "user", &seeds, &mut Rng::new(0))?;
        check_sample(&graph, &sampler, &sample, &[], |_, _, _| false)?;
    }

    #[test]
    fn a_timed_sample_holds_nothing_from_its_examples_future_at_any_hop(
        graph in typed_graphs(), (seeds, times) in examples(), fanouts in fanouts(), latest: bool,
    ) {
        let sampler = TypedSampler::new(fanouts).latest(latest);
        let sample = sampler.sample_at(&graph, "user", &seeds, &times, &mut Rng::new(0))?;
        check_sample(&graph, &sampler, &sample, &times, |_, _, _| false)?;
        prop_assert!(sample.ages("order")?.iter().all(|&age| age > 0));
        for (position, block) in sample.blocks().iter().enumerate() {
            prop_assert!(sample.edge_ages(position, "rev_views")?.iter().all(|&age| age > 0));
            prop_assert!(parent(block.relation("follows")?).is_none());
        }
    }

    #[test]
    fn deleting_the_future_changes_no_block(
        graph in typed_graphs(), (seeds, times) in examples(), fanouts in fanouts(), latest: bool,
    ) {
        let past = graph.before(times.iter().copied().max().unwrap_or(0))?;
        let sampler = TypedSampler::new(fanouts).latest(latest);
        let whole = sampler.sample_at(&graph, "user", &seeds, &times, &mut Rng::new(1))?;
        let cut = sampler.sample_at(past.index(), "user", &seeds, &times, &mut Rng::new(1))?;
        for (whole, cut) in whole.blocks().iter().zip(cut.blocks()) {
            prop_assert!(whole.relations().eq(cut.relations()));
            for (relation, _) in whole.relations() {
                let old_ids = past.edge_ids(relation.key())?;
                let found = cut.edge_ids(relation.key())?.iter().map(|edge| old_ids.get(edge).unwrap());
                prop_assert!(found.eq(whole.edge_ids(relation.key())?));
            }
        }
    }

    #[test]
    fn no_block_gives_a_link_away(
        graph in typed_graphs(),
        links in prop::collection::vec((0..4usize, 0..3usize, 0..=END_OF_TIME), 0..5),
        dst_type in prop::sample::select(vec!["user", "order", "item"]),
        fanouts in fanouts(),
        is_timed: bool,
        latest: bool,
    ) {
        let src = Vec::from_iter(links.iter().map(|link| link.0));
        let dst = Vec::from_iter(links.iter().map(|link| link.1));
        let dst_times = graph.node_times(dst_type)?;
        let times = Vec::from_iter(links.iter().map(|link| link.2.max(dst_times.map_or(0, |times| times[link.1]))));
        let graph = if is_timed { graph.clone() } else { graph.without_times() };
        let sampler = TypedSampler::new(fanouts).latest(latest && is_timed);
        let types = ("user", dst_type);
        let batch = if is_timed {
            sampler.sample_links_at(&graph, types, &src, &dst, &times, &mut Rng::new(0))?
        } else {
            sampler.sample_links(&graph, types, &src, &dst, &mut Rng::new(0))?
        };

        let [src_ids, dst_ids] = ["user", dst_type].map(|name| batch.sample().seed_ids().get(name).unwrap());
        let found = batch.links().edges().map(|(src, dst)| (src_ids.get(src).unwrap(), dst_ids.get(dst).unwrap()));
        prop_assert!(found.eq(src.iter().copied().zip(dst.iter().copied())));
        check_sample(&graph, &sampler, batch.sample(), &times, |key, example, (from, to)| {
            let relation = graph.schema().relation(key).unwrap();
            let edge = [(relation.src_type(), from), (relation.dst_type(), to)];
            let joins = |link: usize| {
                let ends = [("user", src[link]), (dst_type, dst[link])];
                edge == ends || edge == [ends[1], ends[0]]
            };
            let is_link = if is_timed { joins(example) } else { (0..links.len()).any(joins) };
            is_link && graph.edge_times(key).unwrap().is_none()
        })?;
    }
}

/// Users, and items of which the later ones are newer, with `count` timed purchases.
fn large_shop(count: usize) -> Result<TypedIndex> {
    let mut rng = Rng::new(0);
    let mut graph = TypedIndex::new();
    graph.add_node_type("user", 3000)?;
    graph.add_node_type("item", 2000)?;
    graph.set_node_times("item", Vec::from_iter(0..2000))?;
    let users = Ids::from_iter((0..count).map(|_| rng.below(3000)));
    let items = Ids::from_iter((0..count).map(|_| rng.below(2000)));
    let times = Vec::from_iter(items.iter().map(|item| (item + 50 + rng.below(500)) as i64));
    graph.add_relation(("user", "buys", "item"), users, items)?;
    graph.set_edge_times("buys", times)?;
    graph.with_reverse_relations()
}

#[test]
fn the_blocks_are_the_same_on_any_number_of_threads() -> Result<()> {
    let on = |threads| {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap().install(|| -> Result<_> {
            let graph = large_shop(100_000)?;
            let sampler = TypedSampler::new([8, 8]);
            let times = Vec::from_iter(0..2500);
            let timed = sampler.sample_at(&graph, "user", 0..2500, &times, &mut Rng::new(1))?;
            let untimed =
                sampler.sample(&graph.without_times(), "user", 0..2500, &mut Rng::new(1))?;
            Ok([timed, untimed])
        })
    };
    let alone = on(1)?;
    assert!(alone == on(2)? && alone == on(5)?);
    Ok(())
}

#[test]
fn each_past_edge_is_equally_likely() -> Result<()> {
    // These pasts are drawn with a register, a bitmap and a hash set.
    for past in [20, 200, 20_000] {
        let mut graph = TypedIndex::from_plain(
            &GraphIndex::from_edges(1, 0, vec![0usize; 2 * past])?,
            "node",
            "to",
        )?;
        graph.set_edge_times("to", Vec::from_iter((0..2 * past as i64).rev()))?;
        let mut rng = Rng::new(0);
        let mut tenths = [0; 10];
        for _ in 0..2500 {
            let sample =
                TypedSampler::new([4]).sample_at(&graph, "node", 0, &[past as i64], &mut rng)?;
            for edge in sample.blocks()[0].edge_ids("to")? {
                tenths[(edge - past) * 10 / past] += 1;
            }
        }
        assert!(
            tenths.iter().all(|count| (890..1110).contains(count)),
            "{tenths:?}"
        );
    }
    Ok(())
}

#[test]
fn a_timeline_is_sorted_once_and_again_when_its_times_change() -> Result<()> {
    let mut graph = shop();
    graph.set_edge_times("buys", [1, 2, 3])?;
    let first = Timeline::of(&graph, 0)?.incoming;
    assert!(std::sync::Arc::ptr_eq(
        &first,
        &Timeline::of(&graph.clone(), 0)?.incoming
    ));
    graph.set_edge_times("buys", [3, 2, 1])?;
    assert_eq!(first.edges(), [1, 0, 2]);
    assert_eq!(Timeline::of(&graph, 0)?.incoming.edges(), [1, 2, 0]);
    Ok(())
}

#[test]
fn a_timed_loader_gives_each_example_once_with_its_own_time() -> Result<()> {
    let graph = large_shop(9000)?;
    let nodes = Vec::from_iter((0..50).map(|example: usize| example % 3));
    let times = Vec::from_iter((0..50).map(|example| 50 * example));
    let sampler = TypedSampler::new([3]);
    let batches = Loader::new(10..50, 16)?.shuffle(true);
    let loader = TypedNodeLoader::timed(
        &graph,
        sampler.clone(),
        "user",
        &nodes,
        times.clone(),
        batches,
    )?;
    let mut seen = Vec::new();
    for sample in loader.epoch(&mut Rng::new(0))? {
        let sample = sample?;
        let examples = sample.example_ids();
        assert!(
            examples
                .iter()
                .map(|id| nodes[id])
                .eq(sample.seed_ids().get("user")?)
        );
        let times = Vec::from_iter(examples.iter().map(|id| times[id]));
        check_sample(&graph, &sampler, &sample, &times, |_, _, _| false)?;
        seen.extend(examples);
    }
    seen.sort_unstable();
    assert!(seen.into_iter().eq(10..50));
    Ok(())
}

#[test]
fn negatives_keep_the_source_and_are_unlinked_nodes_of_the_right_type_that_exist_already()
-> Result<()> {
    let graph = large_shop(9000)?;
    let buys = graph.relation("buys")?;
    let times = graph.edge_times("buys")?.unwrap();
    let batches = Loader::new(0..600, 200)?.shuffle(true);
    let loader = TypedLinkLoader::timed(
        &graph,
        TypedSampler::new([2]),
        ("user", "item"),
        buys,
        times,
        batches,
    )?
    .negatives(NegativeSampler::new(buys), 40)?;
    for batch in loader.epoch(&mut Rng::new(0))? {
        let batch = batch?;
        let sample = batch.sample();
        assert_eq!(batch.links().num_edges(), 200 * 41);
        for (place, (src, dst)) in batch.links().edges().skip(200).enumerate() {
            let link = batch.link_ids().get(place / 40).unwrap();
            let user = sample.seed_ids().get("user")?.get(src).unwrap();
            let item = sample.seed_ids().get("item")?.get(dst).unwrap();
            assert_eq!(Some(user), buys.src().get(link));
            assert_eq!(sample.examples("item")?.get(dst), Some(place / 40));
            assert!((item as i64) < times[link] && !buys.has_edge(user, item)?);
        }
    }
    Ok(())
}

#[test]
fn slips_in_names_and_times_are_named() -> Result<()> {
    let rng = &mut Rng::new(0);
    let untimed = shop();
    let mut timed = shop();
    timed.set_node_times("item", [1, 2, 3, 4])?;
    let sampler = TypedSampler::new([2, 2]);
    assert_fails(
        sampler.sample(&untimed, "items", 0, rng),
        r#"no node type "items""#,
    );
    assert_fails(
        sampler.sample(&untimed, "user", 2, rng),
        r#""user" node 2 is out of range"#,
    );
    assert_fails(
        sampler.sample(&timed, "user", 0, rng),
        "would see their future",
    );
    assert_fails(
        sampler.sample_at(&untimed, "user", 0, &[1], rng),
        "the graph has none",
    );
    assert_fails(
        sampler.sample_at(&timed, "user", 0, &[1, 2], rng),
        "2 times were given for 1 seeds",
    );
    assert_fails(
        sampler.sample_at(&timed, "item", 3, &[3], rng),
        r#""item" node 3 has the time 4"#,
    );
    assert_fails(
        sampler
            .sample_at(&timed, "item", 3, &[4], rng)?
            .ages("user"),
        r#"type "user" have no times"#,
    );
    let with = |relation, fanouts: &[usize]| {
        let sampler = sampler
            .clone()
            .relation_fanouts(relation, fanouts.iter().copied());
        sampler.sample(&untimed, "user", 0, &mut Rng::new(0))
    };
    assert_fails(with("buy", &[1, 1]), r#"no relation "buy""#);
    assert_fails(
        with("buys", &[1]),
        "has 1 fan-outs, but the sampler has 2 layers",
    );
    let buys = untimed.relation("buys")?;
    assert_fails(
        TypedLinkLoader::new(
            &untimed,
            sampler,
            ("item", "user"),
            buys,
            Loader::new(0..3, 2)?,
        ),
        r#"the links run from 2 nodes to 4, but there are 4 of type "item""#,
    );
    Ok(())
}
