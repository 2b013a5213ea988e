//! The report's figures. Charts hold only numbers: users' text stays in the HTML around them.

use sinew::Result;
use sinew::tasks::{Epoch, Level, MapPoint, Model, Report, Task};

use super::chart::{BLUE, Chart, Colour, GREY, ORANGE, PALETTE, css, shade};
use super::{escape, schema, table, two_classes};
use crate::text::number::{brief, count, measure};
use crate::text::training::{ConfusionTable, Summary, commonest, score};
use crate::text::{names, shorten, verdict};

const MAX_CLASSES: usize = 12;
const MAX_HEADING_CHARS: usize = 14;
/// A longer header does not fit across its figure, so its headings are turned upright.
const MAX_HEADER_CHARS: usize = 32;
const MAX_IMPORTANCES: usize = 7;
const MAX_RESIDUALS: usize = 2000;

/// Those that apply, in the order of the page.
pub fn all(summary: &Summary, model: &Model, report: &Report) -> Result<Vec<String>> {
    let errors = match report.settings().task() {
        _ if report.test().count() == 0 || summary.labels.is_some() => None,
        Task::Classify => Some(confusion(model, report)),
        Task::Regress => Some(residuals(report)?),
        _ => None,
    };
    let map = (!report.map().is_empty())
        .then(|| map(model, report))
        .transpose()?;
    let mut figures = vec![comparison(report), importances(report), errors];
    if let Some(class) = model.rarer_class() {
        let curves = two_classes::figures(class, report.evaluation())?;
        figures.extend(curves.into_iter().map(Some));
    }
    figures.extend([map, Some(loss(report)?), Some(metric(report)?)]);
    let database = summary.database.as_ref().zip(model.question());
    if let Some((database, question)) = database {
        let entity = database.position(question.entity())?;
        figures.push(Some(schema::picture(database, entity)));
    }
    figures.extend([recipes(summary), Some(scores(summary))]);
    Ok(figures.into_iter().flatten().collect())
}

pub fn figure(title: &str, remark: &str, body: &str) -> String {
    format!(
        "<section>\n<h2>{}</h2>\n<p>{}</p>\n{body}\n</section>\n",
        escape(title),
        escape(remark)
    )
}

pub fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, Colour)>) -> String {
    let entries = entries.into_iter().map(|(name, colour)| {
        format!(
            "<li><i style=\"background:{}\"></i>{}</li>",
            css(colour),
            escape(&shorten(name, 24))
        )
    });
    format!("<ul class=\"legend\">{}</ul>", entries.collect::<String>())
}

fn scores(summary: &Summary) -> String {
    let tables: Vec<_> = [&summary.splits]
        .into_iter()
        .chain(&summary.labels)
        .chain(&summary.baselines)
        .map(table)
        .collect();
    let rarer_class = summary.rarer_class.as_deref().unwrap_or_default();
    let remark = format!("The test split decided nothing in training. {rarer_class}");
    figure("All scores", remark.trim_end(), &tables.join("\n"))
}

fn recipes(summary: &Summary) -> Option<String> {
    let remark = "All trained for a while, and the better ones on validation went on.";
    Some(figure(
        "Recipes tried",
        remark,
        &table(summary.recipes.as_ref()?),
    ))
}

/// One bar of a list, which fills `share` of its width.
fn bar(name: &str, value: &str, share: f64, colour: Colour) -> String {
    let name = escape(name);
    let width = 100.0 * share;
    let colour = css(colour);
    format!(
        "<p><span>{name}</span><b>{value}</b></p><div><i style=\"width:{width:.1}%;background:{colour}\"></i></div>\n"
    )
}

fn bars(bars: impl Iterator<Item = String>) -> String {
    format!("<div class=\"bars\">\n{}</div>", bars.collect::<String>())
}

