//! The input of a first layer, dense or sparse.

use sinew_index::IntoIds;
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

/// Features that are dense or sparse, so that the node types of one graph can have either.
///
/// ```
/// # use sinew_index::ByName;
/// # use sinew_nn::{FeatureMatrix, Features};
/// # use sinew_tensor::{SparseMatrix, Tensor};
/// let words = SparseMatrix::from_entries(3, 1000, [0, 2], [17, 940], &Tensor::new([1f32, 1.0])?)?;
/// let x: ByName<FeatureMatrix> = [("paper", words.into()), ("author", Tensor::new([[0.5f32]])?.into())].into();
/// assert_eq!(x.get("paper")?.gather_rows([2, 2])?.to_dense()?.shape(), [2, 1000]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub enum FeatureMatrix {
    /// `[rows, width]`.
    Dense(Tensor),
    /// Such as bags of words.
    Sparse(SparseMatrix),
}

impl FeatureMatrix {
    /// The rows `ids`, which may repeat, in that order.
    pub fn gather_rows(&self, ids: impl IntoIds) -> Result<Self> {
        match self {
            Self::Dense(x) => x
                .gather(0, &Tensor::from_ids(&ids.into_ids()?)?)
                .map(Self::Dense),
            Self::Sparse(x) => x.gather_rows(ids).map(Self::Sparse),
        }
    }
}

impl From<Tensor> for FeatureMatrix {
    fn from(x: Tensor) -> Self {
        Self::Dense(x)
    }
}

impl From<SparseMatrix> for FeatureMatrix {
    fn from(x: SparseMatrix) -> Self {
        Self::Sparse(x)
    }
}

impl Features for FeatureMatrix {}

impl sealed::Sealed for FeatureMatrix {
    fn form(&self) -> Form<'_> {
        match self {
            Self::Dense(x) => Form::Dense(x),
            Self::Sparse(x) => Form::Sparse(x),
        }
    }

    fn dropped(&self, rate: f64, rng: &mut Rng) -> Result<Self> {
        match self {
            Self::Dense(x) => x.dropout(rate, rng).map(Self::Dense),
            Self::Sparse(x) => x.dropout(rate, rng).map(Self::Sparse),
        }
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
