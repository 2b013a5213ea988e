use proptest::prelude::*;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::internal::{sparse_rows, to_array};
use sinew_tensor::{Combine, GradientCheck, Tensor, Topology, grad, grad_or_zeros};

use crate::{floats, random, seeded};

type Function = fn(&Tensor, &Tensor) -> Result<Tensor>;

fn positive(x: &Tensor) -> Result<Tensor> {
    (x * x)? + 0.5
}

fn graph() -> Result<Topology> {
    Topology::from_edges(3, [0, 1, 2, 2, 0], [1, 1, 1, 0, 1])
}

/// Each takes `[3, 4]` and `[4]`.
const FUNCTIONS: &[(&str, Function)] = &[
    ("arithmetic", |x, y| (x + y) * (x - y)? / positive(y)?),
    ("negate and abs", |x, y| (-x)?.abs()? * y.sign()),
    ("roots and logarithms", |x, y| {
        positive(x)?.sqrt()? * positive(y)?.log() + positive(x)?.log1p()?
    }),
    ("exponentials", |x, y| x.exp()? * y.expm1()),
    ("waves", |x, y| x.sin()? * y.cos()),
    ("squashing", |x, y| {
        x.tanh()? * y.sigmoid() + x.softplus()? + x.erf()?
    }),
    ("rectifiers", |x, y| {
        x.relu()? * y.leaky_relu(0.2) + x.elu(1.5)?
    }),
    ("smooth rectifiers", |x, y| x.silu()? * y.gelu()),
    ("power", |x, y| {
        positive(x)?.pow(y)? + x.pow(2) + positive(y)?.recip()?
    }),
    ("extremes of pairs", |x, y| {
        x.maximum(y)? * x.minimum(y) + x.clamp(-0.5, 0.5)?
    }),
    ("select", |x, y| x.gt(y)?.select(x * x, y)),
    ("dropout", |x, y| (x * y)?.dropout(0.5, &mut Rng::new(0))),
    ("broadcast", |x, y| {
        x.unsqueeze(1)?.broadcast([2, 3, 2, 4])? * y.broadcast_explicit([2, 4], &[1])
    }),
    ("sum and mean", |x, y| {
        x.sum(0)? * y.mean(..) * x.mean_keepdim(1)?
    }),
    ("product", |x, y| x.prod(0)? * y.prod(..)),
    ("max and min", |x, y| {
        x.max(0)? * y.min(0) * x.reshape([2, 3, 2])?.max([0, 2])?.unsqueeze(1)?
    }),
    ("softmax", |x, y| x.softmax(0)? * (x * y)?.log_softmax(1)),
    ("matmul", |x, y| x.matmul(y)?.matmul(x)),
    ("transposed products", |x, y| {
        x.matmul_transposed(&(x * y)?)?.transposed_matmul(x)
    }),
    ("batched matmul", |x, y| {
        x.reshape([3, 1, 2, 2])?.matmul(&y.reshape([2, 2, 1])?)
    }),
    ("batched transposed", |x, y| {
        y.reshape([2, 2])?.matmul_transposed(&x.reshape([3, 2, 2])?)
    }),
    ("transpose", |x, y| {
        (x * y)?.reshape([3, 2, 2])?.permute(&[2, 0, 1])
    }),
    ("slices", |x, y| {
        x.slice(1, 1..3)?.slice(0, 1..)?
            * y.slice_step(0, -1, 0, -2)
            * x.slice_step(1, 0, 4, 3)?.sum(0)?
    }),
    ("split and concat", |x, y| {
        Tensor::concat(
            &[&x.split(1, 2)?[1], &(x * y)?.split_lengths(1, &[1, -1])?[1]],
            1,
        )
    }),
    ("running sums", |x, y| {
        x.cumsum(0)?.sin()? * (x * y)?.cumsum(1)
    }),
    ("sort and top-k", |x, y| {
        x.sort(0)?.0.topk(2, 1)?.0 * y.sort_descending(0)?.0.slice(0, ..2)
    }),
    ("unique", |x, y| Ok((x * y)?.unique()?.values)),
    ("masks", |x, y| {
        let rows = (x * y)?.compress(0, &Tensor::new([true, false, true])?)?;
        rows.masked_select(&Tensor::new([true, true, false, true])?)
    }),
    ("padding", |x, y| x.pad(1, 1, 2, y.sum(0))?.square()),
    ("variance and deviation", |x, y| {
        x.var(0)? * (x * y)?.std_keepdim(1) * y.var(..)?
    }),
    ("logsumexp", |x, y| {
        x.logsumexp(0)? * (x * y)?.logsumexp_keepdim(..)
    }),
    ("prelu", |x, y| x.prelu(y)?.prelu(&y.sum(0)?)),
    ("scatter by max", |x, y| {
        x.scatter(0, &Tensor::new([2, 0, -1])?, &(x * y)?, Combine::Max)
    }),
    ("scatter by min along columns", |x, y| {
        let mut target = x.sin()?;
        let ids = Tensor::new([[3, 0], [3, 1]])?;
        target.scatter_in_place(1, &ids, &(x * y)?.unflatten(1, [2, 2])?, Combine::Min)?;
        Ok(target)
    }),
    ("gather", |x, y| {
        x.gather(0, &Tensor::new([[2, 0], [2, -1]])?)? * y.gather(0, &Tensor::new([1, 1, 3, 0])?)
    }),
    ("gather columns", |x, y| {
        (x * y)?.gather(1, &Tensor::new([3, 3, 0])?)
    }),
    ("gather elements", |x, y| {
        (x * y)?.gather_elements(1, &Tensor::new([[3, 3], [0, 1]])?)
    }),
    ("scatter add", |x, y| {
        x.scatter(
            0,
            &Tensor::new([1, 1])?,
            &Tensor::stack(&[y, &y.exp()?], 0)?,
            Combine::Add,
        )?
        .tanh()
    }),
    ("scatter replace", |x, y| {
        x.scatter(
            0,
            &Tensor::new([1, -2])?,
            &Tensor::stack(&[y, &y.exp()?], 0)?,
            Combine::Replace,
        )?
        .tanh()
    }),
    ("sum by node", |x, y| {
        graph()?.mean(&((graph()?.src(x)? * y)? * graph()?.dst(x))?)
    }),
    ("max by node", |x, y| {
        graph().and_then(|g| g.max(&(g.src(x)? * y * g.dst(x)?)?))
    }),
    ("edge softmax", |x, y| {
        graph().and_then(|g| g.softmax(&(g.src(x)? * y)?))
    }),
];

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn first_and_second_derivatives_match_finite_differences(seed: u64) {
        let rng = &mut Rng::new(seed);
        let x = random([3, 4], rng);
        let y = random([4], rng);
        let check = GradientCheck::new().tolerance(1e-5);
        for (name, function) in FUNCTIONS {
            check.run(&[&x, &y], |v| function(&v[0], &v[1])).unwrap_or_else(|error| panic!("{name}: {error}"));
            let slopes = |v: &[Tensor]| {
                let slopes = grad(&function(&v[0], &v[1])?.sin()?.sum(..)?, &[&v[0], &v[1]])?;
                &slopes[0] + &slopes[1]
            };
            check.run(&[&x, &y], slopes).unwrap_or_else(|error| panic!("{name}, twice: {error}"));
        }
    }
}

