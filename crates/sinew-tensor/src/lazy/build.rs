//! Building expressions from tensors, and deciding when that pays.

use std::cmp::Reverse;

use sinew_index::GraphIndex;
use sinew_index::internal::{End, same_index};
use sinew_kernel::{Operation, Primitive, View};
use sinew_storage::internal::{Array, element_count};
use sinew_storage::{DType, Result};
use smallvec::{SmallVec, smallvec};

use super::expr::{Domain, Expr, Formula, RowOp};
use super::{hoist, pass};
use crate::apply::{Outputs, Type};
use crate::backend;
use crate::tensor::{Contents, Tensor};

/// A smaller plain tensor stays in the cache between operations, so fusing them gains nothing.
pub(super) const MIN_ELEMENTS: usize = 1 << 13;
/// A tile holds at least one row, and wider rows would not stay in the cache.
pub(super) const MAX_PLAIN_ROW_WIDTH: usize = 1 << 14;

/// Whether expressions are computed in this type.
pub(crate) fn is_tile_float(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F64)
}

pub(crate) fn expr_of(tensor: &Tensor) -> Option<&Expr> {
    if let Contents::Lazy(expr) = tensor.contents() {
        Some(expr)
    } else {
        None
    }
}

pub(super) fn to_tensor(expr: Expr, ty: &Type) -> Tensor {
    Tensor::from_contents(ty.clone(), Contents::Lazy(expr))
}

impl Domain {
    /// `tensor`, which has these rows, as an expression. One over other edges or in another float type is stored.
    pub(super) fn operand(&self, tensor: &Tensor) -> Result<Expr> {
        let fits = |expr: &&Expr| {
            let same_edges = |own| {
                self.index
                    .as_ref()
                    .is_some_and(|index| same_index(own, index))
            };
            expr.domain.float == self.float && expr.domain.index.as_ref().is_none_or(same_edges)
        };
        match expr_of(tensor).filter(fits) {
            Some(expr) => Ok(expr.clone()),
            None => Ok(Expr::stored(
                Self::plain(self.rows, self.float),
                tensor.array()?,
                None,
            )),
        }
    }
}

/// The result of one row-wise operation that is to be lazy.
pub(crate) struct Rows<'a> {
    domain: Domain,
    ty: &'a Type,
    dims: &'a [usize],
}

impl<'a> Rows<'a> {
    /// For an operation whose `inputs` all have the result's rows; `None` if it should run now.
    pub(crate) fn of(inputs: &[&Tensor], ty: &'a Type) -> Option<Self> {
        Self::choose(inputs, ty, false)
    }

    /// As [`Rows::of`], where an input may also be the same for all rows.
    pub(crate) fn broadcasting(inputs: &[&Tensor], ty: &'a Type) -> Option<Self> {
        Self::choose(inputs, ty, true)
    }

    /// The choice follows shapes and types, and never whether an input has been computed yet. Lazy and eager sums
    /// round differently, so otherwise printing a tensor could change later results.
    fn choose(inputs: &[&Tensor], ty: &'a Type, broadcasts: bool) -> Option<Self> {
        let dims = ty.sizes().ok()?;
        let &rows = dims.first()?;
        let elements = element_count(dims).ok()?;
        let with_rows = || {
            inputs
                .iter()
                .filter(|input| !broadcasts || has_rows(input, dims))
        };
        let exprs = || with_rows().filter_map(|input| expr_of(input));
        // On a device, starting any kernel costs more than a small one does.
        let is_on_host = || inputs.iter().all(|input| input.device().is_cpu());
        if elements == 0 || (elements < MIN_ELEMENTS && exprs().next().is_none() && is_on_host()) {
            return None;
        }
        // Operands over other edges will be stored, so the widest decides whose edges these are.
        let widest = exprs()
            .filter(|expr| expr.is_per_edge())
            .min_by_key(|expr| Reverse(expr.width));
        let index = widest.and_then(|expr| expr.domain.index.as_ref());
        let max_width = if index.is_some() {
            usize::MAX
        } else {
            MAX_PLAIN_ROW_WIDTH
        };
        let fits_a_tile = |dims: &[usize]| (1..=max_width).contains(&dims[1..].iter().product());
        let dtypes = || inputs.iter().map(|input| input.dtype()).chain([ty.dtype]);
        let float = dtypes()
            .find(|&dtype| is_tile_float(dtype))
            .or_else(|| Some(exprs().next()?.domain.float))?;
        let can_fuse = dtypes().all(|dtype| dtype == float || dtype == DType::Bool)
            && fits_a_tile(dims)
            && with_rows().all(|input| input.sizes().is_ok_and(fits_a_tile));
        can_fuse.then(|| Self {
            domain: Domain {
                rows,
                index: index.cloned(),
                float,
            },
            ty,
            dims,
        })
    }

    fn width(&self) -> usize {
        self.dims[1..].iter().product()
    }

