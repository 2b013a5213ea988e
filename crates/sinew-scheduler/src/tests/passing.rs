use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sinew_frame::Initializer;
use sinew_index::GraphIndex;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, ErrorKind, Result, Rng};
use sinew_tensor::internal::{identity, is_pending, to_array};
use sinew_tensor::{GradientCheck, Tensor};

use super::{bytes, copy, double, fan, field, floats, graph, sum};
use crate::{
    All, Apply, BuiltinKind, Field, FieldOwner, Graph, Message, Pairs, Reduce, Registered,
};

fn own_plus_sum() -> Reduce {
    Reduce::new(|mail| Ok([("h", (mail.node("h")? + mail.sum("m")?)?)]))
}

#[test]
fn the_worked_case_of_one_edge() -> Result<()> {
    let mut g = graph(&[3.0, 5.0], &[(0, 1)]);
    let reduce = own_plus_sum().then(double());
    g.set_node_initializer(None, Initializer::constant(2));
    g.send(All, copy())?;
    g.recv([0, 1], &reduce)?;
    assert_eq!(field(&g, "h"), [4.0, 16.0]);
    g.recv(0, &reduce)?;
    assert_eq!(field(&g, "h"), [8.0, 16.0]);
    g.recv(1, &reduce)?;
    assert_eq!(field(&g, "h"), [8.0, 32.0]);
    Ok(())
}

#[test]
fn builtins_combine_any_two_of_source_destination_and_edge() -> Result<()> {
    let mut g = Graph::from_edges(2, 0, 1)?;
    g.set_node_field("x", Tensor::new([[8.0f32, 4.0], [2.0, 1.0]])?)?;
    g.set_edge_field("x", Tensor::new([[16.0f32, 32.0]])?)?;
    let fields = [
        (Field::src("x"), [8.0, 4.0]),
        (Field::dst("x"), [2.0, 1.0]),
        (Field::edge("x"), [16.0f32, 32.0]),
    ];
    for ((a, [a0, a1]), (b, [b0, b1])) in fields
        .iter()
        .flat_map(|a| fields.iter().map(move |b| (a, b)))
    {
        let builtins = [
            Message::add,
            Message::sub,
            Message::mul,
            Message::div,
            Message::dot,
        ];
        let wanted: [&[f32]; 5] = [
            &[a0 + b0, a1 + b1],
            &[a0 - b0, a1 - b1],
            &[a0 * b0, a1 * b1],
            &[a0 / b0, a1 / b1],
            &[a0 * b0 + a1 * b1],
        ];
        for (builtin, wanted) in builtins.into_iter().zip(wanted) {
            g.apply_edges(All, builtin(a.clone(), b.clone(), "out"))?;
            assert_eq!(g.edge_field("out")?.to_vec::<f32>()?, wanted);
            assert_eq!(g.edge_field("out")?.shape(), [1, wanted.len()]);
        }
    }
    Ok(())
}

#[test]
fn the_first_axis_is_always_the_edge() -> Result<()> {
    let mut g = Graph::from_edges(2, [0, 1], [1, 0])?;
    g.set_node_field("h", Tensor::new([[1.0f32, 2.0], [3.0, 4.0]])?)?;
    g.set_edge_field("w", floats(&[10.0, 100.0]))?;
    g.update_all(Message::mul(Field::src("h"), Field::edge("w"), "m"), sum())?;
    assert_eq!(field(&g, "h"), [300.0, 400.0, 10.0, 20.0]);
    Ok(())
}

#[test]
fn a_mailbox_reduces_as_the_builtins_do_and_holds_only_nodes_with_messages() -> Result<()> {
    let mut g = fan();
    g.set_node_initializer(
        None,
        Initializer::new(|_, _, ids| Tensor::full([ids.len()], -1.0f32)),
    );
    let closure = Reduce::new(|mail| {
        assert_eq!(*mail.ids(), [1, 2]);
        let spread = (mail.messages("m")? - mail.broadcast(&mail.mean("m")?)?)?.abs()?;
        let weights = mail.softmax(mail.messages("m")?.zeros_like()?)?;
        let low = mail.min("m")?;
        let high = mail.max("m")?;
        Ok([
            ("low", low),
            ("high", high),
            ("spread", mail.sum(spread)?),
            ("weight", mail.max(weights)?),
        ])
    });
    let builtins = Reduce::mean("m", "mean")
        .and(Reduce::min("m", "min"))
        .and(Reduce::max("m", "max"));
    g.update_all(copy(), builtins.and(closure))?;
    assert_eq!([field(&g, "low"), field(&g, "min")], [[-1.0, 1.0, 1.0]; 2]);
    assert_eq!(
        [field(&g, "high"), field(&g, "max")],
        [[-1.0, 1.0, 10.0]; 2]
    );
    assert_eq!(
        [field(&g, "mean"), field(&g, "spread")],
        [[-1.0, 1.0, 4.0], [-1.0, 0.0, 12.0]]
    );
    assert_eq!(field(&g, "weight"), [-1.0, 1.0, 1.0 / 3.0]);
    Ok(())
}