fn gradient(x: &Tensor, function: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let x = x.tracked()?;
    Ok(function(&x)?.sum(..)?.backward()?.get(&x).unwrap().clone())
}

#[test]
fn a_gradient_has_its_operands_shape_after_broadcasting() -> Result<()> {
    let found = gradient(&Tensor::ones([3, 1], DType::F32)?, |x| {
        x * Tensor::ones([2, 3, 4], DType::F32)
    })?;
    assert_eq!(
        (found.sizes()?, floats(&found)),
        (&[3, 1][..], vec![8.0; 3])
    );
    Ok(())
}

#[test]
fn gathering_a_row_twice_adds_both_gradients_and_keeps_them_sparse() -> Result<()> {
    let found = gradient(&Tensor::zeros([4, 1], DType::F32)?, |x| {
        x.gather(0, &Tensor::new([2, 0, 2])?)
    })?;
    let (ids, rows) = sparse_rows(&found)?.unwrap();
    assert_eq!(
        (ids.to_vec::<i64>()?, floats(&rows)),
        (vec![0, 2], vec![1.0, 2.0])
    );
    assert_eq!(floats(&found), [1.0, 0.0, 2.0, 0.0]);
    Ok(())
}

#[test]
fn a_tie_under_max_sends_the_gradient_to_the_first() -> Result<()> {
    let x = Tensor::new([[1.0f32, 5.0], [5.0, 5.0]])?;
    assert_eq!(floats(&gradient(&x, |x| x.max(..))?), [0.0, 1.0, 0.0, 0.0]);
    assert_eq!(floats(&gradient(&x, |x| x.max(0))?), [0.0, 1.0, 1.0, 0.0]);
    assert_eq!(
        floats(&gradient(&x, |x| x.maximum(5))?),
        [0.0, 1.0, 1.0, 1.0]
    );
    Ok(())
}

#[test]
fn a_product_with_zeros_has_a_finite_gradient() -> Result<()> {
    let x = Tensor::new([[2.0f32, 0.0, 3.0], [0.0, 0.0, 4.0]])?;
    assert_eq!(
        floats(&gradient(&x, |x| x.prod(1))?),
        [0.0, 6.0, 0.0, 0.0, 0.0, 0.0]
    );
    Ok(())
}

#[test]
fn a_million_chained_operations_can_be_differentiated_and_dropped() -> Result<()> {
    let one = Tensor::scalar(1.0f64)?;
    let found = gradient(&one, |x| {
        (0..1_000_000).try_fold(x.clone(), |sum, _| sum + &one)
    })?;
    assert_eq!(floats(&found), [1.0]);
    Ok(())
}

