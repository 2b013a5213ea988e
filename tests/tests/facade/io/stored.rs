//! Files that the first release stored must open for ever. Never write one again: add new ones.
//!
//! With `SINEW_STORE_NEW` set and one test thread, a missing file is written. The other files in `tests/stored` are
//! opened by the tests of their own topics.

mod database_models;
mod models;
mod ops;

use std::any::type_name;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sinew::graph::{Apply, Field, Initializer, Message, Reduce};
use sinew::index::{ByName, TypedIndex};
use sinew::io::{
    DataColumn, GraphData, ReadOptions, Role, Table, load, read_graphs, save, stored_type,
};
use sinew::nn::{Linear, Module, Optimizer, Schedule};
use sinew::{Combine, DType, Result, Rng, SelfLoops, SparseMatrix, Tensor};
use sinew_tests::oracle::{Tolerance, assert_close};

const ROUNDING: Tolerance = Tolerance {
    atol: 1e-4,
    rtol: 1e-4,
};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("stored")
}

/// The path of a stored file, which `write` makes if it is new.
fn stored_file(name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = folder().join(name);
    if std::env::var_os("SINEW_STORE_NEW").is_some() && !path.exists() {
        write(&path)?;
    }
    Ok(path)
}

fn stored<T: Serialize + DeserializeOwned>(
    name: &str,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    load(stored_file(&format!("{name}.sinew"), |path| {
        save(path, &make()?)
    })?)
}

/// The file `list-TYPE` holds these values. JSON compares them by the names of fields and variants.
fn holds<T: Serialize + DeserializeOwned + Clone>(values: &[T]) -> Result<()> {
    let kind = type_name::<T>().rsplit("::").next().unwrap();
    let loaded = stored(&format!("list-{kind}"), || Ok(values.to_vec()))?;
    assert_eq!(
        serde_json::to_value(loaded).unwrap(),
        serde_json::to_value(values).unwrap(),
        "{kind}"
    );
    Ok(())
}

#[test]
fn every_type_that_can_be_stored_has_a_stored_file() -> Result<()> {
    let mut covered = BTreeSet::new();
    for path in fs::read_dir(folder())?.map(|entry| entry.unwrap().path()) {
        covered.extend(
            path.file_stem()
                .unwrap()
                .to_str()
                .unwrap()
                .strip_prefix("list-")
                .map(str::to_owned),
        );
        covered.extend(stored_type(&path).map(|name| name.replace("list of ", "")));
    }
    let offered = fs::read_to_string(folder().join("../../public-api.txt"))?;
    let storable = offered
        .lines()
        .filter_map(|line| line.split_once("Deserialize<'de> for "));
    let storable: BTreeSet<_> = storable
        .map(|(_, name)| name.split('<').next().unwrap().to_owned())
        .collect();
    assert!(
        storable.contains("Graph"),
        "the list of public items has another form"
    );
    assert_eq!(
        Vec::from_iter(storable.difference(&covered)),
        [""; 0],
        "these have no stored file"
    );
    Ok(())
}

#[test]
fn stored_tensors_of_every_type_sparse_matrices_and_generators_open() -> Result<()> {
    use DType::*;
    let dtypes = [
        Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64,
    ];
    assert_eq!(
        dtypes.len(),
        DType::ALL.len(),
        "a new element type needs a stored file"
    );
    let numbers = Tensor::new([[0u8, 1, 100]])?;
    holds(&dtypes)?;
    holds(&dtypes.map(|dtype| numbers.convert(dtype).unwrap()))?;
    holds(&[
        Combine::Replace,
        Combine::Add,
        Combine::Multiply,
        Combine::Max,
        Combine::Min,
    ])?;
    holds(&[
        SelfLoops::Add,
        SelfLoops::AddMissing,
        SelfLoops::Replace,
        SelfLoops::Remove,
    ])?;

    let dense = Tensor::new([[0f32, 2.0, 0.0], [-1.0, 0.0, 0.0]])?;
    let matrix = stored("sparse", || SparseMatrix::from_dense(&dense))?;
    assert_eq!(matrix.to_dense()?.to_vec::<f32>()?, dense.to_vec::<f32>()?);

    let mut rng = Rng::new(7);
    rng.next_u64();
    assert_eq!(
        stored("rng", || Ok(rng.clone()))?.next_u64(),
        rng.next_u64()
    );
    Ok(())
}

