//! Following sizes through shape arithmetic.
//!
//! Exported models read a shape as a tensor, pick it apart, and give the pieces back as the shape of something
//! else. Recording can only call each such size a new symbol. Here short lists of `i64` carry the symbols that
//! they hold, so that equal sizes are seen to be equal, and no large tensor is computed only to be measured.

use foldhash::HashMap;
use sinew_storage::internal::fresh_dim;
use sinew_storage::{DType, Dim, Result, Shape};
use sinew_tensor::Tensor;
use sinew_tensor::internal::ops::{
    Binary, Broadcast, Concat, Reshape, ReshapeTo, ShapeOf, Slice, Target,
};
use sinew_tensor::internal::{Movement, Op, Type, apply_one, parameter};

use super::rewriter::{Call, Replacement, Rewriter, replace_by};
use crate::slice::SliceBy;
use crate::step::{Steps, Value, custom};

/// Longer lists are data, not shapes.
const MAX_FOLLOWED: usize = 64;

/// One element of a list. A symbol is never negative.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Size {
    Number(i64),
    Symbol(Dim),
}

impl Size {
    fn of(dim: Dim) -> Self {
        dim.size()
            .map_or(Self::Symbol(dim), |size| Self::Number(size as i64))
    }

    fn dim(self) -> Option<Dim> {
        match self {
            Self::Number(number) => usize::try_from(number).ok().map(Dim::from),
            Self::Symbol(dim) => Some(dim),
        }
    }

    fn number(self) -> Option<i64> {
        if let Self::Number(number) = self {
            Some(number)
        } else {
            None
        }
    }
}

#[derive(Default)]
pub(super) struct Sizes {
    /// The elements of each list or scalar that holds a symbol.
    elements: HashMap<Value, Vec<Size>>,
    /// The first value of each rank that holds some elements.
    holders: HashMap<(usize, Vec<Size>), Value>,
    /// The first value that has each symbol in its shape, and on which axis.
    origins: HashMap<Dim, (Value, usize)>,
    sums: HashMap<(Dim, Dim), Dim>,
}

impl Sizes {
    pub(super) fn note_origins(&mut self, value: Value, ty: &Type) {
        for (axis, &dim) in ty
            .shape
            .dims()
            .iter()
            .enumerate()
            .filter(|(_, dim)| dim.size().is_none())
        {
            self.origins.entry(dim).or_insert((value, axis));
        }
    }

    /// The same symbol for the same two terms.
    fn sum(&mut self, a: Dim, b: Dim) -> Dim {
        match (a.size(), b.size()) {
            (Some(a), Some(b)) => a.saturating_add(b).into(),
            _ => self
                .sums
                .get(&(b, a))
                .copied()
                .unwrap_or_else(|| *self.sums.entry((a, b)).or_insert_with(fresh_dim)),
        }
    }
}

fn is_short_list(ty: &Type) -> bool {
    let is_short = ty
        .shape
        .sizes()
        .is_ok_and(|sizes| matches!(sizes, [] | [..=MAX_FOLLOWED]));
    is_short && ty.dtype == DType::I64
}

impl Rewriter {
    fn elements(&self, value: Value) -> Option<Vec<Size>> {
        match self.steps.constant(value) {
            Some(list) if is_short_list(self.steps.ty(value)) => {
                Some(list.to_vec().ok()?.into_iter().map(Size::Number).collect())
            }
            _ => self.sizes.elements.get(&value).cloned(),
        }
    }

    fn elements_as_shape(&self, value: Value) -> Option<Shape> {
        self.elements(value)?.into_iter().map(Size::dim).collect()
    }

    /// The elements that an operation which only moves them would give. It is run on their positions in a table.
    fn moved_elements(&self, call: &Call, is_moved: impl Fn(usize) -> bool) -> Option<Vec<Size>> {
        let mut table = Vec::new();
        let stand_in = |(position, &input): (usize, &Value)| {
            if !is_moved(position) {
                return self.steps.constant(input).cloned();
            }
            let start = table.len() as i64;
            table.extend(self.elements(input)?);
            Tensor::from_slice(
                &Vec::from_iter(start..table.len() as i64),
                &self.steps.ty(input).shape,
            )
            .ok()
        };
        let inputs: Vec<_> = call
            .inputs
            .iter()
            .enumerate()
            .map(stand_in)
            .collect::<Option<_>>()?;
        let positions = apply_one(call.op.clone(), &inputs.iter().collect::<Vec<_>>()).ok()?;
        Some(
            positions
                .to_vec::<i64>()
                .ok()?
                .into_iter()
                .map(|position| table[position as usize])
                .collect(),
        )
    }

