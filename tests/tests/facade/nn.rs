//! Models as users train, save and load them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sinew::function::{
    Function, Runtime, bipartite_parameter, parameter, shape, topology_parameter, typed_parameter,
};
use sinew::index::generate::{karate_club, power_law};
use sinew::io::{load, read_safetensors, save, write_safetensors};
use sinew::nn::{
    AttentionPool, Checkpoint, Embedding, GatConv, GcnConv, GinConv, LayerNorm, Linear, Mlp,
    Optimizer, SageConv, Schedule, apply_in_blocks, loss, metrics,
};
use sinew::prelude::*;
use sinew_tests::on_threads;
use sinew_tests::oracle::{Tolerance, assert_close};

const ROUNDING: Tolerance = Tolerance {
    atol: 1e-5,
    rtol: 1e-5,
};

#[derive(Clone)]
struct Net {
    gcn: GcnConv,
    sage: SageConv,
    gat: GatConv,
    gin: GinConv,
}

module!(Net {
    gcn,
    sage,
    gat,
    gin
});

impl Net {
    fn new(width: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            gcn: GcnConv::new(width, width, rng)?,
            sage: SageConv::new(width, width, rng)?,
            gat: GatConv::new(width, width / 2, 2, rng)?.dropout(0.1),
            gin: GinConv::new(
                Mlp::new(&[width, width, 2], rng)?
                    .with_batch_norm()?
                    .dropout(0.1),
            )?,
        })
    }

    fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let h = self
            .sage
            .forward(g, &self.gcn.forward(g, x, cx)?.relu()?, cx)?
            .relu()?;
        self.gin
            .forward(g, &self.gat.forward(g, &h, cx)?.elu(1.0)?, cx)
    }
}

struct Data {
    g: Topology,
    x: Tensor,
    y: Tensor,
}

impl Data {
    fn karate() -> Result<Self> {
        let (club, sides) = karate_club();
        Ok(Self {
            g: club.into(),
            x: Tensor::randn([34, 8], &mut Rng::new(7))?,
            y: Tensor::from_ids(sides)?,
        })
    }

    fn train(
        &self,
        net: &mut Net,
        optimizer: &mut Optimizer,
        rng: &mut Rng,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            optimizer.minimize(net, rng, |net, cx| {
                loss::cross_entropy(&net.forward(&self.g, &self.x, cx)?, &self.y)
            })?;
        }
        Ok(())
    }

    fn logits(&self, net: &Net) -> Result<Tensor> {
        net.forward(&self.g, &self.x, &mut Context::inference())
    }
}

fn bits(model: &impl Module) -> Result<Vec<u64>> {
    let values = model
        .weights()
        .values()
        .map(|x| x.convert(DType::F64)?.to_vec::<f64>())
        .collect::<Result<Vec<_>>>()?;
    Ok(values.concat().into_iter().map(f64::to_bits).collect())
}

#[test]
fn a_trained_model_predicts_the_same_after_a_trip_through_safetensors() -> Result<()> {
    let data = Data::karate()?;
    let rng = &mut Rng::new(0);
    let folder = tempfile::tempdir()?;
    let mut net = Net::new(8, rng)?;
    data.train(&mut net, &mut Optimizer::adam(0.02), rng, 60)?;
    assert!(metrics::accuracy(&data.logits(&net)?, &data.y)? > 0.9);

    let path = folder.path().join("net.safetensors");
    let mut loaded = Net::new(8, rng)?;
    write_safetensors(&path, net.weights())?;
    loaded.load_weights(&read_safetensors(&path)?)?;
    assert_eq!(
        data.logits(&loaded)?.to_vec::<f32>()?,
        data.logits(&net)?.to_vec::<f32>()?
    );
    Ok(())
}

#[test]
fn training_resumed_from_a_file_gives_the_same_bits() -> Result<()> {
    let data = Data::karate()?;
    let rng = &mut Rng::new(0);
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("checkpoint.sinew");
    let mut net = Net::new(8, rng)?;
    let mut adam = Optimizer::adamw(0.02);
    data.train(&mut net, &mut adam, rng, 3)?;
    save(&path, &Checkpoint::new(&net, &adam, rng))?;
    data.train(&mut net, &mut adam, rng, 3)?;

    let mut resumed = Net::new(8, rng)?;
    let (mut adam, mut rng) = load::<Checkpoint>(&path)?.restore(&mut resumed)?;
    data.train(&mut resumed, &mut adam, &mut rng, 3)?;
    assert_eq!(bits(&resumed)?, bits(&net)?);
    Ok(())
}

