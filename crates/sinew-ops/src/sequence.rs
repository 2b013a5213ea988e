//! Evenly spaced numbers.

use sinew_storage::internal::{Array, ensure};
use sinew_storage::{DType, Result};

use crate::convert::convert;
use crate::gather::signed_ids;

/// The numbers from `start` in steps of `step`, stopping before `limit`; all three are scalars of one type.
pub(crate) fn range(start: &Array, limit: &Array, step: &Array) -> Result<Array> {
    let dtype = start.dtype();
    let mut numbers;
    if dtype.is_float() {
        let value = |x: &Array| convert(x, DType::F64).map(|x| x.data::<f64>()[0]);
        let start = value(start)?;
        let limit = value(limit)?;
        let step = value(step)?;
        let count = ((limit - start) / step).ceil();
        ensure!(
            count.is_finite(),
            Input,
            "steps of {step} do not lead from {start} to {limit}"
        );
        numbers = Array::dirty(DType::F64, &[count as usize])?;
        numbers
            .data_mut()
            .iter_mut()
            .enumerate()
            .for_each(|(k, number)| *number = start + k as f64 * step);
    } else {
        let value = |x: &Array| signed_ids(x).map(|x| x.data::<i64>()[0]);
        let start = value(start)?;
        let limit = value(limit)?;
        let step = value(step)?;
        ensure!(step != 0, Input, "the step is 0");
        let distance = if (limit > start) == (step > 0) {
            limit.abs_diff(start)
        } else {
            0
        };
        let count = usize::try_from(distance.div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX);
        numbers = Array::dirty(DType::I64, &[count])?;
        let places = numbers.data_mut().iter_mut().zip(0i64..);
        places.for_each(|(number, k)| *number = start.wrapping_add(k.wrapping_mul(step)));
    }
    convert(&numbers, dtype)
}
