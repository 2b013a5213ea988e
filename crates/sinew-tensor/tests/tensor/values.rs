use sinew_storage::{DType, Dim, ErrorKind, Result, Rng, Shape, f16};
use sinew_tensor::internal::{Type, is_pending, parameter};
use sinew_tensor::{Combine, Tensor};

use crate::{assert_close, floats, random};

#[test]
fn arithmetic_works_on_every_numeric_type() -> Result<()> {
    for &dtype in DType::ALL.iter().filter(|&&dtype| dtype != DType::Bool) {
        let x = Tensor::new([6, 12])?.convert(dtype)?;
        let y = (((&x / 2)? * 5)? - &x + Tensor::ones([], dtype)?)?;
        assert_eq!((y.dtype(), floats(&y)), (dtype, vec![10.0, 19.0]));
    }
    Ok(())
}

#[test]
fn wide_integers_keep_all_their_bits() -> Result<()> {
    assert_eq!(
        (Tensor::scalar(u64::MAX - 2)? / 3u64)?.to_scalar::<u64>()?,
        (u64::MAX - 2) / 3
    );
    assert_eq!(
        (Tensor::scalar(i64::MAX - 2)? + 1)?.to_scalar::<i64>()?,
        i64::MAX - 1
    );
    Ok(())
}

#[test]
fn types_are_never_promoted() -> Result<()> {
    let error = (Tensor::scalar(1.0f32)? + Tensor::scalar(1.0f64)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DType);
    assert!(error.to_string().contains("f32 and f64"));
    Ok(())
}

#[test]
fn a_plain_number_takes_the_tensors_type_or_is_refused() -> Result<()> {
    assert_eq!((Tensor::scalar(3u8)? * 2.0)?.to_scalar::<u8>()?, 6);
    assert_eq!((Tensor::scalar(3.0f32)? * 2)?.to_scalar::<f32>()?, 6.0);
    assert!((Tensor::scalar(3u8)? * 0.5).is_err() && (Tensor::scalar(3u8)? + 256).is_err());
    Ok(())
}

#[test]
fn zero_broadcasts_against_one() -> Result<()> {
    let zeros = |shape: [usize; 2]| Tensor::zeros(shape, DType::F32);
    assert_eq!((zeros([0, 1])? + zeros([1, 3])?)?.shape(), [0, 3]);
    assert!(
        (zeros([0, 1])? + zeros([2, 3])?)
            .unwrap_err()
            .to_string()
            .contains("[0, 1] and [2, 3]")
    );
    Ok(())
}

#[test]
fn broadcast_has_three_modes() -> Result<()> {
    let x = Tensor::new([1, 2, 3])?;
    assert_eq!(
        x.broadcast([3, 3])?.to_vec::<i32>()?,
        [1, 2, 3, 1, 2, 3, 1, 2, 3]
    );
    assert_eq!(
        x.broadcast_explicit([3, 3], &[0])?.to_vec::<i32>()?,
        [1, 1, 1, 2, 2, 2, 3, 3, 3]
    );
    assert_eq!(x.broadcast_bidirectional([2, 1])?.shape(), [2, 3]);
    assert!(x.broadcast([2, 1]).is_err());
    Ok(())
}

#[test]
fn convert_joins_every_pair_of_types() -> Result<()> {
    for (&from, &to) in DType::ALL
        .iter()
        .flat_map(|from| DType::ALL.iter().map(move |to| (from, to)))
    {
        let seven = if from == DType::Bool || to == DType::Bool {
            1.0
        } else {
            7.0
        };
        assert_eq!(
            floats(&Tensor::new([0, 7])?.convert(from)?.convert(to)?),
            [0.0, seven],
            "{from} to {to}"
        );
    }
    Ok(())
}

#[test]
fn a_float_becomes_an_integer_by_truncating_and_saturating() -> Result<()> {
    let x = Tensor::new([1.7f32, -1.7, 1e20, -1e20, f32::NAN, -0.0])?;
    assert_eq!(
        x.convert(DType::I16)?.to_vec::<i16>()?,
        [1, -1, i16::MAX, i16::MIN, 0, 0]
    );
    assert_eq!(
        x.convert(DType::Bool)?.to_vec::<bool>()?,
        [true, true, true, true, true, false]
    );
    Ok(())
}

#[test]
fn integers_wrap_on_overflow() -> Result<()> {
    assert_eq!(
        (Tensor::new([127i8, -128])? + 1)?.to_vec::<i8>()?,
        [-128, -127]
    );
    assert_eq!((Tensor::scalar(0u32)? - 1)?.to_scalar::<u32>()?, u32::MAX);
    assert_eq!(
        (Tensor::scalar(i64::MIN)? / -1)?.to_scalar::<i64>()?,
        i64::MIN
    );
    Ok(())
}

