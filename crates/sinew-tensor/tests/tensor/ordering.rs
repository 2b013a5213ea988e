use std::cmp::Ordering;
use std::collections::BTreeMap;

use ndarray::{Array3, Axis};
use proptest::prelude::*;
use sinew_storage::{DType, Result};
use sinew_tensor::{Combine, Tensor, Topology};

use crate::{floats, seeded};

/// NaN is above every number, and equal to itself.
fn compare(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

/// Few values, so that many tie.
fn element() -> impl Strategy<Value = f64> {
    let special = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
    prop_oneof![5 => (-4..5).prop_map(f64::from), 1 => prop::sample::select(special.to_vec())]
}

fn cube() -> impl Strategy<Value = Array3<f64>> {
    (0..4usize, 0..40usize, 0..4usize).prop_flat_map(|(a, b, c)| {
        prop::collection::vec(element(), a * b * c)
            .prop_map(move |values| Array3::from_shape_vec((a, b, c), values).unwrap())
    })
}

fn tensor(x: &Array3<f64>) -> Result<Tensor> {
    Tensor::from_slice(x.as_slice().unwrap(), x.shape())
}

fn naive_argsort(x: &Array3<f64>, axis: usize, descending: bool) -> Array3<i64> {
    let mut order = Array3::zeros(x.dim());
    for (lane, mut out) in x
        .lanes(Axis(axis))
        .into_iter()
        .zip(order.lanes_mut(Axis(axis)))
    {
        let mut positions = Vec::from_iter(0..lane.len());
        positions.sort_by(|&a, &b| {
            if descending {
                compare(lane[b], lane[a])
            } else {
                compare(lane[a], lane[b])
            }
        });
        out.iter_mut()
            .zip(positions)
            .for_each(|(out, at)| *out = at as i64);
    }
    order
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn sorting_is_stable_and_puts_nan_above_every_number(
        x in cube(), axis in 0..3usize, dtype in prop::sample::select(DType::ALL), share in 0.0..=1.0f64,
    ) {
        let t = tensor(&x)?.convert(dtype)?;
        let x = Array3::from_shape_vec(x.dim(), floats(&t)).unwrap();
        let ascending = naive_argsort(&x, axis, false);
        let descending = naive_argsort(&x, axis, true);
        prop_assert_eq!(t.argsort(axis as isize)?.to_vec::<i64>()?, Vec::from_iter(ascending));
        prop_assert_eq!(t.argsort_descending(axis as isize)?.to_vec::<i64>()?, Vec::from_iter(descending.clone()));

        let k = (share * x.shape()[axis] as f64).round() as usize;
        let best = descending.slice_axis(Axis(axis), (..k).into());
        let (values, positions) = t.topk(k, axis as isize)?;
        prop_assert_eq!(positions.to_vec::<i64>()?, Vec::from_iter(best.iter().copied()));
        for (((a, b, c), &position), value) in best.indexed_iter().zip(floats(&values)) {
            let mut at = [a, b, c];
            at[axis] = position as usize;
            prop_assert_eq!(compare(value, x[at]), Ordering::Equal);
        }
    }

    #[test]
    fn unique_agrees_with_counting(values in prop::collection::vec(-5..5i32, 0..30)) {
        let mut counts = BTreeMap::new();
        values.iter().for_each(|&value| *counts.entry(value).or_insert(0i64) += 1);
        let x = Tensor::new(&values)?.unsqueeze(0)?;
        let unique = x.unique()?;
        prop_assert_eq!(unique.values.to_vec::<i32>()?, Vec::from_iter(counts.keys().copied()));
        prop_assert_eq!(unique.counts.to_vec::<i64>()?, Vec::from_iter(counts.into_values()));
        prop_assert_eq!(unique.inverse.shape(), x.shape());
        prop_assert_eq!(unique.values.gather(0, &unique.inverse)?.to_vec::<i32>()?, values);
    }

    #[test]
    fn top_k_within_groups_agrees_with_sorting_each(
        rows in prop::collection::vec((0..4i64, element()), 0..30), counts in prop::array::uniform5(0..6i64),
    ) {
        let mut expected = Vec::new();
        for (group, &count) in (0..).zip(&counts) {
            let mut members = Vec::from_iter((0..rows.len()).filter(|&row| rows[row].0 == group));
            members.sort_by(|&a, &b| compare(rows[b].1, rows[a].1));
            expected.extend(members.into_iter().take(count as usize).map(|row| row as i64));
        }
        let (groups, scores): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let groups = Topology::from_groups(&Tensor::new(groups)?, counts.len())?;
        prop_assert_eq!(groups.topk(&Tensor::new(scores)?, Tensor::new(counts))?.to_vec::<i64>()?, expected);
    }

    #[test]
    fn a_mask_keeps_what_ndarray_selects(x in cube(), axis in 0..3usize, flags in prop::collection::vec(any::<bool>(), 40)) {
        let flags = &flags[..x.shape()[axis]];
        let expected = x.select(Axis(axis), &Vec::from_iter((0..flags.len()).filter(|&at| flags[at])));
        let kept = tensor(&x)?.compress(axis as isize, &Tensor::new(flags)?)?;
        prop_assert_eq!(kept.sizes()?, expected.shape());
        prop_assert!(floats(&kept).into_iter().map(f64::to_bits).eq(expected.iter().map(|value| value.to_bits())));
        let positive = tensor(&x)?.masked_select(&tensor(&x)?.gt(0)?)?;
        prop_assert_eq!(floats(&positive), Vec::from_iter(x.into_iter().filter(|&value| value > 0.0)));
    }
}

#[test]
fn wide_integers_sort_by_all_their_bits() -> Result<()> {
    let signed = Tensor::new([i64::MAX, i64::MIN, i64::MAX - 1, -1])?;
    assert_eq!(signed.argsort(0)?.to_vec::<i64>()?, [1, 3, 2, 0]);
    let unsigned = Tensor::new([u64::MAX, 0, u64::MAX - 1])?;
    assert_eq!(unsigned.argsort(0)?.to_vec::<i64>()?, [1, 2, 0]);
    Ok(())
}

#[test]
fn a_sort_of_many_pieces_sorts_every_row() -> Result<()> {
    let x = Array3::from_shape_fn((3000, 7, 2), |(a, b, c)| {
        ((a * 31 + b * b * 5 + c) % 11) as f64
    });
    assert_eq!(
        tensor(&x)?.argsort(1)?.to_vec::<i64>()?,
        Vec::from_iter(naive_argsort(&x, 1, false))
    );
    Ok(())
}

#[test]
fn each_nan_is_unique_and_the_zeros_are_one_value() -> Result<()> {
    let unique = Tensor::new([f32::NAN, 0.0, f32::NAN, -0.0])?.unique()?;
    assert_eq!(unique.counts.to_vec::<i64>()?, [2, 1, 1]);
    Ok(())
}

#[test]
fn a_count_or_a_mask_that_does_not_fit_is_an_error() -> Result<()> {
    let x = Tensor::new([1.0, 2.0, 3.0])?;
    let groups = Topology::from_segments(&[2, 1])?;
    for (result, cause) in [
        (x.topk(4, 0).map(|(values, _)| values), "fewer than 4"),
        (x.compress(0, &Tensor::new([true, false])?), "needs [3]"),
        (x.compress(0, &Tensor::new([0, 1, 1])?), "a mask is bool"),
        (groups.topk(&x.slice(0, ..2)?, 1), "3 edges"),
        (
            groups.topk(&x, Tensor::new([1, 1, 1])),
            "2 destination nodes",
        ),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn under_a_scatter_by_an_extreme_the_first_of_a_tie_gets_the_gradient() -> Result<()> {
    for (combine, sign) in [(Combine::Max, 1.0), (Combine::Min, -1.0)] {
        let x = (Tensor::new([5.0, 1.0, 1.0, 0.0])? * sign)?.tracked()?;
        let values =
            (Tensor::new([5.0, 2.0, 3.0, 3.0, 9.0, f64::NAN, f64::NAN])? * sign)?.tracked()?;
        let ids = Tensor::new([0, 1, 1, -3, 2, 2, 2])?;
        let grads = x
            .scatter(0, &ids, &values, combine)?
            .backward_with(&Tensor::new([1.0, 2.0, 3.0, 4.0])?)?;
        assert_eq!(floats(grads.get(&x).unwrap()), [1.0, 0.0, 0.0, 4.0]);
        assert_eq!(
            floats(grads.get(&values).unwrap()),
            [0.0, 0.0, 2.0, 0.0, 0.0, 3.0, 0.0]
        );
    }
    Ok(())
}
