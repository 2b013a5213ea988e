//! Pooling by attention.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::{Tensor, Topology};

use crate::{Context, Mlp, module};

/// One row for each graph: `Σ softmax(gate(x)) * transform(x)`, the softmax being over the graph's nodes.
///
/// From Li et al., "Gated Graph Sequence Neural Networks" (2016). Parameters: `gate_mlp.*` and `mlp.*`. For sum,
/// mean and max pooling see [`Aggregation`](crate::Aggregation).
///
/// ```
/// # use sinew_nn::{AttentionPool, Context, Mlp};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let pool = AttentionPool::new(Mlp::new(&[4, 8, 1], rng)?);
/// let groups = Topology::from_segments(&[3, 2])?;
/// let x = Tensor::randn([5, 4], rng)?;
/// assert_eq!(pool.forward(&groups, &x, &mut Context::inference())?.shape(), [2, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AttentionPool {
    gate: Mlp,
    transform: Option<Mlp>,
}

module!(AttentionPool { gate as "gate_mlp", transform as "mlp" });

impl AttentionPool {
    /// `gate` gives one score for each node, or one for each node and output column.
    pub fn new(gate: Mlp) -> Self {
        Self {
            gate,
            transform: None,
        }
    }

    /// Pools `transform` of the rows, instead of the rows themselves.
    #[must_use]
    pub fn with_transform(self, transform: Mlp) -> Self {
        Self {
            transform: Some(transform),
            ..self
        }
    }

    /// Pools `x`, `[nodes, width]`. `groups` joins each row to its graph, as [`Topology::from_groups`] does.
    pub fn forward(&self, groups: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let scores = self.gate.num_outputs();
        let width = self
            .transform
            .as_ref()
            .map_or(self.gate.num_inputs(), Mlp::num_outputs);
        ensure!(
            scores == 1 || scores == width,
            Shape,
            "the gate gives {scores} scores, not 1 or {width}"
        );
        let weights = groups.softmax(&self.gate.forward(x, cx)?)?;
        let rows = self
            .transform
            .as_ref()
            .map_or_else(|| Ok(x.clone()), |transform| transform.forward(x, cx))?;
        groups.sum(&(weights * rows)?)
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;

    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn each_graph_is_weighted_by_its_own_softmax() -> Result<()> {
        let rng = &mut Rng::new(0);
        let cx = &mut Context::inference();
        let gate = Mlp::new(&[3, 1], rng)?;
        let transform = Mlp::new(&[3, 2], rng)?;
        let x = Tensor::randn([5, 3], rng)?;
        let mut expected = Vec::new();
        for rows in x.split_lengths(0, &[3, 0, 2])? {
            expected.push(
                (gate.forward(&rows, cx)?.softmax(0) * transform.forward(&rows, cx)?)?.sum(0)?,
            );
        }
        let pool = AttentionPool::new(gate).with_transform(transform);
        assert_close(
            &pool.forward(&Topology::from_segments(&[3, 0, 2])?, &x, cx)?,
            &Tensor::stack(&expected, 0)?,
        );
        Ok(())
    }
}
