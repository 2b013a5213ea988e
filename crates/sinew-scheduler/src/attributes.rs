//! A user's own values on a graph.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use sinew_storage::Result;
use sinew_storage::internal::error;

use crate::Graph;

/// Each value is one CBOR item, which describes itself and, unlike JSON, keeps infinities and keys of any type.
pub(crate) type GraphAttributes = BTreeMap<String, ByteBuf>;

/// Attributes: any serde values under names, which are saved with the graph.
impl Graph {
    /// Stores a copy of `value` under `name`. It may nest 256 levels deep, and `Some(None)` comes back as `None`.
    ///
    /// ```
    /// # use sinew_scheduler::Graph;
    /// let mut g = Graph::new();
    /// g.set_attribute("classes", &["benign", "fraud"])?;
    /// assert_eq!(g.attribute::<Vec<String>>("classes")?, ["benign", "fraud"]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn set_attribute<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<()> {
        let mut bytes = Vec::new();
        ciborium::into_writer(value, &mut bytes)
            .map_err(|cause| error!(Input, "attribute {name:?}: {cause}"))?;
        Arc::make_mut(&mut self.attributes).insert(name.into(), bytes.into());
        Ok(())
    }

    /// The value under `name`.
    ///
    /// # Errors
    /// If there is none, or it is not a `T`.
    pub fn attribute<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let bytes = self.attributes.get(name).ok_or_else(|| {
            error!(
                NotFound,
                "there is no attribute {name:?}; there are {:?}",
                self.attributes.keys()
            )
        })?;
        // The decoder refuses a string of bytes, such as a tensor's, that is longer than its buffer.
        let mut buffer = vec![0; bytes.len()];
        ciborium::de::from_reader_with_buffer(&bytes[..], &mut buffer).map_err(|cause| {
            let cause = match cause {
                ciborium::de::Error::Semantic(_, words) => words,
                other => other.to_string(),
            };
            error!(
                Format,
                "the attribute {name:?} is no {}: {cause}",
                std::any::type_name::<T>()
            )
        })
    }

    /// The names of the attributes, sorted.
    pub fn attribute_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.attributes.keys().map(String::as_str)
    }

    /// Removes the value under `name`, and returns whether there was one.
    pub fn remove_attribute(&mut self, name: &str) -> bool {
        Arc::make_mut(&mut self.attributes).remove(name).is_some()
    }
}
