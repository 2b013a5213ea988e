//! Functions that an earlier release stored must open for ever. Never write these files again: add new ones.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sinew::function::{Function, Runtime};
use sinew::{Result, Tensor, Topology};

use super::{floats, sum_times_c, type_names};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("stored")
        .join(name)
}

/// The function sums neighbours, multiplies by `[[1, 2], [3, 4]]`, and gives the second column; negated unless
/// `keep` is true.
#[test]
fn functions_of_the_first_format_still_open() -> Result<()> {
    let from_json = Function::from_json(&std::fs::read_to_string(stored("function-1.json"))?)?;
    let g = Topology::from_edges(3, [0, 1, 2], [2, 2, 0])?;
    let x = Tensor::new([[1f32, 0.0], [0.0, 1.0], [2.0, 2.0]])?;
    for function in [from_json, sinew::io::load(stored("function-1.sinew"))?] {
        assert_eq!(
            function.find("neighbours").unwrap().type_name(),
            "AggregateSum"
        );
        let compiled = Runtime::new().compile(&function)?;
        assert_eq!(
            floats(&compiled.call(&[&g, &x, &Tensor::scalar(true)?])?[0]),
            [12.0, 0.0, 6.0]
        );
        assert_eq!(
            floats(&compiled.call(&[&g, &x, &Tensor::scalar(false)?])?[0]),
            [-12.0, 0.0, -6.0]
        );
    }
    Ok(())
}

#[test]
fn a_function_is_written_as_readable_json() -> Result<()> {
    let document: serde_json::Value = serde_json::from_str(&sum_times_c()?.to_json()?).unwrap();
    assert_eq!(document["name"], "example");
    let ops: Vec<_> = document["ops"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["op"])
        .collect();
    assert_eq!(
        ops,
        [
            "Parameter",
            "Parameter",
            "Parameter",
            "Add",
            "Multiply",
            "Result"
        ]
    );
    Ok(())
}

#[test]
fn a_function_is_saved_to_a_file_alone_or_as_a_field() -> Result<()> {
    #[derive(Serialize, Deserialize)]
    struct Service {
        version: u32,
        function: Function,
    }
    let folder = tempfile::tempdir()?;
    let function = sum_times_c()?;
    let path = folder.path().join("saved.sinew");
    sinew::io::save(&path, &function)?;
    assert_eq!(sinew::io::stored_type(&path)?, "Function");
    sinew::io::save(
        &path,
        &Service {
            version: 3,
            function: function.clone(),
        },
    )?;
    let loaded: Service = sinew::io::load(&path)?;
    assert_eq!(
        (loaded.version, type_names(&loaded.function)),
        (3, type_names(&function))
    );
    Ok(())
}
