//! The operations between nodes and edges, in the two ways that a user can write them.

use sinew::Combine;
use sinew::index::GraphIndex;
use sinew::prelude::*;

/// The methods of [`Topology`] that the models use.
pub trait EdgeOps {
    /// The row of each edge's source.
    fn src(&self, nodes: &Tensor) -> Result<Tensor>;
    /// The row of each edge's destination.
    fn dst(&self, nodes: &Tensor) -> Result<Tensor>;
    /// The sum of each node's messages.
    fn sum(&self, messages: &Tensor) -> Result<Tensor>;
    /// The mean of each node's messages, or zero if it has none.
    fn mean(&self, messages: &Tensor) -> Result<Tensor>;
    /// The maximum of each node's messages, of which it needs at least one.
    fn max(&self, messages: &Tensor) -> Result<Tensor>;
    /// The minimum of each node's messages, of which it needs at least one.
    fn min(&self, messages: &Tensor) -> Result<Tensor>;
    /// The softmax over the edges that reach each node.
    fn softmax(&self, scores: &Tensor) -> Result<Tensor>;
    /// How many edges reach each node.
    fn in_degrees(&self, dtype: DType) -> Result<Tensor>;
}

/// A way to write a model.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// With the methods of [`Topology`].
    Natural,
    /// With `gather` and `scatter` on lists of ids.
    Plain,
}

impl Form {
    pub(super) fn edge_ops(self, index: &GraphIndex, dtype: DType) -> Result<Box<dyn EdgeOps>> {
        let g = Topology::from(index);
        Ok(match self {
            Self::Natural => Box::new(g),
            Self::Plain => Box::new(EdgeList {
                src: Tensor::from_ids(Vec::from_iter(&index.src()))?,
                dst: Tensor::from_ids(Vec::from_iter(&index.dst()))?,
                in_degrees: g.in_degrees(dtype)?.store()?,
            }),
        })
    }
}

impl EdgeOps for Topology {
    fn src(&self, nodes: &Tensor) -> Result<Tensor> {
        Topology::src(self, nodes)
    }

    fn dst(&self, nodes: &Tensor) -> Result<Tensor> {
        Topology::dst(self, nodes)
    }

    fn sum(&self, messages: &Tensor) -> Result<Tensor> {
        Topology::sum(self, messages)
    }

    fn mean(&self, messages: &Tensor) -> Result<Tensor> {
        Topology::mean(self, messages)
    }

    fn max(&self, messages: &Tensor) -> Result<Tensor> {
        Topology::max(self, messages)
    }

    fn min(&self, messages: &Tensor) -> Result<Tensor> {
        Topology::min(self, messages)
    }

    fn softmax(&self, scores: &Tensor) -> Result<Tensor> {
        Topology::softmax(self, scores)
    }

    fn in_degrees(&self, dtype: DType) -> Result<Tensor> {
        Topology::in_degrees(self, dtype)
    }
}

struct EdgeList {
    src: Tensor,
    dst: Tensor,
    in_degrees: Tensor,
}

impl EdgeList {
    /// Combines the messages into a row for each node, whose elements all begin as `start`.
    fn scatter(&self, messages: &Tensor, start: f64, combine: Combine) -> Result<Tensor> {
        let mut sizes = messages.sizes()?.to_vec();
        sizes[0] = self.in_degrees.size(0)?;
        let rows = Tensor::scalar(start)?
            .convert(messages.dtype())?
            .broadcast(&sizes[..])?;
        rows.scatter(0, &self.dst, messages, combine)
    }
}

impl EdgeOps for EdgeList {
    fn src(&self, nodes: &Tensor) -> Result<Tensor> {
        nodes.gather(0, &self.src)
    }

    fn dst(&self, nodes: &Tensor) -> Result<Tensor> {
        nodes.gather(0, &self.dst)
    }

    fn sum(&self, messages: &Tensor) -> Result<Tensor> {
        self.scatter(messages, 0.0, Combine::Add)
    }

    fn mean(&self, messages: &Tensor) -> Result<Tensor> {
        let sums = self.sum(messages)?;
        &sums / self.in_degrees.maximum(1.0)?.align_rows(&sums)
    }

    fn max(&self, messages: &Tensor) -> Result<Tensor> {
        self.scatter(messages, f64::NEG_INFINITY, Combine::Max)
    }

    fn min(&self, messages: &Tensor) -> Result<Tensor> {
        self.scatter(messages, f64::INFINITY, Combine::Min)
    }

    fn softmax(&self, scores: &Tensor) -> Result<Tensor> {
        let powers = (scores - self.dst(&self.max(&scores.detach())?))?.exp()?;
        &powers / self.dst(&self.sum(&powers)?)
    }

    fn in_degrees(&self, dtype: DType) -> Result<Tensor> {
        self.in_degrees.convert(dtype)
    }
}