    fn result_elements(&mut self, call: &Call) -> Option<Vec<Size>> {
        match (call.op, call.inputs) {
            (Op::ShapeOf(_), &[x]) => Some(
                self.steps
                    .ty(x)
                    .shape
                    .dims()
                    .iter()
                    .copied()
                    .map(Size::of)
                    .collect(),
            ),
            (Op::Concat(_), _) => self.moved_elements(call, |_| true),
            (Op::Select(_), _) => self.moved_elements(call, |position| position > 0),
            (op, _) if op.rule().movement() != Movement::Computes => {
                self.moved_elements(call, |position| position == 0)
            }
            (Op::Binary(Binary::Add), &[a, b]) => {
                let a = self.elements_as_shape(a)?;
                let b = self.elements_as_shape(b)?;
                // Two numbers are left to folding, which wraps on overflow as a call would.
                let (&[a], &[b], false) = (a.dims(), b.dims(), a.is_concrete() && b.is_concrete())
                else {
                    return None;
                };
                Some(vec![Size::of(self.sizes.sum(a, b))])
            }
            _ => None,
        }
    }

    /// Adds `op`, whose result is known to hold `elements`, unless an earlier value holds them.
    fn holder(&mut self, op: &Op, inputs: &[Value], ty: Type, elements: Vec<Size>) -> Value {
        let key = (ty.shape.rank(), elements);
        if let Some(&earlier) = self.sizes.holders.get(&key) {
            return earlier;
        }
        let value = self.push_op(op, inputs, [ty].into())[0];
        self.sizes.elements.insert(value, key.1.clone());
        self.sizes.holders.insert(key, value);
        value
    }

    /// A list of these sizes, with each symbol read from the first value that has it in its shape.
    pub(super) fn list_of(&mut self, dims: &[Dim]) -> Result<Value> {
        let mut pieces = Vec::new();
        for &dim in dims {
            pieces.push(match dim.size() {
                Some(size) => self.constant(Tensor::new([size as i64])?)?,
                None => {
                    let (origin, axis) = self.sizes.origins[&dim];
                    let all: Vec<_> = self
                        .steps
                        .ty(origin)
                        .shape
                        .dims()
                        .iter()
                        .copied()
                        .map(Size::of)
                        .collect();
                    let shape = self.holder(
                        &ShapeOf.into(),
                        &[origin],
                        Type::new(DType::I64, [all.len()]),
                        all,
                    );
                    self.apply(
                        Slice {
                            axis: 0,
                            start: axis as i64,
                            end: axis as i64 + 1,
                            step: 1,
                        },
                        &[shape],
                    )?
                }
            });
        }
        self.apply(Concat { axis: 0 }, &pieces)
    }
}

/// Replaces the new symbols in the type of an operation's result by the sizes that they are known to be.
pub(super) fn refine(
    rewriter: &mut Rewriter,
    op: &Op,
    inputs: &[Value],
    types: &mut [Type],
) -> Result<()> {
    let given = |position: usize| rewriter.elements_as_shape(inputs[position]);
    let known = match op {
        &Op::Broadcast(Broadcast {
            target: Target::Value,
            bidirectional,
        }) => {
            let Some(target) = given(1) else {
                return Ok(());
            };
            let [x, like] = [
                rewriter.steps.ty(inputs[0]).clone(),
                Type::new(DType::Bool, target),
            ];
            let op = Broadcast {
                target: Target::Like,
                bidirectional,
            };
            Some(
                apply_one(op, &[&parameter("", x), &parameter("", like)])?
                    .shape()
                    .clone(),
            )
        }
        Op::Range(_) if given(0) == Some([0].into()) && given(2) == Some([1].into()) => given(1),
        Op::FromEdges(_) => given(2).map(|nodes| {
            Shape::from_iter([
                nodes.dims()[0],
                nodes.dims()[nodes.rank() - 1],
                types[0].shape.dims()[2],
            ])
        }),
        &Op::Concat(Concat { axis }) => {
            let lengths = inputs
                .iter()
                .map(|&part| rewriter.steps.ty(part).shape.dims()[axis]);
            let mut dims = types[0].shape.dims().to_vec();
            dims[axis] = lengths
                .reduce(|a, b| rewriter.sizes.sum(a, b))
                .unwrap_or(dims[axis]);
            Some(dims.as_slice().into())
        }
        _ => None,
    };
    if let Some(shape) = known {
        types[0].shape = shape;
    }
    Ok(())
}

