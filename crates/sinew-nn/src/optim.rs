//! Changing parameters by their gradients.

pub(crate) mod accumulate;
pub(crate) mod clip;
mod rule;
pub(crate) mod schedule;
#[cfg(test)]
mod tests;
mod update;

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use sinew_storage::internal::ensure;
use sinew_storage::{Error, Result, Rng};
use sinew_tensor::internal::into_gradients;
use sinew_tensor::{Gradients, Tensor};

use self::clip::Scale;
use self::rule::{Hyperparameters, Method};
use self::schedule::Schedule;
use self::update::Update;
use crate::{Context, Module, Parameter};

/// SGD, Adam, AdamW or Adagrad, with PyTorch's formulas and defaults.
///
/// It keeps its state by parameter name, so it serves one model, and can be saved. A setting that is out of
/// range, or that the method lacks, is an error at the first step.
///
/// ```
/// # use sinew_nn::{Linear, Optimizer, loss};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let rng = &mut Rng::new(0);
/// let x = Tensor::new([[0.0f32], [1.0]])?;
/// let y = Tensor::new([[1.0f32], [3.0]])?;
/// let mut line = Linear::new(1, 1, rng)?;
/// let mut optimizer = Optimizer::sgd(0.3).momentum(0.5);
/// for _ in 0..100 {
///     optimizer.minimize(&mut line, rng, |line, cx| loss::mse(&line.forward(&x, cx)?, &y))?;
/// }
/// assert!((line.weight().value().to_scalar::<f32>()? - 2.0).abs() < 1e-3);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Optimizer")]
pub struct Optimizer {
    #[serde(deserialize_with = "Hyperparameters::deserialize_checked")]
    settings: Hyperparameters,
    steps: usize,
    states: BTreeMap<String, ParameterState>,
}

/// What is remembered of one parameter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename = "State")]
struct ParameterState {
    steps: u64,
    /// Running sums or averages, each shaped as the parameter.
    moments: Vec<Tensor>,
}

impl Optimizer {
    fn new(method: Method, rate: f64) -> Self {
        Self {
            settings: Hyperparameters::new(method, rate),
            steps: 0,
            states: BTreeMap::new(),
        }
    }

    /// Gradient descent, without momentum until it is set.
    pub fn sgd(rate: f64) -> Self {
        Self::new(Method::Sgd, rate)
    }

    /// Adam (Kingma and Ba, 2015), with betas of 0.9 and 0.999 and an ε of 10⁻⁸.
    pub fn adam(rate: f64) -> Self {
        Self::new(Method::Adam, rate)
    }

    /// Adam whose weight decay, 0.01 until it is set, shrinks the weights directly (Loshchilov and Hutter, 2019).
    pub fn adamw(rate: f64) -> Self {
        Self::new(Method::AdamW, rate).weight_decay(0.01)
    }

    /// Adagrad (Duchi, Hazan and Singer, 2011), with an ε of 10⁻¹⁰.
    pub fn adagrad(rate: f64) -> Self {
        Self::new(Method::Adagrad, rate)
    }

    /// Adds `decay` times each parameter to its gradient; but see [`Optimizer::adamw`].
    #[must_use]
    pub fn weight_decay(mut self, decay: f64) -> Self {
        self.settings.weight_decay = decay;
        self
    }

    /// Sets another weight decay for one parameter or one part of the model, by name: `conv1` covers
    /// `conv1.bias`. The last call that covers a parameter wins.
    #[must_use]
    pub fn weight_decay_of(mut self, name: &str, decay: f64) -> Self {
        self.settings.decays.push((name.to_owned(), decay));
        self
    }

    /// Sets SGD's momentum.
    #[must_use]
    pub fn momentum(mut self, momentum: f64) -> Self {
        self.settings.momentum = Some(momentum);
        self.settings.nesterov = false;
        self
    }

    /// Sets SGD's momentum, in Nesterov's form.
    #[must_use]
    pub fn nesterov(mut self, momentum: f64) -> Self {
        self.settings.momentum = Some(momentum);
        self.settings.nesterov = true;
        self
    }

    /// Sets how slowly Adam's averages of the gradient and of its square move.
    #[must_use]
    pub fn betas(mut self, first: f64, second: f64) -> Self {
        self.settings.betas = Some([first, second]);
        self
    }

    /// Sets the ε that Adam and Adagrad add to their divisor.
    #[must_use]
    pub fn epsilon(mut self, epsilon: f64) -> Self {
        self.settings.epsilon = Some(epsilon);
        self
    }

    /// Scales the model's gradients down in each step, so that their joint norm is at most `limit`.
    #[must_use]
    pub fn clip_norm(mut self, limit: f64) -> Self {
        self.settings.clip_norm = Some(limit);
        self
    }

