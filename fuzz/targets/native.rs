//! The native format, for every stored kind but models and trainings.
//! The length and the checksum are mended, so the body is reached.

#![no_main]

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sinew::database::{DatabaseSchema, Question};
use sinew::function::Function;
use sinew::graph::{
    All, Apply, Batch, Column, Frame, Graph, Initializer, Message, Reduce, Registered,
};
use sinew::index::{GraphIndex, GraphSchema, Ids, TypedIndex, TypedSampler};
use sinew::io::{DataColumn, GraphData, Table, load_from, save_to};
use sinew::nn::{Checkpoint, Linear, Optimizer, Schedule};
use sinew::{Result, Rng, SparseMatrix, Tensor};
use sinew_fuzz::databases::library;
use sinew_fuzz::stored::mended;
use sinew_fuzz::{functions, graphs};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    drop(load_from::<Tensor>(input));
    let Some((name, file)) = mended(input) else {
        return;
    };
    let file = &file[..];
    match name {
        b"Ids" => open(file, |ids: Ids| ids.iter().take(9).count()),
        b"GraphIndex" => open(file, |index: GraphIndex| index.edges().count()),
        b"Tensor" => open(file, |tensor: Tensor| tensor.sum(..)),
        b"SparseMatrix" => open(file, |matrix: SparseMatrix| matrix.to_dense()),
        b"Rng" => open(file, |mut rng: Rng| Tensor::randn([3], &mut rng)),
        b"Column" => open(file, drop::<Column>),
        b"Frame" => open(file, |mut frame: Frame| frame.add_rows(1)),
        b"Graph" => open(file, pass_messages),
        b"list of Graph" => open(file, |graphs: Vec<Graph>| {
            graphs.into_iter().for_each(pass_messages)
        }),
        b"Batch" => open(file, |batch: Batch| {
            (batch.unbatch(), pass_messages(batch.into_graph()))
        }),
        b"list of Initializer" => open(file, drop::<Vec<Initializer>>),
        b"list of Message" => open(file, drop::<Vec<Message>>),
        b"list of Reduce" => open(file, drop::<Vec<Reduce>>),
        b"list of Apply" => open(file, drop::<Vec<Apply>>),
        b"Function" => open(file, |function: Function| functions::check(&function)),
        b"map" => open(file, drop::<BTreeMap<String, Tensor>>),
        b"list of Schedule" => open(file, |all: Vec<Schedule>| {
            all.iter().map(|one| one.factor(3)).sum::<f64>()
        }),
        b"list of Optimizer" => open(file, |all: Vec<Optimizer>| {
            all.into_iter().try_for_each(step)
        }),
        b"Checkpoint" => open(file, |checkpoint: Checkpoint| {
            step(checkpoint.restore(&mut layer())?.0)
        }),
        b"GraphData" => open(file, |data: GraphData| graphs::check(&data)),
        b"list of Table" => open(file, |all: Vec<Table>| {
            all.iter().for_each(graphs::check_table)
        }),
        b"list of DataColumn" => open(file, drop::<Vec<DataColumn>>),
        b"list of Tensor" => open(file, drop::<Vec<Tensor>>),
        b"GraphSchema" => open(file, |schema: GraphSchema| format!("{schema:?}")),
        b"TypedIndex" => open(file, |index: TypedIndex| {
            let sample =
                TypedSampler::new([2, 2]).sample_at(&index, "user", 0, &[5], &mut Rng::new(0));
            (sample, index.before(1), index.with_reverse_relations())
        }),
        b"list of DatabaseSchema" => open(file, |all: Vec<DatabaseSchema>| {
            Vec::from_iter(all.iter().map(library))
        }),
        b"list of Question" => open(file, |all: Vec<Question>| {
            let library = library(&DatabaseSchema::new()).unwrap();
            Vec::from_iter(all.iter().map(|question| question.examples(&library)))
        }),
        _ => {}
    }
});

/// What loads can be saved and loaded again. Using it may fail, but not panic.
fn open<T: Serialize + DeserializeOwned, R>(file: &[u8], using: impl FnOnce(T) -> R) {
    let Ok(value) = load_from::<T>(file) else {
        return;
    };
    let mut again = Vec::new();
    if save_to(&mut again, &value).is_ok() {
        load_from::<T>(&again[..]).unwrap();
    }
    using(value);
}

fn pass_messages(mut g: Graph) {
    drop((
        g.recv(All, Reduce::sum("m", "h")),
        g.send(All, Registered),
        g.update_all(Registered, Registered),
    ));
    drop((g.add_nodes(1), g.add_edges(0, 0), g.remove_nodes(0)));
}

fn layer() -> Linear {
    Linear::new(2, 1, &mut Rng::new(0)).unwrap()
}

fn step(mut optimizer: Optimizer) -> Result<()> {
    let x = Tensor::new([[1f32, -2.0]])?;
    optimizer
        .minimize(&mut layer(), &mut Rng::new(0), |layer, cx| {
            layer.forward(&x, cx)
        })
        .map(drop)
}
