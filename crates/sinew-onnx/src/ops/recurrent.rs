//! `LSTM`. Functions have no loops, so it is unrolled over a sequence of fixed length.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;

use super::Converter::Many;
use super::{OpTable, compute_type, size};
use crate::call::OpCall;
use crate::proto::AttributeType;

pub(super) const OPS: OpTable = &[("LSTM", Many(lstm))];

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Reverse,
}

const DIRECTIONS: &[(&str, &[Direction])] = &[
    ("forward", &[Direction::Forward]),
    ("reverse", &[Direction::Reverse]),
    ("bidirectional", &[Direction::Forward, Direction::Reverse]),
];

/// The weights of one direction. The gates are in ONNX's order: input, output, forget, cell.
struct LstmWeights {
    /// `[4 * hidden, features]`.
    input: Tensor,
    /// `[4 * hidden, hidden]`.
    recurrent: Tensor,
    /// `[4 * hidden]`: the sum of the input and recurrent biases.
    bias: Option<Tensor>,
    /// Three of `[hidden]`, for the input, output and forget gates.
    peepholes: Option<Vec<Tensor>>,
}

/// Both are `[batch, hidden]`.
struct LstmState {
    hidden: Tensor,
    cell: Tensor,
}

impl LstmWeights {
    fn step(&self, x: &Tensor, state: &LstmState) -> Result<LstmState> {
        let from_input = x.matmul_transposed(&self.input)?;
        let mut gates = (from_input + state.hidden.matmul_transposed(&self.recurrent)?)?;
        if let Some(bias) = &self.bias {
            gates = (gates + bias)?;
        }
        let gates = gates.split(-1, 4)?;
        let gate = |index: usize, cell: &Tensor| match &self.peepholes {
            Some(peepholes) => (&gates[index] + (&peepholes[index] * cell))?.sigmoid(),
            None => gates[index].sigmoid(),
        };
        let input = gate(0, &state.cell)?;
        let forget = gate(2, &state.cell)?;
        let cell = ((forget * &state.cell)? + (input * gates[3].tanh()))?;
        let hidden = (gate(1, &cell)? * cell.tanh())?;
        Ok(LstmState { hidden, cell })
    }

    /// Runs over `x`, which is `[steps, batch, features]`. Returns the hidden state of each step, and
    /// the last state. Past its entry in `lengths`, a sequence gives zeros and keeps its state.
    fn unroll(
        &self,
        x: &Tensor,
        steps: usize,
        direction: Direction,
        lengths: Option<&Tensor>,
        mut state: LstmState,
    ) -> Result<(Tensor, LstmState)> {
        let mut outputs = Vec::new();
        for count in 0..steps {
            let step = match direction {
                Direction::Forward => count,
                Direction::Reverse => steps - 1 - count,
            };
            let next = self.step(&row(x, step)?, &state)?;
            if let Some(lengths) = lengths {
                let is_active = lengths.gt(step)?.unsqueeze(-1)?;
                outputs.push(is_active.select(&next.hidden, 0)?);
                state.hidden = is_active.select(&next.hidden, &state.hidden)?;
                state.cell = is_active.select(&next.cell, &state.cell)?;
            } else {
                outputs.push(next.hidden.clone());
                state = next;
            }
        }
        if direction == Direction::Reverse {
            outputs.reverse();
        }
        Ok((Tensor::stack(&outputs, 0)?, state))
    }
}

fn row(x: &Tensor, index: usize) -> Result<Tensor> {
    x.slice(0, index..=index)?.squeeze(0)
}

fn lstm(call: &OpCall) -> Result<Vec<Tensor>> {
    let directions = call.choice("direction", DIRECTIONS)?;
    check_is_standard(call, directions.len())?;
    let is_batch_first = call.flag("layout", false)?;
    // With `layout` 1, the batch is the first axis of the input, the states and the outputs.
    let swap_layout = |x: Tensor| {
        if is_batch_first {
            x.transpose(0, 1)
        } else {
            Ok(x)
        }
    };
    let output_type = call.input(0)?.dtype();
    let dtype = compute_type(output_type);
    let x = call.input(0)?.convert(dtype)?;
    ensure!(
        x.rank() == 3,
        Shape,
        "the input {} does not have 3 axes",
        x.shape()
    );
    let x = swap_layout(x)?;
    let steps = unrolled_steps(call, &x)?;
    let lengths = call
        .optional(4)
        .map(|lengths| checked_lengths(lengths, steps))
        .transpose()?;

    let mut sequences = Vec::new();
    let mut last_hidden = Vec::new();
    let mut last_cell = Vec::new();
    for (index, &direction) in directions.iter().enumerate() {
        let weights = read_weights(call, index, directions.len(), dtype)?;
        let initial = |position| match call.optional(position) {
            Some(given) => {
                let given = swap_layout(given.convert(dtype)?)?;
                of_direction(&given, 3, index, directions.len())
            }
            None => {
                let shape = Tensor::stack(&[size(&x, 1)?, size(&weights.recurrent, 1)?], 0)?;
                Tensor::zeros([], dtype)?.broadcast_dynamic(&shape)
            }
        };
        let state = LstmState {
            hidden: initial(5)?,
            cell: initial(6)?,
        };
        let (sequence, state) = weights.unroll(&x, steps, direction, lengths.as_ref(), state)?;
        sequences.push(sequence);
        last_hidden.push(state.hidden);
        last_cell.push(state.cell);
    }

    let mut sequences = Tensor::stack(&sequences, 1)?;
    if is_batch_first {
        sequences = sequences.permute(&[2, 0, 1, 3])?;
    }
    let last_hidden = swap_layout(Tensor::stack(&last_hidden, 0)?)?;
    let last_cell = swap_layout(Tensor::stack(&last_cell, 0)?)?;
    [sequences, last_hidden, last_cell]
        .iter()
        .map(|output| output.convert(output_type))
        .collect()
}

