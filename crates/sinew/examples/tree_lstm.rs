//! Rates the sentiment of sentences with a Tree-LSTM, which reads each parse tree from its leaves to its root.
//!
//! `cargo run --release --example tree_lstm -- FOLDER`, where the folder holds `train.txt`, `dev.txt` and `test.txt`
//! of the Stanford Sentiment Treebank. The model learns from the label of every phrase, and is scored on sentences.

#[path = "treebank/mod.rs"]
pub(crate) mod treebank;

use sinew::nn::tree::TreeLstm;
use sinew::nn::{Embedding, Linear, loss};
use sinew::prelude::*;
use treebank::{CLASSES, Classifier, SentenceBatch};

const WIDTH: usize = 32;
const DROPOUT: f64 = 0.3;

#[derive(Clone)]
pub(crate) struct Model {
    words: Embedding,
    lstm: TreeLstm,
    head: Linear,
}

module!(Model { words, lstm, head });

impl Model {
    /// `[nodes, CLASSES]`.
    fn phrase_logits(&self, batch: &SentenceBatch, cx: &mut Context) -> Result<Tensor> {
        // Each word goes to its leaf, and the other nodes get zeros.
        let words = batch.leaves.len();
        let nodes = batch.trees.num_dst()?;
        let to_leaves = Topology::bipartite(words, nodes, 0..words, &batch.leaves)?;
        let vectors = self.words.forward(&batch.words, cx)?;
        let x = to_leaves.sum(&cx.dropout(&vectors, DROPOUT)?)?;
        let h = self.lstm.forward(&batch.trees, &x, cx)?;
        self.head.forward(&cx.dropout(&h, DROPOUT)?, cx)
    }
}

impl Classifier for Model {
    const EPOCHS: usize = 4;
    const RATE: f64 = 0.01;

    fn new(vocabulary: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            words: Embedding::from_table((Tensor::randn([vocabulary, WIDTH], rng)? * 0.1)?)?,
            lstm: TreeLstm::new(WIDTH, WIDTH, rng)?,
            head: Linear::new(WIDTH, CLASSES, rng)?,
        })
    }

    fn logits(&self, batch: &SentenceBatch, cx: &mut Context) -> Result<Tensor> {
        self.phrase_logits(batch, cx)?.gather(0, &batch.roots)
    }

    fn loss(&self, batch: &SentenceBatch, cx: &mut Context) -> Result<Tensor> {
        loss::cross_entropy(&self.phrase_logits(batch, cx)?, &batch.labels)
    }
}

fn main() -> Result<()> {
    treebank::run::<Model>()
}
