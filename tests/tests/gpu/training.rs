//! Training loops as users write them.

use sinew::index::generate::power_law;
use sinew::io::read_npz;
use sinew::nn::{
    Checkpoint, Embedding, Features, GatConv, GcnConv, Linear, Optimizer, SageConv, loss, metrics,
};
use sinew::prelude::*;
use sinew::{Device, SparseMatrix};
use sinew_tests::oracle::{Tolerance, assert_close};

use crate::{on_device, reloaded};

const TOLERANCE: Tolerance = Tolerance {
    atol: 1e-4,
    rtol: 1e-4,
};

/// A layer that the library does not know.
struct Gated {
    key: Linear,
    query: Linear,
    value: Linear,
}

module!(Gated { key, query, value });

/// One of four layers, each of which is a module.
#[derive(Default)]
struct Layer {
    gcn: Option<GcnConv>,
    sage: Option<SageConv>,
    gat: Option<GatConv>,
    gated: Option<Gated>,
}

module!(Layer {
    gcn,
    sage,
    gat,
    gated
});

const KINDS: [&str; 4] = ["gcn", "sage", "gat", "gated"];

impl Layer {
    fn new(kind: &str, inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let mut layer = Self::default();
        match kind {
            "gcn" => layer.gcn = Some(GcnConv::new(inputs, outputs, rng)?),
            "sage" => layer.sage = Some(SageConv::new(inputs, outputs, rng)?),
            "gat" => layer.gat = Some(GatConv::new(inputs, outputs, 1, rng)?),
            _ => {
                let mut linear = || Linear::new(inputs, outputs, rng);
                layer.gated = Some(Gated {
                    key: linear()?,
                    query: linear()?,
                    value: linear()?,
                });
            }
        }
        Ok(layer)
    }

    fn forward(&self, g: &Topology, x: &impl Features, cx: &mut Context) -> Result<Tensor> {
        match self {
            Self {
                gcn: Some(conv), ..
            } => conv.forward(g, x, cx),
            Self {
                sage: Some(conv), ..
            } => conv.forward(g, x, cx),
            Self {
                gat: Some(conv), ..
            } => conv.forward(g, x, cx),
            _ => {
                let Gated { key, query, value } = self.gated.as_ref().unwrap();
                let gate =
                    (g.src(&query.forward(x, cx)?)? + g.dst(&key.forward(x, cx)?))?.sigmoid();
                g.mean(&(gate * g.src(&value.forward(x, cx)?)?)?)
            }
        }
    }
}

/// The test accuracy after a training in which nothing may be read back.
fn accuracy_on_cora(kind: &str, device: Device) -> Result<f64> {
    let arrays = read_npz(sinew_tests::data().join("pyg/cora.npz"))?;
    let x = SparseMatrix::from_dense(&arrays["x"])?.to_device(device)?;
    let g = Topology::from_edge_index(&arrays["edge_index"], &arrays["x"])?;
    let labels = |mask: &str| arrays[mask].select(&arrays["y"], -1);
    let rng = &mut Rng::new(0);
    let mut model = [
        Layer::new(kind, 1433, 16, rng)?,
        Layer::new(kind, 16, 7, rng)?,
    ];
    model.to_device(device)?;
    let forward = |[first, second]: &[Layer; 2], cx: &mut Context| {
        let h = first.forward(&g, &cx.dropout(&x, 0.5)?, cx)?.relu()?;
        second.forward(&g, &cx.dropout(&h, 0.5)?, cx)
    };
    let mut adam = Optimizer::adam(0.02).weight_decay(5e-4);
    let read_backs = device.read_backs();
    for _ in 0..25 {
        adam.minimize(&mut model, rng, |model, cx| {
            loss::cross_entropy(&forward(model, cx)?, &labels("train_mask")?)
        })?;
    }
    assert_eq!(device.read_backs(), read_backs, "{kind}");
    metrics::accuracy(
        &forward(&model, &mut Context::inference())?,
        &labels("test_mask")?,
    )
}

#[test]
#[ignore = "needs Cora in SINEW_DATA"]
fn four_layers_train_on_cora_to_the_cpus_accuracy_with_nothing_through_the_host() {
    on_device(|device| {
        for kind in KINDS {
            let got = accuracy_on_cora(kind, device)?;
            let want = accuracy_on_cora(kind, Device::CPU)?;
            println!("{kind}: {got} on {device}, and {want} on the cpu");
            assert!(
                want > 0.72 && (got - want).abs() <= 0.005,
                "{kind}: {got}, not {want}"
            );
        }
        assert_eq!(device.host_fallbacks(), 0);
        Ok(())
    });
}

#[test]
fn a_step_on_a_large_graph_allocates_nothing_of_edges_times_width() {
    let (nodes, width) = (500, 64);
    for kind in KINDS {
        on_device(|device| {
            let rng = &mut Rng::new(0);
            let g = Topology::from(power_law(nodes, 50_000, rng)?);
            let x = Tensor::randn([nodes, width], rng)?.to_device(device)?;
            let mut layer = Layer::new(kind, width, width, rng)?;
            layer.to_device(device)?;
            let step =
                |layer: &Layer, cx: &mut Context| layer.forward(&g, &x, cx)?.square()?.mean(..);
            Optimizer::adam(0.01).minimize(&mut layer, rng, step)?;
            device.wait()?;
            let messages = g.num_edges()? * width * 4;
            assert!(
                device.peak_bytes() < messages / 3,
                "{kind}: {} of {messages} bytes",
                device.peak_bytes()
            );
            assert_eq!(
                (device.host_fallbacks(), device.read_backs()),
                (0, 0),
                "{kind}"
            );
            Ok(())
        });
    }
}

