//! One step's new values and moments, computed in few passes and only then written.

use sinew_storage::Result;
use sinew_tensor::internal::{sparse_rows, store_together};
use sinew_tensor::{Combine, Tensor};

use super::ParameterState;
use super::clip::Scale;
use super::rule::Hyperparameters;
use crate::Parameter;

/// Smaller parameters are joined end to end and updated as one, since copying them costs less than planning a pass
/// for each. On a device each copy would be a kernel, which costs as much as the update.
const MIN_ELEMENTS_ALONE: usize = 1 << 14;

/// A parameter's value and moments: the old ones until [`compute`] has run, and then the new.
pub(super) struct Update {
    /// The rows that these are of, unless they are whole.
    rows: Option<Tensor>,
    decay: f64,
    /// The number of this update, from 1.
    step: u64,
    gradient: Tensor,
    /// The value, and then the moments.
    tensors: Vec<Tensor>,
}

impl Update {
    pub(super) fn new(
        parameter: &Parameter,
        gradient: &Tensor,
        state: Option<&ParameterState>,
        settings: &Hyperparameters,
        name: &str,
    ) -> Result<Self> {
        let sparse = if parameter.is_updated_by_rows() {
            sparse_rows(gradient)?
        } else {
            None
        };
        let (rows, gradient) =
            sparse.map_or_else(|| (None, gradient.clone()), |(ids, rows)| (Some(ids), rows));
        let select = |whole: &Tensor| {
            rows.as_ref()
                .map_or_else(|| Ok(whole.clone()), |ids| whole.gather(0, ids))
        };
        let mut tensors = vec![select(&parameter.detached())?];
        for position in 0..settings.num_moments() {
            tensors.push(match state.and_then(|state| state.moments.get(position)) {
                Some(moment) => {
                    let fits = parameter.check_fits(moment);
                    fits.map_err(|error| {
                        error.context("the optimiser's state is from another model")
                    })?;
                    select(&parameter.placed(moment)?)?
                }
                None => tensors[0].zeros_like()?,
            });
        }
        let step = state.map_or(0, |state| state.steps).saturating_add(1);
        Ok(Self {
            rows,
            decay: settings.decay_of(name),
            step,
            gradient,
            tensors,
        })
    }

    fn len(&self) -> usize {
        self.gradient
            .sizes()
            .map_or(0, |sizes| sizes.iter().product())
    }

    fn can_join(&self, other: &Self) -> bool {
        let is_small = |update: &Self| {
            update.len() < MIN_ELEMENTS_ALONE && update.tensors[0].device().is_cpu()
        };
        let kind = |update: &Self| (update.decay, update.step, update.gradient.dtype());
        is_small(self) && is_small(other) && kind(self) == kind(other)
    }

    pub(super) fn apply(
        mut self,
        parameter: &mut Parameter,
        state: &mut ParameterState,
    ) -> Result<()> {
        state.steps = self.step;
        let value = self.tensors.remove(0);
        let Some(ids) = self.rows else {
            state.moments = self.tensors;
            return parameter.replace(&value);
        };
        for (position, rows) in self.tensors.iter().enumerate() {
            if position == state.moments.len() {
                state
                    .moments
                    .push(parameter.detached().zeros_like()?.store()?);
            }
            let moment = &mut state.moments[position];
            *moment = parameter.placed(moment)?;
            moment.scatter_in_place(0, &ids, rows, Combine::Replace)?;
        }
        parameter.write_rows(&ids, &value)
    }
}

/// Takes a step at `rate` in each of `updates`, with the gradients multiplied by `scale`.
pub(super) fn compute(
    updates: &mut [Update],
    settings: &Hyperparameters,
    rate: f64,
    scale: &Scale,
) -> Result<()> {
    let mut rest: Vec<&mut Update> = updates.iter_mut().collect();
    while let Some(first) = rest.pop() {
        let mut group: Vec<_> = rest.extract_if(.., |other| first.can_join(other)).collect();
        group.push(first);
        compute_joined(&mut group, settings, rate, scale)?;
    }
    Ok(())
}

/// One pass for the values and moments of all of `group`, which have the same decay, step and type.
fn compute_joined(
    group: &mut [&mut Update],
    settings: &Hyperparameters,
    rate: f64,
    scale: &Scale,
) -> Result<()> {
    let join = |part: &dyn Fn(&Update) -> &Tensor| {
        let lists = group
            .iter()
            .map(|update| part(update).flatten(0))
            .collect::<Result<Vec<_>>>()?;
        if let [only] = &lists[..] {
            Ok(only.clone())
        } else {
            Tensor::concat(&lists, 0)
        }
    };
    let gradient = scale.apply(join(&|update| &update.gradient)?)?;
    let positions = 0..group[0].tensors.len();
    let old = positions
        .map(|position| join(&|update| &update.tensors[position]))
        .collect::<Result<Vec<_>>>()?;
    let mut joined = old.clone();
    let (value, moments) = joined.split_first_mut().expect("an update has a value");
    *value = settings.update(
        group[0].decay,
        rate,
        group[0].step,
        value.clone(),
        gradient,
        moments,
    )?;
    let checked = joined
        .into_iter()
        .zip(old)
        .map(|(new, old)| scale.if_valid(new, &old));
    let mut joined = checked.collect::<Result<Vec<_>>>()?;
    store_together(&mut joined)?;
    let mut end = 0;
    for update in group {
        let start = end;
        end += update.len();
        for (tensor, all) in update.tensors.iter_mut().zip(&joined) {
            *tensor = all.slice(0, start..end)?.reshape_like(&update.gradient)?;
        }
    }
    Ok(())
}
