//! What boosted trees see of a database's examples.

use sinew_storage::Result;
use sinew_tensor::Tensor;

use super::layout::{Provenance, Reader, positions};
use crate::examples::Examples;
use crate::matrix::Matrix;
use crate::report::trees::TreeInputs;

/// The trees' columns: the summaries of the network without edges, and the others.
pub struct SummaryColumns<'a> {
    own: Reader<'a>,
    all: Reader<'a>,
    /// The positions of the summaries that `own` lacks.
    related: Vec<u32>,
}

impl<'a> SummaryColumns<'a> {
    pub fn new(own: Reader<'a>, all: Reader<'a>) -> Self {
        let has_labels = own.layout.labels.is_some();
        let provenances = all.layout.provenances(all.data.coding);
        let is_related = |it: &Provenance| !it.keys.is_empty() || (it.is_label && !has_labels);
        let related = positions(&all.layout.input_provenances(&provenances)[0], is_related);
        Self { own, all, related }
    }
}

impl TreeInputs for SummaryColumns<'_> {
    fn own(&self, examples: &Examples) -> Result<Tensor> {
        self.own.read(examples).rows[0].to_tensor()
    }

    fn neighbours(&self, examples: &Examples) -> Result<Tensor> {
        Matrix::Dense(self.all.read(examples).rows[0].to_tensor()?).dense_columns(&self.related)
    }
}
