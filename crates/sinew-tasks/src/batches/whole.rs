//! The whole graph as one batch.

use sinew_storage::{Result, Rng};
use sinew_tensor::Topology;

use super::{Batch, BatchSource, InferenceBatches, Inputs, Selection, neighbourhood};
use crate::objective::Examples;

pub struct WholeGraph;

impl BatchSource for WholeGraph {
    fn training(&self, inputs: &Inputs, examples: &Examples, _: &mut Rng) -> Result<Batch> {
        batch(inputs, Some(examples))
    }

    fn inference<'a>(
        &self,
        inputs: &'a Inputs,
        examples: Option<&'a Examples>,
    ) -> InferenceBatches<'a> {
        Box::new(std::iter::once(match (examples, inputs.reach) {
            (Some(nodes), Some(reach)) => neighbourhood::batch(inputs, &nodes.rows, reach),
            _ => batch(inputs, examples),
        }))
    }
}

fn batch(inputs: &Inputs, examples: Option<&Examples>) -> Result<Batch> {
    let selection = match examples {
        None => Selection::All,
        Some(links) if links.are_pairs() => Selection::Pairs {
            pairs: Topology::from_edges(
                inputs.data.num_nodes(),
                &links.rows[..],
                &links.partners[..],
            )?,
            directed: inputs.data.is_directed(),
        },
        Some(nodes) => Selection::Rows(nodes.rows[..].into()),
    };
    Ok(Batch {
        x: inputs.x.clone(),
        nodes: None,
        votes: None,
        hops: vec![inputs.hop.clone()],
        pooling: None,
        selection,
    })
}
