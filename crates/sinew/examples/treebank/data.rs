//! The Stanford Sentiment Treebank (Socher et al., 2013), and batches of its sentences.

use std::collections::HashMap;
use std::path::Path;

use sinew::Error;
use sinew::index::GraphIndex;
use sinew::io::{ReadOptions, read_graphs};
use sinew::prelude::*;

/// The number of every word that the training sentences lack.
const UNKNOWN: usize = 0;

/// A parse tree whose root is node 0.
pub struct Sentence {
    tree: GraphIndex,
    /// The sentiment of each node's phrase, from 0 to 4.
    labels: Vec<i64>,
    /// Each leaf, with the number of its word.
    words: Vec<(usize, usize)>,
}

pub struct Treebank {
    pub train: Vec<Sentence>,
    pub dev: Vec<Sentence>,
    pub test: Vec<Sentence>,
    /// The number of different words, the unknown one included.
    pub vocabulary: usize,
}

impl Treebank {
    /// Reads the bracketed trees in `train.txt`, `dev.txt` and `test.txt`.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut numbers = HashMap::new();
        let train = read_sentences(&folder.join("train.txt"), |word| {
            let next = UNKNOWN + 1 + numbers.len();
            *numbers.entry(word).or_insert(next)
        })?;
        let held_out = |file| {
            read_sentences(&folder.join(file), |word| {
                *numbers.get(&word).unwrap_or(&UNKNOWN)
            })
        };
        Ok(Self {
            train,
            dev: held_out("dev.txt")?,
            test: held_out("test.txt")?,
            vocabulary: numbers.len() + 1,
        })
    }
}

fn read_sentences(path: &Path, mut number: impl FnMut(String) -> usize) -> Result<Vec<Sentence>> {
    let data = read_graphs(path, &ReadOptions::new())?;
    if !data.is_trees() {
        return Err(Error::custom("it holds no bracketed trees").in_file(path));
    }
    let labels = data.nodes().column("label")?.numbers()?;
    let words = data.nodes().column("word")?;
    let spans = (0..data.num_graphs())
        .map(|graph| data.graph_nodes(graph))
        .collect::<Result<Vec<_>>>()?;
    let trees = data
        .index()
        .split(&Vec::from_iter(spans.iter().map(|nodes| nodes.len())))?;
    let mut sentences = Vec::new();
    for (tree, nodes) in trees.into_iter().zip(spans) {
        let mut leaves = Vec::new();
        for (node, row) in nodes.clone().enumerate() {
            let word = words.text(row)?;
            leaves.extend((!word.is_empty()).then(|| (node, number(word.to_lowercase()))));
        }
        // A negative class is a node without a label.
        let labels = labels[nodes]
            .iter()
            .map(|&label| if label.is_nan() { -1 } else { label as i64 })
            .collect();
        sentences.push(Sentence {
            tree: tree.into_index(),
            labels,
            words: leaves,
        });
    }
    Ok(sentences)
}

/// Sentences side by side, as one forest.
pub struct SentenceBatch {
    /// Edges from parent to child.
    pub trees: Topology,
    /// Edges from each node to its sentence.
    #[allow(dead_code, reason = "only a model that pools reads it")]
    pub sentences: Topology,
    /// The root of each sentence.
    pub roots: Tensor,
    /// The label of each node.
    pub labels: Tensor,
    /// The number of each word, in reading order.
    pub words: Tensor,
    /// The node of each word.
    pub leaves: Vec<usize>,
}

impl SentenceBatch {
    pub fn new<'a>(sentences: impl IntoIterator<Item = &'a Sentence>) -> Result<Self> {
        let mut trees = Vec::new();
        let mut roots = Vec::new();
        let mut labels = Vec::new();
        let mut leaves = Vec::new();
        let mut words = Vec::new();
        for sentence in sentences {
            let root = labels.len();
            trees.push(&sentence.tree);
            roots.push(root);
            labels.extend_from_slice(&sentence.labels);
            leaves.extend(sentence.words.iter().map(|&(leaf, _)| root + leaf));
            words.extend(sentence.words.iter().map(|&(_, word)| word));
        }
        Ok(Self {
            sentences: Topology::from_segments(&Vec::from_iter(
                trees.iter().map(|tree| tree.num_nodes()),
            ))?,
            trees: GraphIndex::join(trees)?.into(),
            roots: Tensor::from_ids(roots)?,
            labels: Tensor::new(labels)?,
            words: Tensor::from_ids(words)?,
            leaves,
        })
    }

    /// The label of each sentence.
    pub fn root_labels(&self) -> Result<Tensor> {
        self.labels.gather(0, &self.roots)
    }
}