#[test]
fn integer_division_floors_and_refuses_zero() -> Result<()> {
    let a = Tensor::new([-7, 7, -7, 7])?;
    let b = Tensor::new([2, -2, -2, 2])?;
    assert_eq!((&a / &b)?.to_vec::<i32>()?, [-4, -4, 3, 3]);
    assert_eq!(a.div_trunc(&b)?.to_vec::<i32>()?, [-3, -3, 3, 3]);
    assert!((&a / 0).is_err() && a.div_trunc(0).is_err());
    Ok(())
}

#[test]
fn max_and_min_pass_nan_on() -> Result<()> {
    for place in 0..20 {
        let x = Tensor::new(
            (0..20)
                .map(|at| if at == place { f32::NAN } else { at as f32 })
                .collect::<Vec<_>>(),
        )?;
        for result in [
            x.max(0)?,
            x.min(0)?,
            x.maximum(3)?.sum(0)?,
            x.zeros_like()?.minimum(&x)?.sum(0)?,
        ] {
            assert!(result.to_scalar::<f32>()?.is_nan());
        }
    }
    Ok(())
}

#[test]
fn sums_of_halves_accumulate_in_f32() -> Result<()> {
    assert_eq!(
        Tensor::ones([5000], DType::F16)?
            .sum(0)?
            .to_scalar::<f16>()?,
        f16::from_f32(5000.0)
    );
    Ok(())
}

#[test]
fn a_hundred_million_ones_sum_exactly() -> Result<()> {
    let lazy = Tensor::scalar(1.0f32)?.broadcast([100_000_000])?;
    assert!(is_pending(&lazy));
    assert_eq!(lazy.sum(0)?.to_scalar::<f32>()?, 1e8);
    assert_eq!(lazy.store()?.sum(0)?.to_scalar::<f32>()?, 1e8);
    Ok(())
}

#[test]
fn empty_axes_are_ordinary_input() -> Result<()> {
    for dims in [[0, 3], [3, 0], [0, 0]] {
        let x = Tensor::zeros(dims, DType::F32)?.tracked()?;
        let y = Tensor::concat(&[x.softmax(1)?, x.tanh()?], 1)?
            .transpose(0, 1)?
            .matmul(&x)?;
        assert_eq!(y.shape(), [2 * dims[1], dims[1]]);
        assert_eq!(y.sum(..)?.backward()?.get(&x).unwrap().shape(), dims);
        assert_eq!(x.prod(..)?.to_scalar::<f32>()?, 1.0);
        assert!(x.max(..).is_err());
    }
    Ok(())
}

#[test]
fn an_index_out_of_range_is_named_with_its_bound() -> Result<()> {
    let error = Tensor::arange(5)?
        .gather(0, &Tensor::new([1, 7])?)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "Gather: index 7 is out of range: the count is 5"
    );
    Ok(())
}

#[test]
fn a_failed_write_changes_nothing_and_a_good_one_spares_clones() -> Result<()> {
    let mut x = Tensor::new([1, 2, 3])?;
    let values = Tensor::new([8, 9])?;
    assert!(
        x.scatter_in_place(0, &Tensor::new([0, 3])?, &values, Combine::Replace)
            .is_err()
    );
    let before = x.clone();
    x.scatter_in_place(0, &Tensor::new([1, 1])?, &values, Combine::Replace)?;
    assert_eq!(
        (before.to_vec::<i32>()?, x.to_vec::<i32>()?),
        (vec![1, 2, 3], vec![1, 9, 3])
    );
    Ok(())
}

#[test]
fn slices_follow_python() -> Result<()> {
    let slice = |start, end, step| {
        Tensor::arange(6)?
            .slice_step(0, start, end, step)?
            .to_vec::<i64>()
    };
    assert_eq!(slice(1, 100, 2)?, [1, 3, 5]);
    assert_eq!(slice(-1, isize::MIN, -2)?, [5, 3, 1]);
    assert_eq!(slice(4, 2, 1)?, [0; 0]);
    assert_eq!(slice(0, 6, isize::MAX)?, [0]);
    assert!(slice(0, 1, 0).is_err() && Tensor::arange(6)?.slice(0, 2..7).is_err());
    Ok(())
}

