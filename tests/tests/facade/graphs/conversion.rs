use ndarray::{Array, Array2, ArrayD, ArrayView3, Ix1, ShapeBuilder, s};
use petgraph::graph::UnGraph;
use sinew::graph::{All, Field, Graph, Message, Pairs, Reduce};
use sinew::interop::ndarray_0_17::{from_ndarray, to_ndarray};
use sinew::interop::petgraph_0_8::{FromPetgraph, to_petgraph};
use sinew::interop::sprs_0_11::{from_compressed, from_coo, to_coo, to_csr};
use sinew::{ErrorKind, Result, Tensor};

const H: [f32; 4] = [1.0, 10.0, 100.0, 1000.0];

/// Unsorted, with a self-loop, an explicit zero and an isolated last node.
fn weighted() -> Result<Graph> {
    let mut g = Graph::from_edges(4, [2, 0, 1, 0], [1, 2, 1, 1])?;
    g.set_node_field("h", Tensor::new(H)?)?;
    g.set_edge_field("w", Tensor::new([2.0f32, 0.0, 3.0, 5.0])?)?;
    Ok(g)
}

#[test]
fn the_same_sends_and_receives_give_the_same_result_on_a_converted_graph() -> Result<()> {
    let mut g = weighted()?;
    let message = Message::mul(Field::src("h"), Field::edge("w"), "m");
    g.send(All, &message)?;
    let pet = to_petgraph(&g, |_| Ok(()), |edge| edge.scalar::<f32>("w"))?;
    let csr = to_csr::<f32>(&g, "w")?;
    let converted = [
        weighted()?,
        FromPetgraph::new(&pet).edge_field("w", |&w| w).build()?,
        from_coo(to_coo::<f32>(&g, "w")?.view(), "w")?,
        from_compressed(csr.view(), "w")?,
        from_compressed(csr.to_csc().view(), "w")?,
    ];
    for replacement in converted {
        g = replacement;
        assert_eq!(
            (g.num_nodes(), g.num_edges(), g.pending_edges().len()),
            (4, 4, 0)
        );
        g.set_node_field("h", Tensor::new(H)?)?;
        g.send(Pairs([2, 0, 0], [1, 1, 2]), &message)?;
        g.recv([1, 2], Reduce::sum("m", "h"))?;
        assert_eq!(
            g.node_field("h")?.to_vec::<f32>()?,
            [1.0, 205.0, 0.0, 1000.0]
        );
    }
    Ok(())
}

#[test]
fn petgraph_keeps_ids_parallel_edges_and_the_chosen_attributes() -> Result<()> {
    let mut g = weighted()?;
    g.add_edges(2, 1)?;
    let pet = to_petgraph(
        &g,
        |node| Ok((node.id(), node.values::<f32>("h")?)),
        |edge| Ok(edge.id() as u8),
    )?;
    let back = FromPetgraph::new(&pet)
        .node_field("h", |(_, h)| [h[0]])
        .edge_field("id", |&id| id)
        .build()?;
    assert_eq!(
        (back.index(), back.node_frame().num_columns()),
        (g.index(), 1)
    );
    assert_eq!(back.node_field("h")?.to_vec::<f32>()?, H);
    assert_eq!(back.edge_field("id")?.to_vec::<u8>()?, [0, 1, 2, 3, 4]);
    assert_eq!(
        to_petgraph(&g, |node| node.scalar::<i64>("h"), |_| Ok(()))
            .unwrap_err()
            .kind(),
        ErrorKind::DType
    );
    Ok(())
}

#[test]
fn an_undirected_petgraph_gives_both_directions() -> Result<()> {
    let pet = UnGraph::<(), i32>::from_edges([(0, 1, 5), (1, 1, 7)]);
    let g = FromPetgraph::new(&pet).edge_field("w", |&w| w).build()?;
    assert!(g.index().edges().eq([(0, 1), (1, 1), (1, 0)]));
    assert_eq!(g.edge_field("w")?.to_vec::<i32>()?, [5, 7, 5]);
    Ok(())
}

#[test]
fn every_stored_entry_is_an_edge_and_no_edge_is_lost() -> Result<()> {
    let mut g = weighted()?;
    let csr = to_csr::<f32>(&g, "w")?;
    assert_eq!(
        (csr.indices(), csr.data()),
        (&[1, 2, 1, 1][..], &[5.0, 0.0, 3.0, 2.0][..])
    );
    assert_eq!(
        from_compressed(csr.slice_outer(1..3), "w")
            .unwrap_err()
            .kind(),
        ErrorKind::Shape
    );
    g.add_edges(0, 2)?;
    assert_eq!(
        from_coo(to_coo::<f32>(&g, "w")?.view(), "w")?.index(),
        g.index()
    );
    assert!(
        to_csr::<f32>(&g, "w")
            .unwrap_err()
            .message()
            .contains("parallel edges from node 0 to node 2")
    );
    let empty = from_compressed(sprs::CsMat::<f32>::zero((0, 0)).view(), "w")?;
    assert_eq!(to_csr::<f32>(&empty, "w")?.shape(), (0, 0));
    Ok(())
}

#[test]
fn an_ndarray_is_accepted_in_any_memory_layout() -> Result<()> {
    let c = Array::from_shape_vec((2, 3, 4), (0..24).collect::<Vec<i32>>()).unwrap();
    let fortran = Array::from_shape_vec((2, 3, 4).f(), (0..24).collect()).unwrap();
    let row = c.slice(s![..1, ..1, ..]);
    let views: [ArrayView3<i32>; 6] = [
        c.view(),
        fortran.view(),
        c.t(),
        c.slice(s![..;-1, 1.., ..;2]),
        c.slice(s![.., ..0, ..]),
        row.broadcast((2, 2, 4)).unwrap(),
    ];
    for view in views {
        let back: ArrayD<i32> = to_ndarray(&from_ndarray(&view)?)?;
        assert_eq!(back, view.into_dyn());
    }
    let matrix = from_ndarray(&Array2::<f32>::eye(2))?;
    assert_eq!(
        to_ndarray::<f32, Ix1>(&matrix).unwrap_err().kind(),
        ErrorKind::Shape
    );
    Ok(())
}
