//! How training went, and how a model scores.

use std::fmt::{self, Display};
use std::path::Path;

use sinew::database::{Database, is_generated_shop};
use sinew::io::GraphData;
use sinew::tasks::{Evaluation, Metric, Model, Part, Report, Scores, Task};

use super::number::{count, counted, duration, measure};
use super::{Facts, Grid, data, database, escape, model, names, recipes, shorten, verdict};

/// What the terminal and the HTML report both say.
pub struct Summary {
    /// The data set's name or file name.
    pub name: String,
    pub facts: Facts,
    /// The data, if it is a database.
    pub database: Option<Database>,
    /// What the search tried, if there was a choice.
    pub recipes: Option<Grid>,
    /// The model on each part of the split.
    pub splits: Grid,
    /// The model on the test rows of each label, if there are several.
    pub labels: Option<Grid>,
    /// The model and the baselines on the test rows, if there are baselines.
    pub baselines: Option<Grid>,
    /// What the scores of two classes are about.
    pub rarer_class: Option<String>,
    /// The inputs that mattered most.
    pub importances: Option<Grid>,
    /// Sentences that say whether the graph helped.
    pub verdict: Vec<String>,
}

impl Summary {
    pub fn new(path: &Path, data: &GraphData, model: &Model, report: &Report) -> Self {
        Self::of_size(path, &data::size(data), model, report)
    }

    pub fn of_database(path: &Path, data: &Database, model: &Model, report: &Report) -> Self {
        let mut size = database::size(data);
        if is_generated_shop(path) {
            size += "; generated, so none of it is real";
        }
        Self {
            database: Some(data.clone()),
            ..Self::of_size(path, &size, model, report)
        }
    }

    fn of_size(path: &Path, size: &str, model: &Model, report: &Report) -> Self {
        let name = path
            .file_name()
            .unwrap_or(path.as_os_str())
            .to_string_lossy()
            .into_owned();
        let mut facts = Facts::default();
        facts.add("Data", format!("{name}: {size}"));
        model::describe(model, &mut facts);
        facts.add("Training", course(report));

        let splits = Part::ALL
            .iter()
            .map(|&part| (part.name(), report.scores(part)));
        let splits = score_grid("Split", Some(model), splits.collect());
        let baselines = (report.baselines().len() > 0).then(|| {
            let mut rows = vec![(report.settings().architecture().name(), report.test())];
            rows.extend(
                report
                    .baselines()
                    .map(|(baseline, test)| (names::baseline(baseline), test)),
            );
            score_grid("On the test split", None, rows)
        });
        Self {
            name,
            facts,
            database: None,
            recipes: recipes::grid(report),
            splits,
            labels: label_grid("Label, on the test split", model, report.test()),
            baselines,
            rarer_class: rarer_class(model),
            importances: verdict::importance_grid(report),
            verdict: verdict::sentences(report),
        }
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.facts)?;
        self.recipes
            .iter()
            .try_for_each(|grid| writeln!(f, "{grid}"))?;
        write!(f, "{}", self.splits)?;
        self.labels
            .iter()
            .chain(&self.baselines)
            .try_for_each(|grid| write!(f, "\n{grid}"))?;
        if let Some(remark) = &self.rarer_class {
            writeln!(f, "\n{}", escape(remark))?;
        }
        if let Some(grid) = &self.importances {
            write!(f, "\n{grid}")?;
        }
        if self.verdict.is_empty() {
            Ok(())
        } else {
            writeln!(f, "\n{}", self.verdict.join("\n"))
        }
    }
}

fn course(report: &Report) -> String {
    let chosen = report.chosen();
    let metric = names::metric(report.settings().metric());
    let kept = format!(
        "kept epoch {} of {}",
        chosen.best_epoch(),
        chosen.curve().len()
    );
    let time = duration(report.seconds());
    match report.runs().len() {
        1 => format!("{time}; {kept}, by validation {metric}"),
        runs => format!(
            "{time}; the mean of {runs} runs; {kept} of seed {}, by validation {metric}",
            chosen.seed()
        ),
    }
}

/// A row for each set of scores. With a model, a column counts what was scored.
fn score_grid(title: &str, model: Option<&Model>, rows: Vec<(&str, &Scores)>) -> Grid {
    let applies = |metric: &&Metric| {
        let mut all = rows.iter().map(|(_, scores)| scores);
        // A threshold is no score to compare, so it is told apart from the table.
        **metric != Metric::Threshold && all.any(|scores| scores.get(**metric).is_some())
    };
    let metrics: Vec<_> = Metric::ALL.iter().filter(applies).copied().collect();
    let mut header = vec![title.to_owned()];
    header.extend(model.map(|model| scored(model).to_owned()));
    header.extend(
        metrics
            .iter()
            .map(|&metric| names::metric(metric).to_owned()),
    );
    let rows = rows.iter().map(|(name, scores)| {
        let mut row = vec![name.to_string()];
        row.extend(model.map(|_| count(scores.count())));
        row.extend(metrics.iter().map(|&metric| score(scores, metric)));
        row
    });
    Grid::new(header, 1, rows)
}

