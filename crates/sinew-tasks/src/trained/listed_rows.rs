//! Predictions for a few rows of large data.

use sinew_formats::GraphData;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::DataColumn;

use super::{GraphModel, Predictions};
use crate::examples::Examples;
use crate::listed::rows_with_ids;
use crate::names::Level;

impl GraphModel {
    pub fn ids<'a>(&self, data: &'a GraphData) -> &'a DataColumn {
        self.level().objective().ids(data)
    }

    pub fn predict_only(&self, data: &GraphData, ids: &DataColumn) -> Result<Predictions> {
        self.check_predicts_rows()?;
        ensure!(
            self.level() != Level::Edge,
            Input,
            "this model labels edges, which have no ids to list"
        );
        let rows = Examples {
            rows: self.find_rows(data, ids)?,
            ..Examples::default()
        };
        let (mut inputs, findings) = self.inputs(data)?;
        inputs.reach = self.settings.architecture.reach(self.settings.layers);
        self.predictions(&inputs, Some(rows), findings)
    }

    /// An id may stand for several rows: nodes of two types or of several graphs, or a molecule that is listed twice.
    fn find_rows(&self, data: &GraphData, ids: &DataColumn) -> Result<Vec<u32>> {
        let predicted = self.rows_to_predict(data)?;
        let is_predicted = |row: &u32| {
            let rows = predicted.as_ref();
            rows.is_none_or(|it| it.rows.binary_search(row).is_ok())
        };
        let rows = (0u32..).zip(self.ids(data).texts()?);
        let candidates = rows.filter(|(row, _)| is_predicted(row)).map(Ok);
        rows_with_ids(ids, candidates, |id| {
            format!("the id {id:?} is not among those that the model predicts")
        })
    }
}
