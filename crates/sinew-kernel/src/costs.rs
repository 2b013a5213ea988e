//! Estimates of time, from which the planner decides what to store.

use crate::{Binary, Operation, Unary};

/// What work costs on one device. Only the ratios matter, and only to within a factor of two or so.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// An array of up to this many bytes is likely to stay in a cache.
    pub cache_bytes: usize,
    /// Reading one byte of such an array.
    pub cached_byte: f32,
    /// Reading one byte of a larger array. A write counts as two reads, and so does a read out of order.
    pub memory_byte: f32,
    /// One element of an addition, a comparison or a copy.
    pub simple_element: f32,
    /// One element of an exponential, a logarithm or the like.
    pub transcendental_element: f32,
    /// One multiply-add in a matrix product.
    pub multiply_add: f32,
}

impl Costs {
    /// Reading one byte of an array of `array_bytes`.
    pub fn byte_of(&self, array_bytes: usize) -> f32 {
        if array_bytes <= self.cache_bytes {
            self.cached_byte
        } else {
            self.memory_byte
        }
    }

    /// One row of `operation`, whose result is `width` wide and whose first operand is `operand_width` wide.
    pub fn row_of<M, D>(
        &self,
        operation: &Operation<M, D>,
        width: usize,
        operand_width: usize,
    ) -> f32 {
        use Unary::*;
        let elements = width.max(operand_width) as f32;
        match operation {
            Operation::Product { shape, .. } | Operation::RowProduct { shape, .. } => {
                (width * shape.depth) as f32 * self.multiply_add + elements * self.simple_element
            }
            Operation::Unary(
                Exp | Expm1 | Log | Log1p | Sin | Cos | Tanh | Sigmoid | Softplus | Erf,
            )
            | Operation::Binary(Binary::Power)
            | Operation::FirstExtreme(_) => elements * self.transcendental_element,
            Operation::Unary(Sqrt) | Operation::Binary(Binary::Divide) | Operation::Dropout(_) => {
                elements * self.transcendental_element / 2.0
            }
            _ => elements * self.simple_element,
        }
    }
}