#[test]
fn only_dense_reduce_closures_are_called_more_than_once() -> Result<()> {
    let calls: Arc<[AtomicUsize; 4]> = Arc::default();
    let counter = |place: usize| {
        let calls = calls.clone();
        move || calls[place].fetch_add(1, Ordering::Relaxed)
    };
    let sent = counter(0);
    let ragged = counter(1);
    let dense = counter(2);
    let applied = counter(3);
    let message = Message::new(move |edges| Ok([("m", edges.src("h")?)]).inspect(|_| _ = sent()));
    let reduce = Reduce::new(move |mail| Ok([("a", mail.sum("m")?)]).inspect(|_| _ = ragged()))
        .and(Reduce::by_degree(move |mail| {
            Ok([("b", mail.messages("m")?.sum(1)?)]).inspect(|_| _ = dense())
        }))
        .then(Apply::new(move |nodes| {
            Ok([("h", (nodes.get("a")? - nodes.get("b")?)?)]).inspect(|_| _ = applied())
        }));
    let mut g = fan();
    g.update_all(message, reduce)?;
    assert_eq!(
        calls.each_ref().map(|count| count.load(Ordering::Relaxed)),
        [1, 1, 2, 1]
    );
    assert_eq!(
        (field(&g, "b"), field(&g, "h")),
        (vec![0.0, 1.0, 12.0], vec![0.0; 3])
    );
    Ok(())
}

#[test]
fn messages_reach_the_reduction_unstored() -> Result<()> {
    let mut g = Graph::from_index(sinew_index::generate::karate_club().0)?;
    g.set_node_field("h", Tensor::ones([34, 64], DType::F32)?)?;
    let gated = Message::new(|e| {
        Ok([(
            "m",
            ((e.src("h")? + e.dst("h")?)?.sigmoid()? * e.src("h")?)?,
        )])
    });
    let reduce = Reduce::new(|mail| {
        let total = mail.sum("m")?.store()?;
        assert!(is_pending(&mail.messages("m")?));
        Ok([("h", total)])
    });
    g.update_all(&gated, &reduce)?;
    g.pull([0, 33], &gated, &reduce)
}

#[test]
fn registered_functions_are_defaults() -> Result<()> {
    let mut g = fan();
    assert!(
        g.update_all(Registered, sum())
            .unwrap_err()
            .message()
            .contains("`register_message`")
    );
    g.register_message(copy());
    g.register_reduce(sum());
    g.register_apply(double());
    g.register_edge_apply(Message::copy_src("h", "from"));
    g.apply_edges(All, Registered)?;
    g.update_all(Registered, Registered)?;
    assert_eq!(field(&g, "h"), [0.0, 2.0, 24.0]);
    g.apply_nodes(1, Registered)?;
    g.pull(
        2,
        Registered,
        sum().then(Apply::new(|nodes| Ok([("h", (-nodes.get("h")?)?)]))),
    )?;
    assert_eq!(field(&g, "h"), [0.0, 4.0, -4.0]);
    assert_eq!(
        g.edge_field("from")?.to_vec::<f32>()?,
        [1.0, 1.0, 10.0, 1.0]
    );
    Ok(())
}

#[test]
fn pending_edges_stay_right_as_the_graph_changes() -> Result<()> {
    let mut g = fan();
    g.send(All, copy())?;
    g.add_nodes(1)?;
    g.add_edges(3, [1, 2])?;
    assert_eq!(g.pending_edges(), [0, 1, 2, 3]);
    g.recv(1, sum())?;
    g.remove_edges(0)?;
    assert_eq!(g.pending_edges(), [1, 2]);
    g.recv(2, sum())?;
    assert_eq!(field(&g, "h"), [1.0, 1.0, 11.0, 0.0]);
    g.send(4, copy())?;
    g.clear();
    assert!(
        g.pending_edges().is_empty() && g.num_nodes() == 0 && g.node_frame().num_columns() == 0
    );
    Ok(())
}

#[test]
fn sending_and_receiving_in_parts_gives_what_one_full_round_gives() -> Result<()> {
    let mut whole = fan();
    let mut parts = fan();
    whole.send(All, copy())?;
    whole.recv(All, sum())?;
    parts.recv(All, sum())?;
    parts.send([3, 1], copy())?;
    parts.send([2, 0], copy())?;
    parts.recv(2, sum())?;
    parts.recv([1, 0], sum())?;
    assert_eq!(
        (field(&whole, "h"), bytes(&whole)),
        (vec![0.0, 1.0, 12.0], bytes(&parts))
    );
    Ok(())
}

