//! Every object that `--json` prints. Scripts rely on these keys: add some, but change none without a new schema.

use std::path::Path;

use serde_json::{Value, json};
use sinew::database::{Ambiguity, Database, DatabaseTable, ForeignKey};
use sinew::io::{GraphData, Table, TypedData};
use sinew::onnx::{OnnxModel, Port};
use sinew::options::OptionValue;
use sinew::tasks::{
    ColumnSummary, Description, Evaluation, Importance, Model, OutOfRange, Part, Recipe, Report,
    Scores, Settings,
};
use sinew::{Device, Error, ErrorKind, Result, Shape};

use crate::args::spelling;
use crate::compare::{Agreement, Output};
use crate::stored::Contents;
use crate::text::{escape_document, names};

const SCHEMA: u32 = 1;

/// The one line that is printed: `fields`, and the keys that all commands share.
pub fn document(command: Option<&str>, warnings: &[String], mut fields: Value) -> String {
    fields["schema"] = json!(SCHEMA);
    fields["command"] = json!(command);
    fields["warnings"] = json!(warnings);
    escape_document(&fields.to_string()) + "\n"
}

pub fn failure(error: &Error) -> Value {
    let kind = match error.kind() {
        ErrorKind::Input => "input",
        ErrorKind::Shape => "shape",
        ErrorKind::DType => "dtype",
        ErrorKind::OutOfRange => "out_of_range",
        ErrorKind::NotFound => "not_found",
        ErrorKind::Format => "format",
        ErrorKind::Unsupported => "unsupported",
        ErrorKind::Limit => "limit",
        ErrorKind::OutOfMemory => "out_of_memory",
        ErrorKind::Io => "io",
        ErrorKind::Interrupted => "interrupted",
        _ => "other",
    };
    let remedies = list(error.remedies(), |remedy| {
        let flag = spelling::flag(remedy.option(), remedy.value());
        json!({ "option": remedy.option(), "value": remedy.value(), "flag": flag })
    });
    json!({ "error": {
        "kind": kind,
        "message": spelling::explain(error),
        "file": path(error.file()),
        "line": error.line(),
        "remedies": remedies,
    } })
}

pub fn usage(error: &clap::Error) -> Value {
    let text = error.to_string();
    let cause = text
        .trim_start_matches("error: ")
        .split("\n\n")
        .next()
        .unwrap_or_default();
    let message = cause.split_whitespace().collect::<Vec<_>>().join(" ");
    json!({ "error": { "kind": "usage", "message": message, "file": null, "line": null, "remedies": [] } })
}

pub fn description(data: &GraphData, found: &Description) -> Value {
    let degree = found.degrees();
    json!({
        "kind": "data",
        "graphs": data.num_graphs(),
        "nodes": data.num_nodes(),
        "edges": data.num_edges(),
        "directed": data.is_directed(),
        "self_loops": found.num_self_loops(),
        "duplicates": found.num_duplicates(),
        "isolated": found.num_isolated(),
        "components": found.num_components(),
        "degree": { "min": degree.min(), "median": degree.median(), "mean": degree.mean(), "max": degree.max() },
        "columns": list(found.columns(), column),
        "label": found.label(),
        "classes": Value::from_iter(found.classes().iter().zip(found.class_sizes().iter().copied())),
        "homophily": found.homophily(),
    })
}

pub fn typed(data: &TypedData) -> Result<Value> {
    let columns = |table: &Table| {
        list(
            table.columns(),
            |column| json!({ "name": column.name(), "width": column.width(), "role": column.role().map(names::role) }),
        )
    };
    let schema = data.index().schema();
    let node_types = schema.node_types().iter().map(|name| {
        let nodes = data.nodes(name)?;
        Ok(json!({ "name": name, "nodes": nodes.num_rows(), "columns": columns(nodes) }))
    });
    let relations = schema.relations().iter().map(|relation| {
        let edges = data.edges(relation.key())?;
        Ok(json!({
            "source": relation.src_type(),
            "name": relation.name(),
            "destination": relation.dst_type(),
            "edges": edges.num_rows(),
            "columns": columns(edges),
        }))
    });
    Ok(json!({
        "kind": "typed",
        "graphs": data.num_graphs(),
        "graph_columns": columns(data.graphs()),
        "node_types": node_types.collect::<Result<Value>>()?,
        "relations": relations.collect::<Result<Value>>()?,
    }))
}