/// A list of known sizes becomes a constant if it can, and is otherwise made once, from the earliest shapes.
pub(super) fn reuse_known_sizes(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let [ty] = call.types else { return Ok(None) };
    let Some(elements) = is_short_list(ty)
        .then(|| rewriter.result_elements(call))
        .flatten()
    else {
        return Ok(None);
    };
    let numbers: Option<Vec<_>> = elements.iter().map(|size| size.number()).collect();
    replace_by(match (numbers, call.op) {
        (Some(numbers), _) => rewriter.constant(Tensor::from_slice(&numbers, &ty.shape)?)?,
        (None, Op::ShapeOf(_)) => {
            rewriter.list_of(rewriter.steps.ty(call.inputs[0]).shape.clone().dims())?
        }
        (None, op) => rewriter.holder(op, call.inputs, ty.clone(), elements),
    })
}

/// Exporters test a shape for -1, which no symbol is.
pub(super) fn compare_known_sizes(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let (Op::Binary(Binary::Equal), &[a, b]) = (call.op, call.inputs) else {
        return Ok(None);
    };
    let Some((a, b)) = rewriter.elements(a).zip(rewriter.elements(b)) else {
        return Ok(None);
    };
    let is_equal = |position: usize| match (a[position % a.len()], b[position % b.len()]) {
        (a, b) if a == b => Some(true),
        (Size::Number(_), Size::Number(_)) | (Size::Number(..0), _) | (_, Size::Number(..0)) => {
            Some(false)
        }
        _ => None,
    };
    let shape = &call.types[0].shape;
    match (0..shape.sizes()?.iter().product())
        .map(is_equal)
        .collect::<Option<Vec<_>>>()
    {
        Some(answers) => replace_by(rewriter.constant(Tensor::from_slice(&answers, shape)?)?),
        None => Ok(None),
    }
}

/// A slice whose bounds are numbers, or the two ends of its axis.
pub(super) fn slice_by_known_sizes(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let Some(&SliceBy { axis }) = custom(call.op) else {
        return Ok(None);
    };
    let x = call.inputs[0];
    let whole = Size::of(rewriter.steps.ty(x).shape.dims()[axis]);
    match [1, 2, 3].map(|position| Some(rewriter.elements(call.inputs[position])?[0])) {
        [
            Some(Size::Number(start)),
            Some(end),
            Some(Size::Number(step)),
        ] => {
            let Some(end) = end
                .number()
                .or((end == whole && step > 0).then_some(i64::MAX))
            else {
                return Ok(None);
            };
            replace_by(rewriter.apply(
                Slice {
                    axis,
                    start,
                    end,
                    step,
                },
                &[x],
            )?)
        }
        _ => Ok(None),
    }
}

