//! Predictions for a few rows of large data.

use std::collections::{HashMap, HashSet};

use sinew_formats::GraphData;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::DataColumn;
use sinew_table::internal::excerpt;

use super::{GraphModel, Predictions};
use crate::names::Level;
use crate::objective::Examples;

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
        let mut rows_of_id: HashMap<_, _> = ids.texts()?.map(|id| (id, Vec::new())).collect();
        let predicted = self.rows_to_predict(data)?;
        for (row, id) in (0u32..).zip(self.ids(data).texts()?) {
            if let Some(rows) = rows_of_id.get_mut(&id)
                && predicted
                    .as_ref()
                    .is_none_or(|it| it.rows.binary_search(&row).is_ok())
            {
                rows.push(row);
            }
        }
        let mut seen = HashSet::new();
        let mut rows = Vec::new();
        for (position, id) in ids.texts()?.enumerate() {
            let found = &rows_of_id[&id];
            if found.is_empty() {
                let id = excerpt(&id);
                let cause = format!("the id {id:?} is not among those that the model predicts");
                return Err(ids.error_at(position, cause));
            }
            if seen.insert(id) {
                rows.extend(found);
            }
        }
        Ok(rows)
    }
}
