//! What `train`, `eval`, `predict` and `embed` share for databases.

use std::path::{Path, PathBuf};

use sinew::database::{
    Database, ExampleTables, Question, is_database, is_generated_shop, parse_time, read_database,
    read_examples,
};
use sinew::io::{DataColumn, ReadOptions, read_ids};
use sinew::options::OptionValue;
use sinew::tasks::{Model, Part, Query, QuestionOptions};
use sinew::{Error, ErrorKind, Result};

use crate::args::{LabelFlags, ModelAndData, Train};
use crate::console::Console;
use crate::files;

/// A database, and any ready examples about it.
pub struct Tables {
    pub database: Database,
    pub examples: Option<ExampleTables>,
}

impl Tables {
    /// Fails if one of `outputs` is among the files that were read.
    pub fn open(
        data: &Path,
        examples: Option<&Path>,
        options: &ReadOptions,
        outputs: &[&Path],
        console: &Console,
    ) -> Result<Self> {
        let options = &examples
            .into_iter()
            .fold(options.clone(), ReadOptions::without_examples);
        let database = read_database(data, options)?;
        let mut inputs = database.files().to_vec();
        inputs.extend(examples.into_iter().flat_map(files_at));
        files::check_outputs(outputs.iter().copied(), inputs.iter().map(PathBuf::as_path))?;
        console.warn(database.warnings());
        let examples = examples.map(|path| read_examples(path, options));
        Ok(Self {
            database,
            examples: examples.transpose()?,
        })
    }
}

/// A file, or the tables of examples in a folder.
fn files_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else {
        return vec![path.to_owned()];
    };
    let is_part = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split('.').next().unwrap_or_default();
        stem.parse::<Part>().is_ok()
    };
    entries
        .flatten()
        .map(|it| it.path())
        .filter(is_part)
        .collect()
}

/// The question of a training, if its data is a database.
pub fn question(args: &Train, options: &ReadOptions) -> Result<Option<Question>> {
    let label = args.labels.label.as_deref();
    let has_examples = args.examples.is_some();
    let given = args.question.over(QuestionOptions::new())?;
    // Unrelated sheets are more likely lists of edges to choose from.
    let is_workbook = files::extension(&args.data).starts_with("xls");
    if given.is_empty() && !has_examples && (is_workbook || !is_database(&args.data, options)) {
        return Ok(None);
    }
    refuse_split(&args.labels)?;
    if !args.features.is_empty() {
        let advice = "the columns of a database become features by their kind; --ignore TABLE.COL leaves one out";
        return Err(Error::new(ErrorKind::Input, advice));
    }
    let mut defaults = QuestionOptions::new();
    if is_generated_shop(&args.data) {
        defaults = defaults.entity("customers");
        let is_about_customers = args
            .question
            .get("entity")
            .is_none_or(|it| *it == OptionValue::Text("customers".into()));
        if label.is_none() && is_about_customers {
            defaults = defaults.predict("count(orders) = 0").within("30d");
        }
    }
    args.question
        .over(defaults)?
        .question(label, has_examples)
        .map(Some)
}

pub fn refuse_split(labels: &LabelFlags) -> Result<()> {
    let advice = "a database is split by time; for a split of your own, give --examples a folder with train, val and test tables";
    match labels.split {
        Some(_) => Err(Error::new(ErrorKind::Input, advice).in_option("split")),
        None => Ok(()),
    }
}

/// Refuses a flag that is given although the model was trained on a graph.
pub fn refuse_for_graphs(inputs: &ModelAndData, at: Option<&str>) -> Result<()> {
    let option = match (&inputs.examples, at) {
        (Some(_), _) => "examples",
        (_, Some(_)) => "at",
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Input, "it is for a model of a database").in_option(option))
}

/// The flags that say when to predict, and for whom.
#[derive(Clone, Copy, Default)]
pub struct Subjects<'a> {
    pub at: Option<&'a str>,
    pub only: Option<&'a Path>,
}

/// Reads the database as the model's own was read, and gives `answer` the query that the flags make.
pub fn ask<T>(
    inputs: &ModelAndData,
    model: &Model,
    Subjects { at, only }: Subjects,
    output: Option<&Path>,
    console: &Console,
    answer: impl FnOnce(&Query) -> Result<T>,
) -> Result<T> {
    let at = at
        .map(parse_time)
        .transpose()
        .map_err(|it| it.in_option("at"))?;
    let options = inputs.read.over(model.read_options())?;
    let tables = Tables::open(
        &inputs.data,
        inputs.examples.as_deref(),
        &options,
        output.as_slice(),
        console,
    )?;
    let query = model.query(&tables.database)?;
    let ids: Option<DataColumn> = only
        .map(|path| read_ids(path, &query.ids()?, &options))
        .transpose()?;
    let query = at.into_iter().fold(query, Query::at);
    let query = ids.iter().fold(query, Query::only);
    answer(&tables.examples.iter().fold(query, Query::examples))
}