#[test]
fn stored_typed_graphs_schemas_and_features_open() -> Result<()> {
    let mut shop = TypedIndex::new();
    shop.add_node_type("user", 2)?;
    shop.add_node_type("item", 3)?;
    shop.add_relation(("user", "buys", "item"), [0, 0, 1], [2, 1, 2])?;
    shop.add_relation(("user", "follows", "user"), 0, 1)?;
    shop.set_node_times("item", [i64::MIN, -1, 0])?;
    shop.set_edge_times("buys", [1, 1 << 40, i64::MAX])?;
    let shop = shop.with_reverse_relations()?;
    assert_eq!(stored("typed-index", || Ok(shop.clone()))?, shop);
    assert_eq!(
        stored("typed-schema", || Ok(shop.schema().clone()))?,
        *shop.schema()
    );

    let features = stored("typed-features", || {
        Ok(ByName::from([("user", Tensor::new([[1.5f32], [-2.0]])?)]))
    })?;
    assert_eq!(features.get("user")?.to_vec::<f32>()?, [1.5, -2.0]);
    Ok(())
}

#[test]
fn stored_initializers_and_message_functions_open() -> Result<()> {
    let ones = Initializer::new(|shape, dtype, _| Tensor::ones(shape, dtype)).named("ones");
    holds(&[Initializer::zeros(), Initializer::constant(-2.5f64), ones])?;

    let src = || Field::src("h");
    let dst = || Field::dst("g");
    let edge = || Field::edge("w");
    let messages = [
        Message::copy_src("h", "m").and(Message::copy_edge("w", "n")),
        Message::add(src(), dst(), "m").and(Message::sub(dst(), edge(), "n")),
        Message::mul(edge(), src(), "m").and(Message::div(src(), edge(), "n")),
        Message::dot(src(), dst(), "m"),
        Message::new(|edges| Ok([("m", edges.src("h")?)])).named("pass"),
    ];
    let keep = Apply::new(|nodes| Ok([("h", nodes.get("h")?)])).named("keep");
    let reduces = [
        Reduce::sum("m", "h")
            .and(Reduce::mean("m", "g"))
            .then(keep.clone()),
        Reduce::max("m", "h").and(Reduce::min("m", "g")),
        Reduce::new(|mailbox| Ok([("h", mailbox.sum("m")?)])).named("ragged"),
    ];
    let builtins = messages
        .iter()
        .flat_map(Message::builtins)
        .chain(reduces.iter().flat_map(Reduce::builtins));
    let builtins = Vec::from_iter(builtins.cloned());
    holds(&Vec::from_iter(
        builtins.iter().map(|builtin| builtin.kind()),
    ))?;
    holds(&Vec::from_iter(
        builtins
            .iter()
            .flat_map(|builtin| builtin.inputs())
            .cloned(),
    ))?;
    holds(&builtins)?;
    holds(&messages)?;
    holds(&reduces)?;
    holds(&[keep])
}

#[test]
fn stored_optimizers_go_on_as_if_they_had_not_stopped() -> Result<()> {
    let schedules = [
        Schedule::constant(),
        Schedule::step(1, 0.5),
        Schedule::cosine_to(4, 0.25).warmup(1),
    ];
    holds(&schedules)?;
    let [constant, steps, cosine] = schedules;
    let optimizers = [
        Optimizer::sgd(0.5).nesterov(0.5).schedule(constant),
        Optimizer::adam(0.25)
            .betas(0.5, 0.75)
            .epsilon(0.125)
            .schedule(steps),
        Optimizer::adamw(0.25)
            .weight_decay(0.5)
            .weight_decay_of("bias", 0.0)
            .schedule(cosine),
        Optimizer::adagrad(0.5).clip_norm(0.75),
    ];
    // The gradient is `x`, whatever the weights are.
    let step = |optimizer: &mut Optimizer, x: [f32; 2]| {
        let mut layer = Linear::new(2, 1, &mut Rng::new(0))?;
        let x = Tensor::new([x])?;
        optimizer.minimize(&mut layer, &mut Rng::new(0), |layer, cx| {
            layer.forward(&x, cx)
        })?;
        Result::<_>::Ok(layer.weights()["weight"].clone())
    };
    let begin = |mut optimizer| step(&mut optimizer, [1.0, -2.0]).map(|_| optimizer);
    let begun = optimizers
        .into_iter()
        .map(begin)
        .collect::<Result<Vec<_>>>()?;
    let loaded = stored("optimizers", || Ok(begun.clone()))?;
    assert_eq!(loaded.len(), begun.len());
    for (mut loaded, mut begun) in loaded.into_iter().zip(begun) {
        assert_close(
            "weight",
            &step(&mut loaded, [3.0, 1.0])?,
            &step(&mut begun, [3.0, 1.0])?,
            ROUNDING,
        );
    }
    Ok(())
}

