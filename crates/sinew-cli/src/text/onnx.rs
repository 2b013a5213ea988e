//! Describing an ONNX model and its outputs.

use sinew::onnx::OnnxModel;
use sinew::{DType, Result, Tensor};

use super::number::{brief, count, duration};
use super::{Facts, list};
use crate::compare::{self, Agreement, Output};

pub fn model(model: &OnnxModel) -> String {
    let mut facts = Facts::default();
    let producer = Some(model.producer())
        .filter(|name| !name.is_empty())
        .unwrap_or("an unnamed program");
    facts.add(
        "ONNX",
        format!("opset {}, written by {producer}", model.opset()),
    );
    model
        .inputs()
        .iter()
        .for_each(|port| facts.add("Input", port));
    model
        .outputs()
        .iter()
        .for_each(|port| facts.add("Output", port));
    facts.add("Parameters", count(model.num_parameters()));
    let ops: Vec<_> = model
        .op_counts()
        .iter()
        .map(|(op, uses)| format!("{op} {}", count(*uses)))
        .collect();
    for (line, ops) in ops.chunks(6).enumerate() {
        facts.add(if line == 0 { "Ops" } else { "" }, ops.join(", "));
    }
    let unsupported = model.unsupported_ops();
    facts.add(
        "Unsupported",
        if unsupported.is_empty() {
            "none".into()
        } else {
            unsupported.join(", ")
        },
    );
    facts.to_string()
}

pub fn outputs(outputs: &[Output], seconds: f64) -> Result<String> {
    let mut facts = Facts::default();
    for Output {
        name,
        value,
        comparison,
    } in outputs
    {
        facts.add("Output", format!("{name}: {}", compare::signature(value)));
        match comparison {
            Some(comparison) => facts.add("", verdict(comparison)),
            None => facts.add("", first_values(value)?),
        }
    }
    facts.add("Time", duration(seconds));
    Ok(facts.to_string())
}

fn verdict(comparison: &Agreement) -> String {
    match *comparison {
        Agreement::Unlike(ref expected) => format!("differs: expected {expected}"),
        Agreement::Alike {
            differing: 0,
            largest,
            ..
        } => {
            format!("matches; the largest difference is {}", brief(largest))
        }
        Agreement::Alike {
            count: all,
            differing,
            largest,
        } => {
            format!(
                "differs in {} of {} values, by up to {}",
                count(differing),
                count(all),
                brief(largest)
            )
        }
    }
}

fn first_values(tensor: &Tensor) -> Result<String> {
    Ok(match tensor.dtype() {
        DType::Bool => list(tensor.to_vec::<bool>()?.iter().map(bool::to_string)),
        dtype if dtype.is_float() => list(compare::floats(tensor)?.into_iter().map(brief)),
        _ => list(compare::integers(tensor)?.iter().map(i128::to_string)),
    })
}
