//! Whether to store a value or to rematerialise it. The choice changes time and memory, and never a bit of a result.

use sinew_kernel::Costs;

/// Allocating an array and giving it a sink costs about as much as this many simple element operations.
const STORE_OVERHEAD: f32 = 4096.0;

/// What holding a byte of a bulky value costs, in reads from memory. Memory is what limits models on large graphs, so
/// the price is high: a row is stored only if computing it again takes about four square matrix products. If such rows
/// were never stored, layers that update edge state would cost their depth squared.
const BULKY_BYTE: f32 = 32.0;

/// A value is on the scale of a pass's inputs, and so not bulky, up to this many times the size of the largest. A
/// row that is this many times narrower than the widest is not bulky either, as attention's scores are.
const SAME_SCALE: usize = 4;

/// What the choice depends on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    pub(super) rows: usize,
    pub(super) width: usize,
    pub(super) element_bytes: usize,
    /// The cost of computing one row again from what is in memory.
    pub(super) recompute: f32,
    /// How many later passes are expected to read it. A fraction is a chance.
    pub(super) reuses: f32,
    /// The pass, if it is over edges.
    pub(super) edges: Option<EdgePass>,
}

/// The scale of a pass over edges.
#[derive(Clone, Copy, Debug)]
pub(super) struct EdgePass {
    /// The elements in the largest array that it reads.
    pub(super) largest_input: usize,
    /// The width of its widest value.
    pub(super) widest: usize,
    /// The size of the floats that it computes in.
    pub(super) float_bytes: usize,
}

/// The cost of reading a row of `row_bytes` from an array of `rows` rows. Edges are visited by source as often as
/// by destination, so a pass over them reads half of all rows out of order, at twice the cost.
pub(super) fn read_cost(costs: &Costs, rows: usize, row_bytes: usize, over_edges: bool) -> f32 {
    let disorder = if over_edges { 1.5 } else { 1.0 };
    row_bytes as f32 * costs.byte_of(rows.saturating_mul(row_bytes)) * disorder
}

impl Facts {
    /// Whether this is one of the wide values over many edges that fusion is there to keep out of memory. A mask of
    /// `bool`s counts as the floats that it masks.
    fn is_bulky(&self, costs: &Costs) -> bool {
        let elements = self.rows.saturating_mul(self.width);
        self.edges.is_some_and(|pass| {
            elements.saturating_mul(pass.float_bytes) > costs.cache_bytes
                && elements > pass.largest_input.saturating_mul(SAME_SCALE)
                && self.width * SAME_SCALE > pass.widest
        })
    }

    /// Whether writing the value once and reading it back costs less than computing it for each reuse.
    pub(super) fn favour_storing(&self, costs: &Costs) -> bool {
        let row_bytes = self.width * self.element_bytes;
        let write = 2.0 * read_cost(costs, self.rows, row_bytes, false);
        let read = read_cost(costs, self.rows, row_bytes, self.edges.is_some());
        let overhead = STORE_OVERHEAD * costs.simple_element / self.rows as f32;
        let holding = match self.edges {
            Some(pass) if self.is_bulky(costs) => {
                (self.width * pass.float_bytes) as f32 * costs.memory_byte * BULKY_BYTE
            }
            _ => 0.0,
        };
        write + overhead + holding + self.reuses * read < self.reuses * self.recompute
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::backend_of;

    const MOLECULES: (usize, usize) = (3_200, 6_900);
    const CITATION: (usize, usize) = (169_000, 2_500_000);
    const SOCIAL: (usize, usize) = (50_000, 10_000_000);

    /// A value of `width` that the tape saves, computed from two gathered rows of 64 floats and then `products`
    /// square products. With `has_edge_input`, the pass also reads 64 floats for each edge.
    fn is_stored(
        (nodes, edges): (usize, usize),
        width: usize,
        products: usize,
        has_edge_input: bool,
    ) -> bool {
        let costs = backend_of(sinew_kernel::Device::CPU).costs();
        let arithmetic =
            64.0 * costs.transcendental_element + (products * 64 * 64) as f32 * costs.multiply_add;
        let largest_input = 64 * if has_edge_input { edges } else { nodes };
        let facts = Facts {
            rows: edges,
            width,
            element_bytes: 4,
            recompute: 2.0 * read_cost(costs, nodes, 256, true) + arithmetic,
            reuses: 2.0,
            edges: Some(EdgePass {
                largest_input,
                widest: 64,
                float_bytes: 4,
            }),
        };
        facts.favour_storing(costs)
    }

    #[test]
    fn small_and_narrow_values_are_stored_and_bulky_ones_only_after_several_products() {
        let cases = [
            ("a gate on molecules", MOLECULES, 64, 0, false, true),
            ("edge state on molecules", MOLECULES, 64, 1, true, true),
            ("attention's scores", CITATION, 8, 0, false, true),
            (
                "attention's scores on a dense graph",
                SOCIAL,
                8,
                0,
                false,
                true,
            ),
            ("a gate", CITATION, 64, 0, false, false),
            ("a gate on a dense graph", SOCIAL, 64, 0, false, false),
            ("a hidden layer of a message", CITATION, 64, 2, false, false),
            ("the fifth layer of a message", CITATION, 64, 5, false, true),
            (
                "edge state, which is in memory anyway",
                CITATION,
                64,
                1,
                true,
                true,
            ),
        ];
        for (what, graph, width, products, has_edge_input, expected) in cases {
            assert_eq!(
                is_stored(graph, width, products, has_edge_input),
                expected,
                "{what}"
            );
        }
    }

    #[test]
    fn plain_rows_are_stored_after_a_product_and_not_after_an_addition_or_without_reuse() {
        let costs = backend_of(sinew_kernel::Device::CPU).costs();
        for rows in [1_000, 1_000_000] {
            let read = read_cost(costs, rows, 256, false);
            let facts = |recompute, reuses| Facts {
                rows,
                width: 64,
                element_bytes: 4,
                recompute,
                reuses,
                edges: None,
            };
            let product = read + 4096.0 * costs.multiply_add;
            assert!(facts(product, 1.0).favour_storing(costs));
            assert!(!facts(product, 0.0).favour_storing(costs));
            assert!(!facts(2.0 * read + 64.0 * costs.simple_element, 1.0).favour_storing(costs));
        }
    }
}
