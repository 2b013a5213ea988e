//! Random scripts, failing calls among them, run on a graph and on the model.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sinew_frame::{Frame, Initializer};
use sinew_storage::internal::ensure;
use sinew_storage::{Error, Result};
use sinew_tensor::Tensor;

use super::model::{
    FieldName, MessageKind, NaiveFrame, NaiveGraph, Receiver, ReduceKind, Selection, Sender,
    incremented,
};
use super::{bytes, reloaded};
use crate::{All, Apply, Field, Graph, Message, Pairs, Reduce};

#[derive(Clone, Debug)]
enum Call {
    AddNodes(usize),
    AddEdges(Vec<(usize, usize)>),
    RemoveEdge(usize),
    WriteNodes(Selection, FieldName, usize),
    SetInitializer(Option<FieldName>, i64),
    Send(Selection, Sender),
    Recv(Selection, Receiver),
    UpdateAll(Sender, Receiver),
    Pull(Selection, Sender, Receiver),
    Push(Selection, Sender, Receiver),
    SendAndRecv(Selection, Sender, Receiver),
    PropNodes(Vec<Vec<usize>>, Sender, Receiver),
    PropEdges(Vec<Vec<usize>>, Sender, Receiver),
    ApplyNodes(Selection, FieldName, FieldName),
    ApplyEdges(Selection, Sender),
    Reload,
    Clear,
}

fn calls() -> impl Strategy<Value = Call> {
    let name = || select(&["a", "a", "a", "b", "c"][..]);
    let mail = || select(&["m", "m", "m", "m", "n"][..]);
    let ids = || prop::collection::vec(prop_oneof![20 => 0..5usize, 1 => 5..9usize], 0..4);
    let nodes = || prop_oneof![1 => Just(Selection::All), 3 => ids().prop_map(Selection::Ids)];
    let edges = || prop_oneof![4 => nodes(), 1 => (0..5usize, 0..5usize).prop_map(|(src, dst)| Selection::Pair(src, dst))];
    let sender = || {
        let kinds = |name| {
            [
                MessageKind::CopySrc(name),
                MessageKind::CopyEdge("m"),
                MessageKind::SrcMinusDst(name),
                MessageKind::SrcThenDst(name),
            ]
        };
        (
            (name(), 0..21usize).prop_map(move |(name, at)| {
                if at == 20 {
                    MessageKind::Fail
                } else {
                    kinds(name)[at % 4]
                }
            }),
            mail(),
        )
    };
    let receiver = || {
        let kinds = |name| {
            [
                ReduceKind::Sum,
                ReduceKind::Max,
                ReduceKind::OwnPlusSum(name),
                ReduceKind::Ranked,
                ReduceKind::FailsAtNode3,
            ]
        };
        let fold = (name(), 0..5usize).prop_map(move |(name, at)| kinds(name)[at]);
        (fold, mail(), name(), prop::option::of((name(), name())))
    };
    let frontiers = || prop::collection::vec(ids(), 0..5);
    prop_oneof![
        3 => (0..3usize).prop_map(Call::AddNodes),
        8 => prop::collection::vec((0..6usize, 0..6usize), 0..4).prop_map(Call::AddEdges),
        2 => (0..9usize).prop_map(Call::RemoveEdge),
        8 => (nodes(), name(), 1..3usize).prop_map(|(pick, name, width)| Call::WriteNodes(pick, name, width)),
        4 => (prop::option::of(name()), -3..4i64).prop_map(|(name, value)| Call::SetInitializer(name, value)),
        20 => (edges(), sender()).prop_map(|(pick, sender)| Call::Send(pick, sender)),
        16 => (nodes(), receiver()).prop_map(|(pick, receiver)| Call::Recv(pick, receiver)),
        5 => (sender(), receiver()).prop_map(|(sender, receiver)| Call::UpdateAll(sender, receiver)),
        5 => (nodes(), sender(), receiver()).prop_map(|(pick, s, r)| Call::Pull(pick, s, r)),
        5 => (nodes(), sender(), receiver()).prop_map(|(pick, s, r)| Call::Push(pick, s, r)),
        5 => (edges(), sender(), receiver()).prop_map(|(pick, s, r)| Call::SendAndRecv(pick, s, r)),
        5 => (frontiers(), sender(), receiver()).prop_map(|(all, s, r)| Call::PropNodes(all, s, r)),
        5 => (frontiers(), sender(), receiver()).prop_map(|(all, s, r)| Call::PropEdges(all, s, r)),
        3 => (nodes(), name(), name()).prop_map(|(pick, input, output)| Call::ApplyNodes(pick, input, output)),
        6 => (edges(), sender()).prop_map(|(pick, sender)| Call::ApplyEdges(pick, sender)),
        4 => Just(Call::Reload),
        1 => Just(Call::Clear),
    ]
}

