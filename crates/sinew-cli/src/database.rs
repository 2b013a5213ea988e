//! What both front ends do with a database: read it, make a question of their options, and query a model.

use std::path::{Path, PathBuf};

use sinew::database::{
    Database, ExampleTables, Question, is_database, is_generated_shop, parse_time, read_examples,
};
use sinew::io::{DataColumn, ReadOptions, read_ids};
use sinew::options::OptionValue;
use sinew::tasks::{Model, Query, QuestionOptions};
use sinew::{Error, ErrorKind, Remedy, Result};

use crate::{Flags, files};

/// A database, and any ready examples about it.
pub struct Tables {
    pub database: Database,
    pub examples: Option<ExampleTables>,
}

impl Tables {
    /// `read` gives the database. It fails if one of `outputs` is among the files that were read.
    pub fn open(
        read: impl FnOnce(&ReadOptions) -> Result<Database>,
        examples: Option<&Path>,
        options: &ReadOptions,
        outputs: &[&Path],
    ) -> Result<Self> {
        let options = &examples
            .into_iter()
            .fold(options.clone(), ReadOptions::without_examples);
        let database = read(options)?;
        let inputs = database.files().iter().map(PathBuf::as_path);
        files::check_outputs(outputs.iter().copied(), inputs)?;
        let examples = examples.map(|path| read_examples(path, options));
        Ok(Self {
            database,
            examples: examples.transpose()?,
        })
    }

    /// Gives `answer` the query about the ids in the table `only`, or all, at a time or else the latest.
    pub fn ask<T>(
        &self,
        model: &Model,
        at: Option<i64>,
        only: Option<&Path>,
        options: &ReadOptions,
        answer: impl FnOnce(&Query) -> Result<T>,
    ) -> Result<T> {
        let query = model.query(&self.database)?;
        let ids: Option<DataColumn> = only
            .map(|path| read_ids(path, &query.ids()?, options))
            .transpose()?;
        let query = at.into_iter().fold(query, Query::at);
        let query = ids.iter().fold(query, Query::only);
        answer(&self.examples.iter().fold(query, Query::examples))
    }
}

/// What the options of a training say about its question.
pub struct Asking<'a> {
    pub options: &'a Flags<QuestionOptions>,
    pub label: Option<&'a str>,
    pub has_split: bool,
    pub has_features: bool,
    pub has_examples: bool,
}

impl Asking<'_> {
    /// The question, if the options or the file or folder show that the data is a database.
    pub fn question_if_database(
        &self,
        data: Option<&Path>,
        reading: &ReadOptions,
    ) -> Result<Option<Question>> {
        let is_asked = self.has_examples || !self.options.over(QuestionOptions::new())?.is_empty();
        // Unrelated sheets are more likely lists of edges to choose from.
        let looks_like_one =
            |path| !files::extension(path).starts_with("xls") && is_database(path, reading);
        if !is_asked && !data.is_some_and(looks_like_one) {
            return Ok(None);
        }
        self.question(data.is_some_and(is_generated_shop)).map(Some)
    }

    /// The generated shop has a question of its own, where the options leave it open.
    pub fn question(&self, is_generated_shop: bool) -> Result<Question> {
        refuse_split(self.has_split)?;
        if self.has_features {
            let cause = "the columns of a database become features by their kind";
            let remedy = Remedy::set("ignore")
                .to("TABLE.COL")
                .purpose("to leave one out");
            return Err(Error::new(ErrorKind::Input, cause).with_remedy(remedy));
        }
        let mut defaults = QuestionOptions::new();
        if is_generated_shop {
            defaults = defaults.entity("customers");
            let is_about_customers = self
                .options
                .get("entity")
                .is_none_or(|it| *it == OptionValue::Text("customers".into()));
            if self.label.is_none() && is_about_customers {
                defaults = defaults.predict("count(orders) = 0").within("30d");
            }
        }
        self.options
            .over(defaults)?
            .question(self.label, self.has_examples)
    }
}

fn refuse_split(has_split: bool) -> Result<()> {
    if !has_split {
        return Ok(());
    }
    let remedy =
        Remedy::set("examples").purpose("with train, val and test tables, for a split of your own");
    let error = Error::new(ErrorKind::Input, "a database is split by time");
    Err(error.in_option("split").with_remedy(remedy))
}

/// Refuses a split, or another label than the model's own.
pub fn check_roles_to_score(model: &Model, label: Option<&str>, has_split: bool) -> Result<()> {
    if label.is_some() && label != model.label() {
        let advice = "a model of a database is scored on the label that it was trained on";
        return Err(Error::new(ErrorKind::Input, advice).in_option("label"));
    }
    refuse_split(has_split)
}

/// Refuses an option that is given although the model was trained on a graph.
pub fn refuse_for_graphs(has_examples: bool, at: Option<&str>) -> Result<()> {
    let option = match (has_examples, at) {
        (true, _) => "examples",
        (_, Some(_)) => "at",
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Input, "it is for a model of a database").in_option(option))
}

/// The option `at`, in Unix seconds.
pub fn time(at: Option<&str>) -> Result<Option<i64>> {
    at.map(parse_time)
        .transpose()
        .map_err(|it| it.in_option("at"))
}