fn comparison(report: &Report) -> Option<String> {
    let opponent = report.comparison()?.opponent();
    let metric = report.settings().metric();
    let model = format!("the model, {}", report.settings().architecture());
    let mut entries = vec![(&*model, report.test(), BLUE)];
    entries.extend(report.baselines().map(|(baseline, test)| {
        let colour = if baseline == opponent { ORANGE } else { GREY };
        (names::baseline(baseline), test, colour)
    }));
    let (min_scale, better) = if metric.higher_is_better() {
        (1.0, "higher")
    } else {
        (f64::MIN_POSITIVE, "lower")
    };
    let scale = entries
        .iter()
        .filter_map(|entry| entry.1.get(metric))
        .fold(min_scale, f64::max);
    let body = bars(entries.iter().map(|&(name, scores, colour)| {
        let share = scores.get(metric).unwrap_or(0.0) / scale;
        bar(name, &score(scores, metric), share, colour)
    }));
    let metric = names::metric(metric);
    let remark =
        format!("Test {metric}; {better} is better. The verdict is against the orange one.");
    Some(figure("Beside the baselines", &remark, &body))
}

fn importances(report: &Report) -> Option<String> {
    let inputs = Vec::from_iter(verdict::important(report, MAX_IMPORTANCES));
    let &(_, largest) = inputs.first()?;
    let of_input = |(name, loss): &(String, f64)| bar(name, &measure(*loss), loss / largest, BLUE);
    let metric = names::metric(report.settings().metric());
    let remark =
        format!("The validation {metric} that is lost when an input is shuffled or left out.");
    Some(figure(
        "What mattered",
        &remark,
        &bars(inputs.iter().map(of_input)),
    ))
}

fn curve(report: &Report, value: fn(&Epoch) -> f64) -> Vec<(f64, f64)> {
    report
        .chosen()
        .curve()
        .iter()
        .map(|epoch| (epoch.number() as f64, value(epoch)))
        .collect()
}

fn loss(report: &Report) -> Result<String> {
    let chart = Chart::by_epoch("loss", report.chosen().best_epoch())
        .line(curve(report, Epoch::train_loss), ORANGE)
        .line(curve(report, Epoch::valid_loss), BLUE);
    let body = chart.svg()? + &legend([("training, with dropout", ORANGE), ("validation", BLUE)]);
    Ok(figure("Learning curves", "The loss in each epoch.", &body))
}

fn metric(report: &Report) -> Result<String> {
    let name = names::metric(report.settings().metric());
    let best = report.chosen().best_epoch();
    let chart = Chart::by_epoch(name, best).line(curve(report, Epoch::valid_metric), BLUE);
    let remark = format!("The dashed line marks epoch {best}, which was kept.");
    Ok(figure(
        &format!("Validation {name}"),
        &remark,
        &chart.svg()?,
    ))
}

fn confusion(model: &Model, report: &Report) -> String {
    let table = ConfusionTable::new(model, report.evaluation(), MAX_CLASSES);
    let header: String = table
        .classes
        .iter()
        .map(|class| class_heading(class))
        .collect();
    let rows = table.classes.iter().zip(&table.counts);
    let rows: String = rows
        .map(|(class, counts)| confusion_row(class, counts))
        .collect();

    let lengths = table
        .classes
        .iter()
        .map(|class| class.chars().count().min(MAX_HEADING_CHARS));
    let fits_across = lengths.max().unwrap_or(0) * table.classes.len() <= MAX_HEADER_CHARS;
    let style = if fits_across {
        "confusion"
    } else {
        "confusion upright"
    };
    let body = format!(
        "<table class=\"{style}\">\n<thead><tr><td></td>{header}</tr></thead>\n{rows}</table>"
    );
    let remark = format!(
        "Test labels down, predictions across. {}",
        table.remark.unwrap_or_default()
    );
    figure("Confusion matrix", remark.trim_end(), &body)
}

fn class_heading(class: &str) -> String {
    let short = escape(&shorten(class, MAX_HEADING_CHARS));
    format!("<th title=\"{}\"><span>{short}</span></th>", escape(class))
}

