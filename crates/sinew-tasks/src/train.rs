//! Training from start to end: runs, baselines and the report.

use std::ops::ControlFlow;
use std::time::Instant;

use sinew_formats::GraphData;
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use crate::checkpoint::Journal;
use crate::fit::{Callback, Fitted, beats, fit};
use crate::inputs::Inputs;
use crate::model::Model;
use crate::names::{Architecture, Baseline, Level, Task};
use crate::network::Network;
use crate::options::TrainOptions;
use crate::problem::{Problem, Seeds, outputs};
use crate::report::{Epoch, MapPoint, Progress, Report, Run, Scores};
use crate::roles::{Columns, Roles};
use crate::score::{Outcome, mean};
use crate::settings::Settings;
use crate::split::Examples;
use crate::target::Target;
use crate::verdict::{self, Trial};
use crate::{baselines, map};

/// Splits the data, trains with early stopping, and sets the result beside baselines.
///
/// `progress` is called after every batch and epoch, and can stop the training. The same data, options and seed
/// give the same bits at any number of threads.
///
/// # Errors
/// Columns or options that do not fit the data, before any training. If `progress` breaks, the checkpoint is
/// written, if one was named, and the error's kind is `Interrupted`.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Metric, Roles, TrainOptions, train};
/// let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// let (model, report) = train(&club, &Roles::new(), &TrainOptions::new().epochs(20), |_| Continue(()))?;
/// assert!(report.test().get(Metric::Accuracy) > Some(0.8));
/// assert_eq!(model.predict(&club)?.class(0), Some("Mr. Hi"));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn train(
    data: &GraphData,
    roles: &Roles,
    options: &TrainOptions,
    mut progress: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<(Model, Report)> {
    train_all(data, roles, options, &mut progress)
}

/// What is kept of every run.
struct Finished {
    run: Run,
    scores: [Scores; 3],
    examples: Examples,
    test: Vec<Outcome>,
    baselines: Vec<(Baseline, Vec<Outcome>)>,
}

/// What is kept of the best run alone.
struct Chosen {
    position: usize,
    best: Epoch,
    model: Model,
    map: Vec<MapPoint>,
    warnings: Vec<String>,
}

fn train_all(
    data: &GraphData,
    roles: &Roles,
    options: &TrainOptions,
    callback: &mut Callback,
) -> Result<(Model, Report)> {
    let start = Instant::now();
    let mut warnings = Vec::new();
    let (columns, target, settings) = plan(data, roles, options, &mut warnings)?;
    let mut journal = Journal::open(options, &settings, data, &columns)?;
    let mut runs = Vec::new();
    let mut chosen = None::<Chosen>;
    for position in 0..settings.runs {
        let seed = settings.seed.wrapping_add(position as u64);
        let mut warnings = warnings.clone();
        let problem = Problem::new(
            data,
            &columns,
            target.clone(),
            &settings,
            seed,
            &mut warnings,
        )?;
        let mut fit = |inputs: &Inputs, baseline| {
            fit(
                &problem,
                inputs,
                (position + 1, baseline),
                &warnings,
                &mut journal,
                callback,
            )
        };
        let Fitted {
            network,
            curve,
            best,
        } = fit(&problem.inputs, None)?;
        let [train, valid, test] = problem
            .parts
            .each_ref()
            .map(|part| outcomes(&problem, &network, &problem.inputs, part));
        let train = train?;
        let valid = valid?;
        let test = test?;
        let scores = [
            target.scores(&train)?,
            target.scores(&valid)?,
            target.scores(&test)?,
        ];

        let mut baselines = Vec::new();
        if settings.baselines && !test.is_empty() {
            let edgeless = problem.without_edges()?;
            let rival = fit(&edgeless, Some(Baseline::NoEdges))?.network;
            baselines = baselines::untrained(&problem)?;
            baselines.insert(
                1,
                (
                    Baseline::NoEdges,
                    outcomes(&problem, &rival, &edgeless, &problem.parts[2])?,
                ),
            );
        }
        let run = Run {
            seed,
            best_epoch: best.number,
            curve,
            test: scores[2].clone(),
        };
        runs.push(Finished {
            run,
            scores,
            examples: problem.parts[2].clone(),
            test,
            baselines,
        });
        if chosen
            .as_ref()
            .is_none_or(|chosen| beats(&best, &chosen.best, settings.metric))
        {
            let map = map::map(&problem, &network, &mut Seeds::new(seed).report)?;
            chosen = Some(Chosen {
                position,
                best,
                model: Model::new(&problem, &columns, network),
                map,
                warnings,
            });
        }
    }
    journal.finish()?;
    let chosen = chosen.expect("there is at least one run");
    let model = chosen.model.clone();
    Ok((model, report(settings, &target, &runs, chosen, start)?))
}

