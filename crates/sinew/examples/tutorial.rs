//! The program of docs/rust/tutorial.md: from an edge list to a trained, saved and served model.

use std::path::Path;

use sinew::function::{Function, Runtime, parameter, shape, topology_parameter};
use sinew::io::{ReadOptions, load, read_graphs, save};
use sinew::nn::{Linear, Optimizer, loss};
use sinew::prelude::*;

const CALLS: &str = "from,to
u1,u2\nu1,u3\nu2,u3\nu3,u4\nu4,u5\nu5,u1\nu5,u2
u6,u7\nu6,u8\nu7,u8\nu8,u9\nu9,u10\nu10,u6\nu10,u7\nu4,u9";

const USERS: &str = "user,usage,complaints,left
u1,0.2,0.9,1\nu2,0.1,0.7,1\nu3,0.3,0.8,1\nu4,0.6,0.4,1\nu5,0.5,0.5,
u6,0.9,0.1,0\nu7,0.8,0.2,0\nu8,0.7,0.1,0\nu9,0.4,0.6,0\nu10,0.5,0.5,";

struct Data {
    g: Topology,
    /// `[users, 2]`.
    x: Tensor,
    /// `[users]`: 1, 0, or NaN where the cell is blank.
    left: Tensor,
}

fn read(calls: &Path, users: &Path) -> Result<Data> {
    let data = read_graphs(calls, &ReadOptions::new().nodes(users))?;
    let column = |name| Tensor::new(data.nodes().column(name)?.numbers()?)?.convert(DType::F32);
    Ok(Data {
        g: data.index().with_reverse_edges()?.into_index().into(),
        x: Tensor::stack(&[column("usage")?, column("complaints")?], 1)?,
        left: column("left")?,
    })
}

struct GatedConv {
    key: Linear,
    query: Linear,
    value: Linear,
    own: Linear,
}

module!(GatedConv {
    key,
    query,
    value,
    own
});

impl GatedConv {
    fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let mut linear = || Linear::new(inputs, outputs, rng);
        Ok(Self {
            key: linear()?,
            query: linear()?,
            value: linear()?,
            own: linear()?,
        })
    }

    fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let gate =
            (g.src(&self.key.forward(x, cx)?)? + g.dst(&self.query.forward(x, cx)?))?.sigmoid()?;
        let messages = (gate * g.src(&self.value.forward(x, cx)?))?;
        g.mean(&messages)? + self.own.forward(x, cx)
    }
}

struct Net {
    conv: GatedConv,
    head: Linear,
}

module!(Net { conv, head });

impl Net {
    /// A logit for each user.
    fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let h = self.conv.forward(g, x, cx)?.relu()?;
        self.head.forward(&cx.dropout(&h, 0.1)?, cx)?.squeeze(1)
    }
}

fn train(data: &Data, rng: &mut Rng) -> Result<Net> {
    let mut net = Net {
        conv: GatedConv::new(2, 16, rng)?,
        head: Linear::new(16, 1, rng)?,
    };
    let mut adam = Optimizer::adam(0.02).weight_decay(0.01);
    for epoch in 1..=150 {
        let loss = adam.minimize(&mut net, rng, |net, cx| {
            loss::binary_cross_entropy(&net.forward(&data.g, &data.x, cx)?, &data.left)
        })?;
        if epoch % 50 == 0 {
            println!("epoch {epoch}: loss {:.3}", loss.to_scalar::<f32>()?);
        }
    }
    Ok(net)
}

fn export(net: &Net, path: &Path) -> Result<()> {
    let g = topology_parameter("graph", "users", "calls");
    let x = parameter("x", shape!["users", 2]);
    let chances = net.forward(&g, &x, &mut Context::inference())?.sigmoid()?;
    save(path, &Function::new("churn", &[&g, &x], &[&chances])?)
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let calls = folder.path().join("calls.csv");
    let users = folder.path().join("users.csv");
    let file = folder.path().join("churn.sinew");
    std::fs::write(&calls, CALLS)?;
    std::fs::write(&users, USERS)?;
    let data = read(&calls, &users)?;
    export(&train(&data, &mut Rng::new(0))?, &file)?;

    let model = Runtime::new().compile(&load(&file)?)?;
    let chances = model.call(&[&data.g, &data.x])?[0].to_vec::<f32>()?;
    println!(
        "chance of leaving: u5 {:.2}, u10 {:.2}",
        chances[4], chances[9]
    );
    assert!(chances[4] > 0.5 && chances[9] < 0.5);

    // A graph that the model has never seen: one more such user, called by two unhappy ones.
    let g = Topology::from_edges(3, [1, 2], [0, 0])?;
    let x = Tensor::new([[0.5f32, 0.5], [0.1, 0.9], [0.2, 0.8]])?;
    println!(
        "a new user: {:.2}",
        model.call(&[&g, &x])?[0].to_vec::<f32>()?[0]
    );
    Ok(())
}