    /// Varies the rate with the number of steps taken.
    #[must_use]
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.settings.schedule = schedule;
        self
    }

    /// The learning rate of the next step.
    pub fn rate(&self) -> f64 {
        self.settings.rate * self.settings.schedule.factor(self.steps)
    }

    /// Sets the learning rate, which a schedule then scales. This is for a rate that follows a validation score.
    ///
    /// ```
    /// # use sinew_nn::Optimizer;
    /// let mut adam = Optimizer::adam(0.5);
    /// adam.set_rate(adam.rate() / 2.0);
    /// assert_eq!(adam.rate(), 0.25);
    /// ```
    pub fn set_rate(&mut self, rate: f64) {
        self.settings.rate = rate;
    }

    /// The number of steps taken.
    pub fn num_steps(&self) -> usize {
        self.steps
    }

    /// One whole training step: computes `loss` in a training [`Context`], and takes a [step](Optimizer::step) on
    /// its gradients. Returns the loss before the step.
    ///
    /// It frees each value of the forward pass after its last use, so it needs less memory than `backward` and
    /// `step` do.
    pub fn minimize<M: Module + ?Sized>(
        &mut self,
        model: &mut M,
        rng: &mut Rng,
        loss: impl FnOnce(&M, &mut Context) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let mut advanced = rng.clone();
        let mut cx = Context::training(&mut advanced);
        let (value, gradients) = gradients_of(loss(model, &mut cx)?)?;
        self.step(model, &gradients, &cx)?;
        *rng = advanced;
        Ok(value)
    }

    /// Moves each trainable parameter of `model` that has a gradient, and keeps the running statistics that the
    /// forward pass left in `cx`.
    ///
    /// A parameter may go unused. It is an error if none has a gradient, if a gradient is from before the last step,
    /// or if a parameter that has never had one was read with [`Parameter::value`] since `cx` was made. After an
    /// error, the model and the optimiser are unchanged.
    ///
    /// ```
    /// # use sinew_nn::{Context, Optimizer, Parameter};
    /// # use sinew_storage::Rng;
    /// let mut weight = Parameter::zeros([1])?;
    /// let cx = Context::training(&mut Rng::new(0));
    /// let grads = (cx.read(&weight) * 4)?.backward()?;
    /// Optimizer::sgd(0.5).step(&mut weight, &grads, &cx)?;
    /// assert_eq!(weight.value().to_scalar::<f32>()?, -2.0);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn step(
        &mut self,
        model: &mut (impl Module + ?Sized),
        gradients: &Gradients,
        cx: &Context,
    ) -> Result<()> {
        self.move_parameters(model.parameters_mut(), gradients, cx)
    }

    fn move_parameters(
        &mut self,
        parameters: Vec<(String, &mut Parameter)>,
        gradients: &Gradients,
        cx: &Context,
    ) -> Result<()> {
        self.settings.check()?;
        self.settings
            .check_names(parameters.iter().map(|(name, _)| name.as_str()))?;
        let mut moving = Vec::with_capacity(parameters.len());
        let mut set_by_pass = Vec::new();
        for (name, parameter) in parameters {
            let named = |error: Error| error.context(&name);
            if let Some(value) = cx.lasting_value(parameter).map_err(named)? {
                set_by_pass.push((parameter, value));
            } else if let Some(gradient) = self
                .gradient_of(&name, parameter, gradients, cx)
                .map_err(named)?
            {
                moving.push((name, parameter, gradient));
            }
        }
        ensure!(
            !moving.is_empty(),
            Input,
            "no parameter of the model has a gradient; was the context for training, and the loss from this model \
             and not from a clone?"
        );

        // Every update is computed before any is written, so that a failure changes nothing.
        let scale = self.clipping_factor(&moving)?;
        let mut updates = Vec::with_capacity(moving.len());
        for (name, parameter, gradient) in &moving {
            let update = Update::new(
                parameter,
                gradient,
                self.states.get(name),
                &self.settings,
                name,
            );
            updates.push(update.map_err(|error| error.context(name))?);
        }
        update::compute(&mut updates, &self.settings, self.rate(), &scale)?;
        for ((name, parameter, _), update) in moving.into_iter().zip(updates) {
            update.apply(parameter, self.states.entry(name).or_default())?;
        }
        for (parameter, value) in set_by_pass {
            parameter.replace(&value)?;
        }
        self.steps = self.steps.saturating_add(1);
        Ok(())
    }

    /// The gradient to step by, if there is one. Refuses the mistakes that would spoil training unnoticed.
    fn gradient_of<'a>(
        &self,
        name: &str,
        parameter: &Parameter,
        gradients: &'a Gradients,
        cx: &Context,
    ) -> Result<Option<&'a Tensor>> {
        let gradient = parameter.fresh_gradient(gradients)?;
        let has_trained = gradient.is_some() || self.states.contains_key(name);
        ensure!(
            has_trained || !cx.was_bypassed_for(parameter),
            Input,
            "this trainable parameter was read with `value()`, so it would never train; read it with `cx.read`, \
             or freeze it with `set_trainable(false)`"
        );
        ensure!(
            gradient.is_none() || !parameter.has_lost_tie(),
            Input,
            "this is a clone of a tied parameter, and so no longer tied; call `tied` for each use, and copy a \
             model that has tied weights with `clone_with_ties`"
        );
        Ok(gradient)
    }

    /// What to scale the gradients by, to keep their joint norm within the limit. Tied weights count once.
    fn clipping_factor(&self, moving: &[(String, &mut Parameter, &Tensor)]) -> Result<Scale> {
        let Some(limit) = self.settings.clip_norm else {
            return Ok(Scale::Number(1.0));
        };
        let mut seen = HashSet::new();
        let distinct = moving
            .iter()
            .filter(|(_, parameter, _)| seen.insert(parameter.id()));
        Scale::clipping(
            &Vec::from_iter(distinct.map(|(_, _, gradient)| *gradient)),
            limit,
        )
    }
}

/// The value of a loss, and its gradients.
fn gradients_of(loss: Tensor) -> Result<(Tensor, Gradients)> {
    let value = loss.detach().store()?;
    // The tape ends here, so that the step is alone with the parameters and can write rows in place. If there is no
    // tape, the step can best say why.
    let gradients = if loss.is_tracked() {
        into_gradients(loss)?
    } else {
        Gradients::default()
    };
    Ok((value, gradients))
}
