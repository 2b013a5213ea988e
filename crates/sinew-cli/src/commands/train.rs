//! `sinew train`

use std::ops::ControlFlow;
use std::path::Path;

use sinew::distributed::Ranks;
use sinew::io::{ReadOptions, save, write_atomically};
use sinew::tasks::{Model, Progress, Report, TrainOptions, train, train_on_database};
use sinew::{Error, ErrorKind, Result};

use super::database;
use super::open::open_data;
use crate::args::Train;
use crate::args::spelling::AsFlags;
use crate::console::{Console, Outcome};
use crate::database::Tables;
use crate::progress::Meter;
use crate::text::training::Summary;
use crate::{files, html, interrupt, json};

pub fn run(args: &Train, console: &Console, ranks: &Ranks) -> Result<Outcome> {
    let checkpoint = args.training.path("checkpoint");
    let outputs = [args.output.as_deref(), args.report.as_deref(), checkpoint];
    let outputs: Vec<_> = outputs
        .into_iter()
        .flatten()
        .filter(|_| ranks.is_first())
        .collect();
    files::check_outputs(
        outputs.iter().copied(),
        args.read.files().chain([&*args.data]),
    )?;
    files::check_extension("-o", args.output.as_deref(), &["sinew"])?;
    files::check_extension("--checkpoint", checkpoint, &["sinew"])?;
    files::check_extension("--report", args.report.as_deref(), &["html"])?;
    let options = args.read.over(ReadOptions::new())?.across(ranks);
    let training = args.training.over(TrainOptions::new())?;
    if let Some(question) = database::question(args, &options)? {
        let Tables { database, examples } = database::open(
            &args.data,
            args.examples.as_deref(),
            &options,
            &outputs,
            console,
        )?;
        return train_and_write(
            args,
            console,
            ranks,
            database.warnings(),
            |progress| {
                train_on_database(&database, &question, examples.as_ref(), &training, progress)
            },
            |model, report| Summary::of_database(&args.data, &database, model, report),
        );
    }
    let data = open_data(&args.data, &options, &outputs, console)?;
    let roles = args.features.over(args.labels.roles());
    train_and_write(
        args,
        console,
        ranks,
        data.warnings(),
        |progress| train(&data, &roles, &training, progress),
        |model, report| Summary::new(&args.data, &data, model, report),
    )
}

type Callback<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

/// `read_warnings` are those of reading the data, which the page repeats.
fn train_and_write(
    args: &Train,
    console: &Console,
    ranks: &Ranks,
    read_warnings: &[String],
    train: impl FnOnce(Callback) -> Result<(Model, Report)>,
    summarise: impl FnOnce(&Model, &Report) -> Summary,
) -> Result<Outcome> {
    interrupt::deferred(|| {
        let (model, report) = train_with_meter(args, console, train)?;
        if !ranks.is_first() {
            return Ok(Outcome::of_helper());
        }
        console.warn(report.warnings());
        let summary = summarise(&model, &report);

        // The scores may have taken hours, so they are printed even if a file cannot be written.
        let saved = save_model(args.output.as_deref(), &model, console);
        let paged = args.report.as_deref().map_or(Ok(()), |path| {
            let warnings = [read_warnings, report.warnings()].concat();
            write_page(
                path,
                &html::page(&summary, &model, &report, &warnings, &AsFlags)?,
                console,
            )
        });
        let model_file = args.output.as_deref().filter(|_| saved.is_ok());
        let page_file = args.report.as_deref().filter(|_| paged.is_ok());
        let json = json::training(&model, &report, model_file, page_file);
        Ok(Outcome {
            failure: saved.and(paged).err(),
            ..Outcome::new(summary.to_string(), json)
        })
    })
}

fn save_model(path: Option<&Path>, model: &Model, console: &Console) -> Result<()> {
    let Some(path) = path else {
        console.note("The model is not saved; -o FILE would keep it.");
        return Ok(());
    };
    save(path, model)?;
    console.note(format_args!("Wrote the model to {}", path.display()));
    Ok(())
}

fn write_page(path: &Path, page: &str, console: &Console) -> Result<()> {
    write_atomically(path, |out| Ok(out.write_all(page.as_bytes())?))?;
    console.note(format_args!("Wrote the report to {}", path.display()));
    Ok(())
}

fn train_with_meter(
    args: &Train,
    console: &Console,
    train: impl FnOnce(Callback) -> Result<(Model, Report)>,
) -> Result<(Model, Report)> {
    let mut meter = Meter::new(console);
    let mut epoch = 0;
    let trained = train(&mut |progress| {
        if epoch == 0 {
            console.warn(progress.warnings());
        }
        epoch = progress.epoch();
        meter.show(progress);
        interrupt::flow()
    });
    trained.map_err(|error| {
        let advice = match args.training.path("checkpoint") {
            _ if error.kind() != ErrorKind::Interrupted => return error,
            Some(path) => format!(
                "run the same command with --resume to go on from {}",
                path.display()
            ),
            None => "with --checkpoint FILE, training can be resumed".into(),
        };
        Error::new(
            ErrorKind::Interrupted,
            format_args!("interrupted in epoch {epoch}; {advice}"),
        )
    })
}