/// What the count of some scores is of.
fn scored(model: &Model) -> &'static str {
    match (model.task(), model.question()) {
        (Task::Link, Some(_)) => "items",
        (Task::Link, None) => "edges",
        _ => "rows",
    }
}

/// A row for each label, if there are several.
fn label_grid(title: &str, model: &Model, scores: &Scores) -> Option<Grid> {
    let (names, scores): (Vec<_>, Vec<_>) = scores
        .labels()
        .map(|(name, own)| (shorten(name, 30), own))
        .unzip();
    let rows = names
        .iter()
        .map(|name| &**name)
        .zip(scores.clone())
        .collect();
    let mut grid = score_grid(title, Some(model), rows);
    if scores
        .iter()
        .any(|own| own.get(Metric::Threshold).is_some())
    {
        grid.rows[0].push(Metric::Threshold.to_string());
        for (row, own) in grid.rows[1..].iter_mut().zip(scores) {
            row.push(score(own, Metric::Threshold));
        }
    }
    (!names.is_empty()).then_some(grid)
}

pub fn score(scores: &Scores, metric: Metric) -> String {
    match (scores.get(metric), scores.deviation(metric)) {
        (Some(mean), Some(deviation)) => format!("{} ± {}", measure(mean), measure(deviation)),
        (Some(value), None) => measure(value),
        (None, _) => "-".into(),
    }
}

/// Which class the precision and recall concern, and when it is predicted.
fn rarer_class(model: &Model) -> Option<String> {
    let class = shorten(model.rarer_class()?, 30);
    let threshold = measure(model.threshold()?);
    Some(format!(
        "AP (average precision), precision and recall are for \"{class}\", predicted above a probability of {threshold}."
    ))
}

pub fn evaluation(model: &Model, evaluation: &Evaluation, part: Option<Part>) -> String {
    const MAX_CLASSES: usize = 10;
    let all = if model.task() == Task::Link && model.question().is_none() {
        "test"
    } else {
        "all"
    };
    let scores = score_grid(
        "Split",
        Some(model),
        vec![(part.map_or(all, Part::name), evaluation.scores())],
    );
    if let Some(labels) = label_grid("Label", model, evaluation.scores()) {
        return format!("{scores}\n{labels}");
    }
    let remark = rarer_class(model).map(|remark| format!("{}\n\n", escape(&remark)));
    match model.classes().len() {
        1..=MAX_CLASSES => format!(
            "{scores}\n{}{}",
            remark.unwrap_or_default(),
            ConfusionTable::new(model, evaluation, MAX_CLASSES).grid()
        ),
        _ => scores.to_string(),
    }
}

/// How many rows of each label got each prediction, among the classes with the most rows.
pub struct ConfusionTable<'a> {
    pub classes: Vec<&'a str>,
    /// By label, then by prediction.
    pub counts: Vec<Vec<usize>>,
    /// Says so, if classes are left out.
    pub remark: Option<String>,
}

impl<'a> ConfusionTable<'a> {
    pub fn new(model: &'a Model, evaluation: &Evaluation, max: usize) -> Self {
        let all = model.classes();
        let kept = commonest(
            all.len(),
            evaluation
                .confusion()
                .map(|((label, _), rows)| (label, rows)),
            max,
        );
        let mut counts = vec![vec![0; kept.len()]; kept.len()];
        for ((label, prediction), rows) in evaluation.confusion() {
            if let (Ok(row), Ok(column)) =
                (kept.binary_search(&label), kept.binary_search(&prediction))
            {
                counts[row][column] = rows;
            }
        }
        let remark = (kept.len() < all.len())
            .then(|| format!("The {max} largest of {}.", counted(all.len(), "class")));
        Self {
            classes: kept.iter().map(|&class| all[class].as_str()).collect(),
            counts,
            remark,
        }
    }

    fn grid(&self) -> Grid {
        let names = || {
            self.classes
                .iter()
                .map(|class| shorten(class, 14).into_owned())
        };
        let mut rows = vec![
            ["Label \\ prediction".to_owned()]
                .into_iter()
                .chain(names())
                .collect(),
        ];
        let cells = names().zip(&self.counts);
        rows.extend(cells.map(|(name, row)| {
            [name]
                .into_iter()
                .chain(row.iter().copied().map(count))
                .collect()
        }));
        Grid { rows, words: 1 }
    }
}

/// The `max` classes with the most rows, in their own order. `rows` gives pairs of a class and a count.
pub fn commonest(
    classes: usize,
    rows: impl Iterator<Item = (usize, usize)>,
    max: usize,
) -> Vec<usize> {
    let mut totals = vec![0; classes];
    rows.for_each(|(class, rows)| totals[class] += rows);
    let mut kept: Vec<_> = (0..classes).collect();
    kept.sort_by_key(|&class| std::cmp::Reverse(totals[class]));
    kept.truncate(max);
    kept.sort_unstable();
    kept
}
