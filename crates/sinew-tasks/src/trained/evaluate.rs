//! Scoring a trained model on labelled data.

use sinew_formats::GraphData;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::DataColumn;

use super::Model;
use crate::batches::Inputs;
use crate::names::Part;
use crate::objective::{Examples, Labels, Split, counted_rows, labelled};
use crate::prepare::{Roles, column, digest};
use crate::report::Evaluation;
use crate::train::Generators;

impl Model {
    /// Scores the model on the labelled rows of `data`, or on one part of them.
    ///
    /// Of `roles`, a label and a split replace the model's. Without a split column, parts are drawn as in training,
    /// so that the training data gives the report's scores again. Links are always split, and `None` is the test part.
    ///
    /// # Errors
    /// If no row has a label that the model knows, and as [`embed`](Self::embed).
    pub fn evaluate(
        &self,
        data: &GraphData,
        roles: &Roles,
        part: Option<Part>,
    ) -> Result<Evaluation> {
        let mut warnings = Vec::new();
        let encoded = self.schema.encode(data, &self.settings, &mut warnings)?;
        let (examples, visible) = match self.label() {
            Some(label) => (
                self.labelled_rows(data, label, roles, part, &mut warnings)?,
                None,
            ),
            None => {
                let split = self.link_split(data, roles, &mut warnings)?;
                (
                    split.part(part.unwrap_or(Part::Test)).clone(),
                    split.visible_edges,
                )
            }
        };
        let inputs = Inputs::new(data, &encoded, visible.as_deref(), &self.settings)?;
        let outcomes = self.predictor(&inputs).outcomes(&self.target, &examples)?;
        self.target.evaluation(&outcomes, warnings)
    }

    fn link_split(
        &self,
        data: &GraphData,
        roles: &Roles,
        warnings: &mut Vec<String>,
    ) -> Result<Split> {
        roles.check_for_links()?;
        if !self.was_trained_on(data) {
            let risk = "the score is too high if the model was trained on some of its edges";
            warnings.push(format!(
                "this is not the training graph, so other edges are held out; {risk}"
            ));
        }
        self.split(data, &[], None, warnings)
    }

    fn labelled_rows(
        &self,
        data: &GraphData,
        own_label: &str,
        roles: &Roles,
        part: Option<Part>,
        warnings: &mut Vec<String>,
    ) -> Result<Examples> {
        let name = roles.label.as_deref().unwrap_or(own_label);
        let label = column(data, self.level(), name).map_err(|error| error.in_option("label"))?;
        let truth = self.target.truth(label)?;
        let examples = if let Some(part) = part {
            let column = self.split_column(data, roles)?;
            if column.is_none() && !self.was_trained_on(data) {
                let risk = "rows that the model was trained on may be in any part";
                warnings.push(format!(
                    "this is not the training graph, so it is split anew; {risk}"
                ));
            }
            self.split(data, &truth, column, warnings)?
                .part(part)
                .clone()
        } else {
            if self.was_trained_on(data) {
                warnings.push(
                    "this is the training graph, so any training rows in it flatter the score"
                        .into(),
                );
            }
            Examples::of_rows(labelled(&truth), &truth)
        };
        ensure!(
            examples.len() > 0,
            Input,
            "there is no row to score with a label in {name:?}"
        );
        self.check_classes(label, &examples, warnings)?;
        Ok(examples)
    }

    /// The column that `roles` names, or else the one that training used, or else the format's own.
    fn split_column<'a>(
        &self,
        data: &'a GraphData,
        roles: &Roles,
    ) -> Result<Option<&'a DataColumn>> {
        match (&roles.split, &self.source.split) {
            (None, Some(name)) => Roles::new().split(name).find_split(data, self.level()),
            _ => roles.find_split(data, self.level()),
        }
    }

    /// Splits as the training did.
    fn split(
        &self,
        data: &GraphData,
        truth: &[f64],
        split: Option<&DataColumn>,
        warnings: &mut Vec<String>,
    ) -> Result<Split> {
        let labels = Labels {
            target: &self.target,
            truth,
            split,
        };
        let rng = &mut Generators::new(self.source.seed).split;
        self.level().objective().split(data, &labels, rng, warnings)
    }

    fn was_trained_on(&self, data: &GraphData) -> bool {
        digest::of_structure(data) == self.source.structure
    }

    /// Counts the examples whose class the model does not know, and refuses if all are such.
    fn check_classes(
        &self,
        label: &DataColumn,
        examples: &Examples,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let classes = self.classes();
        let is_unknown = |truth: f64| !classes.is_empty() && truth == classes.len() as f64;
        let rows = examples.rows.iter().zip(&examples.truth);
        let mut unknown = rows.filter(|&(_, &truth)| is_unknown(truth));
        let Some((&first, _)) = unknown.next() else {
            return Ok(());
        };
        let count = 1 + unknown.count();
        let class = label.text(first as usize)?;
        ensure!(
            count < examples.len(),
            Input,
            "no label in {:?} is a class of the model: they are such as {class:?}, and its own such as {:?}",
            label.name(),
            classes[0]
        );
        let rows = counted_rows(count);
        warnings.push(format!(
            "{rows} of a class that the model does not know, such as {class:?}, counted as wrong"
        ));
        Ok(())
    }
}