#[test]
fn a_long_deferred_chain_is_stored_before_it_grows_too_deep() -> Result<()> {
    let ones = Tensor::ones([10_000], DType::F32)?;
    let found = gradient(&ones, |x| (0..5000).try_fold(x.clone(), |sum, _| sum + x))?;
    assert_eq!(floats(&found)[9999], 5001.0);
    Ok(())
}

#[test]
fn the_tape_keeps_only_what_gradient_rules_read() -> Result<()> {
    let is_kept = |function: fn(&Tensor) -> Result<Tensor>| {
        let x = (Tensor::ones([3], DType::F32)?.tracked()? * 2)?;
        let elements = to_array(&x)?.downgrade();
        let _result = function(&x)?;
        drop(x);
        Result::<_>::Ok(elements.is_alive())
    };
    assert!(!is_kept(|x| x + 1)? && !is_kept(|x| x * 3)? && !is_kept(Tensor::exp)?);
    assert!(is_kept(Tensor::log)?);
    Ok(())
}

#[test]
fn a_large_relu_keeps_only_flags_and_agrees_with_a_small_one() -> Result<()> {
    let row = Tensor::new([[
        -1.0f32,
        -0.0,
        0.0,
        2.0,
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        1e-40,
    ]])?;
    let solve = |rows: usize| {
        let x = row.broadcast([rows, 8])?.store()?.tracked()?;
        let y = x.relu()?;
        let values = to_array(&y)?.downgrade();
        let total = y.sum(..)?;
        let bits = |x: &Tensor| {
            floats(&x.slice(0, rows - 1..).unwrap())
                .into_iter()
                .map(f64::to_bits)
        };
        let mut found: Vec<u64> = bits(&y).collect();
        drop(y);
        found.extend(bits(total.backward()?.get(&x).unwrap()));
        Result::<_>::Ok((found, values.is_alive()))
    };
    let small = solve(1)?;
    let large = solve(1 << 17)?;
    assert_eq!(small.0, large.0);
    assert!(small.1 && !large.1);
    Ok(())
}

#[test]
fn backward_can_be_called_twice() -> Result<()> {
    let x = Tensor::new([1.0f32, 2.0])?.tracked()?;
    let loss = (&x * &x * &x)?.sum(..)?;
    for _ in 0..2 {
        assert_eq!(floats(loss.backward()?.get(&x).unwrap()), [3.0, 12.0]);
    }
    Ok(())
}

#[test]
fn grad_or_zeros_reaches_intermediate_tensors_and_gives_zeros_for_unused_ones() -> Result<()> {
    let x = Tensor::scalar(3.0f32)?.tracked()?;
    let unused = Tensor::scalar(1.0f32)?.tracked()?;
    let square = (&x * &x)?;
    let found = grad_or_zeros(&(&square * &square)?, &[&square, &x, &unused])?;
    assert_eq!(
        found.iter().flat_map(floats).collect::<Vec<_>>(),
        [18.0, 108.0, 0.0]
    );
    assert!(grad(&square, &[&x.detach()]).is_err());
    Ok(())
}

#[test]
fn tracking_a_value_that_is_on_the_tape_gives_both_their_gradients() -> Result<()> {
    let x = Tensor::new([1.0f64, 2.0])?.tracked()?;
    let hidden = (&x * 3)?.tracked()?;
    let loss = hidden.square()?.sum(..)?;
    let gradients = loss.backward()?;
    assert_eq!(floats(gradients.get(&hidden).unwrap()), [6.0, 12.0]);
    assert_eq!(floats(gradients.get(&x).unwrap()), [18.0, 36.0]);
    assert_eq!(floats(&grad(&loss, &[&x])?[0]), [18.0, 36.0]);
    let cut = hidden.detach().tracked()?;
    assert!(cut.sum(..)?.backward()?.get(&x).is_none());
    Ok(())
}

#[test]
fn grad_of_an_input_that_the_result_was_not_computed_from_is_an_error_unless_zeros_are_asked_for()
-> Result<()> {
    let positions = Tensor::new([1.0f64, 2.0])?;
    let used = positions.tracked()?;
    let energy = used.square()?.sum(..)?;
    for stale in [positions.tracked()?, used.tracked()?] {
        let error = grad(&energy, &[&used, &stale]).unwrap_err().to_string();
        assert!(
            error.contains("not computed from input 1") && error.contains("grad_or_zeros"),
            "{error}"
        );
        assert_eq!(floats(&grad_or_zeros(&energy, &[&stale])?[0]), [0.0, 0.0]);
    }
    assert!(grad(&energy.detach(), &[&used]).is_err());
    assert_eq!(
        floats(&grad(&used.floor()?.sum(..)?, &[&used])?[0]),
        [0.0, 0.0]
    );
    Ok(())
}