fn plan<'a>(
    data: &'a GraphData,
    roles: &Roles,
    options: &TrainOptions,
    warnings: &mut Vec<String>,
) -> Result<(Columns<'a>, Target, Settings)> {
    let (columns, level, target) = if options.task == Some(Task::Link) {
        let is_plain = roles.label.is_none() && roles.split.is_none();
        ensure!(
            is_plain,
            Input,
            "--task link predicts edges and splits them itself; leave out --label and --split"
        );
        (
            Columns {
                split: None,
                ..roles.columns(data, None)?
            },
            Level::Link,
            Target::Links,
        )
    } else {
        let no_label = || {
            error!(
                Input,
                "the data has no label; name a column with --label, or pass --task link"
            )
        };
        let (level, label) = roles.find_label(data)?.ok_or_else(no_label)?;
        (
            roles.columns(data, Some((level, label)))?,
            level,
            Target::of(label, options.task, warnings)?,
        )
    };
    let settings = options.resolve(data, level, &target)?;
    let mut unused = data
        .nodes()
        .columns()
        .iter()
        .filter(|column| column.role().is_none());
    let in_use = |column| columns.in_use().any(|(used, _)| std::ptr::eq(used, column));
    if columns.features.is_empty() && unused.any(|column| !in_use(column)) {
        let advice = "name some with --numeric or --categorical";
        warnings.push(format!(
            "no column is a feature, so nodes are known by their degree alone; {advice}"
        ));
    }
    if settings.architecture == Architecture::Gin && settings.samples() {
        let advice = "sage and gcn suit sampling better";
        warnings.push(format!(
            "gin sums all neighbours when it predicts, but only a sample in training; {advice}"
        ));
    }
    Ok((columns, target, settings))
}

fn outcomes(
    problem: &Problem,
    network: &Network,
    inputs: &Inputs,
    examples: &Examples,
) -> Result<Vec<Outcome>> {
    problem.target.outcomes(
        &outputs(network, inputs, problem.settings.level, examples)?,
        &examples.truth,
    )
}

fn report(
    settings: Settings,
    target: &Target,
    runs: &[Finished],
    chosen: Chosen,
    start: Instant,
) -> Result<Report> {
    let Chosen {
        position,
        best,
        map,
        mut warnings,
        ..
    } = chosen;
    let metric = settings.metric;
    if best.valid_metric.is_nan() {
        warnings.push(format!(
            "the validation rows are of one class, so the loss picked the epoch instead of {metric}"
        ));
    }
    let scores =
        [0, 1, 2].map(|part| mean(&runs.iter().map(|run| &run.scores[part]).collect::<Vec<_>>()));
    let mut baselines = Vec::new();
    for (at, &(baseline, _)) in runs[0].baselines.iter().enumerate() {
        let scores = runs
            .iter()
            .map(|run| target.scores(&run.baselines[at].1))
            .collect::<Result<Vec<_>>>()?;
        baselines.push((baseline, mean(&scores.iter().collect::<Vec<_>>())));
    }
    let mut comparison = None;
    if !baselines.is_empty() {
        let trials: Vec<_> = runs
            .iter()
            .map(|run| Trial {
                examples: &run.examples,
                outcomes: [&run.test, &run.baselines[1].1],
            })
            .collect();
        comparison = verdict::compare(metric, &trials, &mut Seeds::new(settings.seed).report)?;
        if comparison.is_none() {
            warnings.push(format!(
                "the test rows are of one class, so there is no {metric} and no verdict"
            ));
        }
    }
    Ok(Report {
        settings,
        scores,
        runs: runs.iter().map(|finished| finished.run.clone()).collect(),
        chosen: position,
        baselines,
        comparison,
        evaluation: target.evaluation(&runs[position].test, Vec::new())?,
        map,
        warnings,
        seconds: start.elapsed().as_secs_f64(),
    })
}
