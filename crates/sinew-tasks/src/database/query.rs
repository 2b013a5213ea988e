//! What a model says about a database.

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::internal::DatabaseExt;
use sinew_table::{DataColumn, Database, ExampleTables, format_time};

use super::history::{ClosedLabel, History, Windows};
use super::id_keys;
use super::items::Catalogue;
use super::labelled::{Labelled, unlabelled};
use super::layout::Reader;
use super::model::{DatabaseModel, Memory, Parts};
use super::predictor::Predictor;
use crate::examples::Examples;
use crate::listed::{cells_of, rows_with_ids};
use crate::names::Part;
use crate::objective::counted_rows;
use crate::prepare::{Findings, OutOfRange};
use crate::record::record;
use crate::report::Evaluation;
use crate::trained::{Embeddings, Predictions};

record! {
    /// The likeliest items of some entities: entity by entity, the best first.
    pub struct Recommendations {
        /// The id of each row's entity.
        sources: DataColumn => &DataColumn,
        /// The time of each row, if the examples were listed with their own.
        times: Option<DataColumn> => Option<&DataColumn>,
        /// The id of each row's item.
        targets: DataColumn => &DataColumn,
        /// The name of the table of the items.
        item_table: String => &str,
        /// The share of the entity's items in the window that is expected to fall to this one.
        scores: Vec<f32> => &[f32],
        /// The columns that are unlike those of training. If there is any, the scores cannot be trusted.
        out_of_range: Vec<OutOfRange> => &[OutOfRange],
        /// What the user should know.
        warnings: Vec<String> => &[String],
    }
}

/// A model with a database to apply it to, from [`Model::query`](crate::Model::query).
///
/// It is about every row of the entity that exists just after the last event, unless it is told otherwise. No result
/// depends on a row at or after its time, nor on which other entities are asked about.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query<'a> {
    model: &'a DatabaseModel,
    database: Database,
    at: Option<i64>,
    only: Option<&'a DataColumn>,
    examples: Option<&'a ExampleTables>,
}

impl<'a> Query<'a> {
    pub(crate) fn new(model: &'a DatabaseModel, database: &Database) -> Result<Self> {
        Ok(Self {
            model,
            database: database.for_question(model.question())?,
            at: None,
            only: None,
            examples: None,
        })
    }

    /// Predicts as of this time, in Unix seconds.
    pub fn at(self, time: i64) -> Self {
        let at = Some(time);
        Self { at, ..self }
    }

    /// Keeps to the entities with these ids, in their order and each once.
    pub fn only(self, ids: &'a DataColumn) -> Self {
        let only = Some(ids);
        Self { only, ..self }
    }

    /// Takes the entities and their times from these tables, row by row. To be evaluated they need labels too.
    pub fn examples(self, tables: &'a ExampleTables) -> Self {
        let examples = Some(tables);
        Self { examples, ..self }
    }

    /// The id of every row of the entity.
    pub fn ids(&self) -> Result<DataColumn> {
        Ok(self.database.table(self.model.question().entity())?.ids())
    }

    /// A class or a number for each example.
    ///
    /// # Errors
    /// If the model recommends, the database lacks something that the model reads, or an id is unknown.
    pub fn predict(&self) -> Result<Predictions> {
        let target = &self.model.target;
        ensure!(
            self.model.settings.top.is_none(),
            Input,
            "this model recommends, so it has no class or number"
        );
        let mut findings = Findings::default();
        let examples = self.subjects(&mut findings.warnings)?;
        let output = self.with_predictor(&mut findings, |it| it.outputs(&examples))?;
        let ids = cells_of(&self.ids()?, &examples.rows)?;
        Ok(Predictions::new(ids, None, target, &output, findings)?
            .with_times(self.times(&examples)))
    }

    /// The last hidden layer of each example.
    ///
    /// # Errors
    /// If the database lacks something that the model reads, or an id is unknown.
    pub fn embed(&self) -> Result<Embeddings> {
        let mut findings = Findings::default();
        let examples = self.subjects(&mut findings.warnings)?;
        Ok(Embeddings {
            values: self.with_predictor(&mut findings, |it| it.embeddings(&examples))?,
            ids: cells_of(&self.ids()?, &examples.rows)?,
            types: None,
            times: self.times(&examples),
            warnings: findings.warnings,
        })
    }

