//! The rules that DGL's scheduler follows, one test each.

use sinew_frame::Initializer;
use sinew_storage::{ErrorKind, Result};
use sinew_tensor::Tensor;

use super::{bytes, copy, double, fan, field, floats, sum};
use crate::{All, Graph, Message, Pairs, Reduce};

/// A message twice as wide as [`copy`]'s.
fn wide() -> Message {
    Message::new(|edges| Ok([("m", Tensor::stack(&[edges.src("h")?, edges.dst("h")?], 1)?)]))
}

#[test]
fn a_fields_own_initializer_beats_the_default_and_outlives_the_field() -> Result<()> {
    let mut g = fan();
    g.set_node_initializer(None, Initializer::constant(-1));
    g.set_node_initializer("x", Initializer::constant(7));
    for _ in 0..2 {
        g.write_nodes(1, [("x", floats(&[0.0]))])?;
        assert_eq!(
            g.remove_node_field("x")?.tensor().to_vec::<f32>()?,
            [7.0, 0.0, 7.0]
        );
    }
    g.add_nodes(1)?;
    assert_eq!(field(&g, "h")[3], -1.0);
    Ok(())
}

#[test]
fn only_a_write_to_all_may_change_a_width() -> Result<()> {
    let mut g = fan();
    assert_eq!(
        g.pull(All, wide(), sum()).unwrap_err().kind(),
        ErrorKind::Shape
    );
    g.send(0, copy())?;
    assert_eq!(g.send(1, wide()).unwrap_err().kind(), ErrorKind::Shape);
    g.send(All, wide())?;
    assert_eq!(g.recv(All, sum()).unwrap_err().kind(), ErrorKind::Shape);
    g.recv([1, 2], Reduce::sum("m", "other"))?;
    g.send(0, copy())?;
    g.update_all(wide(), sum())?;
    assert_eq!(g.node_field("h")?.shape(), [3, 2]);
    Ok(())
}

#[test]
fn send_computes_at_once_and_overwrites_only_the_fields_sent() -> Result<()> {
    let mut g = fan();
    g.send(1, copy().and(Message::copy_src("h", "first")))?;
    g.set_node_field("h", floats(&[5.0; 3]))?;
    g.send(1, copy())?;
    g.add_edges(2, 1)?;
    g.recv(1, sum().and(Reduce::sum("first", "old")))?;
    assert_eq!((field(&g, "h")[1], field(&g, "old")[1]), (5.0, 1.0));
    Ok(())
}

#[test]
fn recv_unmarks_only_its_edges_and_apply_wins_over_the_reduction() -> Result<()> {
    let mut g = fan();
    g.send(All, copy().and(Message::copy_src("h", "unread")))?;
    g.recv(2, sum().then(double()))?;
    assert_eq!(
        (field(&g, "h"), g.pending_edges()),
        (vec![1.0, 10.0, 24.0], [1].into())
    );
    Ok(())
}

#[test]
fn a_target_without_a_message_gets_the_initializer_if_another_has_one() -> Result<()> {
    let mut g = fan();
    g.set_node_initializer("h", Initializer::constant(4));
    g.pull([0, 1], copy(), sum().then(double()))?;
    assert_eq!(field(&g, "h"), [8.0, 2.0, 100.0]);
    Ok(())
}

#[test]
fn if_no_target_has_a_message_only_apply_runs() -> Result<()> {
    let mut g = fan();
    g.pull(0, copy(), sum().and(Reduce::sum("m", "new")).then(double()))?;
    assert_eq!(
        (field(&g, "h"), g.node_frame().num_columns()),
        (vec![2.0, 10.0, 100.0], 1)
    );
    Ok(())
}

#[test]
fn push_and_send_and_recv_target_only_the_destinations() -> Result<()> {
    let mut g = fan();
    g.push(2, copy(), sum().then(double()))?;
    assert_eq!(bytes(&g), bytes(&fan()));
    g.send_and_recv(1, copy(), sum().then(double()))?;
    g.push(1, copy(), sum())?;
    assert_eq!(field(&g, "h"), [1.0, 2.0, 2.0]);
    Ok(())
}

#[test]
fn fused_calls_leave_pending_messages_alone() -> Result<()> {
    let mut g = fan();
    g.send(2, copy())?;
    g.update_all(copy(), sum())?;
    g.pull(2, copy(), sum())?;
    g.push(1, copy(), sum())?;
    g.send_and_recv(2, copy(), sum())?;
    assert_eq!(field(&g, "h")[2], 1.0);
    g.recv(2, sum())?;
    assert_eq!(field(&g, "h")[2], 10.0);
    Ok(())
}

/// The ids of the edges in node 2's mailbox during `call`.
fn mailbox(call: fn(&mut Graph, Message, Reduce) -> Result<()>) -> Result<Vec<i64>> {
    let own_id = Message::new(|edges| Ok([("m", Tensor::from_ids(edges.ids())?)]));
    let (sender, receiver) = std::sync::mpsc::channel();
    let report = Reduce::by_degree(move |mail| {
        if *mail.ids() == [2] {
            sender.send(mail.messages("m")?).unwrap();
        }
        Ok([("seen", mail.node("h")?)])
    });
    call(&mut fan(), own_id, report)?;
    receiver.try_recv().unwrap().to_vec()
}

#[test]
fn a_mailbox_is_in_the_order_of_edge_ids_unless_the_call_lists_another() -> Result<()> {
    assert_eq!(
        mailbox(|g, m, r| g.send([3, 0, 2], m).and_then(|()| g.recv(2, r)))?,
        [0, 2, 3]
    );
    assert_eq!(mailbox(|g, m, r| g.pull(2, m, r))?, [0, 2, 3]);
    assert_eq!(mailbox(|g, m, r| g.update_all(m, r))?, [0, 2, 3]);
    assert_eq!(
        mailbox(|g, m, r| g.send_and_recv([3, 0, 2], m, r))?,
        [3, 0, 2]
    );
    assert_eq!(mailbox(|g, m, r| g.push([1, 0], m, r))?, [2, 0, 3]);
    Ok(())
}

#[test]
fn a_pair_selects_all_its_parallel_edges_by_id() -> Result<()> {
    assert_eq!(
        mailbox(|g, m, r| g.send_and_recv(Pairs([1, 0], 2), m, r))?,
        [2, 0, 3]
    );
    Ok(())
}

#[test]
fn a_repeated_id_or_pair_is_applied_once() -> Result<()> {
    let mut g = fan();
    let row_count = Message::new(|edges| {
        Ok([(
            "rows",
            Tensor::full([edges.ids().len()], edges.ids().len() as u8)?,
        )])
    });
    g.apply_edges(Pairs([0, 0], 2), &row_count)?;
    g.apply_edges([1, 1], &row_count)?;
    assert_eq!(g.edge_field("rows")?.to_vec::<u8>()?, [2, 1, 0, 2]);
    Ok(())
}

#[test]
fn clear_drops_everything_but_the_initializers() -> Result<()> {
    let mut g = fan();
    g.set_node_initializer("h", Initializer::constant(4));
    g.send(All, copy())?;
    g.clear();
    assert!(g.num_edges() == 0 && g.pending_edges().is_empty() && g.node_field("h").is_err());
    g.add_nodes(1)?;
    g.add_nodes_with([("h", floats(&[1.0]))])?;
    assert_eq!(field(&g, "h"), [4.0, 1.0]);
    Ok(())
}
