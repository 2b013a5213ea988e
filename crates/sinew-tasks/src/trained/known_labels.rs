//! The labels that a trained model reads as inputs: those of a node's neighbours, or of other edges.

use sinew_formats::GraphData;
use sinew_storage::Result;

use super::GraphModel;
use crate::batches::{Inputs, KnownLabels};
use crate::examples::{Examples, labelled};
use crate::names::{Level, Part};
use crate::prepare::Roles;

/// Which labels of the data the network may read.
#[derive(Clone, Copy)]
pub(super) enum Readable<'a> {
    /// For predicting: every label. The data need not have their columns.
    All,
    /// For scoring: those of the rows that were trained on, from the columns that these roles give.
    OfTraining(&'a Roles),
}

impl GraphModel {
    /// Adds the labels to `inputs` if the network reads any, and warns if there are none to read.
    pub(super) fn add_known_labels(
        &self,
        inputs: &mut Inputs,
        readable: Readable,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let data = inputs.data;
        let mut warn = |whose: &str| {
            warnings.push(format!(
                "the model reads the known labels of {whose} and finds none here, so it may do worse than in training"
            ));
        };
        if self.level() == Level::Edge {
            let known = self.readable_labels(data, readable)?;
            if known.len() == 0 {
                warn(match readable {
                    Readable::All => "other edges",
                    Readable::OfTraining(_) => "its training edges",
                });
            }
            inputs.add_history(&self.schema, &known)?;
        } else if self.settings.neighbour_labels && self.label().is_some() {
            let known = self.readable_labels(data, readable)?;
            inputs.labels = KnownLabels::new(data, &self.target, &self.schema.label_means, &known)?;
            if inputs.labels.as_ref().is_some_and(KnownLabels::is_empty) {
                warn("neighbours");
            }
        }
        Ok(())
    }

    fn readable_labels(&self, data: &GraphData, readable: Readable) -> Result<Examples> {
        let columns = match readable {
            Readable::OfTraining(roles) => self.label_columns(data, roles)?,
            Readable::All => match self.label_columns(data, &Roles::new()) {
                Ok(columns) => columns,
                Err(_) => return Ok(Examples::default()),
            },
        };
        let truth = self.target.truth(&columns)?;
        let num_labels = self.target.num_labels();
        let mut rows = labelled(&truth, num_labels);
        if let Readable::OfTraining(_) = readable {
            let parts = self.parts_in_training(data)?.unwrap_or_default();
            rows.retain(|&row| parts.get(row as usize) == Some(&Some(Part::Train)));
        }
        Ok(Examples::of_rows(rows, &truth, num_labels))
    }
}