type Tagger = (Embedding, Linear);

/// One clipped step, with a table that is updated by rows and a loss whose targets are checked.
fn step(model: &mut Tagger, adam: &mut Optimizer, rng: &mut Rng, target: f32) -> Result<Tensor> {
    adam.minimize(model, rng, |(table, head), cx| {
        let logits = head.forward(&table.forward(&Tensor::new([3, 1, 3])?, cx)?, cx)?;
        let targets = Tensor::new([[0.0], [1.0], [target]])?.to_device(logits.device())?;
        loss::binary_cross_entropy(&logits, &targets)
    })
}

fn tagger(device: Device) -> Result<(Tagger, Optimizer, Rng)> {
    let mut rng = Rng::new(0);
    let mut model = (
        Embedding::new(5, 4, &mut rng)?,
        Linear::new(4, 1, &mut rng)?,
    );
    model.to_device(device)?;
    Ok((model, Optimizer::sgd(0.5).momentum(0.9).clip_norm(0.1), rng))
}

#[test]
fn a_clipped_training_reads_nothing_back_and_resumes_on_the_other_device() {
    on_device(|device| {
        let train = |first: Device, second: Device| {
            let (mut model, mut optimizer, mut rng) = tagger(first)?;
            let read_backs = first.read_backs();
            (0..3).try_for_each(|_| step(&mut model, &mut optimizer, &mut rng, 1.0).map(drop))?;
            assert_eq!(first.read_backs(), read_backs);
            let saved = reloaded(&Checkpoint::new(&model, &optimizer, &rng))?;
            let mut model = tagger(second)?.0;
            let (mut optimizer, mut rng) = saved.restore(&mut model)?;
            step(&mut model, &mut optimizer, &mut rng, 1.0)?;
            assert!(
                model
                    .weights()
                    .values()
                    .all(|weight| weight.device() == second)
            );
            Ok::<_, sinew::Error>(model.weights())
        };
        let want = train(Device::CPU, Device::CPU)?;
        for got in [train(device, Device::CPU)?, train(Device::CPU, device)?] {
            want.iter()
                .for_each(|(name, want)| assert_close(name, &got[name], want, TOLERANCE));
        }
        assert_eq!(device.host_fallbacks(), 0);
        Ok(())
    });
}

#[test]
fn a_wrong_target_fails_the_next_read() {
    on_device(|device| {
        let (mut model, mut optimizer, mut rng) = tagger(device)?;
        let loss = step(&mut model, &mut optimizer, &mut rng, 2.0)?;
        let error = loss.to_scalar::<f32>().unwrap_err();
        assert!(error.to_string().contains("the target 2"), "{error}");
        Ok(())
    });
}

#[test]
fn huge_gradients_are_clipped_and_infinite_ones_move_no_weight_and_fail_the_next_read() {
    on_device(|device| {
        let rng = &mut Rng::new(0);
        let mut weight = sinew::nn::Parameter::zeros([2])?;
        weight.to_device(device)?;
        let mut sgd = Optimizer::sgd(1.0).clip_norm(5.0);
        let mut step = |weight: &mut sinew::nn::Parameter, slopes: [f32; 2]| {
            sgd.minimize(weight, rng, |weight, cx| {
                (cx.read(weight) * Tensor::new(slopes)?.to_device(device))?.sum(..)
            })
        };
        step(&mut weight, [3e30, 4e30])?;
        let clipped = Tensor::new([-3f32, -4.0])?;
        assert_close("clipped", &weight.value(), &clipped, TOLERANCE);
        let error = step(&mut weight, [1.0, f32::INFINITY])?
            .to_scalar::<f32>()
            .unwrap_err();
        assert!(error.to_string().contains("cannot be clipped"), "{error}");
        assert_close("unchanged", &weight.value(), &clipped, TOLERANCE);
        Ok(())
    });
}

#[test]
fn a_model_that_was_left_on_the_cpu_is_an_error() {
    on_device(|device| {
        let rng = &mut Rng::new(0);
        let x = Tensor::randn([3, 2], rng)?.to_device(device)?;
        let error = Linear::new(2, 2, rng)?
            .forward(&x, &mut Context::training(rng))
            .unwrap_err();
        assert!(error.to_string().contains("`to_device`"), "{error}");
        Ok(())
    });
}

#[test]
fn features_or_targets_that_were_left_on_the_cpu_are_errors_and_labels_are_not() {
    on_device(|device| {
        let rng = &mut Rng::new(0);
        let g = Topology::from_edges(3, [0, 1, 2], [1, 2, 0])?;
        let x = Tensor::randn([3, 2], rng)?;
        let moved = x.to_device(device)?;
        let mut errors = vec![loss::mse(&moved, &x).unwrap_err()];
        for kind in KINDS {
            let mut layer = Layer::new(kind, 2, 2, rng)?;
            layer.to_device(device)?;
            errors.push(
                layer
                    .forward(&g, &x, &mut Context::inference())
                    .unwrap_err(),
            );
        }
        for error in errors {
            assert!(error.to_string().contains("is on the cpu"), "{error}");
        }
        let labels = x.gt(0)?;
        let want = loss::binary_cross_entropy(&x, &labels)?;
        assert_close(
            "loss",
            &loss::binary_cross_entropy(&moved, &labels)?,
            &want,
            TOLERANCE,
        );
        Ok(())
    });
}