/// Each cell is shaded by its share of the row.
fn confusion_row(class: &str, counts: &[usize]) -> String {
    let total = counts.iter().sum::<usize>().max(1);
    let mut cells = String::new();
    for &rows in counts {
        let share = rows as f64 / total as f64;
        let background = css(shade(share));
        // Dark text cannot be read on the darker shades.
        let ink = if share > 0.6 { "#fff" } else { "inherit" };
        let text = if rows == 0 {
            String::new()
        } else {
            count(rows)
        };
        cells += &format!("<td style=\"background:{background};color:{ink}\">{text}</td>");
    }
    format!("<tr>{}{cells}</tr>\n", class_heading(class))
}

fn residuals(report: &Report) -> Result<String> {
    let all = report.evaluation().residuals();
    let step = all.len().div_ceil(MAX_RESIDUALS).max(1);
    let dots = all
        .step_by(step)
        .map(|(label, prediction)| ((prediction, label - prediction), BLUE));
    let chart = Chart::around_zero("prediction", "label − prediction").dots(dots.collect());
    Ok(figure(
        "Residuals",
        "How far off each test prediction is.",
        &chart.svg()?,
    ))
}

fn map(model: &Model, report: &Report) -> Result<String> {
    let points = report.map();
    let (colours, legend) = match report.settings().task() {
        // The labels of edges give the nodes no colour.
        _ if model.labels().len() > 1 || model.level() == Level::Edge => {
            (vec![BLUE; points.len()], String::new())
        }
        Task::Classify => by_class(points, model.classes()),
        Task::Regress => by_value(points),
        _ => (vec![BLUE; points.len()], String::new()),
    };
    let places = points
        .iter()
        .map(|point| (point.position().0.into(), point.position().1.into()));
    let mut dots: Vec<_> = places.zip(colours).collect();
    // Grey dots would hide the others.
    dots.sort_by_key(|dot| dot.1 != GREY);
    let rows = if report.settings().level() == Level::Graph {
        "graphs"
    } else if model.question().is_some() {
        "validation examples"
    } else {
        "nodes"
    };
    let remark = format!(
        "{} {rows}, by two principal components.",
        count(points.len())
    );
    Ok(figure(
        "Map of the embeddings",
        &remark,
        &(Chart::without_axes().dots(dots).svg()? + &legend),
    ))
}

fn by_class(points: &[MapPoint], classes: &[String]) -> (Vec<Colour>, String) {
    let shown = commonest(
        classes.len(),
        points.iter().filter_map(|point| Some((point.class()?, 1))),
        PALETTE.len(),
    );
    let colour = |class| shown.binary_search(&class).ok().map(|at| PALETTE[at]);
    let colours: Vec<_> = points
        .iter()
        .map(|point| point.class().and_then(colour).unwrap_or(GREY))
        .collect();
    let rest = if shown.len() < classes.len() {
        "other or unlabelled"
    } else {
        "unlabelled"
    };
    let entries = shown
        .iter()
        .map(|&class| classes[class].as_str())
        .zip(PALETTE);
    let legend = legend(entries.chain(colours.contains(&GREY).then_some((rest, GREY))));
    (colours, legend)
}

fn by_value(points: &[MapPoint]) -> (Vec<Colour>, String) {
    let values = || points.iter().filter_map(MapPoint::value);
    let min = values().reduce(f64::min).unwrap_or(0.0);
    let max = values().reduce(f64::max).unwrap_or(0.0);
    let colour =
        |value: f64| shade(0.15 + 0.85 * (value - min) / (max - min).max(f64::MIN_POSITIVE));
    let steps = [min, min.midpoint(max), max].map(|value| (brief(value), colour(value)));
    let legend = legend(steps.iter().map(|(name, colour)| (name.as_str(), *colour)));
    (
        points
            .iter()
            .map(|point| point.value().map_or(GREY, colour))
            .collect(),
        legend,
    )
}
