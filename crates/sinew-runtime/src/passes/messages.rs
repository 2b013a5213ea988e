//! Message passing that was written as gathers and a scatter becomes operations on a topology.
//!
//! A gather of rows by a list is `g.src` or `g.dst` of any topology that has the list as one end, and a scatter
//! by the list is a reduction over it. So each replacement is right by itself, whatever lies between them, and
//! lazy evaluation then fuses what it can. The only choice is which two lists to pair.

use std::mem;

use foldhash::HashMap;
use sinew_storage::{DType, Dim, Result};
use sinew_tensor::Combine;
use sinew_tensor::internal::Op;
use sinew_tensor::internal::ops::{
    Aggregate, AtEnd, Binary, Degrees, FromEdges, Gather, Reduction, Reshape, Reverse, Scatter,
    Select,
};

use super::identities::{is_filled_with, repeated_element};
use super::rewriter::{Copies, Replacement, Rewriter, replace_by};
use super::{Passes, dead};
use crate::function::Function;
use crate::step::{Step, Steps, Value};

/// How many of the lists behind a message are remembered. Messages read two.
const MAX_LISTS: usize = 4;

/// One end of some edges: a list of ids, and the number of rows that they address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct End {
    list: Value,
    rows: Dim,
}

/// The end that a step reads or writes by, if it is a gather or a scatter that a topology can do.
fn end_of(steps: &[Step], step: &Step) -> Option<End> {
    let dims = |position: usize| steps.ty(step.inputs[position]).shape.dims();
    let fits = match step.op()? {
        Op::Gather(Gather { axis: 0 }) => true,
        Op::Scatter(Scatter {
            axis: 0,
            combine: Combine::Add | Combine::Max | Combine::Min,
        }) => dims(0).get(1..) == dims(2).get(1..),
        _ => false,
    };
    let is_fused =
        fits && dims(1).len() == 1 && matches!(step.types[0].dtype, DType::F32 | DType::F64);
    is_fused.then(|| End {
        list: step.inputs[1],
        rows: dims(0)[0],
    })
}

/// Moves each step up to the earliest round of gathers and scatters that it can be in. Both lists of a topology
/// then come before its first use, as when degrees are counted by one list before the other is read.
fn lists_first(function: &Function) -> Result<Function> {
    let steps = function.steps();
    let mut rounds = Vec::<usize>::new();
    for step in steps {
        let after = step
            .inputs
            .iter()
            .map(|input| rounds[input.step])
            .max()
            .unwrap_or(0);
        rounds.push(after + usize::from(end_of(steps, step).is_some()));
    }
    let mut order: Vec<usize> = (0..steps.len()).collect();
    order[function.middle()].sort_by_key(|&step| rounds[step]);
    dead::reordered(function, &order)
}

/// The pairs of ends, source first, that become topologies.
#[derive(Default)]
struct Pairing {
    of_scatter: HashMap<usize, [End; 2]>,
    of_end: HashMap<End, [End; 2]>,
    /// The first value that has each dimension in its shape, and on which axis.
    origins: HashMap<Dim, (Value, usize)>,
}

impl Pairing {
    /// Pairs each scatter's list with that of the widest gather behind its values.
    fn of(steps: &[Step]) -> Self {
        let rows = |value: Value| steps.ty(value).shape.dims().first().copied();
        let mut pairing = Self::default();
        let mut behind = Vec::<Vec<(End, usize)>>::new();
        for (index, step) in steps.iter().enumerate() {
            pairing.note_origins(index, step);
            behind.push(match (end_of(steps, step), step.op()) {
                (Some(end), Some(Op::Gather(_))) => {
                    let row = step.types[0].shape.dims()[1..]
                        .iter()
                        .map(|dim| dim.size().unwrap_or(usize::MAX));
                    vec![(end, row.fold(1, usize::saturating_mul))]
                }
                (Some(end), _) => {
                    let mut others = behind[step.inputs[2].step].iter().map(|&(other, _)| other);
                    if let Some(source) =
                        others.find(|&other| other != end && rows(other.list) == rows(end.list))
                    {
                        pairing.join(index, [source, end]);
                    }
                    Vec::new()
                }
                (None, _) => {
                    let own = rows(Value::first_of(index));
                    let row_wise = step.inputs.iter().filter(|&&input| rows(input) == own);
                    widest(
                        row_wise
                            .flat_map(|input| behind[input.step].iter().copied())
                            .collect(),
                    )
                }
            });
        }
        pairing
    }

    fn note_origins(&mut self, step: usize, Step { types, .. }: &Step) {
        for (output, ty) in types.iter().enumerate() {
            for (axis, &dim) in ty.shape.dims().iter().enumerate() {
                self.origins
                    .entry(dim)
                    .or_insert((Value { step, output }, axis));
            }
        }
    }

    /// Messages that flow the other way share the topology that is already there.
    fn join(&mut self, scatter: usize, [source, destination]: [End; 2]) {
        let opposite = self
            .of_end
            .get(&source)
            .copied()
            .filter(|&pair| pair == [destination, source]);
        let pair = opposite.unwrap_or([source, destination]);
        self.of_scatter.insert(scatter, pair);
        for end in pair {
            self.of_end.entry(end).or_insert(pair);
        }
    }