    /// `tensor`, broadcast to the result's shape.
    pub(crate) fn stretch(&self, tensor: &Tensor) -> Result<Expr> {
        let own = tensor.sizes()?;
        let width = self.width();
        let dtype = tensor.dtype();
        if !has_rows(tensor, self.dims) {
            let mut row = tensor.array()?;
            if row.len() != 1 && row.len() != width {
                let dims = [&[1], &self.dims[1..]].concat();
                let repeated = Primitive::Copy(View::of(own).broadcast(&dims));
                row = backend::compute(repeated, &mut [row], dtype, &dims)?;
            }
            let domain = Domain::plain(self.domain.rows, self.domain.float);
            return Ok(Expr::pending(domain, width, dtype, Formula::Constant(row)));
        }
        let expr = self.domain.operand(tensor)?;
        let same_axes = own
            .iter()
            .zip(self.dims)
            .take_while(|(own, wanted)| own == wanted)
            .count();
        let operation = match &own[same_axes..] {
            [] => return Ok(expr),
            rest if rest.iter().all(|&size| size == 1) => Operation::Repeat(width / expr.width),
            _ => Operation::View(View::of(own).broadcast(self.dims).of_one_row()),
        };
        Ok(Expr::pending(
            expr.domain.clone(),
            width,
            dtype,
            Formula::Apply(operation, smallvec![expr]),
        ))
    }

    /// The result of `operation` on `inputs`, which all have the result's rows.
    pub(crate) fn apply(&self, operation: RowOp, inputs: &[&Tensor]) -> Result<Tensor> {
        self.combine(
            operation,
            inputs
                .iter()
                .map(|input| self.domain.operand(input))
                .collect::<Result<_>>()?,
        )
    }

    fn combine(&self, operation: RowOp, operands: SmallVec<[Expr; 2]>) -> Result<Tensor> {
        let expr = hoist::apply(
            &self.domain,
            self.width(),
            self.ty.dtype,
            operation,
            operands,
        )?;
        if expr.is_too_large() {
            pass::store(&expr)?;
        }
        Ok(self.finish(expr))
    }

    pub(crate) fn finish(&self, expr: Expr) -> Tensor {
        to_tensor(expr, self.ty)
    }
}

fn has_rows(tensor: &Tensor, dims: &[usize]) -> bool {
    tensor.rank() == dims.len() && tensor.shape().dims()[0] == dims[0]
}

/// An element-wise operation on inputs that broadcast, if it should be lazy.
pub(crate) fn elementwise(
    operation: RowOp,
    inputs: &[&Tensor],
    ty: &Type,
) -> Result<Option<Outputs>> {
    let Some(rows) = Rows::broadcasting(inputs, ty) else {
        return Ok(None);
    };
    let operands = inputs
        .iter()
        .map(|input| rows.stretch(input))
        .collect::<Result<_>>()?;
    Ok(Some(smallvec![rows.combine(operation, operands)?]))
}

/// An expression under another shape with the same rows.
pub(crate) fn reshaped(tensor: &Tensor, ty: &Type) -> Option<Tensor> {
    let expr = expr_of(tensor).filter(|expr| {
        ty.shape
            .dims()
            .first()
            .is_some_and(|&rows| rows == expr.domain.rows)
    })?;
    Some(to_tensor(expr.clone(), ty))
}

/// The rows of `nodes` at one end of each edge, if they are of a type that expressions have.
pub(crate) fn at_end(
    index: &GraphIndex,
    end: End,
    nodes: &Tensor,
    ty: &Type,
) -> Result<Option<Tensor>> {
    if !is_tile_float(ty.dtype) || element_count(ty.sizes()?)? == 0 {
        return Ok(None);
    }
    let nodes = Domain::plain(nodes.sizes()?[0], ty.dtype).operand(nodes)?;
    let expr = Expr::pending(
        Domain::edges(index, ty.dtype),
        nodes.width,
        ty.dtype,
        Formula::AtEnd(end, nodes),
    );
    Ok(Some(to_tensor(expr, ty)))
}

/// The rows of `table` at `indices`, if each is read often enough that the result is better left out of memory.
pub(crate) fn lookup(table: &Tensor, indices: &Tensor, ty: &Type) -> Result<Option<Tensor>> {
    let rows = indices.size(0)?;
    let count = table.size(0)?;
    let elements = element_count(ty.sizes()?)?;
    let repeats_rows = count <= rows / 2 && u32::try_from(count).is_ok();
    if !is_tile_float(ty.dtype)
        || elements < MIN_ELEMENTS
        || !repeats_rows
        || elements / rows > MAX_PLAIN_ROW_WIDTH
    {
        return Ok(None);
    }
    let formula = Formula::Lookup {
        keys: backend::positions(indices, count, DType::U32)?,
        table: table.array()?,
    };
    let expr = Expr::pending(
        Domain::plain(rows, ty.dtype),
        elements / rows,
        ty.dtype,
        formula,
    );
    Ok(Some(to_tensor(expr, ty)))
}

/// Tells the planner that later passes will read `tensor`.
pub(crate) fn expect_reuse(tensor: &Tensor) {
    if let Some(expr) = expr_of(tensor) {
        expr.expect_reuse();
    }
}

/// For each edge, whether it is the one that the row of `ids` at its `end` names.
pub(crate) fn is_argmax(
    index: &GraphIndex,
    end: End,
    ids: Array,
    float: DType,
    ty: &Type,
) -> Tensor {
    let width = ids.width();
    to_tensor(
        Expr::pending(
            Domain::edges(index, float),
            width,
            DType::Bool,
            Formula::IsArgmax(end, ids),
        ),
        ty,
    )
}