    /// The best items for each example, as many as the model's [`top`](crate::Model::with_top).
    ///
    /// # Errors
    /// If the model does not recommend, and as [`embed`](Self::embed).
    pub fn recommend(&self) -> Result<Recommendations> {
        let Memory { items, coding, .. } = &*self.model.memory;
        let Some((items, top)) = items.as_ref().zip(self.model.settings.top) else {
            let remedy = Remedy::set("predict").purpose("with a list, to train one that does");
            return Err(error!(Input, "this model does not recommend").with_remedy(remedy));
        };
        let mut findings = Findings::default();
        let examples = self.subjects(&mut findings.warnings)?;
        let lists = self.with_predictor(&mut findings, |it| {
            it.lists(&examples, &it.outputs(&examples)?, top)
        })?;
        let rows = lists
            .iter()
            .enumerate()
            .flat_map(|(at, list)| list.items.iter().map(move |_| at));
        let rows = examples.pick(rows);
        let (targets, scores): (Vec<u32>, _) =
            lists.into_iter().flat_map(|list| list.items).unzip();
        let item_table = coding.tables[items.layout.table()].name.clone();
        Ok(Recommendations {
            sources: cells_of(&self.ids()?, &rows.rows)?,
            times: self.times(&rows),
            targets: cells_of(&self.database.table(&item_table)?.ids(), &targets)?,
            item_table,
            scores,
            out_of_range: findings.out_of_range,
            warnings: findings.warnings,
        })
    }

    /// Scores the model on all labelled examples, or on one part of them.
    ///
    /// Examples that come in three tables keep their parts. Others are in the part that their time, or without times
    /// their id, was in when the model was trained. All that is later than that data is in the test part.
    ///
    /// # Errors
    /// If there is no labelled example, a time or some ids were set, and as [`embed`](Self::embed).
    pub fn evaluate(&self, part: Option<Part>) -> Result<Evaluation> {
        ensure!(
            self.at.is_none() && self.only.is_none(),
            Input,
            "an evaluation scores each labelled example at its own time, so it takes no time and no ids"
        );
        let DatabaseModel { target, memory, .. } = self.model;
        let labelled = self.labelled()?;
        let keys = self.keys()?;
        let is_in = |part, examples: &Examples, at: usize| {
            memory.parts.holds(
                part,
                keys[examples.rows[at] as usize],
                examples.times[at] as i64,
            )
        };
        let all = 0..labelled.all.len() as u32;
        let examples = match (part, self.examples, &labelled.parts) {
            (None, ..) => labelled.pick(all),
            (Some(part), Some(ExampleTables::Split { .. }), Some(parts)) => {
                labelled.pick(parts[part as usize].clone())
            }
            (Some(part), ..) => {
                labelled.pick(all.filter(|&at| is_in(part, &labelled.all, at as usize)))
            }
        };
        let place = part.map_or(String::new(), |part| format!(" in the {part} part"));
        ensure!(
            examples.len() > 0,
            Input,
            "there is no labelled example{place}"
        );

        let mut findings = Findings::default();
        let trained = (0..examples.len())
            .filter(|&at| is_in(Part::Train, &examples, at))
            .count();
        if trained > 0 && part != Some(Part::Train) {
            let all = counted_rows(examples.len());
            findings.warnings.push(format!("{trained} of the {all} are among those that the model was trained on, or as early, which flatters the score"));
        }
        let classes = target.classes().len();
        let unknown = examples
            .truth
            .iter()
            .filter(|&&it| classes > 0 && it == classes as f64)
            .count();
        ensure!(
            unknown < examples.len(),
            Input,
            "no label is a class of the model, such as {:?}",
            target.classes()[0]
        );
        if unknown > 0 {
            let rows = counted_rows(unknown);
            findings.warnings.push(format!(
                "{rows} of a class that the model does not know, counted as wrong"
            ));
        }
        let outcomes = self.with_predictor(&mut findings, |it| it.outcomes(target, &examples))?;
        target.evaluation(&outcomes, findings.warnings)
    }