    /// The pair that the step at `index` can use: one whose lists and counts are computed before it.
    fn for_step(&self, index: usize, end: End) -> Option<[End; 2]> {
        let is_ready = |end: &End| end.list.step < index && self.origins[&end.rows].0.step < index;
        self.of_scatter
            .get(&index)
            .or(self.of_end.get(&end))
            .copied()
            .filter(|pair| pair.iter().all(is_ready))
    }

    fn build(&self, rewriter: &mut Rewriter, pair: [End; 2], copies: &Copies) -> Result<Value> {
        let copied = |end: End| {
            let (origin, axis) = self.origins[&end.rows];
            if end.rows.size().is_some() {
                end.rows
            } else {
                rewriter.steps.ty(copies.of(origin)).shape.dims()[axis]
            }
        };
        let mut counts = pair.map(copied).to_vec();
        counts.dedup();
        let inputs = [
            copies.of(pair[0].list),
            copies.of(pair[1].list),
            rewriter.list_of(&counts)?,
        ];
        rewriter.apply(
            FromEdges {
                wrap_negative: true,
            },
            &inputs,
        )
    }
}

/// Each end once, widest rows first.
fn widest(mut ends: Vec<(End, usize)>) -> Vec<(End, usize)> {
    ends.sort_by_key(|&(_, width)| std::cmp::Reverse(width));
    for candidate in mem::take(&mut ends) {
        if ends.len() < MAX_LISTS && ends.iter().all(|&(end, _)| end != candidate.0) {
            ends.push(candidate);
        }
    }
    ends
}

/// `data` with each destination's `values` combined into its row.
fn reduce(
    rewriter: &mut Rewriter,
    g: Value,
    data: Value,
    values: Value,
    combine: Combine,
) -> Result<Value> {
    let ty = rewriter.steps.ty(data).clone();
    let degrees = |dtype| Degrees {
        dtype,
        whole: false,
        missing_loops: false,
    };
    let aggregate = |reduction| Aggregate {
        reduction,
        winners: false,
    };
    let (reduction, extreme) = match combine {
        Combine::Max => (Reduction::Max, Binary::Maximum),
        Combine::Min => (Reduction::Min, Binary::Minimum),
        _ => {
            let sums = match ty.shape.rank() == 1 && is_filled_with(&rewriter.steps, values, 1.0) {
                true => rewriter.apply(degrees(ty.dtype), &[g])?,
                false => rewriter.apply(aggregate(Reduction::Sum), &[g, values])?,
            };
            let starts_at_zero = is_filled_with(&rewriter.steps, data, 0.0);
            return if starts_at_zero {
                Ok(sums)
            } else {
                rewriter.apply(Binary::Add, &[data, sums])
            };
        }
    };
    let extremes = match repeated_element(&rewriter.steps, values) {
        Some(element) => element,
        None => rewriter.apply(aggregate(reduction), &[g, values])?,
    };
    // A topology gives 0 to a node without edges, where a scatter leaves the data alone.
    let has_edges = rewriter.apply(degrees(DType::Bool), &[g])?;
    let has_edges = rewriter.apply(
        Reshape {
            axes: 1..1,
            sizes: vec![1; ty.shape.rank() - 1],
        },
        &[has_edges],
    )?;
    let combined = rewriter.apply(extreme, &[data, extremes])?;
    rewriter.apply(Select, &[has_edges, combined, data])
}

/// The function with its gathers and scatters on topologies, or `None` if it passes no messages.
pub(super) fn fuse(function: &Function, passes: Passes) -> Result<Option<Function>> {
    let function = lists_first(function)?;
    let steps = function.steps();
    let mut built = HashMap::default();
    let pairing = Pairing::of(steps);
    if pairing.of_scatter.is_empty() {
        return Ok(None);
    }
    let on_topology = |rewriter: &mut Rewriter, index: usize, copies: &Copies| -> Replacement {
        let step = &steps[index];
        let Some(end) = end_of(steps, step) else {
            return Ok(None);
        };
        let Some(pair) = pairing.for_step(index, end) else {
            return Ok(None);
        };
        let g = built
            .get(&pair)
            .copied()
            .map_or_else(|| pairing.build(rewriter, pair, copies), Ok)?;
        built.insert(pair, g);
        let data = copies.of(step.inputs[0]);
        let is_source = end == pair[0];
        replace_by(match step.op() {
            Some(Op::Scatter(scatter)) => {
                let g = if is_source {
                    rewriter.apply(Reverse, &[g])?
                } else {
                    g
                };
                reduce(
                    rewriter,
                    g,
                    data,
                    copies.of(step.inputs[2]),
                    scatter.combine,
                )?
            }
            _ => rewriter.apply(
                if is_source {
                    AtEnd::Source
                } else {
                    AtEnd::Destination
                },
                &[g, data],
            )?,
        })
    };
    Rewriter::sweep(&function, passes, on_topology).map(Some)
}

#[cfg(test)]
mod tests;
