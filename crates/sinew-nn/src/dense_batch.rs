//! A batch of graphs padded to one size.

use sinew_index::internal::{End, adjacency};
use sinew_storage::Result;
use sinew_storage::internal::{element_count, ensure, try_filled};
use sinew_tensor::{Combine, Tensor, Topology};

/// Moves node features between `[nodes, ..]` and `[graphs, size, ..]`, where `size` is the node count of the largest
/// graph. It is PyG's `to_dense_batch`, and gradients pass both ways.
///
/// ```
/// # use sinew_nn::DenseBatch;
/// # use sinew_tensor::{Tensor, Topology};
/// let batch = DenseBatch::new(&Topology::from_segments(&[1, 2])?)?;
/// let padded = batch.pad(&Tensor::new([5, 6, 7])?)?;
/// assert_eq!(padded.to_vec::<i32>()?, [5, 0, 6, 7]);
/// assert_eq!(batch.mask().to_vec::<bool>()?, [true, false, true, true]);
/// assert_eq!(batch.unpad(&padded)?.to_vec::<i32>()?, [5, 6, 7]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DenseBatch {
    graphs: usize,
    size: usize,
    /// For each node, its row among the `graphs * size` padded ones.
    slots: Tensor,
    mask: Tensor,
}

impl DenseBatch {
    /// `groups` joins each node to its graph, as [`Topology::from_groups`] does. A graph's nodes keep their order,
    /// and need not be consecutive.
    pub fn new(groups: &Topology) -> Result<Self> {
        let members = adjacency(&groups.index()?, End::Dst)?;
        let rows = || members.offsets().windows(2).map(|row| row[0]..row[1]);
        let graphs = rows().len();
        let size = rows().map(|row| row.len()).max().unwrap_or(0);
        let mut mask = try_filled(element_count(&[graphs, size])?, false)?;
        let mut slots = try_filled(members.edges().len(), 0i64)?;
        for (graph, row) in rows().enumerate() {
            for (&node, slot) in members.edges()[row].iter().zip(graph * size..) {
                slots[node as usize] = slot as i64;
                mask[slot] = true;
            }
        }
        Ok(Self {
            graphs,
            size,
            slots: Tensor::new(slots)?,
            mask: Tensor::from_slice(&mask, [graphs, size])?,
        })
    }

    /// `[graphs, size]`: true at a node, and false at padding.
    pub fn mask(&self) -> &Tensor {
        &self.mask
    }

    /// From `[nodes, ..]` to `[graphs, size, ..]`, with zeros after each graph's nodes.
    pub fn pad(&self, x: &Tensor) -> Result<Tensor> {
        let nodes = self.slots.size(0)?;
        let mut sizes = x.sizes()?.to_vec();
        ensure!(
            sizes.first() == Some(&nodes),
            Shape,
            "the shape {} does not have one row for each of {nodes} nodes",
            x.shape()
        );
        sizes[0] = self.graphs * self.size;
        Tensor::zeros(sizes, x.dtype())?
            .scatter(0, &self.slots, x, Combine::Replace)?
            .unflatten(0, [self.graphs as isize, self.size as isize])
    }

    /// From `[graphs, size, ..]` back to `[nodes, ..]`.
    pub fn unpad(&self, padded: &Tensor) -> Result<Tensor> {
        let Self { graphs, size, .. } = *self;
        let sizes = padded.sizes()?;
        ensure!(
            sizes.starts_with(&[graphs, size]),
            Shape,
            "the padded batch is [{graphs}, {size}, ..], not {}",
            padded.shape()
        );
        let mut flat = vec![(graphs * size) as isize];
        flat.extend(sizes[2..].iter().map(|&size| size as isize));
        padded.reshape(flat)?.gather(0, &self.slots)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::values;

    #[test]
    fn graphs_may_be_empty_or_interleaved() -> Result<()> {
        let batch = DenseBatch::new(&Topology::from_groups(&Tensor::new([2, 0, 2])?, 3)?)?;
        let x = Tensor::new([[1.0f32], [2.0], [3.0]])?;
        let padded = batch.pad(&x)?;
        assert_eq!(padded.shape(), [3, 2, 1]);
        assert_eq!(values(&padded), [2.0, 0.0, 0.0, 0.0, 1.0, 3.0]);
        assert_eq!(values(&batch.unpad(&padded)?), values(&x));
        assert!(batch.pad(&x.slice(0, ..1)?).is_err());
        assert!(batch.unpad(&padded.transpose(0, 1)?).is_err());

        let none = DenseBatch::new(&Topology::from_segments(&[])?)?;
        assert_eq!(none.unpad(&none.pad(&x.slice(0, ..0)?)?)?.shape(), [0, 1]);
        Ok(())
    }
}