/// A reshape that keeps some leading axes and gives numbers for the others.
pub(super) fn reshape_to_known_sizes(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let (&Op::ReshapeTo(ReshapeTo::Value { copy_zeros }), &[x, target]) = (call.op, call.inputs)
    else {
        return Ok(None);
    };
    let Some(target) = rewriter.elements(target) else {
        return Ok(None);
    };
    let from = rewriter.steps.ty(x).shape.dims();
    let is_copy = |size: Size| copy_zeros && size == Size::Number(0);
    let kept = from
        .iter()
        .zip(&target)
        .take_while(|&(&dim, &size)| Size::of(dim) == size || is_copy(size))
        .count();
    let sizes = target[kept..]
        .iter()
        .map(|&size| size.number().filter(|_| !is_copy(size)));
    let Some(sizes) = sizes.collect() else {
        return Ok(None);
    };
    // An empty axis among those kept lets the others be anything, so the narrower form may refuse a valid call.
    let reshape = Op::from(Reshape {
        axes: kept..from.len(),
        sizes,
    });
    if rewriter.steps.infer(&reshape, &[x]).is_err() {
        return Ok(None);
    }
    replace_by(rewriter.apply(reshape, &[x])?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slice::slice_by;
    use crate::testing::{only, operations};
    use crate::{Function, shape};

    fn simplified(body: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Function> {
        let x = crate::parameter("x", shape!["n", 6]);
        let compiled = only(
            &["simplify", "fold_constants"],
            &Function::new("f", &[&x], &[&body(&x)?])?,
        )?;
        let sample = Tensor::arange(18)?.convert(DType::F32)?.reshape([3, 6])?;
        let got = compiled.call(&[&sample])?.remove(0);
        let wanted = body(&sample)?;
        assert_eq!(got.shape(), wanted.shape());
        assert_eq!(
            got.convert(DType::F32)?.to_vec::<f32>()?,
            wanted.convert(DType::F32)?.to_vec::<f32>()?
        );
        Ok(compiled.function().clone())
    }

    fn size(x: &Tensor, axis: i64) -> Result<Tensor> {
        x.shape_tensor()?.gather(0, &Tensor::scalar(axis)?)
    }

    #[test]
    fn a_tensor_that_is_only_measured_is_not_computed() -> Result<()> {
        let function = simplified(|x| x.exp()?.transpose(0, 1)?.shape_tensor())?;
        assert_eq!(operations(&function), ["ShapeOf", "Slice", "Concat"]);
        assert!(operations(&simplified(|x| size(&x.exp()?, 1))?).is_empty());
        Ok(())
    }

    #[test]
    fn a_size_keeps_its_symbol_through_a_list() -> Result<()> {
        let function = simplified(|x| {
            let sizes = Tensor::stack(&[Tensor::scalar(2i64)?, size(x, 0)?], 0)?;
            Tensor::range(&Tensor::scalar(0i64)?, &size(x, 0)?, &Tensor::scalar(1i64)?)?
                .broadcast_dynamic(&sizes)
        })?;
        assert_eq!(function.outputs().next().unwrap().shape(), &shape![2, "n"]);
        Ok(())
    }

    #[test]
    fn the_length_of_a_concatenation_is_the_sum_of_its_parts() -> Result<()> {
        let function = simplified(|x| {
            let sizes = Tensor::stack(&[(size(x, 0)? + size(x, 0))?, size(x, 1)?], 0)?;
            Tensor::concat(&[x, x], 0)?.broadcast_dynamic(&sizes)
        })?;
        assert_eq!(operations(&function), ["Concat"]);
        Ok(())
    }

    #[test]
    fn a_test_for_minus_one_is_answered() -> Result<()> {
        let function = simplified(|x| {
            let sizes = Tensor::stack(&[size(x, 0)?, Tensor::scalar(-1i64)?], 0)?;
            x.broadcast_dynamic(&sizes.eq(-1)?.select(1, &sizes)?)
        })?;
        assert!(operations(&function).is_empty());
        Ok(())
    }

    #[test]
    fn a_slice_up_to_the_size_of_its_axis_is_whole() -> Result<()> {
        let zero = Tensor::scalar(0i64)?;
        let one = Tensor::scalar(1i64)?;
        assert!(operations(&simplified(|x| slice_by(x, 0, &zero, &size(x, 0)?, &one))?).is_empty());
        assert!(
            operations(&simplified(|x| slice_by(x, 1, &zero, &size(x, 0)?, &one))?)
                .contains(&"SliceBy")
        );
        Ok(())
    }

    #[test]
    fn a_reshape_to_known_sizes_keeps_its_rows() -> Result<()> {
        let function = simplified(|x| {
            x.reshape_dynamic(&Tensor::concat(
                &[size(x, 0)?.unsqueeze(0)?, Tensor::new([2i64, -1])?],
                0,
            )?)
        })?;
        assert_eq!(
            function.outputs().next().unwrap().shape(),
            &shape!["n", 2, 3]
        );
        Ok(())
    }
}