#[test]
fn repeated_ids_count_once_in_every_call() -> Result<()> {
    let calls: [fn(&mut Graph) -> Result<()>; 5] = [
        |g| g.pull([2, 2], copy(), sum()),
        |g| g.push([0, 1, 0], copy(), sum()),
        |g| g.send_and_recv([0, 2, 3, 0], copy(), sum()),
        |g| g.send_and_recv(Pairs([0, 1, 0], 2), copy(), sum()),
        |g| {
            g.send([0, 2, 3, 3], copy())
                .and_then(|()| g.recv([2, 2], sum()))
        },
    ];
    for call in calls {
        let mut g = fan();
        call(&mut g)?;
        assert_eq!(field(&g, "h")[2], 12.0);
    }
    Ok(())
}

#[test]
fn errors_name_their_cause() -> Result<()> {
    let mut g = fan();
    g.send(0, copy())?;
    g.send(2, Message::copy_src("h", "other"))?;
    let errors = [
        (
            g.recv(2, sum()),
            r#"reduce function: field "m": edge 2 is pending but was not sent it"#,
        ),
        (
            g.pull(3, copy(), sum()),
            "node 3 is out of range: the count is 3",
        ),
        (
            g.update_all(Message::copy_src("x", "m"), sum()),
            r#"there is no node field "x"; there are ["h"]"#,
        ),
        (
            g.update_all(copy().and(copy()), sum()),
            r#"the field "m" is given twice"#,
        ),
        (
            g.send(All, Message::new(|_| Ok([("m", floats(&[1.0]))]))),
            "the shape [1] has 1 rows, not 4",
        ),
        (
            g.set_edge_field("w", floats(&[1.0])),
            r#"field "w": the shape [1] has 1 rows, not 4"#,
        ),
        (
            g.add_edges(0, 0..usize::MAX).map(drop),
            "node 3 is out of range",
        ),
    ];
    for (outcome, cause) in errors {
        assert!(
            outcome.as_ref().unwrap_err().message().contains(cause),
            "{outcome:?}"
        );
    }
    assert!(g.send(Pairs(2, 0), copy()).is_err());
    assert!(Graph::new().set_node_field("h", floats(&[1.0])).is_err());
    let bipartite = Graph::from_index(GraphIndex::bipartite(1, 1, 0, 0)?);
    assert_eq!(bipartite.unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[test]
fn nodes_and_edges_are_filtered_by_a_predicate() -> Result<()> {
    let g = fan();
    assert_eq!(
        g.filter_nodes([2, 0, 1], |nodes| nodes.get("h")?.gt(5))?,
        [2, 1]
    );
    assert_eq!(
        g.filter_edges(All, |edges| (edges.dst("h")? / edges.src("h")?)?.lt(50))?,
        [1, 2]
    );
    assert!(g.filter_nodes(All, |nodes| nodes.get("h")).is_err());
    assert!(g.filter_nodes(All, |_| Tensor::new([true])).is_err());
    Ok(())
}

#[test]
fn transforms_carry_fields() -> Result<()> {
    let mut g = fan();
    g.set_edge_field("w", floats(&[1.0, 2.0, 3.0, 4.0]))?;
    g.set_edge_initializer("w", Initializer::constant(9));
    let weights = |g: &Graph| g.edge_field("w").unwrap().to_vec::<f32>().unwrap();
    let part = g.node_subgraph([2, 0])?;
    assert_eq!(
        (field(&part, "h"), weights(&part)),
        (vec![100.0, 1.0], vec![1.0, 4.0])
    );
    assert_eq!(field(&g.edge_subgraph(2)?, "h"), [10.0, 100.0]);
    assert_eq!(
        weights(&g.transformed(&g.index().with_self_loops(sinew_index::SelfLoops::Add)?)?),
        [1.0, 2.0, 3.0, 4.0, 9.0, 9.0, 9.0]
    );
    assert_eq!(*g.remove_nodes(0)?.edge_ids(), [2]);
    assert_eq!(
        (field(&g, "h"), weights(&g)),
        (vec![10.0, 100.0], vec![3.0])
    );
    Ok(())
}

#[test]
fn gradients_flow_through_every_call() -> Result<()> {
    let message =
        Message::new(|e| Ok([("m", ((e.src("h")? * e.edge("w")?)? + e.dst("h")?)?.tanh()?)]));
    let dense =
        Reduce::by_degree(|mail| Ok([("h", (mail.messages("m")?.sum(1)? * mail.node("h")?)?)]));
    let rng = &mut Rng::new(1);
    let [h, w] = [3, 4].map(|rows| {
        Tensor::randn([rows, 2], rng)
            .unwrap()
            .convert(DType::F64)
            .unwrap()
    });
    for reduce in [Reduce::mean("m", "h").then(double()), own_plus_sum(), dense] {
        GradientCheck::new().run(&[&h, &w], |inputs| {
            let mut g = fan();
            g.set_node_field("h", &inputs[0])?;
            g.set_edge_field("w", &inputs[1])?;
            g.set_node_initializer("h", Initializer::constant(0.5));
            g.send([2, 0], &message)?;
            g.push(0, &message, &reduce)?;
            g.send([0, 1], &message)?;
            g.apply_edges([3, 1], Message::sub(Field::edge("w"), Field::src("h"), "w"))?;
            g.recv([2, 1], &reduce)?;
            g.add_edges_with(2, 1, [("w", inputs[1].slice(0, ..1)?)])?;
            g.prop_nodes([vec![0, 1], vec![2]], &message, &reduce)?;
            g.apply_nodes(1, double())?;
            g.update_all(&message, &reduce)?;
            g.node_subgraph([2, 1])?.node_field("h")
        })?;
    }
    Ok(())
}

#[test]
fn propagation_writes_in_place_and_gradients_pass_back_along_a_long_chain() -> Result<()> {
    const NODES: usize = 20_000;
    let mut g = Graph::from_edges(NODES, 0..NODES - 1, 1..NODES)?;
    let x = floats(&[1.0; NODES]).tracked()?;
    g.set_node_field("h", &x)?;
    g.pull(1, copy(), own_plus_sum())?;
    let address = |g: &Graph| {
        to_array(&g.node_field("h").unwrap())
            .unwrap()
            .data::<u8>()
            .as_ptr()
    };
    let before = address(&g);
    g.prop_nodes([2], copy(), own_plus_sum())?;
    assert_eq!(address(&g), before);
    g.prop_edges(2..NODES - 1, copy(), own_plus_sum())?;
    assert_eq!(field(&g, "h")[NODES - 1], NODES as f32);
    let grads = g.node_field("h")?.sum(..)?.backward()?;
    assert!(
        grads
            .get(&x)
            .unwrap()
            .to_vec::<f32>()?
            .into_iter()
            .eq((1..=NODES).rev().map(|count| count as f32))
    );
    Ok(())
}

#[test]
fn a_propagation_that_fails_copies_no_field_that_it_did_not_write() -> Result<()> {
    let mut g = fan();
    let x = floats(&[7.0; 3]);
    g.set_node_field("x", &x)?;
    let picky = Reduce::new(|mail| {
        Ok([(
            "h",
            mail.sum(if *mail.ids() == [2] { "absent" } else { "m" })?,
        )])
    });
    assert!(g.prop_nodes([1, 2], copy(), picky).is_err());
    assert_eq!(
        (identity(&g.node_field("x")?), field(&g, "h")),
        (identity(&x), vec![1.0, 10.0, 100.0])
    );
    Ok(())
}

#[test]
fn recv_without_any_send_is_no_error() -> Result<()> {
    let mut g = fan();
    g.recv(All, sum())?;
    g.recv([2, 0], sum())?;
    assert_eq!(bytes(&g), bytes(&fan()));
    Ok(())
}

#[test]
fn builtins_can_be_inspected() {
    let message = Message::dot(Field::dst("a"), Field::edge("b"), "m");
    let reduce = Reduce::min("m", "low");
    let described = message.builtins().chain(reduce.builtins()).map(|builtin| {
        let inputs = Vec::from_iter(
            builtin
                .inputs()
                .iter()
                .map(|field| (field.owner(), field.name())),
        );
        (builtin.kind(), inputs, builtin.output())
    });
    assert!(described.eq([
        (
            BuiltinKind::Dot,
            vec![(FieldOwner::Dst, "a"), (FieldOwner::Edge, "b")],
            "m"
        ),
        (BuiltinKind::Min, vec![(FieldOwner::Message, "m")], "low"),
    ]));
}

#[test]
fn a_propagation_that_fails_midway_is_undone() -> Result<()> {
    let mut g = fan();
    let scale = Tensor::scalar(2.0f32)?.tracked()?;
    let reduce = Reduce::new(move |mail| {
        ensure!(*mail.ids() != [2], Custom, "not this one");
        Ok([("h", (mail.sum("m")? * &scale)?), ("new", mail.sum("m")?)])
    });
    let error = g.prop_nodes([1, 2], copy(), reduce).unwrap_err();
    assert_eq!(
        error.to_string(),
        "frontier 1: reduce function: not this one"
    );
    assert!(bytes(&g) == bytes(&fan()) && !g.node_field("h")?.is_tracked());
    Ok(())
}
