//! Label propagation (Zhu and Ghahramani, 2002) on a graph that grows between rounds.

use sinew::prelude::*;

/// Each node takes the mean of its neighbours' beliefs, but a node with a label keeps that.
fn spread(g: &mut Graph) -> Result<()> {
    let keep_labels = Apply::new(|nodes| {
        let label = nodes.get("label")?;
        Ok([(
            "belief",
            label
                .sum_keepdim(1)?
                .gt(0)?
                .select(&label, nodes.get("belief"))?,
        )])
    });
    g.update_all(
        Message::copy_src("belief", "m"),
        Reduce::mean("m", "belief").then(keep_labels),
    )
}

#[test]
fn labels_reach_nodes_that_join_between_rounds() -> Result<()> {
    let mut g = Graph::from_edges(2, [0, 1], [1, 0])?;
    let mut labels = vec![0, 1];
    let known = Tensor::new(&labels)?.one_hot(2, DType::F64)?;
    g.set_node_field("label", &known)?;
    g.set_node_field("belief", &known)?;

    // The same rounds on plain lists, for the belief in class 1.
    let mut neighbours = vec![vec![1], vec![0]];
    let mut expected = vec![0.0, 1.0];
    let rng = &mut Rng::new(0);
    for round in 0..40 {
        let friends = [rng.below(labels.len()), rng.below(labels.len())];
        let label = if round % 8 == 7 {
            rng.below(2) as i32
        } else {
            -1
        };
        let node = g
            .add_nodes_with([("label", Tensor::new([label])?.one_hot(2, DType::F64)?)])?
            .start;
        g.add_edges(friends, node)?;
        g.add_edges(node, friends)?;
        spread(&mut g)?;

        labels.push(label);
        expected.push(0.0);
        neighbours.push(friends.to_vec());
        friends
            .iter()
            .for_each(|&friend| neighbours[friend].push(node));
        let mean = |of: &Vec<usize>| {
            of.iter().map(|&other| expected[other]).sum::<f64>() / of.len() as f64
        };
        let rows = labels.iter().zip(&neighbours);
        expected = rows
            .map(|(&label, of)| if label < 0 { mean(of) } else { label.into() })
            .collect();

        let beliefs = g.node_field("belief")?.slice(1, 1..)?.to_vec::<f64>()?;
        assert_eq!(beliefs.len(), expected.len());
        assert!(
            beliefs
                .iter()
                .zip(&expected)
                .all(|(a, b)| (a - b).abs() < 1e-12),
            "round {round}"
        );
    }
    assert!(
        g.node_field("belief")?.sum(1)?.min(0)?.to_scalar::<f64>()? > 0.0,
        "a node was not reached"
    );
    Ok(())
}