/// Exporters spell out the default attributes, so those are accepted. Any variant is refused.
fn check_is_standard(call: &OpCall, num_directions: usize) -> Result<()> {
    ensure!(
        !call.flag("input_forget", false)?,
        Unsupported,
        "coupled input and forget gates are not supported"
    );
    if let Some(activations) = call.attribute("activations", AttributeType::Strings)? {
        let names = activations
            .strings
            .iter()
            .map(|name| name.to_ascii_lowercase());
        let defaults = ["sigmoid", "tanh", "tanh"].repeat(num_directions);
        ensure!(
            names.eq(defaults.into_iter().map(str::as_bytes)),
            Unsupported,
            "only the activations Sigmoid, Tanh and Tanh are supported"
        );
    }
    Ok(())
}

/// The length of the sequences in `x`, which counts towards the model's limit.
fn unrolled_steps(call: &OpCall, x: &Tensor) -> Result<usize> {
    let Some(steps) = call.scope.static_size(x, 0) else {
        bail!(
            Unsupported,
            "the length of the sequences must not depend on the model's inputs; the batch may"
        )
    };
    ensure!(steps > 0, Shape, "the sequences are empty");
    call.scope.importer.count_unrolled_steps(steps)?;
    Ok(steps)
}

/// `lengths` as `i64`. A call fails if one is negative or past `steps`.
fn checked_lengths(lengths: &Tensor, steps: usize) -> Result<Tensor> {
    ensure!(
        lengths.dtype().is_integer() && lengths.rank() == 1,
        Shape,
        "the lengths of the sequences are {} {}, not a list of integers",
        lengths.dtype(),
        lengths.shape()
    );
    let lengths = lengths.convert(DType::I64)?;
    // Gathering checks the upper bound, but would count a negative length from the end.
    let lengths = lengths.lt(0)?.select(&lengths - (steps + 1), &lengths)?;
    Tensor::arange(steps + 1)?.gather(0, &lengths)
}

/// The part of `tensor` for one direction, which is its first axis.
fn of_direction(
    tensor: &Tensor,
    rank: usize,
    index: usize,
    num_directions: usize,
) -> Result<Tensor> {
    ensure!(
        tensor.rank() == rank,
        Shape,
        "{} does not have {rank} axes",
        tensor.shape()
    );
    // Unlike a slice, this fails if the axis has another size.
    row(&tensor.unflatten(0, [num_directions as isize])?, index)
}

fn read_weights(
    call: &OpCall,
    index: usize,
    num_directions: usize,
    dtype: DType,
) -> Result<LstmWeights> {
    let part =
        |tensor: &Tensor, rank| of_direction(&tensor.convert(dtype)?, rank, index, num_directions);
    let recurrent = part(call.input(2)?, 3)?;
    if let Some(declared) = call.attribute("hidden_size", AttributeType::Int)? {
        let actual = recurrent.shape().dims()[1].size();
        ensure!(
            actual.is_none_or(|actual| actual as i64 == declared.i),
            Shape,
            "hidden_size is {}, but the recurrent weights are {}",
            declared.i,
            recurrent.shape()
        );
    }
    let sum_of_halves = |both: &Tensor| {
        let halves = part(both, 2)?.split(0, 2)?;
        &halves[0] + &halves[1]
    };
    Ok(LstmWeights {
        input: part(call.input(1)?, 3)?,
        recurrent,
        bias: call.optional(3).map(sum_of_halves).transpose()?,
        peepholes: call
            .optional(7)
            .map(|all| part(all, 2)?.split(0, 3))
            .transpose()?,
    })
}