#[test]
fn training_gives_the_same_bits_at_any_thread_count() -> Result<()> {
    let trained = || {
        let rng = &mut Rng::new(0);
        let g = power_law(6000, 40_000, rng)?.into();
        let x = Tensor::randn([6000, 32], rng)?;
        let data = Data {
            g,
            y: x.sum(1)?.gt(0)?.convert(DType::I64)?,
            x,
        };
        let mut net = Net::new(32, rng)?;
        data.train(&mut net, &mut Optimizer::adam(0.01).clip_norm(0.1), rng, 2)?;
        bits(&net)
    };
    assert!(on_threads(1, trained)? == on_threads(3, trained)?);
    Ok(())
}

#[test]
fn many_threads_on_one_model_graph_and_pool_neither_deadlock_nor_differ() -> Result<()> {
    // Large enough to be cut into pieces. Each use gets a new graph, so that the threads race to fill its caches.
    let start = || {
        let rng = &mut Rng::new(0);
        let g = power_law(3000, 20_000, rng)?.into();
        let x = Tensor::randn([3000, 16], rng)?;
        Ok::<_, sinew::Error>((
            Data {
                g,
                y: x.sum(1)?.gt(0)?.convert(DType::I64)?,
                x,
            },
            Net::new(16, rng)?,
        ))
    };
    let work = |(data, net): &(Data, Net)| {
        let logits = data.logits(net)?.to_vec::<f32>()?;
        let mut own = net.clone();
        data.train(&mut own, &mut Optimizer::adam(0.01), &mut Rng::new(1), 1)?;
        Ok::<_, sinew::Error>((logits, bits(&own)?))
    };
    let expected = work(&start()?)?;
    let shared = start()?;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(2)
        .build()
        .unwrap();
    std::thread::scope(|scope| {
        // The pool's own threads call too, and steal each other's calls while they wait for pieces.
        let pair = || pool.install(|| rayon::join(|| work(&shared), || work(&shared)));
        for caller in [(); 4].map(|()| scope.spawn(pair)) {
            let (first, second) = caller.join().unwrap();
            assert!(first? == expected && second? == expected);
        }
        Ok(())
    })
}

#[test]
fn a_negative_weighted_degree_is_an_error_in_a_compiled_and_stored_function_too() -> Result<()> {
    let conv = GcnConv::new(1, 1, &mut Rng::new(0))?;
    let x = Tensor::ones([3, 1], DType::F32)?;
    let forward =
        |g: &Topology, w: &Tensor| conv.forward_weighted(g, &x, w, &mut Context::inference());
    let g = topology_parameter("g", 3, "edges");
    let w = parameter("w", shape!["edges"]);
    let stored = Function::new("gcn", &[&g, &w], &[&forward(&g, &w)?])?.to_json()?;
    let compiled = Runtime::new().compile(&Function::from_json(&stored)?)?;

    let path = Topology::from_edges(3, [0, 1], [1, 2])?;
    let w = Tensor::new([1.0f32, 3.0])?;
    assert_close(
        "rows",
        &compiled.call(&[&path, &w])?[0],
        &forward(&path, &w)?,
        ROUNDING,
    );
    let error = compiled.call(&[&path, &(-w)?]).unwrap_err().to_string();
    assert!(
        error.contains("the weighted degree of node 2 is -2"),
        "{error}"
    );
    Ok(())
}

