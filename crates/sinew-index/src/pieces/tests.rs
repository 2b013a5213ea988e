//! In tests every parallel loop of this crate passes through here, and is counted.

use std::cell::RefCell;
use std::panic::Location;

use sinew_storage::Rng;
use sinew_storage::internal::{self, Stream};

use crate::index::End;
use crate::query::count_degrees;
use crate::{GraphIndex, Ids, NeighbourSampler, SelfLoops};

#[derive(Debug)]
struct Loop {
    #[expect(dead_code, reason = "a failure prints it")]
    place: &'static Location<'static>,
    work: usize,
    pieces: usize,
}

thread_local! {
    static LOOPS: RefCell<Vec<Loop>> = const { RefCell::new(Vec::new()) };
}

#[track_caller]
fn counted<P>(work: usize, pieces: impl Iterator<Item = P>) -> std::vec::IntoIter<P> {
    let place = Location::caller();
    let pieces = Vec::from_iter(pieces);
    LOOPS.with_borrow_mut(|loops| {
        loops.push(Loop {
            place,
            work,
            pieces: pieces.len(),
        })
    });
    pieces.into_iter()
}

#[track_caller]
pub(crate) fn for_each<P: Send>(
    work: usize,
    pieces: impl Iterator<Item = P> + Send,
    task: impl Fn(P) + Sync,
) {
    internal::for_each(work, counted(work, pieces), task);
}

#[track_caller]
pub(crate) fn for_each_with<P: Send, S>(
    work: usize,
    pieces: impl Iterator<Item = P> + Send,
    scratch: impl Fn() -> S + Sync,
    task: impl Fn(&mut S, P) + Sync,
) {
    internal::for_each_with(work, counted(work, pieces), scratch, task);
}

#[track_caller]
pub(crate) fn map_pieces<P: Send, R: Send>(
    work: usize,
    pieces: impl ExactSizeIterator<Item = P> + Send,
    task: impl Fn(P) -> R + Sync,
) -> Vec<R> {
    internal::map_pieces(work, counted(work, pieces), task)
}

const NODES: usize = 169_343;
const EDGES: usize = 2_500_000;

/// `job` runs at least `passes` loops of `work` or more, and cuts each for 64 threads.
#[track_caller]
fn check<R>(passes: usize, work: usize, job: impl FnOnce() -> R) -> R {
    LOOPS.take();
    let result = job();
    let large = Vec::from_iter(LOOPS.take().into_iter().filter(|run| run.work >= work));
    assert!(
        large.len() >= passes && large.iter().all(|run| run.pieces >= 64),
        "{large:#?}"
    );
    result
}

/// Random nodes, of which this share is node 77.
fn ends(key: u64, hub_share: f64) -> Vec<usize> {
    let mut random = Stream::new(key, 0);
    (0..EDGES)
        .map(|_| {
            if random.uniform() < hub_share {
                77
            } else {
                random.below(NODES)
            }
        })
        .collect()
}

#[test]
fn every_pass_over_a_large_graph_is_cut_for_64_threads_also_with_a_giant_hub() {
    for (hub_share, sort_passes) in [(0.0, 2), (0.5, 4)] {
        let src = ends(0, 0.0);
        let dst = ends(1, hub_share);
        let graph = check(2, EDGES, || GraphIndex::from_edges(NODES, &src, &dst)).unwrap();
        check(2 + sort_passes, EDGES / 2, || graph.prepare()).unwrap();
        check(1, NODES, || {
            count_degrees(&graph, End::Dst, true, &mut vec![0; NODES])
        })
        .unwrap();
        check(1, NODES, || graph.in_degrees(0..NODES)).unwrap();
        check(6, EDGES / 2, || graph.with_self_loops(SelfLoops::Replace)).unwrap();
        check(6, EDGES / 2, || graph.with_reverse_edges()).unwrap();
        check(2, EDGES, || GraphIndex::join([&graph, &graph])).unwrap();

        let (src, dst) = check(2, EDGES, || graph.edge_ends(graph.in_edges(0..NODES)?)).unwrap();
        let in_order = GraphIndex::from_edges(NODES, src, dst).unwrap();
        check(3, EDGES / 2, || in_order.in_edges(0)).unwrap();
    }
}

#[test]
fn so_is_every_pass_over_a_large_block() {
    let graph = GraphIndex::from_edges(NODES, ends(0, 0.0), ends(1, 0.5)).unwrap();
    graph.prepare().unwrap();
    for (fanout, passes) in [(5, 4), (NeighbourSampler::ALL, 5)] {
        let sampler = NeighbourSampler::new([fanout]);
        // The pool has one thread so that loops within loops are counted too.
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .unwrap();
        let seeds = Ids::from(0..50_000);
        pool.install(|| {
            check(passes, NODES, || {
                sampler.sample(&graph, seeds, &mut Rng::new(0))
            })
        })
        .unwrap();
    }
}
