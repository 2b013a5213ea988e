//! Predicting straight from a database.
//!
//! An example is a row of the entity's table at a time. `joins` says which rows it sees, `walk` reads those that are
//! earlier, and `screening` chooses the summaries of them that the `network` gets beside the latest rows.

mod asking;
mod coding;
mod experiment;
mod grouped;
mod history;
mod importance;
mod items;
mod joins;
mod labelled;
mod layout;
mod leaks;
mod model;
mod network;
mod predictor;
mod query;
mod recipes;
mod screening;
mod tree_columns;
mod walk;

use std::time::Instant;

use sinew_storage::Result;
use sinew_table::internal::{DatabaseExt, Digest};
use sinew_table::{Database, DatabaseTable, ExampleTables, Question};

pub use self::asking::QuestionOptions;
use self::coding::{DatabaseCoding, EncodedDatabase};
use self::experiment::DatabaseRun;
use self::history::{ClosedLabel, History, Windows};
use self::labelled::Labelled;
pub use self::model::{DatabaseModel, StoredDatabaseModel};
pub use self::query::{Query, Recommendations};
use crate::options::{Settings, TrainOptions};
use crate::prepare::{Findings, Preparation, digest};
use crate::report::Report;
use crate::train::{Callback, Fingerprint, Journal, Resumed, Training, with_accumulate};

/// The work of [`train_on_database`](crate::train_on_database).
pub fn train(
    database: &Database,
    question: &Question,
    examples: Option<&ExampleTables>,
    options: &TrainOptions,
    progress: &mut Callback,
) -> Result<(DatabaseModel, Report)> {
    let start = Instant::now();
    let device = options.open_device()?;
    let ranks = database.ranks();
    let resumed = Resumed::load(options, ranks)?;
    let options = &with_accumulate(options, resumed.as_ref(), ranks)?;
    let warned = database.warnings().len();
    let database = &database.for_question(question)?;
    let mut asked = match examples {
        Some(tables) => question.examples_from(database, tables)?,
        None => question.examples(database)?,
    };
    let mut warnings = Vec::from_iter(database.warnings().iter().skip(warned).cloned());
    warnings.append(&mut asked.warnings);
    let target = labelled::target_of(&asked.labels, options.task)?;
    let labelled = &Labelled::new(asked, target)?;
    let recipes = &recipes::candidates(options, &labelled.target, labelled.num_training())?;

    let end = labelled.end_of_training()?;
    let coding = DatabaseCoding::fit(
        database,
        labelled.entity,
        end,
        question.within(),
        &mut warnings,
    )?;
    let mut findings = Findings::default();
    let data = &coding.encode(database, &mut findings)?;
    warnings.append(&mut findings.warnings);
    let windows = Windows::new(database, question)?;
    let keys = id_keys(data.tables[labelled.entity].table)?;
    let closed_labels = match windows {
        Some(_) => Vec::new(),
        None => labelled.closed_labels(&keys),
    };
    let study = Study {
        database,
        question,
        data,
        labelled,
        recipes,
        windows: windows.as_ref(),
        history: &History::new(windows.as_ref(), &closed_labels, &keys),
        closed_labels: &closed_labels,
        warnings,
    };

    let fingerprint = Fingerprint {
        recipes,
        columns: vec![("predict".into(), question.to_string())],
        preparation: Preparation::CURRENT,
        digest: Box::new(|| Ok(study.digest())),
    };
    let training = Training {
        journal: Journal::open(options, &fingerprint, resumed, ranks)?,
        callback: progress,
        device,
        ranks,
    };
    let (model, mut report) = training.run(recipes, |seed| DatabaseRun::new(&study, seed))?;
    report.seconds = start.elapsed().as_secs_f64();
    Ok((model, report))
}

/// What all runs of a training share.
struct Study<'a> {
    database: &'a Database,
    question: &'a Question,
    data: &'a EncodedDatabase<'a>,
    labelled: &'a Labelled,
    recipes: &'a [Settings],
    windows: Option<&'a Windows<'a>>,
    history: &'a History<'a>,
    closed_labels: &'a [ClosedLabel],
    warnings: Vec<String>,
}

impl Study<'_> {
    /// Of all that the training reads.
    fn digest(&self) -> u64 {
        let mut digest = Digest::default();
        self.data.add_to(&mut digest);
        let Labelled { all, parts, .. } = self.labelled;
        let positions = parts
            .iter()
            .flatten()
            .flat_map(|part| part.iter().chain([&u32::MAX]));
        all.rows
            .iter()
            .chain(positions)
            .for_each(|&it| digest.add(it.into()));
        all.times
            .iter()
            .chain(&all.truth)
            .for_each(|&it| digest.add_number(it));
        digest.finish()
    }
}

/// A key for each row, from its id. A model holds these, and so none of its data's ids as text.
fn id_keys(table: &DatabaseTable) -> Result<Vec<u64>> {
    let ids = table.ids();
    Ok(ids.texts()?.map(|id| digest::of_texts([&*id])).collect())
}
