//! Describing a trained model.

use sinew::options::{Domain, OptionValue};
use sinew::tasks::{Feature, Level, Model, Settings, Task};

use super::number::{count, counted, measure};
use super::{Facts, Spelling, list, names, shorten};

pub fn summary(model: &Model, spelling: &dyn Spelling) -> String {
    let mut facts = Facts::default();
    describe(model, &mut facts);
    if !model.classes().is_empty() {
        facts.add(
            "Classes",
            list(
                model
                    .classes()
                    .iter()
                    .map(|class| shorten(class, 30).into()),
            ),
        );
    }
    if let Some((class, threshold)) = model.rarer_class().zip(model.threshold()) {
        let class = shorten(class, 30);
        let threshold = measure(threshold);
        facts.add(
            "Threshold",
            format!("\"{class}\" above a probability of {threshold}"),
        );
    }
    let direction = if model.is_directed() {
        "directed"
    } else {
        "undirected"
    };
    let weight = model
        .weight()
        .map(|column| format!(", weighted by {column}"))
        .unwrap_or_default();
    if model.question().is_none() {
        facts.add("Edges", format!("{direction}{weight}"));
    }
    facts.add("Options", options(model.settings(), spelling));
    facts.to_string()
}

/// What the model predicts, from what, and how.
pub fn describe(model: &Model, facts: &mut Facts) {
    facts.add("Task", task(model));
    if let Some(column) = model.time() {
        let column = shorten(column, 30);
        facts.add(
            "Time",
            format!("\"{column}\"; a row sees only what is earlier"),
        );
    }
    facts.add("Features", features(model));
    let settings = model.settings();
    let layers = counted(settings.layers(), "layer");
    let parameters = count(model.num_parameters());
    facts.add(
        "Model",
        format!(
            "{}, {layers} of width {}, {parameters} parameters",
            settings.architecture(),
            settings.hidden()
        ),
    );
}

fn task(model: &Model) -> String {
    if let Some(question) = model.question() {
        return match (model.task(), model.settings().top()) {
            (_, Some(top)) => format!("recommend {question}; scored on the first K = {top}"),
            (Task::Classify, _) => format!(
                "classify by {question}; {}",
                counted(model.classes().len(), "class")
            ),
            _ => format!("estimate {question}"),
        };
    }
    let rows = names::table(model.level());
    let label = model.label().unwrap_or_default();
    let labels = model.labels();
    if labels.len() > 1 {
        let names = list(labels.iter().map(|(name, _)| shorten(name, 30).into()));
        let count = counted(labels.len(), "label");
        return match model.task() {
            Task::Classify => format!("classify {rows} by {count}: {names}"),
            _ => format!("estimate {count} for {rows}: {names}"),
        };
    }
    match model.task() {
        Task::Link => match model.settings().top() {
            Some(top) => format!("recommend targets to sources; scored on the first K = {top}"),
            None => "predict links".into(),
        },
        Task::Classify => {
            format!(
                "classify {rows} by \"{label}\", {}",
                counted(model.classes().len(), "class")
            )
        }
        _ => format!("estimate \"{label}\" for {rows}"),
    }
}

fn features(model: &Model) -> String {
    let features = model.features();
    if features.is_empty() {
        return match model.level() {
            _ if model.question().is_some() => "the counts of related rows",
            Level::Edge => "the edges and labels at both ends",
            _ if model.recommends() => "each item's own vector, and the degree",
            Level::Link => "none: nodes are known by their edges",
            _ => "the degree and a constant",
        }
        .into();
    }
    let lists = [
        (Level::Node, ""),
        (Level::Link, "on edges, "),
        (Level::Graph, "on graphs, "),
    ]
    .into_iter()
    .filter_map(|(level, place)| {
        let names: Vec<_> = features
            .iter()
            .filter(|feature| feature.level() == level)
            .map(feature)
            .collect();
        (!names.is_empty()).then(|| format!("{place}{}", list(names)))
    });
    lists.collect::<Vec<_>>().join("; ")
}

/// Its name, and how many inputs it becomes.
fn feature(feature: &Feature) -> String {
    match (shorten(feature.name(), 30), feature.width()) {
        (name, 1) => name.into(),
        (name, width) => format!("{name} ({})", count(width)),
    }
}

/// The options that repeat the training, but for those whose values [`describe`] gives.
pub fn options(settings: &Settings, spelling: &dyn Spelling) -> String {
    const DESCRIBED: [&str; 4] = ["task", "architecture", "layers", "hidden"];
    let mut flags = Vec::new();
    for (option, value) in settings.values() {
        let needs_flag = match option.domain {
            Domain::Switch { default } => value != OptionValue::Switch(default),
            _ => value != OptionValue::Unset,
        };
        if needs_flag && !DESCRIBED.contains(&option.name) {
            flags.push(spelling.option(option.name, Some(&value.to_string())));
        }
    }
    flags.join(spelling.separator())
}
