//! A function as JSON, and through serde.
//!
//! Both forms are the same document, in which operations go by name. In JSON it lists the elements of
//! constants; through serde it is carried as text, with the tensors beside it as raw bytes.

mod document;
mod elements;
mod read;
mod write;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};
use sinew_tensor::Tensor;

use self::document::{Document, FORMAT};
use self::write::Writer;
use crate::function::Function;

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| error!(Unsupported, "{cause}"))
}

fn parse(text: &str, tensors: &[Tensor]) -> Result<Function> {
    #[derive(Deserialize)]
    #[serde(expecting = "a function")]
    struct Version {
        format: u32,
    }
    let malformed =
        |cause: serde_json::Error| -> Error { error!(Format, "this is no function: {cause}") };
    let Version { format } = serde_json::from_str(text).map_err(malformed)?;
    ensure!(
        format <= FORMAT,
        Unsupported,
        "the function has format {format}; this version of Sinew reads {FORMAT}"
    );
    read::function(serde_json::from_str(text).map_err(malformed)?, tensors)
}

impl Function {
    /// The function as JSON: its name and its ops, one a line, with the elements of constants written out.
    ///
    /// For large weights the native format is far smaller and faster.
    ///
    /// ```
    /// # use sinew_runtime::{Function, parameter};
    /// let x = parameter("x", [2]);
    /// let text = Function::new("double", &[&x], &[&(&x * 2)?])?.to_json()?;
    /// assert!(text.contains(r#""op":"Multiply""#));
    /// assert_eq!(Function::from_json(&text)?.name(), "double");
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn to_json(&self) -> Result<String> {
        let Document { format, name, ops } = Writer::listing_elements().document(self)?;
        let name = json(&name)?;
        let ops = ops
            .iter()
            .map(json)
            .collect::<Result<Vec<_>>>()?
            .join(",\n    ");
        Ok(format!(
            "{{\n  \"format\": {format},\n  \"name\": {name},\n  \"ops\": [\n    {ops}\n  ]\n}}\n"
        ))
    }

    /// Reads what [`Function::to_json`] wrote. Every operation is checked as if it were being recorded.
    ///
    /// # Errors
    /// If the text is no such JSON, with the line; or if an op does not fit its inputs, with the op's name.
    pub fn from_json(text: &str) -> Result<Self> {
        parse(text.trim_start_matches('\u{feff}'), &[])
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Function")]
struct Wire {
    document: String,
    tensors: Vec<Tensor>,
}

impl Wire {
    fn of(function: &Function) -> Result<Self> {
        let mut writer = Writer::setting_tensors_aside();
        Ok(Self {
            document: json(&writer.document(function)?)?,
            tensors: writer.into_tensors(),
        })
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Wire::of(self)
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Function {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire { document, tensors } = Wire::deserialize(deserializer)?;
        parse(&document, &tensors).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests;
