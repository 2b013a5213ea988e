//! A scatter of single elements whose indices are one list, repeated along each row, moves whole rows.

use sinew_storage::internal::element_count;
use sinew_tensor::internal::Op;
use sinew_tensor::internal::ops::{FlatIndex, Reshape, ReshapeTo, Scatter};

use super::identities::{before_broadcast, same_elements};
use super::rewriter::{Call, Replacement, Rewriter, replace_by};
use crate::step::{Steps, Value};

/// Scatters by the list itself, which leaves the repeated indices unused.
pub(super) fn scatter_whole_rows(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let steps = &rewriter.steps[..];
    let (Op::Scatter(Scatter { axis: 0, .. }), &[flat, positions, values]) = (call.op, call.inputs)
    else {
        return Ok(None);
    };
    let Some((Op::FlatIndex(FlatIndex { axis: 0 }), &[data, indices])) = steps.producer(positions)
    else {
        return Ok(None);
    };
    let dims = |value: Value| steps.ty(value).shape.dims();
    let is_column = |&column: &Value| {
        let own = dims(column);
        let full = dims(indices);
        own.len() == full.len() && own[0] == full[0] && own[1..].iter().all(|&dim| dim == 1)
    };
    let Some(column) = [before_broadcast(steps, indices), indices]
        .into_iter()
        .find(is_column)
    else {
        return Ok(None);
    };
    let is_flattened = same_elements(steps, flat).last() == same_elements(steps, data).last();
    // A constant was flattened while it was recorded, so there only the sizes show how the two are related.
    let is_as_large = steps
        .ty(data)
        .shape
        .sizes()
        .is_ok_and(|sizes| element_count(sizes).is_ok_and(|count| dims(flat) == [count]));
    if dims(flat).len() != 1
        || !(is_flattened || is_as_large)
        || dims(indices)[1..] != dims(data)[1..]
    {
        return Ok(None);
    }
    let flatten = Reshape {
        axes: 0..dims(data).len(),
        sizes: vec![-1],
    };
    let data = if is_flattened {
        data
    } else {
        rewriter.apply(ReshapeTo::Like, &[flat, data])?
    };
    let list = rewriter.apply(flatten.clone(), &[column])?;
    let rows = rewriter.apply(call.op.clone(), &[data, list, values])?;
    replace_by(rewriter.apply(flatten, &[rows])?)
}

#[cfg(test)]
mod tests {
    use sinew_storage::{DType, Result};
    use sinew_tensor::{Combine, Tensor};

    use crate::testing::{floats, operations};
    use crate::{Function, Runtime, parameter, shape, typed_parameter};

    /// The operations left, and the result, of a scatter of two columns into `width`.
    fn scatter_into(width: usize) -> Result<(Vec<&'static str>, Vec<f32>)> {
        let data = parameter("data", shape!["n", width]);
        let values = parameter("values", shape!["e", 2]);
        let list = typed_parameter("list", DType::I64, shape!["e"]);
        let indices = list
            .unsqueeze(1)?
            .broadcast_dynamic(&values.shape_tensor()?)?;
        let result = data.scatter_elements(0, &indices, &values, Combine::Replace)?;
        let compiled =
            Runtime::new().compile(&Function::new("f", &[&data, &list, &values], &[&result])?)?;
        let data = Tensor::zeros([2, width], DType::F32)?;
        let list = Tensor::new([1i64, -1])?;
        let results = compiled.call(&[&data, &list, &Tensor::new([[1.0f32, 2.0], [3.0, 4.0]])?])?;
        Ok((operations(compiled.function()), floats(&results[0])))
    }

    #[test]
    fn indices_repeated_along_rows_become_their_list() -> Result<()> {
        assert_eq!(
            scatter_into(2)?,
            (vec!["Scatter"], vec![0.0, 0.0, 3.0, 4.0])
        );
        Ok(())
    }

    #[test]
    fn indices_that_cover_part_of_each_row_stay() -> Result<()> {
        let (left, result) = scatter_into(3)?;
        assert!(left.contains(&"FlatIndex"));
        assert_eq!(result, [0.0, 0.0, 0.0, 3.0, 4.0, 0.0]);
        Ok(())
    }
}