fn message((send, output): Sender) -> Message {
    match send {
        MessageKind::CopySrc(name) => Message::copy_src(name, output),
        MessageKind::CopyEdge(name) => Message::copy_edge(name, output),
        MessageKind::SrcMinusDst(name) => Message::sub(Field::src(name), Field::dst(name), output),
        MessageKind::SrcThenDst(name) => {
            Message::new(move |e| Ok([(output, Tensor::concat(&[e.src(name)?, e.dst(name)?], 1)?)]))
        }
        MessageKind::Fail => {
            Message::new(|_| Err::<[(FieldName, Tensor); 0], _>(Error::custom("no")))
        }
    }
}

fn increment(input: FieldName, output: FieldName) -> Apply {
    Apply::new(move |nodes| Ok([(output, (nodes.get(input)? + 1)?)]))
}

fn reduce((fold, input, output, apply): Receiver) -> Reduce {
    let reduce = match fold {
        ReduceKind::Sum => Reduce::sum(input, output),
        ReduceKind::Max => Reduce::max(input, output),
        ReduceKind::OwnPlusSum(own) => Reduce::new(move |mail| {
            Ok([(
                output,
                (mail.node(own)?.sum_keepdim(1)? + mail.sum(input)?)?,
            )])
        }),
        ReduceKind::Ranked => Reduce::by_degree(move |mail| {
            let places = (Tensor::arange(mail.degree())? + 1)?.unsqueeze(1)?;
            Ok([(output, (mail.messages(input)? * places)?.sum(1)?)])
        }),
        ReduceKind::FailsAtNode3 => Reduce::new(move |mail| {
            ensure!(
                mail.ids().iter().all(|node| node != 3),
                Custom,
                "not node 3"
            );
            Ok([(output, mail.sum(input)?)])
        }),
    };
    apply.into_iter().fold(reduce, |reduce, (input, output)| {
        reduce.then(increment(input, output))
    })
}

/// Evaluates `$call` with `$selection` standing for what `$pick` describes.
macro_rules! with {
    ($selection:ident = $pick:expr, $call:expr $(, $pairs:ident)?) => {
        match $pick {
            Selection::All => { let $selection = All; $call }
            Selection::Ids($selection) => $call,
            $(&Selection::Pair(src, dst) => { let $selection = $pairs(src, dst); $call })?
            #[allow(unreachable_patterns)]
            Selection::Pair(..) => unreachable!("nodes are not picked by pairs"),
        }
    };
}

/// The ids that a write lists, repeats included, and different values for each.
fn written(pick: &Selection, count: usize, width: usize) -> (Vec<usize>, Vec<Vec<i64>>) {
    let ids = if let Selection::Ids(ids) = pick {
        ids.clone()
    } else {
        (0..count).collect()
    };
    let rows = (0..ids.len()).map(|row| {
        (0..width)
            .map(|at| (row * 7 + at * 3) as i64 % 11 - 5)
            .collect()
    });
    (ids, rows.collect())
}

fn on_graph(g: &mut Graph, call: &Call) -> Result<()> {
    match *call {
        Call::AddNodes(count) => g.add_nodes(count).map(drop),
        Call::AddEdges(ref pairs) => {
            let (src, dst): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            g.add_edges(src, dst).map(drop)
        }
        Call::RemoveEdge(edge) => g.remove_edges(edge).map(drop),
        Call::WriteNodes(ref pick, name, width) => {
            let (ids, rows) = written(pick, g.num_nodes(), width);
            let fields = [(
                name,
                Tensor::from_slice(&rows.concat(), [ids.len(), width])?,
            )];
            with!(nodes = pick, g.write_nodes(nodes, fields))
        }
        Call::SetInitializer(name, value) => {
            g.set_node_initializer(name, Initializer::constant(value));
            Ok(())
        }
        Call::Send(ref pick, s) => with!(edges = pick, g.send(edges, message(s)), Pairs),
        Call::Recv(ref pick, r) => with!(nodes = pick, g.recv(nodes, reduce(r))),
        Call::UpdateAll(s, r) => g.update_all(message(s), reduce(r)),
        Call::Pull(ref pick, s, r) => with!(nodes = pick, g.pull(nodes, message(s), reduce(r))),
        Call::Push(ref pick, s, r) => with!(nodes = pick, g.push(nodes, message(s), reduce(r))),
        Call::SendAndRecv(ref pick, s, r) => {
            with!(
                edges = pick,
                g.send_and_recv(edges, message(s), reduce(r)),
                Pairs
            )
        }
        Call::PropNodes(ref frontiers, s, r) => g.prop_nodes(frontiers, message(s), reduce(r)),
        Call::PropEdges(ref frontiers, s, r) => g.prop_edges(frontiers, message(s), reduce(r)),
        Call::ApplyNodes(ref pick, input, output) => {
            with!(nodes = pick, g.apply_nodes(nodes, increment(input, output)))
        }
        Call::ApplyEdges(ref pick, s) => {
            with!(edges = pick, g.apply_edges(edges, message(s)), Pairs)
        }
        Call::Reload => {
            *g = reloaded(g);
            Ok(())
        }
        Call::Clear => {
            g.clear();
            Ok(())
        }
    }
}

