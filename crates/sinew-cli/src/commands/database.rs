//! What `train`, `eval`, `predict` and `embed` share for databases.

use std::path::Path;

use sinew::Result;
use sinew::database::{Question, read_database};
use sinew::distributed::Ranks;
use sinew::io::ReadOptions;
use sinew::tasks::{Model, Query};

use crate::args::{ModelAndData, Train};
use crate::console::Console;
use crate::database::{Asking, Tables, time};

/// Fails if one of `outputs` is among the files that were read.
pub fn open(
    data: &Path,
    examples: Option<&Path>,
    options: &ReadOptions,
    outputs: &[&Path],
    console: &Console,
) -> Result<Tables> {
    let tables = Tables::open(
        |options| read_database(data, options),
        examples,
        options,
        outputs,
    )?;
    console.warn(tables.database.warnings());
    Ok(tables)
}

/// The question of a training, if its data is a database.
pub fn question(args: &Train, options: &ReadOptions) -> Result<Option<Question>> {
    let asking = Asking {
        options: &args.question,
        label: args.labels.label.as_deref(),
        has_split: args.labels.split.is_some(),
        has_features: !args.features.is_empty(),
        has_examples: args.examples.is_some(),
    };
    asking.question_if_database(Some(&args.data), options)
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
    ranks: &Ranks,
    answer: impl FnOnce(&Query) -> Result<T>,
) -> Result<T> {
    let at = time(at)?;
    let options = inputs.read.over(model.read_options())?.across(ranks);
    let tables = open(
        &inputs.data,
        inputs.examples.as_deref(),
        &options,
        output.as_slice(),
        console,
    )?;
    tables.ask(model, at, only, &options, answer)
}
