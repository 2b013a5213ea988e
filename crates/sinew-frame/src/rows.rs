//! A checked choice of rows.

use sinew_index::Ids;
use sinew_index::internal::checked_ids;
use sinew_storage::Result;
use sinew_tensor::{Combine, Tensor};

/// Rows that are known to exist, ready to be read or written in any number of tensors.
#[derive(Clone, Debug)]
pub struct RowSelection {
    ids: Ids,
    /// `None` stands for every row in order, which needs no gather.
    positions: Option<Tensor>,
}

impl RowSelection {
    /// Every one of `count` rows.
    pub fn all(count: usize) -> Self {
        Self {
            ids: (0..count).into(),
            positions: None,
        }
    }

    /// Some of `bound` rows; `what` is a singular noun for the error, such as "node".
    pub fn listed(ids: Ids, what: &str, bound: usize) -> Result<Self> {
        let positions = Some(Tensor::new(&*checked_ids(&ids, what, bound)?)?);
        Ok(Self { ids, positions })
    }

    /// The ids, in order.
    pub fn ids(&self) -> &Ids {
        &self.ids
    }

    /// How many rows there are.
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// Whether these were chosen by [`RowSelection::all`].
    pub fn is_all(&self) -> bool {
        self.positions.is_none()
    }

    /// Those of these rows that are at `places` in the list.
    pub fn pick(&self, places: &Self) -> Result<Self> {
        let Some(positions) = &self.positions else {
            return Ok(places.clone());
        };
        let positions = places.read(positions)?;
        Ok(Self {
            ids: Ids::try_from(&positions)?,
            positions: Some(positions),
        })
    }

    /// These rows of `tensor`.
    pub fn read(&self, tensor: &Tensor) -> Result<Tensor> {
        self.positions.as_ref().map_or_else(
            || Ok(tensor.clone()),
            |positions| tensor.gather(0, positions),
        )
    }

    /// Replaces these rows of `tensor`, in place if nothing else holds it.
    pub fn write(&self, tensor: &mut Tensor, values: &Tensor) -> Result<()> {
        match &self.positions {
            Some(positions) => tensor.scatter_in_place(0, positions, values, Combine::Replace)?,
            None => *tensor = values.clone(),
        }
        Ok(())
    }
}
