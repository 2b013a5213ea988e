//! The input of a first layer, dense or sparse.

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::{SparseMatrix, Tensor};

mod sealed {
    use super::{Result, Rng, SparseMatrix, Tensor};

    #[derive(Debug)]
    pub enum Form<'a> {
        Dense(&'a Tensor),
        Sparse(&'a SparseMatrix),
    }

    pub trait Sealed {
        fn form(&self) -> Form<'_>;

        fn dropped(&self, rate: f64, rng: &mut Rng) -> Result<Self>
        where
            Self: Sized;
    }
}

pub(crate) use sealed::Form;

/// Rows of features: a [`Tensor`], or a [`SparseMatrix`] such as bags of words.
///
/// A layer that takes these multiplies sparse ones by its weight first, at the cost of their entries alone.
pub trait Features: sealed::Sealed {
    /// The features as a tensor. Sparse ones then cost their rows times their columns.
    fn to_dense(&self) -> Result<Tensor> {
        match self.form() {
            Form::Dense(x) => Ok(x.clone()),
            Form::Sparse(x) => x.to_dense(),
        }
    }
}

impl Features for Tensor {}

impl Features for SparseMatrix {}

impl sealed::Sealed for Tensor {
    fn form(&self) -> Form<'_> {
        Form::Dense(self)
    }

    fn dropped(&self, rate: f64, rng: &mut Rng) -> Result<Self> {
        self.dropout(rate, rng)
    }
}

impl sealed::Sealed for SparseMatrix {
    fn form(&self) -> Form<'_> {
        Form::Sparse(self)
    }

    fn dropped(&self, rate: f64, rng: &mut Rng) -> Result<Self> {
        self.dropout(rate, rng)
    }
}

/// Refuses what arithmetic would otherwise broadcast: anything but `[rows, width]`.
pub(crate) fn check_matrix(what: &str, x: &Tensor, width: usize) -> Result<()> {
    let fits = matches!(x.shape().dims(), [_, own] if own.size().is_none_or(|own| own == width));
    ensure!(
        fits,
        Shape,
        "{what} must be [rows, {width}], not {}",
        x.shape()
    );
    Ok(())
}

/// Refuses node features that are no matrix.
pub(crate) fn check_rank(x: &dyn Features) -> Result<()> {
    if let Form::Dense(x) = x.form() {
        ensure!(
            x.rank() == 2,
            Shape,
            "node features must be [nodes, width], not {}",
            x.shape()
        );
    }
    Ok(())
}
