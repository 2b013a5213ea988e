//! One step from the gradients of several batches, which several ranks may compute.
//!
//! Floats do not add associatively, so a reduction that follows the ranks would give each number of them its own model.
//! Here one rank adds up each parameter's gradients, in the order of the batches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sinew_collective::Ranks;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Result, Rng};
use sinew_tensor::internal::{from_sparse_rows, sparse_rows};
use sinew_tensor::{Gradients, Tensor};

use super::{Optimizer, gradients_of};
use crate::{Context, Module, Parameter};

impl Optimizer {
    /// As [`minimize`](Self::minimize), for the mean loss of several `batches`, which the `ranks` take in turn.
    ///
    /// Every rank makes this call with the same batches and generator, and ends with the same model. Its bits do not
    /// depend on the number of ranks. One rank alone accumulates the gradients, in the memory of a single batch.
    ///
    /// The first step starts from the weights of rank 0. Running statistics are those of the first batch.
    ///
    /// ```
    /// # use sinew_collective::Ranks;
    /// # use sinew_nn::{Linear, Optimizer, loss};
    /// # use sinew_storage::Rng;
    /// # use sinew_tensor::Tensor;
    /// let train = |ranks: &Ranks| {
    ///     let rng = &mut Rng::new(0);
    ///     let mut line = Linear::new(1, 1, rng)?;
    ///     Optimizer::sgd(0.1).minimize_across(ranks, &mut line, rng, &[1.0f32, 2.0, 3.0], |line, &x, cx| {
    ///         loss::mse(&line.forward(&Tensor::new([[x]])?, cx)?, &Tensor::new([[2.0 * x]])?)
    ///     })?;
    ///     line.weight().value().to_scalar::<f32>()
    /// };
    /// assert_eq!(Ranks::in_process(2, train)?, [train(&Ranks::alone())?; 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn minimize_across<M: Module + ?Sized, B>(
        &mut self,
        ranks: &Ranks,
        model: &mut M,
        rng: &mut Rng,
        batches: &[B],
        mut loss: impl FnMut(&M, &B, &mut Context) -> Result<Tensor>,
    ) -> Result<Tensor> {
        ensure!(!batches.is_empty(), Input, "a step needs a batch");
        let mut advanced = rng.clone();
        let weight = 1.0 / batches.len() as f64;
        let mut sum = GradientSum::new(ranks, self, model)?;
        for turn in batches.chunks(ranks.size()) {
            let contexts = turn.iter().map(|_| Context::training(&mut advanced));
            let own = turn.iter().zip(Vec::from_iter(contexts)).nth(ranks.rank());
            let pass = own.map(|(batch, mut cx)| -> Result<_> {
                let loss = loss(model, batch, &mut cx)?;
                Ok(ForwardPass { loss, cx, weight })
            });
            sum.add_turn(model, pass.transpose()?)?;
        }
        let loss = sum.step(self, model)?;
        *rng = advanced;
        Ok(loss)
    }
}

/// The forward pass of one batch.
#[derive(Debug)]
pub struct ForwardPass {
    /// Its loss.
    pub loss: Tensor,
    /// The context that it ran in.
    pub cx: Context,
    /// Its share of the step's loss.
    pub weight: f64,
}

/// The gradients of the batches of one step so far.
#[derive(Debug)]
pub struct GradientSum {
    ranks: Ranks,
    /// Of the parameters that this rank adds up.
    sums: BTreeMap<String, Gradient>,
    loss: Option<Tensor>,
    /// That of the step's first batch, on the rank that ran it.
    first_context: Option<Context>,
}

/// What one batch gives one rank to add up.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Contribution {
    loss: Option<Tensor>,
    gradients: Vec<(String, Gradient)>,
}

impl GradientSum {
    /// Before the optimiser's first step, this gives every rank the weights of rank 0.
    pub fn new(
        ranks: &Ranks,
        optimizer: &Optimizer,
        model: &mut (impl Module + ?Sized),
    ) -> Result<Self> {
        if optimizer.steps == 0 && ranks.size() > 1 {
            let weights = ranks.broadcast(|| {
                let parameters = model.parameters().into_iter();
                let weights = parameters.map(|(name, parameter)| (name, parameter.detached()));
                Ok(BTreeMap::from_iter(weights))
            })?;
            model.load_weights(&weights)?;
        }
        Ok(Self {
            ranks: ranks.clone(),
            sums: BTreeMap::new(),
            loss: None,
            first_context: None,
        })
    }

