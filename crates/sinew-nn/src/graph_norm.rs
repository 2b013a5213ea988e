//! Normalisation within each graph.

use sinew_storage::{DType, Result};
use sinew_tensor::{Tensor, Topology};

use crate::features::check_matrix;
use crate::{Context, Parameter, module};

/// Normalises each column over the nodes of each graph: `c / sqrt(mean(c²) + ε) * weight + bias`, where
/// `c = x - mean_scale * mean(x)`.
///
/// From Cai et al., "GraphNorm: A Principled Approach to Accelerating Graph Neural Network Training" (2021).
/// Parameters: `weight`, `bias` and `mean_scale`, each `[width]`.
///
/// ```
/// # use sinew_nn::{Context, GraphNorm};
/// # use sinew_tensor::{Tensor, Topology};
/// let groups = Topology::from_segments(&[2, 2])?;
/// let x = Tensor::new([[1.0f32], [3.0], [50.0], [10.0]])?;
/// let y = GraphNorm::new(1)?.epsilon(0.0).forward(&groups, &x, &mut Context::inference())?;
/// assert_eq!(y.to_vec::<f32>()?, [-1.0, 1.0, 1.0, -1.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphNorm {
    weight: Parameter,
    bias: Parameter,
    mean_scale: Parameter,
    width: usize,
    epsilon: f64,
}

module!(GraphNorm {
    weight,
    bias,
    mean_scale,
    ..
});

impl GraphNorm {
    /// A norm of `width` columns, with an ε of 10⁻⁵.
    pub fn new(width: usize) -> Result<Self> {
        let ones = Tensor::ones([width], DType::F32)?;
        Ok(Self {
            weight: Parameter::new(ones.clone())?,
            bias: Parameter::zeros([width])?,
            mean_scale: Parameter::new(ones)?,
            width,
            epsilon: 1e-5,
        })
    }

    /// Sets ε.
    #[must_use]
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// Normalises `x`, `[nodes, width]`. `groups` joins each row to its graph, as [`Topology::from_groups`] does.
    pub fn forward(&self, groups: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        check_matrix("the input of a graph norm", x, self.width)?;
        let centred = (x - groups.dst(&(groups.mean(x)? * cx.read(&self.mean_scale))?))?;
        let deviations = (groups.mean(&centred.square()?)? + self.epsilon)?.sqrt()?;
        centred * groups.dst(&(cx.read(&self.weight) / deviations)?) + cx.read(&self.bias)
    }
}
