//! Random scripts, failing calls among them, run on a graph and on the model.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sinew_frame::{Frame, Initializer};
use sinew_storage::internal::ensure;
use sinew_storage::{Error, Result};
use sinew_tensor::Tensor;

use super::model::{Fold, Model, Name, Pick, Receiver, Send, Sender, Table, incremented};
use super::{bytes, reloaded};
use crate::{All, Apply, Field, Graph, Message, Pairs, Reduce};

#[derive(Clone, Debug)]
enum Step {
    AddNodes(usize),
    AddEdges(Vec<(usize, usize)>),
    RemoveEdge(usize),
    WriteNodes(Pick, Name, usize),
    SetInitializer(Option<Name>, i64),
    Send(Pick, Sender),
    Recv(Pick, Receiver),
    UpdateAll(Sender, Receiver),
    Pull(Pick, Sender, Receiver),
    Push(Pick, Sender, Receiver),
    SendAndRecv(Pick, Sender, Receiver),
    PropNodes(Vec<Vec<usize>>, Sender, Receiver),
    PropEdges(Vec<Vec<usize>>, Sender, Receiver),
    ApplyNodes(Pick, Name, Name),
    ApplyEdges(Pick, Sender),
    Reload,
    Clear,
}

fn steps() -> impl Strategy<Value = Step> {
    let name = || select(&["a", "a", "a", "b", "c"][..]);
    let mail = || select(&["m", "m", "m", "m", "n"][..]);
    let ids = || prop::collection::vec(prop_oneof![20 => 0..5usize, 1 => 5..9usize], 0..4);
    let nodes = || prop_oneof![1 => Just(Pick::All), 3 => ids().prop_map(Pick::Ids)];
    let edges = || prop_oneof![4 => nodes(), 1 => (0..5usize, 0..5usize).prop_map(|(src, dst)| Pick::Pair(src, dst))];
    let sender = || {
        let kinds = |name| {
            [
                Send::CopySrc(name),
                Send::CopyEdge("m"),
                Send::SrcMinusDst(name),
                Send::SrcThenDst(name),
            ]
        };
        (
            (name(), 0..21usize).prop_map(move |(name, at)| {
                if at == 20 {
                    Send::Fail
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
                Fold::Sum,
                Fold::Max,
                Fold::OwnPlusSum(name),
                Fold::Ranked,
                Fold::Picky,
            ]
        };
        let fold = (name(), 0..5usize).prop_map(move |(name, at)| kinds(name)[at]);
        (fold, mail(), name(), prop::option::of((name(), name())))
    };
    let frontiers = || prop::collection::vec(ids(), 0..5);
    prop_oneof![
        3 => (0..3usize).prop_map(Step::AddNodes),
        8 => prop::collection::vec((0..6usize, 0..6usize), 0..4).prop_map(Step::AddEdges),
        2 => (0..9usize).prop_map(Step::RemoveEdge),
        8 => (nodes(), name(), 1..3usize).prop_map(|(pick, name, width)| Step::WriteNodes(pick, name, width)),
        4 => (prop::option::of(name()), -3..4i64).prop_map(|(name, value)| Step::SetInitializer(name, value)),
        20 => (edges(), sender()).prop_map(|(pick, sender)| Step::Send(pick, sender)),
        16 => (nodes(), receiver()).prop_map(|(pick, receiver)| Step::Recv(pick, receiver)),
        5 => (sender(), receiver()).prop_map(|(sender, receiver)| Step::UpdateAll(sender, receiver)),
        5 => (nodes(), sender(), receiver()).prop_map(|(pick, s, r)| Step::Pull(pick, s, r)),
        5 => (nodes(), sender(), receiver()).prop_map(|(pick, s, r)| Step::Push(pick, s, r)),
        5 => (edges(), sender(), receiver()).prop_map(|(pick, s, r)| Step::SendAndRecv(pick, s, r)),
        5 => (frontiers(), sender(), receiver()).prop_map(|(all, s, r)| Step::PropNodes(all, s, r)),
        5 => (frontiers(), sender(), receiver()).prop_map(|(all, s, r)| Step::PropEdges(all, s, r)),
        3 => (nodes(), name(), name()).prop_map(|(pick, input, output)| Step::ApplyNodes(pick, input, output)),
        6 => (edges(), sender()).prop_map(|(pick, sender)| Step::ApplyEdges(pick, sender)),
        4 => Just(Step::Reload),
        1 => Just(Step::Clear),
    ]
}

fn message((send, output): Sender) -> Message {
    match send {
        Send::CopySrc(name) => Message::copy_src(name, output),
        Send::CopyEdge(name) => Message::copy_edge(name, output),
        Send::SrcMinusDst(name) => Message::sub(Field::src(name), Field::dst(name), output),
        Send::SrcThenDst(name) => {
            Message::new(move |e| Ok([(output, Tensor::concat(&[e.src(name)?, e.dst(name)?], 1)?)]))
        }
        Send::Fail => Message::new(|_| Err::<[(Name, Tensor); 0], _>(Error::custom("no"))),
    }
}

fn increment(input: Name, output: Name) -> Apply {
    Apply::new(move |nodes| Ok([(output, (nodes.get(input)? + 1)?)]))
}

fn reduce((fold, input, output, apply): Receiver) -> Reduce {
    let reduce = match fold {
        Fold::Sum => Reduce::sum(input, output),
        Fold::Max => Reduce::max(input, output),
        Fold::OwnPlusSum(own) => Reduce::new(move |mail| {
            Ok([(
                output,
                (mail.node(own)?.sum_keepdim(1)? + mail.sum(input)?)?,
            )])
        }),
        Fold::Ranked => Reduce::by_degree(move |mail| {
            let places = (Tensor::arange(mail.degree())? + 1)?.unsqueeze(1)?;
            Ok([(output, (mail.messages(input)? * places)?.sum(1)?)])
        }),
        Fold::Picky => Reduce::new(move |mail| {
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
            Pick::All => { let $selection = All; $call }
            Pick::Ids($selection) => $call,
            $(&Pick::Pair(src, dst) => { let $selection = $pairs(src, dst); $call })?
            #[allow(unreachable_patterns)]
            Pick::Pair(..) => unreachable!("nodes are not picked by pairs"),
        }
    };
}

/// The ids that a write lists, repeats included, and different values for each.
fn written(pick: &Pick, count: usize, width: usize) -> (Vec<usize>, Vec<Vec<i64>>) {
    let ids = if let Pick::Ids(ids) = pick {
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

fn on_graph(g: &mut Graph, step: &Step) -> Result<()> {
    match *step {
        Step::AddNodes(count) => g.add_nodes(count).map(drop),
        Step::AddEdges(ref pairs) => {
            let (src, dst): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            g.add_edges(src, dst).map(drop)
        }
        Step::RemoveEdge(edge) => g.remove_edges(edge).map(drop),
        Step::WriteNodes(ref pick, name, width) => {
            let (ids, rows) = written(pick, g.num_nodes(), width);
            let fields = [(
                name,
                Tensor::from_slice(&rows.concat(), [ids.len(), width])?,
            )];
            with!(nodes = pick, g.write_nodes(nodes, fields))
        }
        Step::SetInitializer(name, value) => {
            g.set_node_initializer(name, Initializer::constant(value));
            Ok(())
        }
        Step::Send(ref pick, s) => with!(edges = pick, g.send(edges, message(s)), Pairs),
        Step::Recv(ref pick, r) => with!(nodes = pick, g.recv(nodes, reduce(r))),
        Step::UpdateAll(s, r) => g.update_all(message(s), reduce(r)),
        Step::Pull(ref pick, s, r) => with!(nodes = pick, g.pull(nodes, message(s), reduce(r))),
        Step::Push(ref pick, s, r) => with!(nodes = pick, g.push(nodes, message(s), reduce(r))),
        Step::SendAndRecv(ref pick, s, r) => {
            with!(
                edges = pick,
                g.send_and_recv(edges, message(s), reduce(r)),
                Pairs
            )
        }
        Step::PropNodes(ref frontiers, s, r) => g.prop_nodes(frontiers, message(s), reduce(r)),
        Step::PropEdges(ref frontiers, s, r) => g.prop_edges(frontiers, message(s), reduce(r)),
        Step::ApplyNodes(ref pick, input, output) => {
            with!(nodes = pick, g.apply_nodes(nodes, increment(input, output)))
        }
        Step::ApplyEdges(ref pick, s) => {
            with!(edges = pick, g.apply_edges(edges, message(s)), Pairs)
        }
        Step::Reload => {
            *g = reloaded(g);
            Ok(())
        }
        Step::Clear => {
            g.clear();
            Ok(())
        }
    }
}

fn on_model(mut m: Model, step: &Step) -> Option<Model> {
    let is_all = |pick: &Pick| matches!(pick, Pick::All);
    match *step {
        Step::AddNodes(count) => m.nodes.grow(count),
        Step::AddEdges(ref pairs) => {
            pairs
                .iter()
                .all(|&(src, dst)| src.max(dst) < m.nodes.count)
                .then_some(())?;
            m.ends.extend(pairs);
            m.edges.grow(pairs.len());
        }
        Step::RemoveEdge(gone) => {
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
        Step::WriteNodes(ref pick, name, width) => {
            let (ids, rows) = m
                .pick_nodes(pick)
                .map(|_| written(pick, m.nodes.count, width))?;
            m.nodes.write(name, &ids, (width, rows), is_all(pick))?;
        }
        Step::SetInitializer(name, value) => _ = m.nodes.initial.insert(name, value),
        Step::Send(ref pick, s) => m.send(pick, s)?,
        Step::Recv(ref pick, r) => m.recv(pick, r)?,
        Step::UpdateAll(s, r) => m.update_all(s, r)?,
        Step::Pull(ref pick, s, r) => m.pull(pick, s, r)?,
        Step::Push(ref pick, s, r) => m.push(pick, s, r)?,
        Step::SendAndRecv(ref pick, s, r) => m.send_and_recv(pick, s, r)?,
        Step::PropNodes(ref all, s, r) => all
            .iter()
            .try_for_each(|ids| m.pull(&Pick::Ids(ids.clone()), s, r))?,
        Step::PropEdges(ref all, s, r) => all
            .iter()
            .try_for_each(|ids| m.send_and_recv(&Pick::Ids(ids.clone()), s, r))?,
        Step::ApplyNodes(ref pick, input, output) => {
            let ids = m.pick_nodes(pick)?;
            m.nodes.write(
                output,
                &ids,
                incremented(m.node_rows(input, &ids)?),
                is_all(pick),
            )?;
        }
        Step::ApplyEdges(ref pick, (send, output)) => {
            let ids = m.pick_edges(pick)?;
            m.edges
                .write(output, &ids, m.messages(&ids, send)?, is_all(pick))?;
        }
        Step::Reload => {}
        Step::Clear => {
            m = Model {
                nodes: Table {
                    initial: m.nodes.initial,
                    ..Table::default()
                },
                ..Model::default()
            }
        }
    }
    Some(m)
}

fn assert_same(frame: &Frame, table: &Table) {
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
        script in prop::collection::vec(steps(), 0..30),
    ) {
        let start = [Step::AddNodes(5), Step::AddEdges(pairs), Step::WriteNodes(Pick::All, "a", 1)];
        let mut graph = Graph::new();
        let mut model = Model::default();
        for step in start.iter().chain(&script) {
            let before = bytes(&graph);
            match (on_graph(&mut graph, step), on_model(model.clone(), step)) {
                (Ok(()), Some(next)) => model = next,
                (Err(_), None) => prop_assert_eq!(bytes(&graph), before),
                (outcome, _) => panic!("{step:?} gave {outcome:?}, unlike the model"),
            }
            assert_same(graph.node_frame(), &model.nodes);
            assert_same(graph.edge_frame(), &model.edges);
            prop_assert!(graph.index().edges().eq(model.ends.iter().copied()));
            prop_assert!(graph.pending_edges().iter().eq(model.pending.keys().copied()));
        }
    }
}