    /// Adds a batch from each rank, in their order. In the last turn of a step, the last ranks may have none.
    pub fn add_turn(
        &mut self,
        model: &(impl Module + ?Sized),
        own: Option<ForwardPass>,
    ) -> Result<()> {
        let parameters = model.parameters();
        let mut outgoing = vec![Contribution::default(); self.ranks.size()];
        if let Some(ForwardPass { loss, cx, weight }) = own {
            let loss = if weight == 1.0 {
                loss
            } else {
                (loss * weight)?
            };
            let (loss, gradients) = gradients_of(loss)?;
            for contribution in &mut outgoing {
                contribution.loss = Some(loss.clone());
            }
            let adders = (0..self.ranks.size()).cycle();
            for ((name, parameter), adder) in parameters.iter().zip(adders) {
                if let Some(gradient) = parameter.fresh_gradient(&gradients)? {
                    let gradient = Gradient::of(parameter, gradient)?;
                    outgoing[adder].gradients.push((name.clone(), gradient));
                }
            }
            if self.ranks.is_first() {
                self.first_context.get_or_insert(cx);
            }
        }

        let parameters = BTreeMap::from_iter(parameters);
        for Contribution { loss, gradients } in self.ranks.all_to_all(outgoing)? {
            self.loss = match (self.loss.take(), loss) {
                (Some(sum), Some(loss)) => Some((loss.to_device(sum.device())? + sum)?.store()?),
                (sum, loss) => sum.or(loss),
            };
            for (name, gradient) in gradients {
                let sum = match self.sums.remove(&name) {
                    Some(sum) => sum.plus(gradient, find(&parameters, &name)?)?,
                    None => gradient,
                };
                self.sums.insert(name, sum);
            }
        }
        Ok(())
    }

    /// Takes the step on every rank, and returns its loss.
    pub fn step(
        self,
        optimizer: &mut Optimizer,
        model: &mut (impl Module + ?Sized),
    ) -> Result<Tensor> {
        let parameters = BTreeMap::from_iter(model.parameters());
        let mut statistics = Vec::new();
        if let Some(cx) = &self.first_context {
            for (name, parameter) in &parameters {
                statistics.extend(cx.lasting_value(parameter)?.map(|it| (name.clone(), it)));
            }
        }
        let mut cx = self.first_context.unwrap_or_else(Context::inference);
        let mut gradients = Gradients::default();
        for (sums, statistics) in self.ranks.all_gather((self.sums, statistics))? {
            for (name, sum) in sums {
                let parameter = find(&parameters, &name)?;
                gradients.insert(parameter, sum.into_tensor(parameter)?)?;
            }
            for (name, value) in statistics {
                cx.update(find(&parameters, &name)?, value)?;
            }
        }
        optimizer.step(model, &gradients, &cx)?;
        Ok(self.loss.expect("a step with gradients has had a batch"))
    }
}

fn find<'a>(parameters: &BTreeMap<String, &'a Parameter>, name: &str) -> Result<&'a Parameter> {
    let found = parameters.get(name).copied();
    found.ok_or_else(|| error!(Input, "only some ranks' models have the parameter {name:?}"))
}

/// A parameter's gradient, in the form in which it is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Gradient {
    Dense(Tensor),
    /// Zero but for some rows, as an embedding's is. An id may repeat.
    Rows {
        ids: Tensor,
        rows: Tensor,
    },
}

impl Gradient {
    fn of(parameter: &Parameter, gradient: &Tensor) -> Result<Self> {
        if parameter.is_updated_by_rows()
            && let Some((ids, rows)) = sparse_rows(gradient)?
        {
            return Ok(Self::Rows { ids, rows });
        }
        Ok(Self::Dense(gradient.clone()))
    }

    fn plus(self, other: Self, parameter: &Parameter) -> Result<Self> {
        let device = parameter.as_ref().device();
        Ok(match (self, other) {
            (
                Self::Rows { ids, rows },
                Self::Rows {
                    ids: more_ids,
                    rows: more_rows,
                },
            ) => {
                let rows = [rows.to_device(device)?, more_rows.to_device(device)?];
                Self::Rows {
                    ids: Tensor::concat(&[ids, more_ids], 0)?.store()?,
                    rows: Tensor::concat(&rows, 0)?.store()?,
                }
            }
            (sum, other) => {
                Self::Dense((sum.into_tensor(parameter)? + other.into_tensor(parameter)?)?.store()?)
            }
        })
    }