fn on_model(mut m: NaiveGraph, call: &Call) -> Option<NaiveGraph> {
    let is_all = |pick: &Selection| matches!(pick, Selection::All);
    match *call {
        Call::AddNodes(count) => m.nodes.grow(count),
        Call::AddEdges(ref pairs) => {
            pairs
                .iter()
                .all(|&(src, dst)| src.max(dst) < m.nodes.count)
                .then_some(())?;
            m.ends.extend(pairs);
            m.edges.grow(pairs.len());
        }
        Call::RemoveEdge(gone) => {
            (gone < m.ends.len()).then(|| (m.ends.remove(gone), m.pending.remove(&gone)))?;
            m.edges.count -= 1;
            m.edges
                .columns
                .values_mut()
                .for_each(|(_, rows)| drop(rows.remove(gone)));
            m.pending = m
                .pending
                .into_iter()
                .map(|(edge, mail)| (edge - usize::from(edge > gone), mail))
                .collect();
            m.forget_received();
        }
        Call::WriteNodes(ref pick, name, width) => {
            let (ids, rows) = m
                .pick_nodes(pick)
                .map(|_| written(pick, m.nodes.count, width))?;
            m.nodes.write(name, &ids, (width, rows), is_all(pick))?;
        }
        Call::SetInitializer(name, value) => _ = m.nodes.initial.insert(name, value),
        Call::Send(ref pick, s) => m.send(pick, s)?,
        Call::Recv(ref pick, r) => m.recv(pick, r)?,
        Call::UpdateAll(s, r) => m.update_all(s, r)?,
        Call::Pull(ref pick, s, r) => m.pull(pick, s, r)?,
        Call::Push(ref pick, s, r) => m.push(pick, s, r)?,
        Call::SendAndRecv(ref pick, s, r) => m.send_and_recv(pick, s, r)?,
        Call::PropNodes(ref all, s, r) => all
            .iter()
            .try_for_each(|ids| m.pull(&Selection::Ids(ids.clone()), s, r))?,
        Call::PropEdges(ref all, s, r) => all
            .iter()
            .try_for_each(|ids| m.send_and_recv(&Selection::Ids(ids.clone()), s, r))?,
        Call::ApplyNodes(ref pick, input, output) => {
            let ids = m.pick_nodes(pick)?;
            m.nodes.write(
                output,
                &ids,
                incremented(m.node_rows(input, &ids)?),
                is_all(pick),
            )?;
        }
        Call::ApplyEdges(ref pick, (send, output)) => {
            let ids = m.pick_edges(pick)?;
            m.edges
                .write(output, &ids, m.messages(&ids, send)?, is_all(pick))?;
        }
        Call::Reload => {}
        Call::Clear => {
            m = NaiveGraph {
                nodes: NaiveFrame {
                    initial: m.nodes.initial,
                    ..NaiveFrame::default()
                },
                ..NaiveGraph::default()
            }
        }
    }
    Some(m)
}

fn assert_same(frame: &Frame, table: &NaiveFrame) {
    let got = frame.iter().map(|(name, values)| {
        (
            name,
            (values.sizes().unwrap().to_vec(), values.to_vec().unwrap()),
        )
    });
    let wanted = table
        .columns
        .iter()
        .map(|(&name, (width, rows))| (name, (vec![table.count, *width], rows.concat())));
    assert_eq!(frame.num_rows(), table.count);
    assert_eq!(BTreeMap::from_iter(got), BTreeMap::from_iter(wanted));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 250,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]
    #[test]
    fn scripts_agree_with_the_model_and_a_call_that_fails_changes_nothing(
        pairs in prop::collection::vec((0..5usize, 0..5usize), 5..10),
        script in prop::collection::vec(calls(), 0..30),
    ) {
        let start = [Call::AddNodes(5), Call::AddEdges(pairs), Call::WriteNodes(Selection::All, "a", 1)];
        let mut graph = Graph::new();
        let mut model = NaiveGraph::default();
        for call in start.iter().chain(&script) {
            let before = bytes(&graph);
            match (on_graph(&mut graph, call), on_model(model.clone(), call)) {
                (Ok(()), Some(next)) => model = next,
                (Err(_), None) => prop_assert_eq!(bytes(&graph), before),
                (outcome, _) => panic!("{call:?} gave {outcome:?}, unlike the model"),
            }
            assert_same(graph.node_frame(), &model.nodes);
            assert_same(graph.edge_frame(), &model.edges);
            prop_assert!(graph.index().edges().eq(model.ends.iter().copied()));
            prop_assert!(graph.pending_edges().iter().eq(model.pending.keys().copied()));
        }
    }
}
