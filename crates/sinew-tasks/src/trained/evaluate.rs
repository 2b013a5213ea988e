//! Scoring a trained model on labelled data.

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::DataColumn;
use sinew_table::internal::{ColumnExt, Values};

use super::GraphModel;
use super::known_labels::Readable;
use crate::batches::Inputs;
use crate::examples::{Examples, labelled};
use crate::names::Part;
use crate::objective::{counted_rows, named_parts};
use crate::prepare::{Findings, Roles, column, columns};
use crate::report::Evaluation;

impl GraphModel {
    pub fn evaluate(
        &self,
        data: &GraphData,
        roles: &Roles,
        part: Option<Part>,
    ) -> Result<Evaluation> {
        let data = self.as_trained(data);
        let mut findings = Findings::default();
        let encoded = self.schema.encode(data, &self.settings, &mut findings)?;
        let mut warnings = findings.warnings;
        let (examples, visible) = match self.label() {
            Some(_) => (self.labelled_rows(data, roles, part, &mut warnings)?, None),
            None => {
                let part = part.unwrap_or(Part::Test);
                let split = self.link_split(data, roles, &mut warnings)?;
                ensure!(
                    split.part(part).len() > 0,
                    Input,
                    "no edge of this graph is in the {part} part, but for those that the model was trained on"
                );
                (split.part(part).clone(), split.visible_edges)
            }
        };
        let mut inputs = Inputs::new(data, &encoded, visible.as_deref(), &self.settings)?;
        self.add_known_labels(&mut inputs, Readable::OfTraining(roles), &mut warnings)?;
        let outcomes = self.predictor(&inputs).outcomes(&self.target, &examples)?;
        // A model of the first release does not know which class is the rarer.
        let mut target = self.target.clone();
        target.find_rarer_classes(&examples.truth);
        target.evaluation(&outcomes, warnings)
    }

    fn labelled_rows(
        &self,
        data: &GraphData,
        roles: &Roles,
        part: Option<Part>,
        warnings: &mut Vec<String>,
    ) -> Result<Examples> {
        let labels = self
            .label_columns(data, roles)
            .map_err(|error| error.in_option("label"))?;
        let name = labels[0].name();
        self.target.check_placeholders(&labels)?;
        let truth = self.target.truth(&labels)?;
        let rows = match part {
            Some(part) => self.rows_of_part(data, roles, &truth, part)?,
            None => labelled(&truth, labels.len()),
        };
        ensure!(
            !rows.is_empty(),
            Input,
            "there is no row to score with a label in {name:?}"
        );
        if part != Some(Part::Train) {
            self.check_for_training_rows(data, &rows, part, warnings)?;
        }
        let examples = Examples::of_rows(rows, &truth, labels.len());
        for (position, (target, label)) in self.target.each().zip(labels).enumerate() {
            check_classes(
                target.classes(),
                label,
                &examples.of_label(position),
                warnings,
            )?;
        }
        Ok(examples)
    }

