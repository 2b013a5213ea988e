//! Walking the tape from a result to what it came from.

use std::sync::Arc;

use foldhash::HashMap;
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use smallvec::{SmallVec, smallvec};

use super::Gradients;
use super::tape::{Link, Origin, Step};
use crate::apply::Outputs;
use crate::op::gather::{Combine, from_sparse_rows};
use crate::tensor::Tensor;

/// What a gradient rule gives.
#[derive(Debug)]
pub enum Gradient {
    /// The outputs do not vary with the input.
    Zero,
    /// A tensor of the input's shape.
    Dense(Tensor),
    /// Zero but for some rows.
    Rows {
        /// A list of rows, which may repeat.
        ids: Tensor,
        /// What to add to each.
        rows: Tensor,
    },
}

/// What a gradient rule sees of one step. A value that the rule did not ask to read has only a type.
#[derive(Debug)]
pub struct Backward {
    inputs: SmallVec<[Tensor; 2]>,
    outputs: Outputs,
    upstreams: Outputs<Option<Tensor>>,
    shared: Option<Outputs>,
}

impl Backward {
    /// The operation's inputs.
    pub fn inputs(&self) -> &[Tensor] {
        &self.inputs
    }

    /// One input.
    pub fn input(&self, position: usize) -> &Tensor {
        &self.inputs[position]
    }

    /// One output.
    pub fn output(&self, position: usize) -> &Tensor {
        &self.outputs[position]
    }

    /// The gradient of the first output.
    pub fn upstream(&self) -> Result<&Tensor> {
        self.upstreams[0]
            .as_ref()
            .ok_or_else(|| error!(Input, "the first output has no gradient"))
    }

    /// As [`Backward::upstream`], leaving no other holder. Only the rule for input 0 may do this.
    pub fn take_upstream(&mut self) -> Result<Tensor> {
        let upstream = self.upstream()?.clone();
        self.upstreams[0] = None;
        Ok(upstream)
    }

    /// The gradient of each output; zeros for one that was not used.
    pub fn upstreams(&self) -> Result<Vec<Tensor>> {
        let pairs = self.upstreams.iter().zip(&self.outputs);
        pairs
            .map(|(upstream, output)| upstream.clone().map_or_else(|| output.zeros_like(), Ok))
            .collect()
    }

    /// The result of `compute`, which runs once however many inputs ask.
    pub fn for_all_inputs(
        &mut self,
        compute: impl FnOnce(&Self) -> Result<Outputs>,
    ) -> Result<&[Tensor]> {
        let shared = self.shared.take().map_or_else(|| compute(self), Ok)?;
        Ok(self.shared.insert(shared))
    }
}

/// The contributions to one tensor's gradient. Rows are kept apart, so that each costs only itself.
#[derive(Clone, Default)]
struct Sum {
    dense: Option<Tensor>,
    rows: Vec<(Tensor, Tensor)>,
}

impl Sum {
    fn add(&mut self, gradient: Gradient) -> Result<()> {
        match (gradient, self.dense.take()) {
            (Gradient::Dense(new), Some(old)) => self.dense = Some((old + new)?),
            (Gradient::Dense(new), None) => self.dense = Some(new),
            (other, old) => {
                self.dense = old;
                if let Gradient::Rows { ids, rows } = other {
                    self.rows.push((ids, rows));
                }
            }
        }
        Ok(())
    }

    fn into_dense(self, like: &Tensor) -> Result<Option<Tensor>> {
        if self.rows.is_empty() {
            return Ok(self.dense);
        }
        let mut dense = self.dense.map_or_else(|| like.zeros_like(), Ok)?;
        for (ids, rows) in &self.rows {
            dense.scatter_in_place(0, ids, rows, Combine::Add)?;
        }
        Ok(Some(dense))
    }