    /// On the parameter's device.
    fn into_tensor(self, parameter: &Parameter) -> Result<Tensor> {
        let like = parameter.detached();
        match self {
            Self::Dense(dense) => dense.to_device(like.device()),
            Self::Rows { ids, rows } => {
                from_sparse_rows(&like, &ids, &rows.to_device(like.device())?)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BatchNorm, Embedding, Linear, module};

    /// It has a sparse gradient, running statistics, dropout, and a layer that only some batches use.
    struct Net {
        table: Embedding,
        norm: BatchNorm,
        rare: Linear,
    }

    module!(Net { table, norm, rare });

    const BATCHES: [[i64; 3]; 5] = [[0, 1, 1], [4, 1, 2], [7, 0, 3], [2, 2, 5], [7, 1, 0]];

    impl Net {
        fn new(seed: u64) -> Result<Self> {
            let rng = &mut Rng::new(seed);
            Ok(Self {
                table: Embedding::new(9, 4, rng)?,
                norm: BatchNorm::new(4)?,
                rare: Linear::new(4, 4, rng)?,
            })
        }

        fn loss(&self, ids: &[i64; 3], dropout: f64, cx: &mut Context) -> Result<Tensor> {
            let rows = self.table.forward(&Tensor::new(*ids)?, cx)?;
            let mut x = (self.norm.forward(&rows, cx)? + rows)?;
            if ids[0] == 7 {
                x = self.rare.forward(&x, cx)?;
            }
            cx.dropout(&x, dropout)?.sigmoid()?.mean(..)
        }

        fn values(&self) -> Result<Vec<f32>> {
            let weights = self.weights().into_values();
            let values = weights.map(|it| it.convert(sinew_storage::DType::F32)?.to_vec::<f32>());
            Ok(values.collect::<Result<Vec<_>>>()?.concat())
        }
    }

    fn trained(ranks: &Ranks) -> Result<Vec<f32>> {
        // Only the weights of rank 0 count.
        let mut net = Net::new(ranks.rank() as u64)?;
        let mut adam = Optimizer::adam(0.1).weight_decay(0.1);
        let rng = &mut Rng::new(5);
        for batches in [&BATCHES[..], &BATCHES[..2], &BATCHES[2..]] {
            adam.minimize_across(ranks, &mut net, rng, batches, |net, ids, cx| {
                net.loss(ids, 0.3, cx)
            })?;
        }
        net.values()
    }

    #[test]
    fn any_number_of_ranks_gives_every_rank_the_same_bits() -> Result<()> {
        let alone = trained(&Ranks::alone())?;
        for size in [2, 3, 4, 7] {
            assert_eq!(Ranks::in_process(size, trained)?, vec![alone.clone(); size]);
        }
        // Row 8 is in no batch, so not even weight decay moves it.
        let untrained = Net::new(0)?.values()?;
        assert_eq!(alone.last_chunk::<4>(), untrained.last_chunk::<4>());
        assert_ne!(alone, untrained);
        Ok(())
    }

    #[test]
    fn the_step_is_that_of_the_mean_loss() -> Result<()> {
        let rng = &mut Rng::new(0);
        let mut accumulated = Net::new(0)?;
        let loss = |net: &Net, ids: &_, cx: &mut _| net.loss(ids, 0.0, cx);
        let ranks = &Ranks::alone();
        let found =
            Optimizer::sgd(1.0).minimize_across(ranks, &mut accumulated, rng, &BATCHES, loss)?;
        let mut at_once = Net::new(0)?;
        let wanted = Optimizer::sgd(1.0).minimize(&mut at_once, rng, |net, cx| {
            let losses = BATCHES.iter().map(|ids| loss(net, ids, cx));
            Tensor::stack(&losses.collect::<Result<Vec<_>>>()?, 0)?.mean(..)
        })?;
        assert!((found - wanted)?.abs()?.to_scalar::<f32>()? < 1e-6);
        for ((name, a), (_, b)) in accumulated
            .parameters()
            .into_iter()
            .zip(at_once.parameters())
        {
            if a.is_trainable() {
                let gap = (a.value() - b.value())?.abs()?.max(..)?;
                assert!(gap.to_scalar::<f32>()? < 1e-6, "{name}");
            }
        }
        Ok(())
    }
}