pub fn database(database: &Database) -> Value {
    let reference = |key: &ForeignKey| {
        json!({
            "column": key.column(),
            "table": key.table(),
            "null": key.num_null(),
            "dangling": key.num_dangling(),
        })
    };
    let table = |table: &DatabaseTable| {
        let key = match table.key() {
            [] => Value::Null,
            [column] => json!(column),
            columns => json!(columns),
        };
        json!({
            "name": table.name(),
            "rows": table.num_rows(),
            "key": key,
            "time": table.time(),
            "references": list(table.references(), reference),
            "features": list(table.features(), |column| json!(column.name())),
            "dates": list(table.dates(), |column| json!(column.name())),
            "loose_ids": table.loose_ids(),
            "ignored": table.ignored(),
            "virtual": table.is_virtual(),
        })
    };
    let ambiguity = |it: Ambiguity| {
        json!({
            "table": it.table(),
            "problem": it.problem(),
            "choices": list(it.choices(), |(line, meaning)| json!({ "line": line, "meaning": meaning })),
            "entities": it.entities(),
        })
    };
    json!({
        "kind": "database",
        "tables": list(database.tables(), table),
        "ambiguities": list(database.ambiguities(), ambiguity),
        "schema_file": database.schema_file(),
    })
}

fn column(column: &ColumnSummary) -> Value {
    json!({
        "name": column.name(),
        "table": names::table(column.level()),
        "kind": names::content(column),
        "width": column.width(),
        "blanks": column.num_blanks(),
        "distinct": column.num_distinct(),
        "range": column.range(),
        "examples": column.examples(),
        "role": column.role().map(names::role),
        "suggested": column.suggested().map(names::role),
    })
}

pub fn model(model: &Model) -> Value {
    let features = list(model.features(), |feature| {
        let table = names::table(feature.level());
        let role = names::role(feature.role());
        json!({ "name": feature.name(), "table": table, "role": role, "width": feature.width() })
    });
    json!({
        "kind": "model",
        "task": model.task().name(),
        "level": model.level().name(),
        "options": options(model.settings()),
        "label": model.label(),
        "question": question(model),
        "labels": labels(model),
        "classes": model.classes(),
        "rarer_class": model.rarer_class(),
        "threshold": model.threshold(),
        "features": features,
        "directed": model.is_directed(),
        "weight": model.weight(),
        "parameters": model.num_parameters(),
    })
}

fn question(model: &Model) -> Value {
    json!(model.question().map(|question| json!({
        "entity": question.entity(),
        "label": question.label_name(),
        "within_seconds": question.within(),
        "text": question.to_string(),
    })))
}

fn labels(model: &Model) -> Value {
    list(
        model.labels(),
        |(name, classes)| json!({ "name": name, "classes": classes }),
    )
}

fn options(settings: &Settings) -> Value {
    let values = settings.values().into_iter();
    values
        .map(|(option, value)| (option.key, option_value(&value)))
        .collect()
}

fn option_value(value: &OptionValue) -> Value {
    match value {
        OptionValue::Unset => Value::Null,
        OptionValue::Switch(value) => json!(value),
        OptionValue::Whole(value) => json!(value),
        OptionValue::Number(value) => json!(value),
        OptionValue::List(items) => list(items, option_value),
        text => json!(text.to_string()),
    }
}

pub fn device(device: Device, host_fallbacks: u64) -> Value {
    json!({ "name": device.name(), "host_fallbacks": host_fallbacks })
}

