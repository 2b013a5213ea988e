//! Given the side of only the two leaders, predicts how the karate club split.

use sinew::index::generate::karate_club;
use sinew::nn::{GcnConv, Optimizer, loss, metrics};
use sinew::prelude::*;

fn main() -> Result<()> {
    let (club, sides) = karate_club();
    let g = Topology::from(club);
    let sides = Tensor::from_ids(sides)?;
    let x = Tensor::eye(34, DType::F32)?;
    let members = Tensor::arange(34)?;
    let known = members
        .eq(0)?
        .logical_or(members.eq(33))?
        .select(&sides, -1)?; // -1: no label

    let rng = &mut Rng::new(0);
    let mut model = [GcnConv::new(34, 16, rng)?, GcnConv::new(16, 2, rng)?];
    let forward = |[first, second]: &[GcnConv; 2], cx: &mut Context| {
        second.forward(&g, &first.forward(&g, &x, cx)?.relu()?, cx)
    };
    let mut adam = Optimizer::adam(0.01);
    for _ in 0..100 {
        adam.minimize(&mut model, rng, |model, cx| {
            loss::cross_entropy(&forward(model, cx)?, &known)
        })?;
    }
    let logits = forward(&model, &mut Context::inference())?;
    println!("accuracy {:.2}", metrics::accuracy(&logits, &sides)?);
    Ok(())
}