    /// The column of each of its labels: those that `roles` lists, or else those of the same names.
    pub(super) fn label_columns<'a>(
        &self,
        data: &'a GraphData,
        roles: &Roles,
    ) -> Result<Vec<&'a DataColumn>> {
        let own = match self.target.several() {
            [] => Vec::from_iter(self.label()),
            several => several.iter().map(|(name, _)| &**name).collect(),
        };
        let Some(list) = &roles.label else {
            return own
                .iter()
                .map(|name| column(data, self.level(), name))
                .collect();
        };
        let given = columns(data, self.level(), list)?;
        ensure!(
            given.len() == own.len(),
            Input,
            "it must list as many columns as the model has labels: {}, not {}",
            own.len(),
            given.len()
        );
        for (column, own_name) in given.iter().zip(&own) {
            let name = column.name();
            ensure!(
                name == *own_name || !own.contains(&name),
                Input,
                "{name:?} stands in the place of the model's label {own_name:?}; keep their order"
            );
        }
        Ok(given)
    }

    /// The labelled rows of a part: those that a split column names, or else those that were in it in training.
    fn rows_of_part(
        &self,
        data: &GraphData,
        roles: &Roles,
        truth: &[f64],
        part: Part,
    ) -> Result<Vec<u32>> {
        if let Some(column) = self.split_column(data, roles)? {
            let mut parts = named_parts(column, truth, self.target.num_labels())?;
            // Without validation rows, training drew them from its own, and only the model knows which.
            if part == Part::Test
                || !parts[Part::Valid as usize].is_empty()
                || roles.split.is_some()
            {
                return Ok(std::mem::take(&mut parts[part as usize]));
            }
        }
        let name_a_split = Remedy::set("split").purpose("to name a column that gives the parts");
        let Some(parts) = self.parts_in_training(data)? else {
            let error = error!(
                Input,
                "the model is too old to know which rows were in the {part} part"
            );
            return Err(error.in_option("part").with_remedy(name_a_split));
        };
        if self.has_row_numbers_for_ids(data) && !self.was_trained_on(data) {
            let error = error!(
                Input,
                "the rows have no ids and the graph has changed since training, so those of the {part} part cannot be found"
            );
            return Err(error.in_option("part").with_remedy(name_a_split));
        }
        let mut rows = labelled(truth, self.target.num_labels());
        rows.retain(|&row| parts[row as usize] == Some(part));
        if rows.is_empty() {
            let error = error!(
                Input,
                "no labelled row has the id of one that was in the {part} part, so leave this out"
            );
            return Err(error.in_option("part").with_remedy(name_a_split));
        }
        Ok(rows)
    }

    /// The column that `roles` names, or else the one that training used. The format's own serves only a model that
    /// knows no better: one that was split at random has been trained on rows of every part of it.
    fn split_column<'a>(
        &self,
        data: &'a GraphData,
        roles: &Roles,
    ) -> Result<Option<&'a DataColumn>> {
        match (&roles.split, &self.source.split) {
            (None, Some(name)) => Ok(column(data, self.level(), name).ok()),
            (None, None) if self.source.membership.is_some() || self.was_trained_on(data) => {
                Ok(None)
            }
            _ => roles.find_split(data, self.level()),
        }
    }

    /// The part that each row of `data` was in, by its id. `None` if the model holds no ids.
    pub(super) fn parts_in_training(&self, data: &GraphData) -> Result<Option<Vec<Option<Part>>>> {
        let Some(membership) = &self.source.membership else {
            return Ok(None);
        };
        let keys = self.level().objective().row_keys(data)?;
        Ok(Some(
            keys.into_iter()
                .map(|key| membership.part_of(key))
                .collect(),
        ))
    }

    /// Training rows flatter a score. In a held-out part of the training graph they are an error. In another graph the
    /// same id may be another row, and without a part all rows were asked for, so there they get a warning.
    fn check_for_training_rows(
        &self,
        data: &GraphData,
        rows: &[u32],
        part: Option<Part>,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let is_training_graph = self.was_trained_on(data);
        let Some(parts) = self.parts_in_training(data)? else {
            if is_training_graph && part.is_none() {
                warnings.push(
                    "this is the training graph, so any training rows in it flatter the score"
                        .into(),
                );
            }
            return Ok(());
        };
        let trained = rows
            .iter()
            .filter(|&&row| parts[row as usize] == Some(Part::Train))
            .count();
        let share = format!("{trained} of the {}", counted_rows(rows.len()));
        match part {
            _ if trained == 0 => {}
            Some(part) if is_training_graph => {
                let error = error!(Input, "the model was trained on {share} that this split puts in the {part} part");
                return Err(error.in_option("split"));
            }
            _ if is_training_graph => warnings.push(format!(
                "this is the training graph: the model was trained on {share}, which flatters the score"
            )),
            _ => warnings.push(format!(
                "{share} have the ids of training rows; if they are the same rows, they flatter the score"
            )),
        }
        Ok(())
    }

    /// Whether the reader numbered the rows, as it does those of arrays. Such an id does not move with its row.
    fn has_row_numbers_for_ids(&self, data: &GraphData) -> bool {
        let ids = self.level().objective().ids(data);
        // Ids from a table are text, integers, or belong to edges with named ends.
        let Values::Numbers(numbers) = ids.values() else {
            return false;
        };
        data.end_names().is_none() && numbers.is_sorted_by(|a, b| a + 1.0 == *b)
    }

    pub(super) fn was_trained_on(&self, data: &GraphData) -> bool {
        data.structure_digest() == self.source.structure
    }
}

/// Counts the examples whose class the model does not know, and refuses if all are such.
fn check_classes(
    classes: &[String],
    label: &DataColumn,
    examples: &Examples,
    warnings: &mut Vec<String>,
) -> Result<()> {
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