#[test]
fn storing_a_lazy_value_that_no_memory_holds_is_an_error() -> Result<()> {
    let lazy = Tensor::new([[1f32, 2.0]])?.broadcast([1 << 55, 2])?;
    assert_eq!(lazy.store().unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

#[test]
fn an_impossible_shape_is_an_error() -> Result<()> {
    let huge = [1 << 30, 1 << 20];
    assert_eq!(
        Tensor::zeros(huge, DType::F32).unwrap_err().kind(),
        ErrorKind::OutOfMemory
    );
    assert_eq!(
        Tensor::scalar(1.0f32)?.broadcast(huge).unwrap_err().kind(),
        ErrorKind::OutOfMemory
    );
    assert_eq!(
        Tensor::arange(usize::MAX).unwrap_err().kind(),
        ErrorKind::OutOfMemory
    );
    Ok(())
}

#[test]
fn dropout_drops_its_share_and_is_the_same_fused_or_not() -> Result<()> {
    let ones = Tensor::ones([4000, 10], DType::F32)?;
    let fused = ones.dropout(0.3, &mut Rng::new(1))?;
    let plain = ones.reshape([1, -1])?.dropout(0.3, &mut Rng::new(1))?;
    assert!(is_pending(&fused) && !is_pending(&plain));
    assert_eq!(floats(&fused), floats(&plain));
    let kept = fused.gt(0)?.convert(DType::F64)?;
    assert_close(&kept.mean(0)?, &Tensor::full([10], 0.7)?, 0.02);
    let with_next = (kept.slice(1, 1..)? * kept.slice(1, ..9))?.mean(..)?;
    assert_close(&with_next, &Tensor::scalar(0.49)?, 0.01);
    assert_close(&fused.mean(..)?, &Tensor::scalar(1.0)?, 0.01);
    Ok(())
}

#[test]
fn fusing_plain_rows_changes_no_bits() -> Result<()> {
    let rng = &mut Rng::new(0);
    let x = random([700, 23], rng);
    let w = random([23, 37], rng);
    let b = random([37], rng);
    let fused = (x.matmul(&w)? + &b)?.tanh()?.log_softmax(1)?;
    assert!(is_pending(&fused));
    let row_by_row = (0..700).map(|row| {
        (x.slice(0, row..=row)?.matmul(&w)? + &b)?
            .tanh()?
            .log_softmax(1)
    });
    assert_eq!(
        floats(&fused),
        floats(&Tensor::concat(
            &row_by_row.collect::<Result<Vec<_>>>()?,
            0
        )?)
    );
    Ok(())
}

#[test]
fn symbols_survive_where_they_can_and_are_fresh_elsewhere() -> Result<()> {
    let x = parameter(
        "x",
        Type::new(
            DType::F32,
            Shape::from_iter([Dim::symbol("n"), Dim::from(6)]),
        ),
    );
    let y = (x.matmul(&Tensor::ones([6, 4], DType::F32)?)? + 1)?.reshape([-1, 2, 2])?;
    assert_eq!(y.shape().to_string(), "[n, 2, 2]");
    assert_eq!(Tensor::concat(&[&x, &x], 0)?.shape().to_string(), "[?, 6]");
    assert!(y.to_vec::<f32>().is_err() && y.size(0).is_err());
    Ok(())
}

#[test]
fn tensors_print_readably() -> Result<()> {
    let x = Tensor::new([[1.0f32, -2.5], [30.0, 1e-9]])?;
    assert_eq!(
        format!("{x:.1}"),
        "[[   1.0,   -2.5],\n [  30.0, 1.0e-9]] f32 [2, 2]"
    );
    assert_eq!(
        Tensor::arange(1000)?.to_string(),
        "[  0,   1,   2, ..., 997, 998, 999] i64 [1000]"
    );
    assert_eq!(format!("{x:?}"), "Tensor(f32 [2, 2])");
    Ok(())
}

#[test]
fn log_softmax_keeps_what_a_sum_with_one_would_round_away() -> Result<()> {
    let logs = floats(&Tensor::new([[0.0f32, -18.0, -18.0], [5.0, 5.0, 5.0]])?.log_softmax(1)?);
    let exact = -(2.0 * (-18f64).exp()).ln_1p();
    assert!((logs[0] / exact - 1.0).abs() < 1e-6, "{}", logs[0]);
    assert!((logs[3] + 3f64.ln()).abs() < 1e-6, "{}", logs[3]);
    Ok(())
}

#[test]
fn sizes_may_be_literals_usize_isize_or_a_tuple_of_them() -> Result<()> {
    fn forwarded(x: &Tensor, sizes: impl AsRef<[isize]>) -> Result<Tensor> {
        x.reshape(sizes)
    }
    let x = Tensor::zeros([3, 2], DType::F32)?;
    let rows = x.size(0)?;
    let signed = vec![2isize, 3];
    for reshaped in [
        x.reshape([2, 3])?,
        x.reshape([-1, 3])?,
        x.reshape(&[2, -1][..])?,
        x.reshape(vec![2, 3])?,
        x.reshape([2, rows])?,
        x.reshape([-1, rows as isize])?,
        x.reshape((-1, rows))?,
        x.reshape(x.transpose(0, 1)?.sizes()?)?,
        x.reshape(&signed)?,
        x.flatten(0)?.unflatten(0, [2, rows])?,
        forwarded(&x, signed)?,
    ] {
        assert_eq!(reshaped.shape(), [2, 3]);
    }
    assert_eq!(Tensor::new([1])?.reshape([])?.rank(), 0);
    assert!(
        x.reshape([usize::MAX, 2]).is_err(),
        "it is not taken for -1"
    );
    Ok(())
}
