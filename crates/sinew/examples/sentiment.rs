//! Rates the sentiment of sentences with a convolution over their parse trees.
//!
//! `cargo run --release --example sentiment -- FOLDER`, where the folder holds `train.txt`, `dev.txt` and `test.txt`
//! of the Stanford Sentiment Treebank. The model learns from the labels of whole sentences alone.

#[path = "treebank/mod.rs"]
pub(crate) mod treebank;

use sinew::nn::tree::TreeConv;
use sinew::nn::{Embedding, Linear, loss};
use sinew::prelude::*;
use treebank::{CLASSES, Classifier, SentenceBatch};

const WIDTH: usize = 64;
const DROPOUT: f64 = 0.5;

#[derive(Clone)]
pub(crate) struct Model {
    words: Embedding,
    conv: TreeConv,
    head: Linear,
}

module!(Model { words, conv, head });

/// Edges from each word to its leaf and to all nodes above that.
fn phrases(batch: &SentenceBatch) -> Result<Topology> {
    let trees = batch.trees.index()?;
    let mut parents = vec![None; trees.num_nodes()];
    trees
        .edges()
        .for_each(|(parent, child)| parents[child] = Some(parent));
    let mut words = Vec::new();
    let mut nodes = Vec::new();
    for (word, &leaf) in batch.leaves.iter().enumerate() {
        nodes.extend(std::iter::successors(Some(leaf), |&node| parents[node]));
        words.resize(nodes.len(), word);
    }
    Topology::bipartite(batch.leaves.len(), trees.num_nodes(), words, nodes)
}

impl Classifier for Model {
    const EPOCHS: usize = 6;
    const RATE: f64 = 0.002;

    fn new(vocabulary: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            words: Embedding::from_table((Tensor::randn([vocabulary, WIDTH], rng)? * 0.1)?)?,
            conv: TreeConv::new(WIDTH, WIDTH, 2, rng)?,
            head: Linear::new(WIDTH, CLASSES, rng)?,
        })
    }

    fn logits(&self, batch: &SentenceBatch, cx: &mut Context) -> Result<Tensor> {
        // A node starts as the mean of the words below it.
        let phrases = phrases(batch)?;
        let x = phrases.mean(&phrases.src(&self.words.forward(&batch.words, cx)?)?)?;
        let h = self
            .conv
            .forward(&batch.trees, &cx.dropout(&x, DROPOUT)?, cx)?;
        self.head
            .forward(&cx.dropout(&batch.sentences.max(&h)?, DROPOUT)?, cx)
    }

    fn loss(&self, batch: &SentenceBatch, cx: &mut Context) -> Result<Tensor> {
        loss::cross_entropy(&self.logits(batch, cx)?, &batch.root_labels()?)
    }
}

fn main() -> Result<()> {
    treebank::run::<Model>()
}
