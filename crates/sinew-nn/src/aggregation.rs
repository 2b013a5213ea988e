//! A reduction chosen at run time.

use sinew_storage::Result;
use sinew_tensor::{Tensor, Topology};

use crate::{Context, Features, Linear};

/// How a layer joins the messages of a node, or a model the nodes of a graph.
///
/// Pooling is a reduction over a topology that joins each row to its graph:
///
/// ```
/// # use sinew_nn::Aggregation;
/// # use sinew_tensor::{Tensor, Topology};
/// let groups = Topology::from_groups(&Tensor::new([0, 0, 2])?, 3)?;
/// let x = Tensor::new([1.0f32, 3.0, 5.0])?;
/// assert_eq!(Aggregation::Mean.reduce(&groups, &x)?.to_vec::<f32>()?, [2.0, 0.0, 5.0]);
/// assert_eq!(groups.max(&x)?.to_vec::<f32>()?, [3.0, 0.0, 5.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aggregation {
    /// [`Topology::sum`].
    Sum,
    /// [`Topology::mean`].
    Mean,
    /// [`Topology::max`].
    Max,
    /// [`Topology::min`].
    Min,
    /// The standard deviation, dividing by the count. As in PyG it is 0 where the variance is at most 10⁻⁵, which
    /// bounds its gradient.
    Std,
}

const MIN_VARIANCE: f64 = 1e-5;

impl Aggregation {
    /// Reduces one row for each edge of `g` to one for each destination.
    pub fn reduce(self, g: &Topology, messages: &Tensor) -> Result<Tensor> {
        match self {
            Self::Sum => g.sum(messages),
            Self::Mean => g.mean(messages),
            Self::Max => g.max(messages),
            Self::Min => g.min(messages),
            Self::Std => {
                let centred = (messages - g.dst(&g.mean(messages)?))?;
                let variance = g.mean(&centred.square()?)?;
                let deviation = variance.maximum(MIN_VARIANCE)?.sqrt()?;
                variance.le(MIN_VARIANCE)?.select(0, deviation)
            }
        }
    }

    /// `lin` applied to the reduction of the `messages` from the rows of `x`, which must be linear in those rows.
    pub(crate) fn then_linear(
        self,
        g: &Topology,
        messages: impl Fn(&Tensor) -> Result<Tensor>,
        x: &dyn Features,
        lin: &Linear,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let aggregate = |x: &Tensor| self.reduce(g, &messages(x)?);
        if self.is_linear() {
            lin.after(aggregate, x, cx)
        } else {
            lin.forward(&aggregate(&x.to_dense()?)?, cx)
        }
    }

    /// Whether it commutes with a matrix product.
    pub(crate) fn is_linear(self) -> bool {
        matches!(self, Self::Sum | Self::Mean)
    }
}
