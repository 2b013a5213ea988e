//! Loading named tensors into a model, strictly.

use std::collections::{BTreeMap, BTreeSet};

use sinew_storage::internal::bail;
use sinew_storage::{Error, ErrorKind, Result};
use sinew_tensor::Tensor;

use crate::parameter::Parameter;

/// What follows `prefix` in a dotted `name`, if the name begins with those whole parts.
pub(crate) fn strip_parts<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = name.strip_prefix(prefix)?;
    if prefix.is_empty() || rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix('.')
    }
}

fn renamed(name: &str, renames: &[(&str, &str)]) -> String {
    match renames
        .iter()
        .find_map(|&(old, new)| Some((new, strip_parts(name, old)?)))
    {
        None => name.to_owned(),
        Some(("", only) | (only, "")) => only.to_owned(),
        Some((new, rest)) => format!("{new}.{rest}"),
    }
}

fn fits(given: &Tensor, own: &Tensor) -> bool {
    given.shape() == own.shape()
        && (given.dtype() == own.dtype() || given.dtype().is_float() && own.dtype().is_float())
}

/// The given tensors under their new names, each with the key that it came under.
type Renamed<'a> = BTreeMap<String, (&'a String, &'a Tensor)>;

pub(crate) fn load(
    parameters: Vec<(String, &mut Parameter)>,
    weights: &BTreeMap<String, Tensor>,
    renames: &[(&str, &str)],
) -> Result<()> {
    let mut given = Renamed::new();
    for (key, tensor) in weights {
        let name = renamed(key, renames);
        if let Some((other, _)) = given.insert(name.clone(), (key, tensor)) {
            bail!(
                Input,
                "the keys {other} and {key} are both renamed to {name}"
            );
        }
    }
    check_fit(&parameters, &given)?;

    // All values are converted before any is replaced, so that a failure changes nothing.
    let mut values = Vec::with_capacity(parameters.len());
    for (name, own) in &parameters {
        let (_, tensor) = given[name];
        values.push(own.placed(&tensor.convert(own.as_ref().dtype())?)?);
    }
    for ((_, parameter), value) in parameters.into_iter().zip(values) {
        parameter.replace(&value)?;
    }
    Ok(())
}

/// Names every missing, unexpected and misshapen key in one error.
fn check_fit(parameters: &[(String, &mut Parameter)], given: &Renamed<'_>) -> Result<()> {
    let own_names: BTreeSet<&String> = parameters.iter().map(|(name, _)| name).collect();
    let missing: Vec<String> = own_names
        .iter()
        .filter(|name| !given.contains_key(**name))
        .map(|&name| name.clone())
        .collect();
    let unexpected: Vec<String> = given
        .iter()
        .filter(|(name, _)| !own_names.contains(name))
        .map(|(_, (key, _))| key.escape_debug().to_string())
        .collect();
    let describe = |x: &Tensor| format!("{} {}", x.dtype(), x.shape());
    let mut misshapen = Vec::new();
    for (name, parameter) in parameters {
        let own = parameter.as_ref();
        if let Some((_, tensor)) = given.get(name)
            && !fits(tensor, own)
        {
            misshapen.push(format!(
                "{name} ({} instead of {})",
                describe(tensor),
                describe(own)
            ));
        }
    }

    let kind = if missing.is_empty() && unexpected.is_empty() {
        ErrorKind::Shape
    } else {
        ErrorKind::NotFound
    };
    let faults: Vec<String> = [
        ("missing", missing),
        ("unexpected", unexpected),
        ("misshapen", misshapen),
    ]
    .iter()
    .filter(|(_, keys)| !keys.is_empty())
    .map(|(fault, keys)| format!("{fault} {}", keys.join(", ")))
    .collect();
    if faults.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        kind,
        format_args!("the weights do not fit the model: {}", faults.join("; ")),
    ))
}

#[cfg(test)]
mod tests {
    use sinew_storage::{DType, Rng};

    use super::*;
    use crate::testing::{bits, values};
    use crate::{Linear, Module};

    fn model(seed: u64) -> Result<[Linear; 2]> {
        let rng = &mut Rng::new(seed);
        Ok([Linear::new(2, 3, rng)?, Linear::new(3, 1, rng)?])
    }

    #[test]
    fn missing_unexpected_and_misshapen_keys_are_all_named_at_once() -> Result<()> {
        let mut weights = model(0)?.weights();
        let mut target = model(1)?;
        weights.remove("0.bias");
        weights.insert("extra".into(), Tensor::scalar(1.0f32)?);
        weights.insert("1.weight".into(), Tensor::zeros([3, 1], DType::F32)?);
        weights.insert("1.bias".into(), Tensor::zeros([1], DType::I64)?);
        assert_eq!(
            target.load_weights(&weights).unwrap_err().to_string(),
            "the weights do not fit the model: missing 0.bias; unexpected extra; \
             misshapen 1.weight (f32 [3, 1] instead of f32 [1, 3]), 1.bias (i64 [1] instead of f32 [1])"
        );
        assert_eq!(bits(&target), bits(&model(1)?));
        Ok(())
    }

    #[test]
    fn a_rename_map_is_accepted() -> Result<()> {
        let source = BTreeMap::from([("model".to_owned(), model(0)?)]);
        let mut target = model(1)?;
        target.load_weights_renamed(&source.weights(), &[("model", "")])?;
        assert_eq!(bits(&target), bits(&model(0)?));
        let clash = target
            .load_weights_renamed(&model(0)?.weights(), &[("0", "1")])
            .unwrap_err();
        assert!(clash.to_string().contains("0.bias and 1.bias"), "{clash}");
        Ok(())
    }

    #[test]
    fn renames_replace_whole_parts() {
        let renames = [("nn.2", "nn.lins.1"), ("eps", "epsilon"), ("", "net")];
        assert_eq!(renamed("nn.2.bias", &renames), "nn.lins.1.bias");
        assert_eq!(renamed("eps", &renames), "epsilon");
        assert_eq!(renamed("nn.20.bias", &renames), "net.nn.20.bias");
    }

    #[test]
    fn floats_take_the_type_of_the_model() -> Result<()> {
        let mut wide = model(0)?;
        let mut target = model(1)?;
        wide.convert(DType::F64)?;
        target.load_weights(&wide.weights())?;
        assert_eq!(target.weights()["0.weight"].dtype(), DType::F32);
        assert_eq!(
            values(&target.weights()["0.weight"]),
            values(&wide.weights()["0.weight"])
        );
        Ok(())
    }
}