    fn keys(&self) -> Result<Vec<u64>> {
        id_keys(self.database.table(self.model.question().entity())?)
    }

    fn labelled(&self) -> Result<Labelled> {
        let asked = self
            .model
            .question()
            .examples_to_score(&self.database, self.examples)?;
        Labelled::new(asked, self.model.target.clone())
    }

    /// The examples that were asked about.
    fn subjects(&self, warnings: &mut Vec<String>) -> Result<Examples> {
        let question = self.model.question();
        let mut asked = match (self.examples, self.at) {
            (Some(_), Some(_)) => {
                return Err(error!(Input, "each example has its own time").in_option("at"));
            }
            (Some(tables), None) => question.examples_listed(&self.database, tables)?,
            (None, at) => question.examples_at(&self.database, at)?,
        };
        warnings.append(&mut asked.warnings);
        let mut examples = unlabelled(asked.rows, &asked.times);
        if let Some(ids) = self.only {
            examples = self.listed(&examples, ids)?;
        }
        if let Parts::ByTime([_, (_, end), _]) = self.model.memory.parts
            && self.at.is_some_and(|at| at <= end)
        {
            warnings.push(format!(
                "the model was trained and chosen on examples up to {}, so it has seen what followed this time",
                format_time(end)
            ));
        }
        Ok(examples)
    }

    fn listed(&self, examples: &Examples, ids: &DataColumn) -> Result<Examples> {
        let known = self.ids()?;
        let entity = self.model.question().entity();
        let rows = examples.rows.iter().enumerate();
        let candidates = rows.map(|(at, &row)| Ok((at, known.text(row as usize)?)));
        let picked = rows_with_ids(ids, candidates, |id| {
            format!("no row of {entity:?} has the id {id:?} at the time that is asked about")
        })?;
        Ok(examples.pick(picked))
    }

    /// The times as text, if the examples were listed with their own.
    fn times(&self, examples: &Examples) -> Option<DataColumn> {
        let times = examples.times.iter().map(|&time| format_time(time as i64));
        self.examples.map(|_| DataColumn::from_texts("time", times))
    }

    /// The labels of ready examples: those that the model kept, and any that the listed examples hold.
    fn closed_labels(&self, keys: &[u64]) -> Result<Vec<ClosedLabel>> {
        let memory = &self.model.memory;
        let mut labels = Vec::new();
        if !memory.labels.is_empty() && self.examples.is_some_and(|it| it.has_column(&memory.label))
        {
            labels = self.labelled()?.closed_labels(keys);
        }
        labels.extend(&memory.labels);
        Ok(labels)
    }

    fn with_predictor<T>(
        &self,
        findings: &mut Findings,
        run: impl FnOnce(Predictor) -> Result<T>,
    ) -> Result<T> {
        let DatabaseModel {
            settings,
            network,
            memory,
            ..
        } = self.model;
        let data = memory.coding.encode(&self.database, findings)?;
        let windows = Windows::new(&self.database, &memory.question)?;
        let keys = self.keys()?;
        let history = History::new(windows.as_ref(), &self.closed_labels(&keys)?, &keys);
        let items = memory.items.as_ref().map(|items| {
            let table = &memory.coding.tables[items.layout.table()].name;
            let listed = self.database.position(table)?;
            let windows = windows
                .as_ref()
                .filter(|it| it.events.item_table == Some(listed));
            let windows = windows.ok_or_else(|| {
                error!(Input, "the question does not list rows of {table:?} here")
            })?;
            Catalogue::new(items, &data, windows, memory.layout.table())
        });
        let entity = data.tables[memory.layout.table()].table;
        ensure!(
            entity.num_rows() == keys.len(),
            Format,
            "the model's entity is not that of its question"
        );
        run(Predictor {
            network,
            reader: &Reader::new(&memory.layout, &data, &history, &settings.fanouts),
            catalogue: items.transpose()?.as_ref(),
            ranks: self.database.ranks(),
            settings,
        })
    }
}
