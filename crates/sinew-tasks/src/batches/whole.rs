//! The whole graph as one batch.

use sinew_storage::{Result, Rng};
use sinew_tensor::Topology;

use super::{Batch, BatchSource, Inputs, Selection, neighbourhood};
use crate::examples::Examples;

pub struct WholeGraph;

impl BatchSource for WholeGraph {
    fn training(&self, inputs: &Inputs, examples: &Examples, _: &mut Rng) -> Result<Batch> {
        let selection = if examples.are_pairs() {
            Selection::Pairs {
                pairs: Topology::from_edges(
                    inputs.data.num_nodes(),
                    &examples.rows[..],
                    &examples.partners[..],
                )?,
                directed: inputs.data.is_directed(),
            }
        } else {
            Selection::Rows(examples.rows[..].into())
        };
        Ok(Batch {
            x: inputs.x.whole()?.clone(),
            nodes: None,
            votes: None,
            hops: vec![inputs.hop.clone()],
            pooling: None,
            selection,
        })
    }

    fn examples_at_once(&self, _: &Inputs) -> usize {
        usize::MAX
    }

    fn inference(&self, inputs: &Inputs, examples: &Examples) -> Result<Batch> {
        match inputs.reach {
            Some(reach) => neighbourhood::batch(inputs, &examples.rows, reach),
            None => self.training(inputs, examples, &mut Rng::new(0)),
        }
    }
}
