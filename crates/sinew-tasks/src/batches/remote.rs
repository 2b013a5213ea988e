//! Sampling a graph whose edges are spread over several ranks: each hop asks the owners of the nodes reached so far.
//!
//! An owner draws as one process would, and nodes are numbered as its sampler numbers them. So a batch has the same
//! bits however the graph is spread.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sinew_index::internal::Numbering;
use sinew_index::{GraphIndex, Ids};
use sinew_storage::Result;
use sinew_table::internal::Owners;
use sinew_tensor::Tensor;

use crate::architectures::Hop;
use crate::matrix::gather;

/// The edges that some nodes take in one hop, sorted by those nodes.
#[derive(Serialize, Deserialize)]
pub struct InEdges {
    /// The id of each source.
    sources: Vec<u32>,
    /// The position of each destination among the nodes that were asked about.
    destinations: Vec<u32>,
    weights: Option<Tensor>,
    features: Option<Tensor>,
}

impl InEdges {
    /// Those of a sampled `hop`, whose sources are the nodes `ids`.
    pub fn of(hop: Hop, ids: &Ids) -> Result<Self> {
        let ids = ids.to_vec()?;
        let index = hop.graph.index()?;
        let ends = index
            .edges()
            .map(|(src, dst)| (ids[src] as u32, dst as u32));
        let (sources, destinations) = ends.unzip();
        Ok(Self {
            sources,
            destinations,
            weights: hop.weights,
            features: hop.features,
        })
    }

    /// The edges of `nodes`. `question` makes what the owner of those at some positions needs to `answer`.
    pub fn ask<Question: Serialize + DeserializeOwned>(
        owners: &Owners,
        nodes: &[u32],
        question: impl Fn(&[usize]) -> Question,
        answer: impl Fn(Question) -> Result<Self>,
    ) -> Result<Self> {
        let positions = owners.positions_by_owner(nodes.iter().map(|&node| node as usize));
        let answers = owners.ask(positions.iter().map(|it| question(it)), answer)?;
        let mut edges = Vec::new();
        for (answer, positions) in answers.iter().zip(&positions) {
            for (&source, &asked) in answer.sources.iter().zip(&answer.destinations) {
                edges.push((positions[asked as usize] as u32, source, edges.len() as u32));
            }
        }
        edges.sort_by_key(|&(destination, ..)| destination);
        let (destinations, sources, order): (Vec<u32>, Vec<u32>, Vec<u32>) =
            edges.into_iter().collect();
        let join = |part: fn(&Self) -> Option<Tensor>| {
            let parts: Option<Vec<_>> = answers.iter().map(part).collect();
            parts
                .map(|parts| gather(&Tensor::concat(&parts, 0)?, &order[..])?.store())
                .transpose()
        };
        Ok(Self {
            sources,
            destinations,
            weights: join(|answer| answer.weights.clone())?,
            features: join(|answer| answer.features.clone())?,
        })
    }

    /// The hop into `nodes`, which all differ, out of `num_nodes`. Its other sources join them, by ascending id.
    pub fn into_shared_hop(mut self, nodes: &mut Vec<u32>, num_nodes: usize) -> Result<Hop> {
        let num_dst = nodes.len();
        let mut numbering = Numbering::new(num_nodes, nodes)?;
        let mut ascending = self.sources.clone();
        ascending.sort_unstable();
        for node in ascending {
            if numbering.number(node) as usize == nodes.len() {
                nodes.push(node);
            }
        }
        for source in &mut self.sources {
            *source = numbering.number(*source);
        }
        self.into_hop(nodes.len(), num_dst)
    }

    /// The hop into `nodes`, each of which has its example. A source joins them once for each example that reaches it,
    /// in the order of the edges.
    pub fn into_hop_by_example(mut self, nodes: &mut Vec<(u32, u32)>) -> Result<Hop> {
        let num_dst = nodes.len();
        let mut places: HashMap<_, _> = nodes.iter().copied().zip(0..).collect();
        for (source, &destination) in self.sources.iter_mut().zip(&self.destinations) {
            let (_, example) = nodes[destination as usize];
            let node = (*source, example);
            *source = *places.entry(node).or_insert_with(|| {
                nodes.push(node);
                nodes.len() as u32 - 1
            });
        }
        self.into_hop(nodes.len(), num_dst)
    }

    /// The sources have been replaced by their places.
    fn into_hop(self, num_src: usize, num_dst: usize) -> Result<Hop> {
        let index = GraphIndex::block(num_src, num_dst, self.sources, self.destinations)?;
        Ok(Hop {
            graph: (&index).into(),
            weights: self.weights,
            features: self.features,
        })
    }
}

/// A row for each of `nodes`, from its owner. `question` and `answer` are as for [`InEdges::ask`].
pub fn ask_rows<Question: Serialize + DeserializeOwned>(
    owners: &Owners,
    nodes: &Ids,
    question: impl Fn(&[usize]) -> Question,
    answer: impl Fn(Question) -> Result<Tensor>,
) -> Result<Tensor> {
    let positions = owners.positions_by_owner(nodes);
    let answers = owners.ask(positions.iter().map(|it| question(it)), answer)?;
    let mut order = vec![0; nodes.len()];
    for (row, &position) in (0u32..).zip(positions.iter().flatten()) {
        order[position] = row;
    }
    gather(&Tensor::concat(&answers, 0)?, order)
}