pub fn training(
    model: &Model,
    report: &Report,
    output: Option<&Path>,
    page: Option<&Path>,
) -> Value {
    let splits = Part::ALL
        .iter()
        .map(|&part| (part.name(), scores(report.scores(part))));
    let baselines = report
        .baselines()
        .map(|(baseline, test)| (baseline.name(), scores(test)));
    let runs = list(report.runs(), |run| {
        let best = run.best_epoch();
        let epochs = run.curve().len();
        json!({ "seed": run.seed(), "best_epoch": best, "epochs": epochs, "test": scores(run.test()) })
    });
    json!({
        "task": report.settings().task().name(),
        "level": report.settings().level().name(),
        "options": options(report.settings()),
        "device": device(report.device(), report.host_fallbacks()),
        "metric": report.settings().metric().name(),
        "question": question(model),
        "classes": model.classes(),
        "labels": labels(model),
        "rarer_class": model.rarer_class(),
        "threshold": model.threshold(),
        "best_epoch": report.chosen().best_epoch(),
        "splits": Value::from_iter(splits),
        "runs": runs,
        "recipes": list(report.recipes(), recipe),
        "baselines": Value::from_iter(baselines),
        "verdict": report.comparison().map(|comparison| comparison.verdict().name()),
        "gain": report.comparison().map(|it| json!({ "value": it.gain(), "interval": it.interval() })),
        "opponent": report.comparison().map(|comparison| comparison.opponent().name()),
        "better_baselines": list(report.better_baselines(), |baseline| json!(baseline.name())),
        "importances": list(report.importances(), importance),
        "precision_recall": precision_recall(report.evaluation()),
        "calibration": calibration(report.evaluation()),
        "seconds": report.seconds(),
        "output": path(output),
        "report": path(page),
    })
}

fn importance(input: &Importance) -> Value {
    json!({ "kind": input.kind().name(), "name": input.name(), "value": input.value() })
}

fn precision_recall(evaluation: &Evaluation) -> Value {
    list(
        evaluation.precision_recall(),
        |it| json!({ "threshold": it.threshold(), "precision": it.precision(), "recall": it.recall() }),
    )
}

fn calibration(evaluation: &Evaluation) -> Value {
    list(
        evaluation.calibration(),
        |it| json!({ "predicted": it.predicted(), "observed": it.observed(), "count": it.count() }),
    )
}

fn recipe(recipe: &Recipe) -> Value {
    json!({
        "options": options(recipe.settings()),
        "epochs": recipe.curve().len(),
        "best_epoch": recipe.best().number(),
        "valid": recipe.best().valid_metric(),
        "chosen": recipe.is_chosen(),
    })
}

fn scores(scores: &Scores) -> Value {
    let metrics = scores
        .metrics()
        .map(|(metric, value)| (metric.name(), value));
    let deviations = scores
        .metrics()
        .filter_map(|(metric, _)| Some((metric.name(), scores.deviation(metric)?)));
    let labels = list(scores.labels(), |(name, own)| {
        let mut fields = self::scores(own);
        fields["name"] = json!(name);
        fields
    });
    let mut fields = json!({ "count": scores.count(), "metrics": Value::from_iter(metrics), "deviations": Value::from_iter(deviations) });
    if scores.labels().len() > 0 {
        fields["labels"] = labels;
    }
    fields
}

pub fn evaluation(model: &Model, evaluation: &Evaluation, part: Option<Part>) -> Value {
    let classes = model.classes();
    let scores = scores(evaluation.scores());
    let confusion = list(
        evaluation.confusion(),
        |((label, prediction), count)| json!({ "label": classes.get(label), "prediction": classes.get(prediction), "count": count }),
    );
    let mut fields = json!({
        "task": model.task().name(),
        "level": model.level().name(),
        "part": part.map(Part::name),
        "count": scores["count"],
        "metrics": scores["metrics"],
        "confusion": confusion,
        "rarer_class": model.rarer_class(),
        "precision_recall": precision_recall(evaluation),
        "calibration": calibration(evaluation),
    });
    if let Some(labels) = scores.get("labels") {
        fields["labels"] = labels.clone();
    }
    fields
}

