//! The gradients that a backward pass returns.

use foldhash::HashMap;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use super::leaf_version;
use crate::tensor::Tensor;

/// Which tracked tensor or parameter a gradient belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GradientId(pub(super) u64);

#[derive(Clone, Debug)]
struct LeafGradient {
    id: GradientId,
    version: u64,
    gradient: Tensor,
}

/// A gradient for each tracked tensor and parameter that a result depends on.
///
/// ```
/// # use sinew_tensor::Tensor;
/// let used = Tensor::scalar(2.0f32)?.tracked()?;
/// let unused = Tensor::scalar(5.0f32)?.tracked()?;
/// let mut grads = (&used * 3)?.backward()?;
/// assert!(grads.get(&unused).is_none());
/// grads.insert(&used, grads.get(&used).unwrap().clamp(-1, 1)?)?;
/// assert_eq!(grads.get(&used).unwrap().to_scalar::<f32>()?, 1.0);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Gradients {
    entries: Vec<LeafGradient>,
    places: HashMap<GradientId, usize>,
}

impl Gradients {
    /// The gradient of a tracked tensor or a parameter, unless the result does not depend on it.
    pub fn get(&self, of: impl AsRef<Tensor>) -> Option<&Tensor> {
        stored_gradient(self, of.as_ref().gradient_id()?).map(|(gradient, _)| gradient)
    }

    /// Sets the gradient of a tracked tensor or a parameter, whose type and shape it must have.
    pub fn insert(&mut self, of: impl AsRef<Tensor>, gradient: Tensor) -> Result<()> {
        let of = of.as_ref();
        let Some((id, version)) = leaf_version(of) else {
            bail!(
                Input,
                "only a parameter, or a tensor from `tracked`, has a gradient of its own"
            )
        };
        ensure!(
            of.ty() == gradient.ty(),
            Shape,
            "the gradient is {}, not {}",
            gradient.ty(),
            of.ty()
        );
        match self.places.get(&id) {
            // The entry keeps its version: the new gradient was most likely computed from the old one, as in clipping.
            Some(&place) => self.entries[place].gradient = gradient.unlinked(),
            None => self.accumulate(id, version, gradient.unlinked())?,
        }
        Ok(())
    }

    /// Adds `other`'s gradients to these, as when a step covers several batches.
    pub fn add(&mut self, other: &Self) -> Result<()> {
        let mut sum = self.clone();
        other.entries.iter().try_for_each(|entry| {
            sum.accumulate(entry.id, entry.version, entry.gradient.clone())
        })?;
        *self = sum;
        Ok(())
    }

    /// Every gradient with its [`Tensor::gradient_id`], in an order that is the same in every run.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (GradientId, &Tensor)> {
        self.entries.iter().map(|entry| (entry.id, &entry.gradient))
    }

    /// These gradients with `change` applied to each. It must keep type and shape.
    pub fn map(&self, mut change: impl FnMut(&Tensor) -> Result<Tensor>) -> Result<Self> {
        let mut changed = self.clone();
        for LeafGradient { gradient, .. } in &mut changed.entries {
            let new = change(gradient)?;
            ensure!(
                new.ty() == gradient.ty(),
                Shape,
                "the gradient {} became {}",
                gradient.ty(),
                new.ty()
            );
            *gradient = new.unlinked();
        }
        Ok(changed)
    }

    /// The number of gradients.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn accumulate(
        &mut self,
        id: GradientId,
        version: u64,
        gradient: Tensor,
    ) -> Result<()> {
        if let Some(&place) = self.places.get(&id) {
            let entry = &mut self.entries[place];
            entry.gradient = (&entry.gradient + gradient)?.store()?;
            entry.version = entry.version.min(version);
        } else {
            self.places.insert(id, self.entries.len());
            self.entries.push(LeafGradient {
                id,
                version,
                gradient,
            });
        }
        Ok(())
    }
}

/// The gradient under `id`, and the version of the leaf that it was taken at.
pub fn stored_gradient(gradients: &Gradients, id: GradientId) -> Option<(&Tensor, u64)> {
    let entry = &gradients.entries[*gradients.places.get(&id)?];
    Some((&entry.gradient, entry.version))
}
