//! What the tables leave open, and the lines of a schema that would settle it.

use std::fmt;

use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy};

use super::naming::Words;
use super::schema_file::{heading, time_line};
use super::{Database, DatabaseTable, RowTime};
use crate::words::listed;

/// Something about a table that only the schema can settle. It displays as a sentence with the choices.
#[derive(Clone, Debug, PartialEq)]
pub struct Ambiguity {
    table: String,
    problem: String,
    choices: Vec<(String, String)>,
    entities: Vec<String>,
}

impl Ambiguity {
    pub(super) fn new(table: &str, problem: String, choices: Vec<(String, String)>) -> Self {
        Self {
            table: table.to_owned(),
            problem,
            choices,
            entities: Vec::new(),
        }
    }

    /// The table.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// What is open.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The lines of a schema file that would settle it, each with when to choose it.
    pub fn choices(&self) -> &[(String, String)] {
        &self.choices
    }

    /// If there are any, it matters only to questions about the future of these tables' rows.
    pub fn entities(&self) -> &[String] {
        &self.entities
    }

    pub(crate) fn to_error(&self) -> Error {
        error!(Input, "{self}").with_remedy(Remedy::set("schema").purpose("with that file"))
    }
}

impl fmt::Display for Ambiguity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let choices = self
            .choices
            .iter()
            .map(|(line, meaning)| format!("`{line}` {meaning}"));
        let choices = Vec::from_iter(choices).join(", or ");
        let heading = heading(&self.table);
        write!(
            f,
            "{}. Under {heading} in a schema file, write {choices}",
            self.problem
        )
    }
}

impl Database {
    /// What stays open. No question can be asked until those that concern it are settled.
    pub fn ambiguities(&self) -> Vec<Ambiguity> {
        let mut entities = vec![Vec::new(); self.tables.len()];
        for (entity, table) in self.tables.iter().enumerate() {
            for dependent in self.undated_dependents(entity) {
                entities[dependent].push(table.name.clone());
            }
        }
        let undated = self.tables.iter().zip(entities);
        let undated = undated
            .filter(|(table, entities)| !entities.is_empty() && !self.has_ambiguous_time(table));
        let undated = undated.map(|(table, entities)| self.undated(table, entities));
        self.ambiguities.iter().cloned().chain(undated).collect()
    }

    fn has_ambiguous_time(&self, table: &DatabaseTable) -> bool {
        let none = time_line(&RowTime::None);
        let mut own = self.ambiguities.iter().filter(|it| it.table == table.name);
        own.any(|it| it.choices.iter().any(|(line, _)| *line == none))
    }

    /// The ambiguities that stand in the way of every question.
    pub(crate) fn general_ambiguities(&self) -> &[Ambiguity] {
        &self.ambiguities
    }

    /// Those that stand in the way of a question about the future of `entity`.
    pub(crate) fn ambiguities_about(&self, entity: usize) -> Vec<Ambiguity> {
        let undated =
            |at: usize| self.undated(&self.tables[at], vec![self.tables[entity].name.clone()]);
        self.undated_dependents(entity)
            .into_iter()
            .map(undated)
            .collect()
    }

    /// The tables that hang off `entity` or its rows, and have no time but what they would take from those.
    fn undated_dependents(&self, entity: usize) -> Vec<usize> {
        let owned = self.leading_to(entity);
        let is_open = |&at: &usize| {
            let table = &self.tables[at];
            let is_dated = match &table.time {
                RowTime::Column(_) => true,
                RowTime::From(keys) => {
                    let mut sources = table
                        .references
                        .iter()
                        .filter(|key| keys.contains(&key.name));
                    sources.any(|key| !owned[key.target])
                }
                RowTime::None => false,
            };
            at != entity && owned[at] && !is_dated && !table.time_is_declared
        };
        (0..self.tables.len()).filter(is_open).collect()
    }

    /// For each table, whether it is `target` or its foreign keys lead there.
    fn leading_to(&self, target: usize) -> Vec<bool> {
        let mut referrers = vec![Vec::new(); self.tables.len()];
        for (at, table) in self.tables.iter().enumerate() {
            table
                .references
                .iter()
                .for_each(|key| referrers[key.target].push(at));
        }
        let mut leads = vec![false; self.tables.len()];
        let mut pending = vec![target];
        while let Some(table) = pending.pop() {
            if !std::mem::replace(&mut leads[table], true) {
                pending.extend(&referrers[table]);
            }
        }
        leads
    }

    fn undated(&self, table: &DatabaseTable, entities: Vec<String>) -> Ambiguity {
        let mut choices = Vec::new();
        for date in table
            .dates
            .iter()
            .filter(|it| !Words::of_column(&it.name).is_birth())
        {
            let line = time_line(&RowTime::Column(date.name.clone()));
            choices.push((
                line,
                "if they are written then, hiding those in which it is blank".into(),
            ));
        }
        for key in &table.references {
            let target = &self.tables[key.target];
            if target.times.is_some() && !target.is_virtual && target.name != table.name {
                let line = time_line(&RowTime::From(vec![key.name.clone()]));
                choices.push((
                    line,
                    format!("if each was written with its row of {:?}", key.table),
                ));
            }
        }
        choices.push((
            time_line(&RowTime::None),
            "if they have always been known".into(),
        ));
        choices.push((
            "ignore = true".into(),
            "if they may have been written later".into(),
        ));
        let problem = format!(
            "the rows of {:?} have no time of their own, so they may give away the future of {}",
            table.name,
            listed(&entities, "or")
        );
        Ambiguity {
            entities,
            ..Ambiguity::new(&table.name, problem, choices)
        }
    }
}
