//! The calls that differentiate.

use std::fmt;

use foldhash::HashMap;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use super::Gradients;
use super::tape::Origin;
use super::walk::{Place, Route, Walk};
use crate::tensor::Tensor;

/// As [`Tensor::backward`]. If nothing else holds the tape, each saved value is freed after its last use.
pub fn into_gradients(result: Tensor) -> Result<Gradients> {
    let ones = ones_for_scalar(&result)?;
    walk_back(result, &ones)
}

/// What remains of a tensor once only its gradients are wanted: the way back to the tracked tensors that it came from.
///
/// It does not hold the tensor's elements, so they can be freed or handed to another library meanwhile.
///
/// ```
/// # use sinew_tensor::{Tape, Tensor};
/// let x = Tensor::new([1.0f32, 2.0])?.tracked()?;
/// let tape = Tape::of(&(&x * &x)?);
/// assert!(tape.clone().backward_with(&Tensor::new([1.0f32])?).is_err());
/// let grads = tape.backward_with(&Tensor::new([1.0f32, 10.0])?)?;
/// assert_eq!(grads.get(&x).unwrap().to_vec::<f32>()?, [2.0, 40.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct Tape(Tensor);

impl Tape {
    /// The tape that ends in `result`.
    pub fn of(result: &Tensor) -> Self {
        Self(Tensor::linked(result.meta().data, result.link.clone()))
    }

    /// The gradients of `sum(result * upstream)`. Unless a clone is kept, each saved value is freed after its last use.
    pub fn backward_with(self, upstream: &Tensor) -> Result<Gradients> {
        let own = self.0.ty();
        let given = upstream.ty();
        let fits = own.dtype == given.dtype
            && crate::op::all_may_equal(own.shape.dims(), given.shape.dims());
        ensure!(
            fits,
            Shape,
            "the upstream gradient is {given}, but the tensor is {own}"
        );
        let upstream = upstream.unlinked().beside(&self.0)?;
        walk_back(self.0, &upstream)
    }
}

impl fmt::Debug for Tape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tape({})", self.0.ty())
    }
}

fn walk_back(result: Tensor, upstream: &Tensor) -> Result<Gradients> {
    let mut gradients = Gradients::default();
    let Some(root) = &result.link else {
        return Ok(gradients);
    };
    let mut walk = Walk::new(root, upstream.unlinked(), Route::Shortcuts);
    drop(result);
    while let Some(mut finished) = walk.next()? {
        let upstreams = match finished.node.origin {
            Origin::Op(_) => finished.take_dense()?,
            Origin::Leaf { id, version } => {
                let gradient = finished
                    .gradients
                    .swap_remove(0)
                    .into_stored(&finished.node.outputs[0])?;
                if let Some(gradient) = &gradient {
                    gradients.accumulate(id, version, gradient.clone())?;
                }
                [gradient].into()
            }
        };
        walk.propagate(&finished.node, upstreams, false, |_| true)?;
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
        Tape::of(self).backward_with(upstream)
    }
}

/// The gradient of the single number `result` for each of `inputs`, as tensors that can be differentiated again.
///
/// The inputs must be tracked, and need not be leaves. One that `result` was not computed from is an error, since
/// that is nearly always a slip; [`grad_or_zeros`] gives zeros for it.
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
    tracked_gradients(result, inputs, false)
}

/// As [`grad`], but an input that `result` was not computed from gets zeros.
pub fn grad_or_zeros(result: &Tensor, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    tracked_gradients(result, inputs, true)
}

fn tracked_gradients(
    result: &Tensor,
    inputs: &[&Tensor],
    allows_unused: bool,
) -> Result<Vec<Tensor>> {
    if let Some(position) = inputs.iter().position(|input| !input.is_tracked()) {
        bail!(
            Input,
            "input {position} is not tracked; call `tracked` before computing with it"
        );
    }
    let ones = ones_for_scalar(result)?;
    let walk = result
        .link
        .as_ref()
        .map(|root| Walk::new(root, ones, Route::AsWritten));
    let places: Vec<_> = inputs
        .iter()
        .map(|input| walk.as_ref()?.place(input))
        .collect();
    if let Some(position) = places
        .iter()
        .position(Option::is_none)
        .filter(|_| !allows_unused)
    {
        bail!(
            Input,
            "the result was not computed from input {position}; pass the very tensor that `tracked` returned and \
             the result came from, or call `grad_or_zeros` if zeros are meant"
        );
    }
    let found = walk
        .map(|walk| gradients_at(walk, places.iter().flatten().copied()))
        .transpose()?
        .unwrap_or_default();
    let gradient = |(input, place): (&&Tensor, Option<Place>)| match place
        .and_then(|place| found[&place].clone())
    {
        Some(gradient) => Ok(gradient),
        None => input.zeros_like(),
    };
    inputs.iter().zip(places).map(gradient).collect()
}

/// The gradient at each of `places`, computed on the tape and only as far as they need.
fn gradients_at(
    mut walk: Walk,
    places: impl Iterator<Item = Place>,
) -> Result<HashMap<Place, Option<Tensor>>> {
    let mut found: HashMap<_, _> = places.map(|place| (place, None)).collect();
    let is_wanted = walk.descendants_of(found.keys().copied());
    while let Some(mut finished) = walk.next()? {
        let upstreams = finished.take_dense()?;
        for (output, upstream) in upstreams.iter().enumerate() {
            let place = Place {
                node: finished.position,
                output,
            };
            found
                .entry(place)
                .and_modify(|gradient| gradient.clone_from(upstream));
        }
        walk.propagate(&finished.node, upstreams, true, |node| is_wanted[node])?;
    }
    Ok(found)
}
