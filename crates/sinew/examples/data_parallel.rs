//! A training loop of your own, on as many ranks as a launcher starts. Every number of them prints the same.
//!
//! ```sh
//! cargo run --release -p sinew --example data_parallel
//! cargo build --release -p sinew --example data_parallel --features mpi
//! mpirun -n 2 target/release/examples/data_parallel
//! ```

use sinew::distributed::Ranks;
use sinew::index::{GraphIndex, Ids, Loader, NeighbourSampler, generate};
use sinew::nn::{Optimizer, SageConv, loss};
use sinew::prelude::*;

const BATCHES_IN_STEP: usize = 4;

struct Net {
    first: SageConv,
    second: SageConv,
}

module!(Net { first, second });

impl Net {
    fn loss(
        &self,
        club: &GraphIndex,
        x: &Tensor,
        y: &Tensor,
        members: &Ids,
        cx: &mut Context,
    ) -> Result<Tensor> {
        // The context's generator is that of the batch, whichever rank runs it.
        let rng = cx.rng().expect("this is training");
        let sample = NeighbourSampler::new([5, 5]).sample(club, members, rng)?;
        let [outer, inner] = [0, 1].map(|hop| Topology::from(sample.blocks()[hop].index()));
        let x = x.gather(0, &Tensor::from_ids(sample.input_ids())?)?;
        let hidden = self.first.forward(&outer, &x, cx)?.relu()?;
        let logits = self.second.forward(&inner, &hidden, cx)?;
        loss::cross_entropy(&logits, &y.gather(0, &Tensor::from_ids(members)?)?)
    }
}

fn main() -> Result<()> {
    Ranks::launched(|ranks| {
        let (club, factions) = generate::karate_club();
        let rng = &mut Rng::new(0);
        let x = Tensor::randn([club.num_nodes(), 16], rng)?;
        let y = Tensor::from_ids(factions)?;
        let mut net = Net {
            first: SageConv::new(16, 16, rng)?,
            second: SageConv::new(16, 2, rng)?,
        };
        let mut optimizer = Optimizer::adam(0.01);
        let loader = Loader::new(0..club.num_nodes(), 4)?.shuffle(true);

        for epoch in 1..=30 {
            let batches = Vec::from_iter(loader.epoch(rng)?);
            let mut total = 0.0;
            for step in batches.chunks(BATCHES_IN_STEP) {
                // Each rank runs only its share of the step's batches.
                let loss =
                    optimizer.minimize_across(ranks, &mut net, rng, step, |net, members, cx| {
                        net.loss(&club, &x, &y, members, cx)
                    })?;
                total += loss.to_scalar::<f32>()? * step.len() as f32;
            }
            if ranks.is_first() && epoch % 10 == 0 {
                println!("epoch {epoch}: loss {}", total / batches.len() as f32);
            }
        }
        Ok(())
    })
}