    /// The finished gradient of a leaf, which stays sparse if only rows were added.
    fn into_stored(self, like: &Tensor) -> Result<Option<Tensor>> {
        let is_concrete =
            |(ids, rows): &(Tensor, Tensor)| !ids.is_symbolic() && !rows.is_symbolic();
        if self.dense.is_some() || self.rows.is_empty() || !self.rows.iter().all(is_concrete) {
            return self
                .into_dense(like)?
                .map(|gradient| gradient.store())
                .transpose();
        }
        let ids = self
            .rows
            .iter()
            .map(|(ids, _)| ids.convert(sinew_storage::DType::I64));
        let ids = Tensor::concat(&ids.collect::<Result<Vec<_>>>()?, 0)?;
        let rows: Vec<_> = self.rows.iter().map(|(_, rows)| rows).collect();
        from_sparse_rows(like, &ids, &Tensor::concat(&rows, 0)?).map(Some)
    }
}

/// The steps that a result depends on, each after its inputs, with the gradients found so far.
/// It goes from the last step to the first, and lets go of each, so that a tape with no other holder shrinks.
struct Walk {
    steps: Vec<Arc<Step>>,
    places: HashMap<*const Step, usize>,
    sums: Vec<Outputs<Sum>>,
}

impl Walk {
    /// The order follows the tape's structure alone, so sums round the same way in every run.
    fn from(root: &Link, upstream: Tensor) -> Self {
        let mut steps = Vec::new();
        let mut places = HashMap::default();
        let mut path = vec![(&root.step, 0)];
        while let Some((step, next)) = path.pop() {
            let Some(input) = step.inputs.get(next) else {
                places.insert(Arc::as_ptr(step), steps.len());
                steps.push(step.clone());
                continue;
            };
            path.push((step, next + 1));
            let unseen = input
                .link
                .as_ref()
                .filter(|link| !places.contains_key(&Arc::as_ptr(&link.step)));
            path.extend(unseen.map(|link| (&link.step, 0)));
        }
        let mut sums: Vec<Outputs<Sum>> = steps
            .iter()
            .map(|step| smallvec![Sum::default(); step.outputs.len()])
            .collect();
        sums[steps.len() - 1][root.output].dense = Some(upstream);
        Self {
            steps,
            places,
            sums,
        }
    }

    fn place(&self, tensor: &Tensor) -> Option<(usize, usize)> {
        let link = tensor.link.as_ref()?;
        Some((*self.places.get(&Arc::as_ptr(&link.step))?, link.output))
    }

    /// The last step that is left, with all contributions to its outputs' gradients.
    fn pop(&mut self) -> Option<(Arc<Step>, Outputs<Sum>)> {
        self.steps.pop().zip(self.sums.pop())
    }

    /// Passes `upstreams` to those inputs whose steps are `wanted`. If `tracked`, that is itself recorded.
    fn propagate(
        &mut self,
        step: &Arc<Step>,
        upstreams: Outputs<Option<Tensor>>,
        tracked: bool,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let Origin::Op(op) = &step.origin else {
            return Ok(());
        };
        if upstreams.iter().all(Option::is_none) {
            return Ok(());
        }
        let relink = |(output, tensor): (usize, &Tensor)| {
            let link = (tracked && tensor.dtype().is_float()).then(|| Link {
                step: step.clone(),
                output,
            });
            Tensor {
                data: tensor.data.clone(),
                link,
            }
        };
        let mut view = Backward {
            inputs: step
                .inputs
                .iter()
                .map(|input| {
                    if tracked {
                        input.clone()
                    } else {
                        input.unlinked()
                    }
                })
                .collect(),
            outputs: step.outputs.iter().enumerate().map(relink).collect(),
            upstreams,
            shared: None,
        };
        for (position, input) in step.inputs.iter().enumerate().rev() {
            if let Some((place, output)) = self.place(input).filter(|&(place, _)| wanted(place)) {
                let gradient = op.rule().gradient(position, &mut view);
                let in_context = |error: sinew_storage::Error| {
                    error.context(format_args!("the gradient of {}", op.name()))
                };
                self.sums[place][output].add(gradient.map_err(in_context)?)?;
            }
        }
        Ok(())
    }
}

fn dense(sums: Outputs<Sum>, step: &Step) -> Result<Outputs<Option<Tensor>>> {
    sums.into_iter()
        .zip(&step.outputs)
        .map(|(sum, like)| sum.into_dense(like))
        .collect()
}

