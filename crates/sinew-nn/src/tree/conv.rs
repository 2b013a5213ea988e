//! The tree convolution layer.

use sinew_storage::{Result, Rng};
use sinew_tensor::internal::{PARTS, check_depth};
use sinew_tensor::{Tensor, Topology};

use super::convolve::{padded_tree_conv, tree_conv};
use crate::{Context, Parameter, module};

/// `activation(tree_conv(x, weight) + bias)`, where the activation is `tanh` unless it is changed. See [`tree_conv`]
/// for the formula, the paper and the errors.
///
/// Parameters: `weight` `[inputs, 3, outputs]` and `bias` `[outputs]`, both uniform within `1 / sqrt(3 * inputs)`.
///
/// ```
/// # use sinew_nn::Context;
/// # use sinew_nn::tree::TreeConv;
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let two_trees = Topology::from_edges(5, [0, 0, 3], [1, 2, 4])?; // from parent to child
/// let conv = TreeConv::new(4, 8, 2, rng)?.activation(Tensor::relu);
/// let h = conv.forward(&two_trees, &Tensor::randn([5, 4], rng)?, &mut Context::inference())?;
/// assert_eq!(Topology::from_segments(&[3, 2])?.max(&h)?.shape(), [2, 8]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TreeConv {
    weight: Parameter,
    bias: Option<Parameter>,
    max_depth: usize,
    activation: fn(&Tensor) -> Result<Tensor>,
}

module!(TreeConv { weight, bias, .. });

impl TreeConv {
    /// A layer whose windows are `max_depth` levels deep: 2 is a node and its children.
    pub fn new(inputs: usize, outputs: usize, max_depth: usize, rng: &mut Rng) -> Result<Self> {
        check_depth(max_depth)?;
        let fan_in = inputs.saturating_mul(PARTS);
        Ok(Self {
            weight: Parameter::for_inputs([inputs, PARTS, outputs], fan_in, rng)?,
            bias: Some(Parameter::for_inputs([outputs], fan_in, rng)?),
            max_depth,
            activation: Tensor::tanh,
        })
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// Sets the activation, such as `Tensor::relu` or `|x| x.elu(1.0)`.
    #[must_use]
    pub fn activation(self, activation: fn(&Tensor) -> Result<Tensor>) -> Self {
        Self { activation, ..self }
    }

    /// Removes the activation.
    #[must_use]
    pub fn without_activation(self) -> Self {
        self.activation(|x| Ok(x.clone()))
    }

    /// From `[nodes, inputs]` to `[nodes, outputs]`. `trees` has edges from parent to child.
    pub fn forward(&self, trees: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.finish(
            tree_conv(trees, x, &cx.read(&self.weight), self.max_depth)?,
            cx,
        )
    }

    /// From `[trees, size, inputs]` to `[trees, size, outputs]`, with `edges` as in [`padded_tree_conv`].
    /// Padding rows get the activation of the bias.
    pub fn forward_padded(&self, edges: &Tensor, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.finish(
            padded_tree_conv(edges, x, &cx.read(&self.weight), self.max_depth)?,
            cx,
        )
    }

    fn finish(&self, convolved: Tensor, cx: &Context) -> Result<Tensor> {
        (self.activation)(&cx.add_bias(convolved, self.bias.as_ref())?)
    }
}