#[test]
fn a_model_with_an_embedding_norms_pooling_and_a_loss_compiles() -> Result<()> {
    let data = Data::karate()?;
    let rng = &mut Rng::new(0);
    let table = Embedding::new(34, 8, rng)?;
    let mut net = Net::new(8, rng)?;
    let norm = LayerNorm::new(2)?;
    let pool = AttentionPool::new(Mlp::new(&[2, 1], rng)?);
    data.train(&mut net, &mut Optimizer::adam(0.02), rng, 2)?;
    let forward = |g: &Topology, ids: &Tensor| {
        let cx = &mut Context::inference();
        let groups = Topology::from_groups(&(ids / 12)?, 3)?;
        let h = norm.forward_batch(&groups, &net.forward(g, &table.forward(ids, cx)?, cx)?, cx)?;
        pool.forward(&groups, &h, cx)? + loss::cross_entropy(&h, &((ids / 12)? - 1)?)
    };
    let g = topology_parameter("g", "nodes", "edges");
    let ids = typed_parameter("ids", DType::I64, shape!["nodes"]);
    let compiled =
        Runtime::new().compile(&Function::new("net", &[&g, &ids], &[&forward(&g, &ids)?])?)?;

    let ids = Tensor::arange(34)?;
    assert_close(
        "pooled",
        &compiled.call(&[&data.g, &ids])?[0],
        &forward(&data.g, &ids)?,
        ROUNDING,
    );
    assert!(
        compiled
            .call(&[&data.g, &(ids.eq(3)?.select(-1, &ids))?])
            .is_err()
    );
    Ok(())
}

#[test]
fn a_compiled_layer_runs_on_sampled_blocks() -> Result<()> {
    let data = Data::karate()?;
    let rng = &mut Rng::new(0);
    let net = Net::new(8, rng)?;
    let forward = |g: &Topology, x: &Tensor| {
        let cx = &mut Context::inference();
        let gcn = net.gcn.forward(g, x, cx)?;
        let sage = net.sage.forward(g, x, cx)?;
        Tensor::concat(
            &[
                gcn,
                sage,
                net.gat.forward(g, x, cx)?,
                net.gin.forward(g, x, cx)?,
            ],
            1,
        )
    };
    let g = bipartite_parameter("g", "sources", "seeds", "edges");
    let x = parameter("x", shape!["sources", 8]);
    let compiled =
        Runtime::new().compile(&Function::new("layers", &[&g, &x], &[&forward(&g, &x)?])?)?;
    let in_blocks = apply_in_blocks(&data.g.index()?, &data.x, 5, |g, x| {
        Ok(compiled.call(&[g, x])?.remove(0))
    })?;
    assert_close("rows", &in_blocks, &forward(&data.g, &data.x)?, ROUNDING);
    Ok(())
}

fn stored(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "stored", name]
        .iter()
        .collect()
}

/// The stored files hold a layer that began as `[1, 2]` and 3, after one step with these settings.
fn stored_training() -> Result<(Linear, Optimizer, Rng)> {
    let mut layer = Linear::new(2, 1, &mut Rng::new(0))?;
    let mut rng = Rng::new(5);
    let weights = [
        ("weight".into(), Tensor::new([[1.0f32, 2.0]])?),
        ("bias".into(), Tensor::new([3.0f32])?),
    ];
    layer.load_weights(&weights.into())?;
    let mut optimizer = Optimizer::sgd(0.5)
        .momentum(0.5)
        .weight_decay_of("bias", 0.25)
        .schedule(Schedule::step(1, 0.5));
    step(&mut layer, &mut optimizer, &mut rng)?;
    Ok((layer, optimizer, rng))
}

fn step(layer: &mut Linear, optimizer: &mut Optimizer, rng: &mut Rng) -> Result<Tensor> {
    optimizer.minimize(layer, rng, |layer, cx| {
        layer.forward(&Tensor::new([[1.0f32, -2.0]])?, cx)
    })
}

#[test]
fn stored_parameters_and_checkpoints_still_open() -> Result<()> {
    let (mut expected, mut optimizer, mut rng) = stored_training()?;
    let mut layer = Linear::new(2, 1, &mut Rng::new(1))?;
    layer.load_weights(&load::<BTreeMap<String, Tensor>>(stored(
        "parameters-1.sinew",
    ))?)?;
    assert_eq!(layer.weight().value().to_vec::<f32>()?, [0.5, 3.0]);

    let mut layer = Linear::new(2, 1, &mut Rng::new(1))?;
    let checkpoint = load::<Checkpoint>(stored("checkpoint-1.sinew"))?;
    let (mut resumed, mut resumed_rng) = checkpoint.restore(&mut layer)?;
    assert_eq!(
        (checkpoint.epoch(), resumed.rate(), &resumed_rng),
        (1, 0.25, &rng)
    );
    step(&mut layer, &mut resumed, &mut resumed_rng)?;
    step(&mut expected, &mut optimizer, &mut rng)?;
    assert_eq!(bits(&layer)?, bits(&expected)?);
    Ok(())
}
