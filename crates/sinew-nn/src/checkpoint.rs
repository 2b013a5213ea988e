//! All that training needs to go on later.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use crate::{Module, Optimizer};

/// A model's weights, its optimiser and the generator. Training resumed from it gives the same bits as training
/// straight through. Save it like any other value.
///
/// ```
/// # use sinew_nn::{Checkpoint, Linear, Optimizer};
/// # use sinew_storage::Rng;
/// let mut rng = Rng::new(0);
/// let mut model = Linear::new(3, 2, &mut rng)?;
/// let checkpoint = Checkpoint::new(&model, &Optimizer::adam(0.01), &rng).at_epoch(12);
///
/// let (optimizer, rng) = checkpoint.restore(&mut model)?;
/// assert_eq!((checkpoint.epoch(), optimizer.rate()), (12, 0.01));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Checkpoint")]
pub struct Checkpoint {
    weights: BTreeMap<String, Tensor>,
    optimizer: Optimizer,
    rng: Rng,
    epoch: usize,
}

impl Checkpoint {
    /// A snapshot of the three. It shares their tensors and copies none.
    pub fn new(model: &(impl Module + ?Sized), optimizer: &Optimizer, rng: &Rng) -> Self {
        Self {
            weights: model.weights(),
            optimizer: optimizer.clone(),
            rng: rng.clone(),
            epoch: 0,
        }
    }

    /// Notes how many epochs are done.
    #[must_use]
    pub fn at_epoch(self, epoch: usize) -> Self {
        Self { epoch, ..self }
    }

    /// The number given to [`Checkpoint::at_epoch`], or 0.
    pub fn epoch(&self) -> usize {
        self.epoch
    }

    /// The model's weights by name.
    pub fn weights(&self) -> &BTreeMap<String, Tensor> {
        &self.weights
    }

    /// Loads the weights into `model`, as [`Module::load_weights`] does, and returns the other two.
    pub fn restore(&self, model: &mut (impl Module + ?Sized)) -> Result<(Optimizer, Rng)> {
        model.load_weights(&self.weights)?;
        Ok((self.optimizer.clone(), self.rng.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::bits;
    use crate::{Embedding, Mlp, Schedule, loss};

    type Model = (Embedding, Mlp);

    fn model(rng: &mut Rng) -> Result<Model> {
        Ok((
            Embedding::new(20, 4, rng)?,
            Mlp::new(&[4, 8, 2], rng)?.with_batch_norm()?.dropout(0.3),
        ))
    }

    fn train(
        model: &mut Model,
        optimizer: &mut Optimizer,
        rng: &mut Rng,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            let ids = Tensor::new((0..6).map(|_| rng.below(20) as i64).collect::<Vec<_>>())?;
            optimizer.minimize(model, rng, |(table, mlp), cx| {
                loss::cross_entropy(&mlp.forward(&table.forward(&ids, cx)?, cx)?, &(&ids / 10)?)
            })?;
        }
        Ok(())
    }

    #[test]
    fn training_stopped_at_a_checkpoint_and_resumed_gives_the_same_bits() -> Result<()> {
        let adam = Optimizer::adam(0.05)
            .schedule(Schedule::cosine(10).warmup(2))
            .clip_norm(1.0);
        for mut optimizer in [
            adam,
            Optimizer::sgd(0.1).momentum(0.9),
            Optimizer::adagrad(0.1).weight_decay(0.1),
        ] {
            let mut rng = Rng::new(0);
            let mut straight = model(&mut rng)?;
            train(&mut straight, &mut optimizer, &mut rng, 4)?;
            // Kept while training goes on, which must not write into the tensors that it shares.
            let checkpoint = Checkpoint::new(&straight, &optimizer, &rng);
            train(&mut straight, &mut optimizer, &mut rng, 4)?;

            let checkpoint: Checkpoint =
                postcard::from_bytes(&postcard::to_stdvec(&checkpoint).unwrap()).unwrap();
            let mut resumed = model(&mut Rng::new(99))?;
            let (mut optimizer, mut rng) = checkpoint.restore(&mut resumed)?;
            assert_ne!(bits(&resumed), bits(&straight));
            train(&mut resumed, &mut optimizer, &mut rng, 4)?;
            assert_eq!(bits(&resumed), bits(&straight));
        }
        Ok(())
    }
}