/// As [`Tensor::backward`]. If nothing else holds the tape, each saved value is freed after its last use.
pub fn into_gradients(result: Tensor) -> Result<Gradients> {
    let ones = ones_for_scalar(&result)?;
    walk_back(result, &ones)
}

fn walk_back(result: Tensor, upstream: &Tensor) -> Result<Gradients> {
    let mut gradients = Gradients::default();
    let Some(root) = &result.link else {
        return Ok(gradients);
    };
    let mut walk = Walk::from(root, upstream.unlinked());
    drop(result);
    while let Some((step, mut sums)) = walk.pop() {
        let Origin::Leaf { id, version } = step.origin else {
            walk.propagate(&step, dense(sums, &step)?, false, |_| true)?;
            continue;
        };
        if let Some(gradient) = sums.swap_remove(0).into_stored(&step.outputs[0])? {
            gradients.accumulate(id, version, gradient)?;
        }
    }
    Ok(gradients)
}

fn ones_for_scalar(result: &Tensor) -> Result<Tensor> {
    let is_single = result.shape().dims().iter().all(|&dim| dim == 1);
    ensure!(
        is_single,
        Shape,
        "a gradient starts from one number, not {}; sum it first",
        result.shape()
    );
    result.ones_like()
}

impl Tensor {
    /// The gradient of this single number for each tracked tensor and parameter that it depends on.
    ///
    /// The gradients are plain values; [`grad`] gives ones that can be differentiated again.
    pub fn backward(&self) -> Result<Gradients> {
        into_gradients(self.clone())
    }

    /// As [`Tensor::backward`] of `sum(self * upstream)`.
    pub fn backward_with(&self, upstream: &Self) -> Result<Gradients> {
        let own = self.ty();
        let given = upstream.ty();
        let fits = own.dtype == given.dtype
            && crate::op::all_may_equal(own.shape.dims(), given.shape.dims());
        ensure!(
            fits,
            Shape,
            "the upstream gradient is {given}, but the tensor is {own}"
        );
        walk_back(self.clone(), upstream)
    }
}

/// The gradient of the single number `result` for each of `inputs`, as tensors that can be differentiated again.
///
/// The inputs must be tracked, and need not be leaves. One that `result` does not depend on gets zeros.
///
/// ```
/// # use sinew_tensor::{Tensor, grad};
/// let x = Tensor::scalar(3.0f64)?.tracked()?;
/// let slope = grad(&(&x * &x * &x)?, &[&x])?.remove(0);
/// let curvature = grad(&slope, &[&x])?.remove(0);
/// assert_eq!((slope.to_scalar::<f64>()?, curvature.to_scalar::<f64>()?), (27.0, 18.0));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn grad(result: &Tensor, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    if let Some(position) = inputs.iter().position(|input| !input.is_tracked()) {
        return Err(error!(
            Input,
            "input {position} is not tracked; call `tracked` before computing with it"
        ));
    }
    let ones = ones_for_scalar(result)?;
    let mut found = HashMap::default();
    let mut places = vec![None; inputs.len()];
    if let Some(root) = &result.link {
        let mut walk = Walk::from(root, ones);
        places = inputs.iter().map(|input| walk.place(input)).collect();
        let mut leads_to_input = vec![false; walk.steps.len()];
        for &(place, output) in places.iter().flatten() {
            leads_to_input[place] = true;
            found.insert((place, output), None);
        }
        for (place, step) in walk.steps.iter().enumerate() {
            let mut earlier = step.inputs.iter().filter_map(|input| walk.place(input));
            leads_to_input[place] |= earlier.any(|(place, _)| leads_to_input[place]);
        }
        while let Some((step, sums)) = walk.pop() {
            let place = walk.steps.len();
            let upstreams = dense(sums, &step)?;
            for (output, upstream) in upstreams.iter().enumerate() {
                found
                    .entry((place, output))
                    .and_modify(|slot| slot.clone_from(upstream));
            }
            walk.propagate(&step, upstreams, true, |place| leads_to_input[place])?;
        }
    }
    let gradient = |(input, place): (&&Tensor, Option<_>)| match place
        .and_then(|place| found[&place].clone())
    {
        Some(gradient) => Ok(gradient),
        None => input.zeros_like(),
    };
    inputs.iter().zip(places).map(gradient).collect()
}
