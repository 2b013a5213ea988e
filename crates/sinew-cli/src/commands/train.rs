//! `sinew train`

use sinew::io::{GraphData, ReadOptions, save, write_atomically};
use sinew::tasks::{Model, Report, TrainOptions, train};
use sinew::{Error, ErrorKind, Result};

use crate::args::Train;
use crate::console::{Console, Outcome};
use crate::progress::Meter;
use crate::text::training::Summary;
use crate::{files, html, interrupt, json};

pub fn run(args: &Train, console: &Console) -> Result<Outcome> {
    let checkpoint = args.training.path("checkpoint");
    let outputs = [args.output.as_deref(), args.report.as_deref(), checkpoint];
    files::check_outputs(
        outputs.into_iter().flatten(),
        args.read.files().chain([&*args.data]),
    )?;
    files::check_extension("-o", args.output.as_deref(), &["sinew"])?;
    files::check_extension("--checkpoint", checkpoint, &["sinew"])?;
    files::check_extension("--report", args.report.as_deref(), &["html"])?;
    let data = files::open_data(&args.data, &args.read.over(ReadOptions::new()), console)?;

    interrupt::deferred(|| {
        let (model, report) = train_with_meter(args, &data, console)?;
        console.warn(report.warnings());

        if let Some(path) = &args.output {
            save(path, &model)?;
            console.note(format_args!("Wrote the model to {}", path.display()));
        } else {
            console.note("The model is not saved; -o FILE would keep it.");
        }
        let summary = Summary::new(&args.data, &data, &model, &report);
        if let Some(path) = &args.report {
            let page = html::page(
                &summary,
                &model,
                &report,
                &[data.warnings(), report.warnings()].concat(),
            )?;
            write_atomically(path, |out| Ok(out.write_all(page.as_bytes())?))?;
            console.note(format_args!("Wrote the report to {}", path.display()));
        }
        let json = json::training(
            &model,
            &report,
            args.output.as_deref(),
            args.report.as_deref(),
        );
        Ok(Outcome::new(summary.to_string(), json))
    })
}

fn train_with_meter(args: &Train, data: &GraphData, console: &Console) -> Result<(Model, Report)> {
    let mut meter = Meter::new(console);
    let mut epoch = 0;
    let trained = train(
        data,
        &args.features.over(args.labels.roles()),
        &args.training.over(TrainOptions::new())?,
        |progress| {
            if epoch == 0 {
                console.warn(progress.warnings());
            }
            epoch = progress.epoch();
            meter.training(progress);
            interrupt::flow()
        },
    );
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
