//! The answers that peer libraries gave, from `tests/oracles` or the folder in `SINEW_ORACLES`.
//!
//! `FAMILY.json` lists cases, and `FAMILY.safetensors` holds tensor `T` of a case under `NAME/T`.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde_json::Value;
use sinew::{DType, Device, Result, Tensor, bf16, f16};

/// An element passes if `|got - want| <= atol + rtol * |want|`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Tolerance {
    /// The absolute part.
    pub atol: f64,
    /// The relative part.
    pub rtol: f64,
}

/// One recorded answer.
#[derive(Debug, Deserialize)]
pub struct Case {
    /// Unique in its family.
    pub name: String,
    /// The operation or layer.
    pub op: String,
    /// Its settings.
    pub attrs: Value,
    /// The names of its arguments.
    pub inputs: Vec<String>,
    /// The names of its weights.
    pub params: Vec<String>,
    /// The names of its results.
    pub outputs: Vec<String>,
    /// For a result, the tensor that holds its upstream gradient.
    pub upstream: BTreeMap<String, String>,
    /// For an argument or weight, the tensor that holds its gradient.
    pub grads: BTreeMap<String, String>,
    /// How close results must be.
    pub tolerance: Tolerance,
    /// The whole record.
    #[serde(skip)]
    pub json: Value,
    /// Where its floats are given, and where results must be.
    #[serde(skip)]
    pub device: Device,
    #[serde(skip)]
    tensors: Arc<HashMap<String, Tensor>>,
}

/// The folder that holds the answers.
pub fn folder() -> PathBuf {
    std::env::var_os("SINEW_ORACLES").map_or_else(
        || concat!(env!("CARGO_MANIFEST_DIR"), "/oracles").into(),
        Into::into,
    )
}

/// Every case of a family; there is at least one.
pub fn cases(family: &str) -> Vec<Case> {
    let read = |extension| {
        let path = folder().join(family).with_extension(extension);
        std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    };
    let bytes = read("safetensors");
    let stored = SafeTensors::deserialize(&bytes).unwrap();
    let tensors: Arc<HashMap<_, _>> = Arc::new(
        stored
            .iter()
            .map(|(key, view)| (key.to_owned(), decode(&view)))
            .collect(),
    );
    let records: Vec<Value> = serde_json::from_slice(&read("json")).unwrap();
    assert!(!records.is_empty(), "{family} has no cases");
    let case = |json: Value| Case {
        tensors: tensors.clone(),
        json: json.clone(),
        ..serde_json::from_value(json).unwrap()
    };
    records.into_iter().map(case).collect()
}

/// Apart from Sinew's own reader, so that a fault there cannot hide one in an operation.
fn decode(view: &TensorView) -> Tensor {
    macro_rules! numbers {
        ($($variant:ident $type:ty),+) => {
            match view.dtype() {
                Dtype::BOOL => Tensor::from_slice(&view.data().iter().map(|&byte| byte != 0).collect::<Vec<_>>(), view.shape()),
                $(Dtype::$variant => {
                    let values = view.data().as_chunks().0.iter().map(|&bytes| <$type>::from_le_bytes(bytes));
                    Tensor::from_slice(&values.collect::<Vec<_>>(), view.shape())
                })+
                other => panic!("no case should hold {other:?}"),
            }
        };
    }
    numbers!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F16 f16, BF16 bf16, F32 f32, F64 f64).unwrap()
}

/// Panics, naming `what`, unless `got` has the type, shape and values of `want`.
pub fn assert_close(what: &str, got: &Tensor, want: &Tensor, Tolerance { atol, rtol }: Tolerance) {
    assert_eq!(
        (got.dtype(), got.shape()),
        (want.dtype(), want.shape()),
        "{what}"
    );
    let [got, want] = &[got, want].map(|x| x.detach().to_device(Device::CPU).unwrap());
    if !want.dtype().is_float() {
        let values = |x: &Tensor| x.convert(DType::I64).unwrap().to_vec::<i64>().unwrap();
        return assert_eq!(values(got), values(want), "{what}");
    }
    let values = |x: &Tensor| x.convert(DType::F64).unwrap().to_vec::<f64>().unwrap();
    for (at, (got, want)) in values(got).into_iter().zip(values(want)).enumerate() {
        let is_close = got == want || (got - want).abs() <= atol + rtol * want.abs();
        assert!(is_close, "{what}: element {at} is {got}, not {want}");
    }
}

impl Case {
    /// One of the case's tensors.
    pub fn tensor(&self, name: &str) -> Tensor {
        let key = format!("{}/{name}", self.name);
        self.tensors
            .get(&key)
            .unwrap_or_else(|| panic!("there is no tensor {key}"))
            .to_device(self.device)
            .unwrap()
    }

    /// Whether a GPU can hold its floats.
    pub fn is_f32(&self) -> bool {
        let mut dtypes = self
            .outputs
            .iter()
            .chain(&self.inputs)
            .map(|name| self.tensor(name).dtype());
        dtypes.all(|dtype| dtype == DType::F32 || !dtype.is_float())
    }

    /// A setting that is text.
    pub fn text(&self, attr: &str) -> &str {
        self.attrs[attr]
            .as_str()
            .unwrap_or_else(|| panic!("{}: {attr} is no text", self.name))
    }

    /// Panics unless `got` matches the tensor `name`.
    pub fn check(&self, name: &str, got: &Tensor) {
        if got.dtype().is_float() && self.outputs.iter().any(|output| output == name) {
            assert_eq!(got.device(), self.device, "{}/{name}", self.name);
        }
        // Pooling sorts, which a GPU leaves to the CPU.
        if self.op != "TopKPooling" {
            assert_eq!(self.device.host_fallbacks(), 0, "{}/{name}", self.name);
        }
        assert_close(
            &format!("{}/{name}", self.name),
            got,
            &self.tensor(name),
            self.tolerance,
        );
    }

    /// Gives `compute` the arguments and weights by name, tracked where a gradient is recorded. Checks what it
    /// returns against the results, in order, and then every gradient.
    pub fn check_all(&self, compute: impl FnOnce(&HashMap<&str, Tensor>) -> Result<Vec<Tensor>>) {
        let run = || {
            let mut given = HashMap::new();
            for name in self.inputs.iter().chain(&self.params) {
                let tensor = self.tensor(name);
                given.insert(
                    name.as_str(),
                    if self.grads.contains_key(name) {
                        tensor.tracked()?
                    } else {
                        tensor
                    },
                );
            }
            let results = compute(&given)?;
            assert_eq!(results.len(), self.outputs.len(), "{}", self.name);
            let mut gradients = sinew::Gradients::default();
            for (name, result) in self.outputs.iter().zip(&results) {
                if let Some(upstream) = self.upstream.get(name) {
                    gradients.add(&result.backward_with(&self.tensor(upstream))?)?;
                }
                self.check(name, result);
            }
            for (name, expected) in &self.grads {
                let input = &given[name.as_str()];
                self.check(
                    expected,
                    &gradients
                        .get(input)
                        .map_or_else(|| input.zeros_like(), |found| Ok(found.clone()))?,
                );
            }
            Ok::<_, sinew::Error>(())
        };
        run().unwrap_or_else(|error| panic!("{}: {error}", self.name));
    }
}
