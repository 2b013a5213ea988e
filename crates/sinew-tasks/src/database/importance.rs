//! Which columns and keys of a database mattered to the network.

use sinew_nn::Context;
use sinew_storage::{Result, Rng};

use super::layout::{Provenance, Rows, Subgraphs, positions};
use super::predictor::Predictor;
use crate::examples::Examples;
use crate::names::InputKind;
use crate::prepare::Target;
use crate::report::Importance;

/// Each column or relation costs a pass over this many validation examples.
const MAX_EXAMPLES: usize = 2000;
const MAX_RANKED: usize = 300;
const MAX_COLUMNS: usize = 40;
const MAX_RELATIONS: usize = 16;

/// How much worse the metric gets when all inputs from one column, or through one key, are dealt among the rows at
/// random. The most important comes first.
pub fn importances(
    predictor: Predictor,
    target: &Target,
    valid: &Examples,
    rng: &mut Rng,
) -> Result<Vec<Importance>> {
    let Predictor {
        reader, settings, ..
    } = predictor;
    let examples = valid.evenly(if settings.top.is_some() {
        MAX_RANKED
    } else {
        MAX_EXAMPLES
    });
    let merit = |subgraphs: &Subgraphs| -> Result<Option<f64>> {
        let pass = predictor
            .network
            .entity
            .forward(subgraphs, &mut Context::inference())?;
        let outcomes = predictor.outcomes_of(&pass.output, target, &examples)?;
        target.tuned_merit(settings.metric, outcomes)
    };
    let subgraphs = reader.read(&examples);
    let Some(whole) = merit(&subgraphs)? else {
        return Ok(Vec::new());
    };

    let provenances = reader.layout.provenances(reader.data.coding);
    let inputs = reader.layout.input_provenances(&provenances);
    let mut importances = Vec::new();
    let mut measure =
        |kind, name: String, is_shuffled: &dyn Fn(&Provenance) -> bool| -> Result<()> {
            let mut changed = subgraphs.clone();
            for (rows, inputs) in changed.rows.iter_mut().zip(&inputs) {
                shuffle_columns(rows, &positions(inputs, is_shuffled), rng);
            }
            let value = whole - merit(&changed)?.unwrap_or(whole);
            importances.push(Importance { kind, name, value });
            Ok(())
        };
    // Inputs are in the order of how closely they go with the label, so a limit leaves out the least promising.
    let all = || inputs.iter().flatten();
    for column in first_different(all().filter_map(|it| it.column.as_ref()), MAX_COLUMNS) {
        measure(InputKind::NodeColumn, column.clone(), &|it| {
            it.column.as_ref() == Some(column)
        })?;
    }
    for key in first_different(all().flat_map(|it| &it.keys), MAX_RELATIONS) {
        let name = reader.data.coding.key_name(*key);
        measure(InputKind::Relation, name, &|it| it.keys.contains(key))?;
    }
    if all().any(|it| it.is_label) {
        measure(InputKind::NeighbourLabels, "earlier labels".into(), &|it| {
            it.is_label
        })?;
    }
    importances.sort_by(|a, b| b.value.total_cmp(&a.value));
    Ok(importances)
}

fn first_different<T: PartialEq>(values: impl Iterator<Item = T>, count: usize) -> Vec<T> {
    let mut different = Vec::new();
    for value in values {
        if different.len() < count && !different.contains(&value) {
            different.push(value);
        }
    }
    different
}

fn shuffle_columns(rows: &mut Rows, columns: &[u32], rng: &mut Rng) {
    if columns.is_empty() {
        return;
    }
    for row in (1..rows.count).rev() {
        let other = rng.below(row + 1);
        for &column in columns {
            let cell = |row: usize| row * rows.width + column as usize;
            rows.values.swap(cell(row), cell(other));
        }
    }
}
