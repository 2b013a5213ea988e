use sinew_frame::Initializer;
use sinew_storage::Result;
use sinew_tensor::Tensor;

use super::{bytes, field, floats, graph, reloaded};
use crate::{All, Batch, Graph, Message, Reduce, Registered};

fn parts() -> Vec<Graph> {
    let mut parts = vec![
        graph(&[1.0, 3.0], &[(0, 1), (1, 0)]),
        graph(&[], &[]),
        graph(&[5.0], &[]),
        graph(&[7.0, 9.0], &[(1, 0)]),
    ];
    for part in &mut parts {
        part.set_node_initializer("h", Initializer::constant(-1));
        part.apply_edges(All, Message::copy_src("h", "w")).unwrap();
    }
    parts
}

#[test]
fn unbatch_returns_identical_graphs_edgeless_and_empty_ones_included() -> Result<()> {
    let batch = Batch::new(parts())?;
    assert_eq!(
        (batch.node_counts(), batch.edge_counts()?),
        (vec![2, 0, 1, 2], vec![2, 0, 0, 1])
    );
    assert_eq!(bytes(&batch.unbatch()?), bytes(&parts()));
    assert_eq!(bytes(&reloaded(&batch).unbatch()?), bytes(&parts()));
    assert!(Batch::new(&parts()[..0])?.unbatch()?.is_empty());
    Ok(())
}

#[test]
fn differing_fields_and_pending_messages_are_errors_that_name_the_graph() {
    let refusal = |change: fn(&mut Graph) -> Result<()>| {
        let mut parts = parts();
        change(&mut parts[3]).unwrap();
        Batch::new(parts).unwrap_err().to_string()
    };
    let missing = |g: &mut Graph| g.remove_edge_field("w").map(drop);
    let extra = floats(&[0.0; 2]);
    assert_eq!(
        refusal(missing),
        r#"graph 0 has the edge field "w", but graph 3 does not"#
    );
    assert_eq!(
        refusal(|g| g.set_node_field("h", Tensor::new([[1], [2]])?)),
        r#"the node field "h" of graph 3 differs from graph 0's: its rows are i32 [1], not f32 []"#
    );
    assert!(
        refusal(|g| g.send(0, Message::copy_src("h", "m")))
            .starts_with("graph 3 has pending messages")
    );
    let mut parts = parts();
    parts[2].set_node_initializer("h", Initializer::zeros());
    assert!(
        Batch::new(&parts)
            .unwrap_err()
            .message()
            .starts_with("graph 2 has other node initialisers")
    );
    parts[0].set_node_field("x", extra).unwrap();
    assert!(
        Batch::new([&parts[1], &parts[0]])
            .unwrap_err()
            .message()
            .starts_with(r#"graph 1 has the node field "x""#)
    );
}

#[test]
fn registered_functions_and_attributes_are_left_behind() -> Result<()> {
    let mut parts = parts();
    parts[0].register_message(Message::copy_src("h", "m"));
    parts[0].set_attribute("label", &1)?;
    let mut batch = Batch::new(parts)?;
    assert!(batch.attribute_names().len() == 0 && batch.send(All, Registered).is_err());
    Ok(())
}

#[test]
fn readouts_give_one_row_per_graph() -> Result<()> {
    let batch = Batch::new(parts())?;
    let nodes = batch.node_readout()?;
    let h = batch.node_field("h")?;
    assert_eq!(nodes.sum(&h)?.to_vec::<f32>()?, [4.0, 0.0, 5.0, 16.0]);
    assert_eq!(nodes.mean(&h)?.to_vec::<f32>()?, [2.0, 0.0, 5.0, 8.0]);
    assert_eq!(
        nodes.dst(&nodes.max(&h)?)?.to_vec::<f32>()?,
        [3.0, 3.0, 5.0, 9.0, 9.0]
    );
    assert_eq!(
        nodes.softmax(&h.zeros_like()?)?.to_vec::<f32>()?,
        [0.5, 0.5, 1.0, 0.5, 0.5]
    );
    assert_eq!(
        batch
            .edge_readout()?
            .sum(&batch.edge_field("w")?)?
            .to_vec::<f32>()?,
        [4.0, 0.0, 0.0, 9.0]
    );
    Ok(())
}

#[test]
fn the_counts_stay_right_as_a_batch_changes() -> Result<()> {
    let mut batch = Batch::new(parts())?;
    let counts = |batch: &Batch| {
        assert_eq!(
            batch.node_readout().unwrap().num_src().unwrap(),
            batch.num_nodes()
        );
        (batch.node_counts(), batch.edge_counts().unwrap())
    };
    counts(&batch);
    batch.remove_nodes([0, 2])?;
    assert_eq!(counts(&batch), (vec![1, 0, 0, 2], vec![0, 0, 0, 1]));
    batch.add_nodes(1)?;
    counts(&batch);
    batch.add_edges(0, 0)?;
    assert_eq!(counts(&batch), (vec![1, 0, 0, 3], vec![1, 0, 0, 1]));
    batch.update_all(Message::copy_src("h", "m"), Reduce::sum("m", "h"))?;
    assert_eq!(field(&batch.unbatch()?[3], "h"), [9.0, -1.0, -1.0]);
    batch.add_edges(0, 1)?;
    assert!(batch.unbatch().is_err() && batch.edge_readout().is_err());
    batch.clear();
    assert_eq!(counts(&batch), (vec![0; 4], vec![0; 4]));
    Ok(())
}

#[test]
fn gradients_pass_through_batching_and_unbatching() -> Result<()> {
    let mut parts = parts();
    let x = floats(&[1.0, 2.0]).tracked()?;
    parts[3].set_node_field("h", &x)?;
    let h = Batch::new(parts)?.unbatch()?[3].node_field("h")?;
    assert_eq!(
        (&h * &h)?
            .sum(..)?
            .backward()?
            .get(&x)
            .unwrap()
            .to_vec::<f32>()?,
        [2.0, 4.0]
    );
    Ok(())
}
