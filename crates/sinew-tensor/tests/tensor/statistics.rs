use ndarray::{Array3, ArrayD, Axis, concatenate};
use proptest::prelude::*;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use crate::{assert_close, floats, random, seeded};

fn tensor(x: ArrayD<f64>) -> Tensor {
    Tensor::from_slice(&Vec::from_iter(x.iter().copied()), x.shape()).unwrap()
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn sums_moments_and_padding_agree_with_ndarray(
        sizes in prop::array::uniform3(2..30usize), axis in 0..3usize, seed: u64, before in 0..3usize, after in 0..3usize,
    ) {
        let t = random(sizes, &mut Rng::new(seed));
        let x = Array3::from_shape_vec(sizes, floats(&t)).unwrap().into_dyn();
        let along = Axis(axis);
        let axis = axis as isize;

        let mut sums = x.clone();
        sums.accumulate_axis_inplace(along, |&earlier, sum| *sum += earlier);
        assert_close(&t.cumsum(axis)?, &tensor(sums), 0.0);
        assert_close(&t.var(axis)?, &tensor(x.var_axis(along, 1.0)), 1e-12);
        assert_close(&t.std_keepdim(axis)?, &tensor(x.std_axis(along, 1.0).insert_axis(along)), 1e-12);
        assert_close(&t.var(..)?, &Tensor::scalar(x.var(1.0))?, 1e-12);
        assert_close(&t.logsumexp(axis)?, &tensor(x.exp().sum_axis(along).ln()), 1e-12);

        let padding = |count| {
            let mut sizes = sizes;
            sizes[along.index()] = count;
            ArrayD::from_elem(&sizes[..], 7.0)
        };
        let padded = concatenate(along, &[padding(before).view(), x.view(), padding(after).view()]).unwrap();
        assert_close(&t.pad(axis, before, after, 7)?, &tensor(padded), 0.0);
    }
}

#[test]
fn running_sums_keep_their_type_and_do_not_drift() -> Result<()> {
    assert_eq!(
        Tensor::new([200u8, 100])?.cumsum(0)?.to_vec::<u8>()?,
        [200, 44]
    );
    assert_eq!(
        Tensor::new([u64::MAX - 1, 1])?.cumsum(0)?.to_vec::<u64>()?,
        [u64::MAX - 1, u64::MAX]
    );
    assert_eq!(
        Tensor::zeros([2, 0], DType::F32)?.cumsum(1)?.shape(),
        [2, 0]
    );
    let ones = Tensor::ones([4096], DType::F16)?;
    assert_eq!(floats(&ones.cumsum(0)?)[4095], 4096.0);
    Ok(())
}

#[test]
fn a_variance_survives_a_large_mean_and_needs_two_elements() -> Result<()> {
    assert_eq!(
        floats(&Tensor::new([1e6f32, 1e6 + 1.0, 1e6 + 2.0])?.var(0)?),
        [1.0]
    );
    for count in [0, 1] {
        assert!(floats(&Tensor::ones([count], DType::F32)?.var(0)?)[0].is_nan());
    }
    Ok(())
}

#[test]
fn a_deviation_of_zero_has_a_gradient_of_zero() -> Result<()> {
    let x = Tensor::new([2.0, 2.0])?.tracked()?;
    assert_eq!(floats(x.std(0)?.backward()?.get(&x).unwrap()), [0.0, 0.0]);
    Ok(())
}

#[test]
fn logsumexp_passes_infinities_on() -> Result<()> {
    let inf = f64::INFINITY;
    let x = Tensor::new([[-inf, -inf], [inf, 0.0], [-inf, 3.0]])?;
    assert_eq!(floats(&x.logsumexp(1)?), [-inf, inf, 3.0]);
    assert_eq!(floats(&x.slice(1, ..0)?.logsumexp(1)?), [-inf; 3]);
    Ok(())
}

#[test]
fn prelu_has_a_slope_for_each_position_of_axis_one() -> Result<()> {
    let x = Tensor::new([[[-1.0, 1.0], [-1.0, -2.0]]])?;
    assert_eq!(
        floats(&x.prelu(&Tensor::new([2.0, 3.0])?)?),
        [-2.0, 1.0, -3.0, -6.0]
    );
    assert!(
        Tensor::new([[-1.0]])?
            .prelu(&Tensor::new([2.0, 3.0])?)
            .is_err()
    );
    Ok(())
}