pub fn predictions(
    model: &Model,
    rows: usize,
    out_of_range: &[OutOfRange],
    output: Option<&Path>,
) -> Value {
    json!({
        "task": model.task().name(),
        "level": model.level().name(),
        "classes": model.classes(),
        "labels": labels(model),
        "rows": rows,
        "out_of_range": list(out_of_range, |column| json!(column.column())),
        "output": path(output),
    })
}

pub fn embeddings(rows: usize, width: usize, output: Option<&Path>) -> Value {
    json!({ "rows": rows, "width": width, "output": path(output) })
}

pub fn conversion(data: &GraphData, output: &Path) -> Value {
    json!({
        "graphs": data.num_graphs(),
        "nodes": data.num_nodes(),
        "edges": data.num_edges(),
        "directed": data.is_directed(),
        "output": path(Some(output)),
    })
}

pub fn onnx(model: &OnnxModel) -> Value {
    json!({
        "kind": "onnx",
        "name": model.name(),
        "producer": model.producer(),
        "opset": model.opset(),
        "inputs": list(&model.inputs(), port),
        "outputs": list(&model.outputs(), port),
        "parameters": model.num_parameters(),
        "ops": model.op_counts(),
        "unsupported": model.unsupported_ops(),
    })
}

fn port(port: &Port) -> Value {
    let shape = port.shape().map(shape);
    json!({ "name": port.name(), "dtype": port.dtype().map(|dtype| dtype.name()), "shape": shape })
}

/// A size that is not fixed is its name, or `null`.
fn shape(shape: &Shape) -> Value {
    list(shape.dims(), |dim| {
        dim.size().map_or_else(|| json!(dim.name()), Value::from)
    })
}

pub fn stored(contents: &Contents) -> Value {
    let tensors = list(&contents.entries, |entry| {
        let dtype = entry.dtype.map(|dtype| dtype.name());
        json!({ "name": entry.name, "group": entry.group, "dtype": dtype, "shape": shape(&entry.shape) })
    });
    json!({
        "kind": "stored",
        "holds": contents.holds,
        "bytes": contents.bytes,
        "graphs": contents.size.map(|size| size.graphs),
        "nodes": contents.size.map(|size| size.nodes),
        "edges": contents.size.map(|size| size.edges),
        "tensors": tensors,
    })
}

pub fn run(
    outputs: &[Output],
    matches: Option<bool>,
    seconds: f64,
    file: Option<&Path>,
) -> Result<Value> {
    let outputs = outputs.iter().map(output).collect::<Result<Vec<_>>>()?;
    Ok(json!({ "outputs": outputs, "matches": matches, "seconds": seconds, "output": path(file) }))
}

fn output(output: &Output) -> Result<Value> {
    let mut fields = json!({
        "name": output.name,
        "dtype": output.value.dtype().name(),
        "shape": output.value.sizes()?,
        "matches": output.comparison.as_ref().map(Agreement::matches),
        "differing": null,
        "largest_difference": null,
    });
    if let Some(Agreement::Alike {
        differing, largest, ..
    }) = output.comparison
    {
        fields["differing"] = json!(differing);
        fields["largest_difference"] = json!(largest);
    }
    Ok(fields)
}

fn path(path: Option<&Path>) -> Value {
    json!(path.map(Path::to_string_lossy))
}

fn list<T>(items: impl IntoIterator<Item = T>, value: impl Fn(T) -> Value) -> Value {
    items.into_iter().map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kinds_of_failure_keep_their_names() {
        use ErrorKind::*;
        let kinds = [
            Input,
            Shape,
            DType,
            OutOfRange,
            NotFound,
            Format,
            Unsupported,
            Limit,
            OutOfMemory,
            Io,
            Interrupted,
        ];
        let names = kinds.map(|kind| {
            failure(&Error::new(kind, ""))["error"]["kind"]
                .as_str()
                .unwrap()
                .to_owned()
        });
        let promised = "input shape dtype out_of_range not_found format unsupported limit out_of_memory io interrupted";
        assert_eq!(names.join(" "), promised);
    }
}