/// Every kind of column, and every way in which one writes numbers.
fn every_column() -> Result<GraphData> {
    let folder = tempfile::tempdir()?;
    let [graph, nodes, bags] = ["g.json", "n.csv", "f.json"].map(|name| folder.path().join(name));
    let listed =
        r#"{"id": "a", "pos": [1, 2], "ok": true}, {"id": "007", "pos": [3, 4], "ok": false}"#;
    let links =
        r#"{"source": "a", "target": "007", "w": 2}, {"source": "007", "target": "a", "w": 3}"#;
    fs::write(
        &graph,
        format!(r#"{{"graph": {{"name": "g"}}, "nodes": [{listed}], "links": [{links}]}}"#),
    )?;
    fs::write(&nodes, "id;spend\n007;1,250\na;2\n")?;
    fs::write(&bags, r#"{"a": ["red"]}"#)?;
    read_graphs(
        &graph,
        &ReadOptions::new().nodes(nodes).sparse(bags).weight("w"),
    )
}

#[test]
fn stored_node_types_relations_counts_and_integers_open() -> Result<()> {
    let data = stored("data-typed", || {
        let edges = Table::new([
            DataColumn::from_integers("user", [1, 1, 2]),
            DataColumn::from_integers("film", [1, 1, 1]),
            DataColumn::from_texts("how", ["saw", "saw", "made"]),
            DataColumn::from_integers("ticket", [Some(i64::MAX), Some(0), None]),
        ])?;
        let options = ReadOptions::new()
            .node_types(["user", "film"])
            .relation("how");
        GraphData::from_tables(&edges, None, &options)
    })?;
    assert_eq!(data.type_names(), ["user", "film"]);
    assert!(
        data.node_types()
            .unwrap()
            .texts()?
            .eq(["user", "user", "film"])
    );
    assert!(data.relations().unwrap().texts()?.eq(["saw", "made"]));
    assert_eq!(data.edge_counts(), Some(&[2, 1][..]));
    assert!(
        data.edges()
            .column("ticket")?
            .texts()?
            .eq(["9223372036854775807", ""])
    );
    Ok(())
}

#[test]
fn stored_data_sets_tables_and_columns_open() -> Result<()> {
    let data = stored("data", every_column)?;
    let column = |name| data.nodes().column(name);
    assert!(data.node_ids().texts()?.eq(["007", "a"]) && data.index().edges().eq([(1, 0)]));
    assert_eq!(
        (data.is_directed(), data.weights().unwrap().numbers()?),
        (false, vec![2.5])
    );
    assert_eq!(
        [column("spend")?.numbers()?, column("ok")?.numbers()?],
        [[1.25, 2.0], [0.0, 1.0]]
    );
    assert_eq!(
        column("pos")?.to_tensor()?.to_vec::<f32>()?,
        [3.0, 4.0, 1.0, 2.0]
    );
    assert!(
        column("sparse")?.feature_names().eq(["red"])
            && column("sparse")?.entries(1)?.eq([(0, 1.0)])
    );
    assert_eq!(data.graphs().column("name")?.text(0)?, "g");

    let roles = [
        Role::Id,
        Role::Label,
        Role::Numeric,
        Role::Categorical,
        Role::Split,
        Role::Weight,
    ];
    let columns = roles.map(|role| DataColumn::from_texts("cell", ["x"]).with_role(role));
    holds(&roles)?;
    holds(&columns)?;
    holds(&[Table::new(columns)?, Table::default()])
}
