//! Training and scoring on the Stanford Sentiment Treebank, for the examples `sentiment` and `tree_lstm`.

mod data;

use std::path::Path;

use sinew::Error;
use sinew::index::Loader;
use sinew::nn::Optimizer;
use sinew::nn::metrics::Confusion;
use sinew::prelude::*;

pub use self::data::SentenceBatch;
use self::data::{Sentence, Treebank};

pub const CLASSES: usize = 5;
const BATCH_SIZE: usize = 64;

/// A model of sentences, and how to train it.
pub trait Classifier: Module + Clone {
    const EPOCHS: usize;
    /// Adam's learning rate.
    const RATE: f64;

    fn new(vocabulary: usize, rng: &mut Rng) -> Result<Self>;

    /// `[sentences, CLASSES]`.
    fn logits(&self, batch: &SentenceBatch, cx: &mut Context) -> Result<Tensor>;

    fn loss(&self, batch: &SentenceBatch, cx: &mut Context) -> Result<Tensor>;
}

/// The share of `sentences` whose root gets the right class.
fn accuracy(model: &impl Classifier, sentences: &[Sentence]) -> Result<f64> {
    let mut confusion = Confusion::new();
    for sentences in sentences.chunks(4 * BATCH_SIZE) {
        let batch = SentenceBatch::new(sentences)?;
        confusion.add(
            &model.logits(&batch, &mut Context::inference())?,
            &batch.root_labels()?,
        )?;
    }
    confusion.accuracy()
}

/// The model after the epoch that did best on the dev sentences. `report` gets each epoch and its accuracy there.
fn train<M: Classifier>(data: &Treebank, seed: u64, report: impl Fn(usize, f64)) -> Result<M> {
    let rng = &mut Rng::new(seed);
    let mut model = M::new(data.vocabulary, rng)?;
    let mut adam = Optimizer::adam(M::RATE);
    let loader = Loader::new(0..data.train.len(), BATCH_SIZE)?.shuffle(true);
    let mut best_model = model.clone();
    let mut best_accuracy = 0.0;
    for epoch in 1..=M::EPOCHS {
        for ids in loader.epoch(rng)? {
            let batch = SentenceBatch::new(ids.iter().map(|id| &data.train[id]))?;
            adam.minimize(&mut model, rng, |model, cx| model.loss(&batch, cx))?;
        }
        let dev = accuracy(&model, &data.dev)?;
        report(epoch, dev);
        if dev > best_accuracy {
            best_model = model.clone();
            best_accuracy = dev;
        }
    }
    Ok(best_model)
}

/// The test accuracy with each of five seeds.
#[allow(dead_code, reason = "the example `accuracy` calls it")]
pub fn scores<M: Classifier>(folder: &Path) -> Result<Vec<f64>> {
    let data = Treebank::read(folder)?;
    (0..5)
        .map(|seed| accuracy(&train::<M>(&data, seed, |_, _| {})?, &data.test))
        .collect()
}

/// Trains once, on the folder that the command line names.
pub fn run<M: Classifier>() -> Result<()> {
    let usage = || Error::custom("name the folder that holds train.txt, dev.txt and test.txt");
    let data = Treebank::read(std::env::args_os().nth(1).ok_or_else(usage)?.as_ref())?;
    let model = train::<M>(&data, 0, |epoch, dev| {
        println!("epoch {epoch}: dev accuracy {:.1}%", 100.0 * dev)
    })?;
    println!(
        "test accuracy {:.1}%",
        100.0 * accuracy(&model, &data.test)?
    );
    Ok(())
}
