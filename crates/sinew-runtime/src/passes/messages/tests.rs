use sinew_storage::{DType, ErrorKind, Result, Rng};
use sinew_tensor::{Combine, Tensor};

use crate::testing::{assert_close, operations};
use crate::{Function, Runtime, parameter, shape, typed_parameter};

/// A scatter as PyG's exports write it.
fn scatter(data: &Tensor, list: &Tensor, values: &Tensor, combine: Combine) -> Result<Tensor> {
    let indices = list
        .align_rows(values)?
        .broadcast_dynamic(&values.shape_tensor()?)?;
    data.scatter_elements(0, &indices, values, combine)
}

fn zeros(like: &Tensor) -> Result<Tensor> {
    Tensor::scalar(0f32)?.broadcast_dynamic(&like.shape_tensor()?)
}

type Model = fn(&Tensor, &Tensor, &Tensor) -> Result<Tensor>;

fn traced(model: Model) -> Result<Function> {
    let x = parameter("x", shape!["nodes", 3]);
    let [src, dst] = ["src", "dst"].map(|name| typed_parameter(name, DType::I64, shape!["edges"]));
    Function::new("model", &[&x, &src, &dst], &[&model(&x, &src, &dst)?])
}

/// The compiled operations of `model`, which must give its direct result: with an isolated node, parallel
/// edges and negative ids, and without edges.
fn fused(model: Model) -> Result<Vec<&'static str>> {
    let compiled = Runtime::new().compile(&traced(model)?)?;
    let x = Tensor::randn([5, 3], &mut Rng::new(1))?;
    for (src, dst) in [
        (&[0i64, 1, 1, -2, 2, 0][..], &[1i64, 2, 2, 0, -3, 3][..]),
        (&[], &[]),
    ] {
        let src = Tensor::new(src)?;
        let dst = Tensor::new(dst)?;
        assert_close(
            &compiled.call(&[&x, &src, &dst])?[0],
            &model(&x, &src, &dst)?,
        );
    }
    Ok(operations(compiled.function()))
}

fn assert_on_one_topology(left: &[&str]) {
    assert_eq!(
        left.iter().filter(|&&op| op == "FromEdges").count(),
        1,
        "{left:?}"
    );
    assert!(
        !left
            .iter()
            .any(|op| ["Gather", "Scatter", "FlatIndex"].contains(op)),
        "{left:?}"
    );
}

fn neighbour_sum(x: &Tensor, src: &Tensor, dst: &Tensor) -> Result<Tensor> {
    scatter(&zeros(x)?, dst, &x.gather(0, src)?, Combine::Add)
}

#[test]
fn a_gather_and_a_scatter_become_one_reduction() -> Result<()> {
    assert_eq!(
        fused(neighbour_sum)?,
        ["ShapeOf", "Slice", "FromEdges", "Source", "AggregateSum"]
    );
    Ok(())
}

#[test]
fn the_starting_data_is_included_and_kept_where_no_edge_arrives() -> Result<()> {
    let models: [Model; 4] = [
        |x, src, dst| scatter(x, dst, &x.gather(0, src)?, Combine::Add),
        |x, src, dst| scatter(x, dst, &x.gather(0, src)?, Combine::Max),
        |x, src, dst| scatter(&zeros(x)?, dst, &x.gather(0, src)?, Combine::Min),
        |x, src, dst| {
            x.scatter(
                0,
                dst,
                &(x.gather(0, src)? - x.gather(0, dst))?,
                Combine::Max,
            )
        },
    ];
    models
        .into_iter()
        .try_for_each(|model| fused(model).map(|left| assert_on_one_topology(&left)))
}

#[test]
fn layers_in_both_directions_share_one_topology() -> Result<()> {
    let left = fused(|x, src, dst| {
        let hidden = neighbour_sum(&neighbour_sum(x, src, dst)?.tanh()?, src, dst)?;
        neighbour_sum(&hidden, dst, src)
    })?;
    assert_on_one_topology(&left);
    Ok(())
}

#[test]
fn degrees_counted_before_the_first_gather_use_the_topology_too() -> Result<()> {
    let left = fused(|x, src, dst| {
        let ones = Tensor::scalar(1f32)?.broadcast_dynamic(&dst.shape_tensor()?)?;
        let degrees = scatter(&zeros(&x.sum(1)?)?, dst, &ones, Combine::Add)?;
        let scale = (degrees + 1)?.pow(-0.5)?;
        let weights =
            (scale.gather(0, dst)? * &ones * scale.gather(0, &(src + 0)?)?)?.unsqueeze(1)?;
        scatter(
            &zeros(x)?,
            dst,
            &(weights * x.gather(0, &(src + 0)?))?,
            Combine::Add,
        )
    })?;
    assert_on_one_topology(&left);
    assert!(
        left.contains(&"Degrees") && !left.contains(&"Broadcast"),
        "{left:?}"
    );
    Ok(())
}

#[test]
fn a_softmax_made_of_scatters_is_fused() -> Result<()> {
    let left = fused(|x, src, dst| {
        let scores = (x.gather(0, src)? + x.gather(0, dst))?.leaky_relu(0.2)?;
        let lowest = Tensor::scalar(f32::MIN)?.broadcast_dynamic(&scores.shape_tensor()?)?;
        let highest = scatter(
            &scatter(&zeros(x)?, dst, &lowest, Combine::Min)?,
            dst,
            &scores,
            Combine::Max,
        )?;
        let weights = (scores - highest.gather(0, dst))?.exp()?;
        let weights =
            (&weights / scatter(&zeros(x)?, dst, &weights, Combine::Add)?.gather(0, dst))?;
        scatter(
            &zeros(x)?,
            dst,
            &(weights * x.gather(0, src))?,
            Combine::Add,
        )
    })?;
    assert_on_one_topology(&left);
    Ok(())
}

#[test]
fn two_sides_of_different_sizes_make_a_bipartite_topology() -> Result<()> {
    let left = fused(|x, src, dst| {
        scatter(
            &Tensor::ones([4, 3], DType::F32)?,
            dst,
            &x.gather(0, src)?,
            Combine::Add,
        )
    })?;
    assert_on_one_topology(&left);
    Ok(())
}

#[test]
fn a_list_that_depends_on_a_reduction_by_its_partner_still_runs() -> Result<()> {
    let left = fused(|x, src, dst| {
        let chosen = x.gather(0, dst)?.argmax(1)?;
        neighbour_sum(x, &chosen, dst)? + neighbour_sum(x, src, dst)
    })?;
    assert!(left.contains(&"AggregateSum"));
    Ok(())
}

#[test]
fn what_is_not_message_passing_is_left_alone() -> Result<()> {
    let left = fused(|x, src, dst| x.scatter(0, dst, &x.gather(0, src)?, Combine::Multiply))?;
    assert_eq!(left, ["Gather", "Scatter"]);
    Ok(())
}

#[test]
fn an_option_turns_the_pass_off_and_a_bad_id_names_a_node_either_way() -> Result<()> {
    let x = Tensor::zeros([2, 3], DType::F32)?;
    let ids = Tensor::new([2i64])?;
    for is_on in [true, false] {
        let runtime = Runtime::new().with_option("fuse_messages", &is_on.to_string())?;
        let compiled = runtime.compile(&traced(neighbour_sum)?)?;
        assert_eq!(
            operations(compiled.function()).contains(&"FromEdges"),
            is_on
        );
        let error = compiled.call(&[&x, &ids, &ids]).unwrap_err();
        assert!(
            error.kind() == ErrorKind::OutOfRange && error.message().starts_with("node \""),
            "{error}"
        );
    }
    Ok(())
}
