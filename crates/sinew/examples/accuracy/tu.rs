//! Classes of whole graphs in MUTAG and PROTEINS, by ten stratified folds.

use std::path::Path;

use sinew::Error;
use sinew::graph::Batch;
use sinew::index::Loader;
use sinew::io::{DataColumn, GraphData, ReadOptions, Role, read_graphs};
use sinew::nn::{GinConv, Mlp, Optimizer, loss, metrics};
use sinew::prelude::*;

use crate::Experiment;

const FOLDS: usize = 10;
const EPOCHS: usize = 60;

pub const EXPERIMENTS: &[Experiment] = &[
    Experiment {
        name: "gin mutag",
        target: 82.0,
        run: |folder| cross_validate(&folder.join("tu/MUTAG"), 5),
    },
    Experiment {
        name: "gin proteins",
        target: 72.0,
        run: |folder| cross_validate(&folder.join("tu/PROTEINS"), 1),
    },
];

struct LabelledGraphs {
    graphs: Vec<Graph>,
    labels: Vec<i64>,
    width: usize,
}

/// Each cell's place among the column's distinct values, and how many there are.
fn codes(column: &DataColumn) -> Result<(Vec<i64>, usize)> {
    let cells = column.numbers()?;
    let mut distinct = cells.clone();
    distinct.sort_by(f64::total_cmp);
    distinct.dedup();
    Ok((
        cells
            .iter()
            .map(|cell| distinct.partition_point(|other| other < cell) as i64)
            .collect(),
        distinct.len(),
    ))
}

/// A node's features are its attributes, then its label one-hot.
fn node_features(data: &GraphData) -> Result<Tensor> {
    let mut parts = Vec::new();
    if let Ok(column) = data.nodes().column("node_attributes") {
        let mut values = vec![0.0f32; data.num_nodes() * column.width()];
        for (node, row) in values.chunks_mut(column.width()).enumerate() {
            column
                .entries(node)?
                .for_each(|(feature, value)| row[feature] = value);
        }
        parts.push(Tensor::from_slice(
            &values,
            [data.num_nodes(), column.width()],
        )?);
    }
    for column in data.nodes().by_role(Role::Categorical) {
        let (codes, count) = codes(column)?;
        parts.push(
            Tensor::new(codes)?
                .unsqueeze(1)?
                .eq(Tensor::arange(count))?
                .convert(DType::F32)?,
        );
    }
    Tensor::concat(&parts, 1)
}

fn read(folder: &Path) -> Result<LabelledGraphs> {
    let data = read_graphs(folder, &ReadOptions::new().directed(true))?;
    let x = node_features(&data)?;

    let spans = (0..data.num_graphs())
        .map(|graph| data.graph_nodes(graph))
        .collect::<Result<Vec<_>>>()?;
    let sizes = Vec::from_iter(spans.iter().map(|span| span.len()));
    let mut graphs = Vec::new();
    for (part, span) in data.index().split(&sizes)?.into_iter().zip(spans) {
        let mut graph = Graph::from_index(part.into_index())?;
        graph.set_node_field("x", &x.slice(0, span)?)?;
        graphs.push(graph);
    }
    let labels = data.graphs().by_role(Role::Label).next();
    let labels =
        labels.ok_or_else(|| Error::custom("the graphs have no labels").in_file(folder))?;
    Ok(LabelledGraphs {
        graphs,
        labels: codes(labels)?.0,
        width: x.size(1)?,
    })
}

impl LabelledGraphs {
    fn batch(&self, ids: &[usize]) -> Result<(Batch, Tensor)> {
        let labels: Vec<i64> = ids.iter().map(|&id| self.labels[id]).collect();
        Ok((
            Batch::new(ids.iter().map(|&id| &self.graphs[id]))?,
            Tensor::new(labels)?,
        ))
    }
}

#[derive(Clone)]
struct Gin {
    convs: Vec<GinConv>,
    head: Mlp,
}

module!(Gin { convs, head });

impl Gin {
    fn new(width: usize, rng: &mut Rng) -> Result<Self> {
        let convs = [width, 32, 32]
            .map(|inputs| GinConv::new(Mlp::new(&[inputs, 32, 32], rng)?.with_batch_norm()?));
        Ok(Self {
            convs: convs.into_iter().collect::<Result<_>>()?,
            head: Mlp::new(&[32, 32, 2], rng)?.dropout(0.5),
        })
    }

    fn forward(&self, batch: &Batch, cx: &mut Context) -> Result<Tensor> {
        let mut h = batch.node_field("x")?;
        for conv in &self.convs {
            h = conv.forward(&batch.topology(), &h, cx)?.relu()?;
        }
        self.head.forward(&batch.node_readout()?.sum(&h)?, cx)
    }
}

/// On a small data set, the draw of the folds alone moves the mean by points, so it takes several `draws`.
fn cross_validate(folder: &Path, draws: u64) -> Result<Vec<f64>> {
    let data = read(folder)?;
    Ok((0..draws)
        .map(|draw| score_folds(&data, draw))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// Each fold is tested once, on the epoch with the lowest loss on the next fold; the other eight train.
fn score_folds(data: &LabelledGraphs, draw: u64) -> Result<Vec<f64>> {
    let mut order: Vec<usize> = (0..data.graphs.len()).collect();
    Rng::new(draw).shuffle(&mut order);
    order.sort_by_key(|&id| data.labels[id]);
    let fold = |fold: usize| {
        order
            .iter()
            .copied()
            .skip(fold % FOLDS)
            .step_by(FOLDS)
            .collect::<Vec<_>>()
    };

    let score = |first: usize| {
        let train: Vec<usize> = (first + 2..first + FOLDS).flat_map(fold).collect();
        // Batches of up to 128 graphs, all of about one size, since a small last one would upset the batch norms.
        let even_size = train.len().div_ceil(train.len().div_ceil(128).max(1));
        let loader = Loader::new(train, even_size)?.shuffle(true);
        let (valid, valid_labels) = data.batch(&fold(first + 1))?;
        let rng = &mut Rng::new(first as u64);
        let mut model = Gin::new(data.width, rng)?;
        let mut adam = Optimizer::adam(0.01);
        let mut best_model = model.clone();
        let mut best_loss = f32::INFINITY;
        for _ in 0..EPOCHS {
            for ids in loader.epoch(rng)? {
                let (batch, labels) = data.batch(&Vec::from_iter(&ids))?;
                adam.minimize(&mut model, rng, |model, cx| {
                    loss::cross_entropy(&model.forward(&batch, cx)?, &labels)
                })?;
            }
            let logits = model.forward(&valid, &mut Context::inference())?;
            let loss = loss::cross_entropy(&logits, &valid_labels)?.to_scalar()?;
            if loss < best_loss {
                best_model = model.clone();
                best_loss = loss;
            }
        }
        let (test, labels) = data.batch(&fold(first))?;
        metrics::accuracy(
            &best_model.forward(&test, &mut Context::inference())?,
            &labels,
        )
    };
    (0..FOLDS).map(score).collect()
}
