//! Whether the graph helped, and what the model relies on.

use sinew::tasks::{Baseline, Comparison, Importance, InputKind, Metric, Report, Task, Verdict};

use super::number::{counted, measure};
use super::{Grid, names, shorten};

/// The finding, and then sentences that back it.
pub fn sentences(report: &Report) -> Vec<String> {
    let Some(comparison) = report.comparison() else {
        return Vec::new();
    };
    let finding = match comparison.verdict() {
        Verdict::Helped => "The graph helped.",
        Verdict::Hurt => "The graph hurt.",
        _ => "It is unclear whether the graph helped.",
    };
    let metric = report.settings().metric();
    let mut lines = vec![
        finding.to_owned(),
        opponent(comparison),
        gain(metric, comparison),
    ];
    let (low, high) = comparison.interval();
    if low <= 0.0 && high >= 0.0 {
        lines.push(doubt(report));
    }
    // The verdict is about the network. The user should also hear if no network is needed.
    let others = report.better_baselines();
    let others = others.filter(|&baseline| baseline != comparison.opponent());
    let others = Vec::from_iter(others.map(names::baseline));
    if !others.is_empty() {
        let count = if others.len() == 1 {
            "A baseline has"
        } else {
            "Baselines have"
        };
        let metric = names::metric(metric);
        lines.push(format!("{count} a better {metric}: {}.", others.join(", ")));
    }
    lines
}

fn opponent(comparison: &Comparison) -> String {
    let opponent = match comparison.opponent() {
        Baseline::NoEdges => "the network without edges",
        Baseline::Trees => "boosted trees",
        Baseline::Constant => "a constant",
        other => names::baseline(other),
    };
    format!("Of the baselines that ignore the structure, {opponent} did best on validation.")
}

/// How the model's metric differs from its opponent's, with the interval.
fn gain(metric: Metric, comparison: &Comparison) -> String {
    let name = names::metric(metric);
    let gain = comparison.gain();
    let (low, high) = comparison.interval();
    if gain == 0.0 {
        return format!("The model's test {name} is the same.");
    }
    let (direction, change) = if gain < 0.0 {
        ("worse", [-gain, -high, -low])
    } else {
        ("better", [gain, low, high])
    };
    let [change, low, high] = change.map(measure);
    format!("The model's test {name} is {direction} by {change} (95% interval: {low} to {high}).")
}

fn doubt(report: &Report) -> String {
    let noun = match report.settings().task() {
        Task::Link => "test edge",
        _ => "test row",
    };
    let rows = counted(report.test().count(), noun);
    format!(
        "On {rows}, chance alone could give that. More data, or more runs, may tell the two apart."
    )
}

/// At most `count` of the inputs that the model would miss, the most important first.
pub fn important(report: &Report, count: usize) -> impl Iterator<Item = (String, f64)> {
    // A loss below this share of the largest is noise, and so is one that would print as 0.
    const MIN_SHARE: f64 = 0.01;
    let all = report.importances();
    let largest = all.first().map_or(0.0, Importance::value);
    let least = if report.settings().metric().higher_is_better() {
        0.0005
    } else {
        0.0
    };
    let matters = move |input: &&Importance| input.value() > (MIN_SHARE * largest).max(least);
    all.iter().filter(matters).take(count).map(|input| {
        let name = shorten(input.name(), 40);
        let name = match input.kind() {
            InputKind::EdgeColumn => format!("{name}, on edges"),
            InputKind::Relation => format!("relation {name}"),
            _ => name.into_owned(),
        };
        (name, input.value())
    })
}

/// The few inputs that matter most, if any does.
pub fn importance_grid(report: &Report) -> Option<Grid> {
    const SHOWN: usize = 5;
    let metric = names::metric(report.settings().metric());
    let mut rows = vec![vec![
        "What mattered".into(),
        format!("valid {metric} lost without it"),
    ]];
    rows.extend(important(report, SHOWN).map(|(name, loss)| vec![name, measure(loss)]));
    (rows.len() > 1).then_some(Grid { rows, words: 1 })
}
