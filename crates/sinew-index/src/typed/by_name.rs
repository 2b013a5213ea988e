//! Values that travel beside a typed graph.

use std::collections::{BTreeMap, btree_map};

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::error;

use super::schema::quoted_list;

/// A value for each of some node types or relations, such as features, ids or widths, in the order of the names.
/// Unlike a plain map, it answers a wrong name with an error that lists the right ones.
///
/// ```
/// # use sinew_index::ByName;
/// let widths = ByName::from([("user", 8), ("item", 32)]);
/// assert_eq!(*widths.get("item")?, 32);
/// assert!(widths.get("items").unwrap_err().to_string().contains(r#""item", "user""#));
/// assert_eq!(widths.try_map(|_, width| Ok(2 * width))?, [("item", 64), ("user", 16)].into());
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByName<T> {
    values: BTreeMap<String, T>,
}

impl<T> ByName<T> {
    /// No values.
    pub fn new() -> Self {
        BTreeMap::new().into()
    }

    /// The value under `name`.
    pub fn get(&self, name: &str) -> Result<&T> {
        self.values.get(name).ok_or_else(|| {
            let names = quoted_list(self.names());
            error!(NotFound, "there is nothing for {name:?}, only for {names}")
        })
    }

    /// Whether there is a value under `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// Sets the value under `name`, and returns the one that it replaces.
    pub fn insert(&mut self, name: impl Into<String>, value: T) -> Option<T> {
        self.values.insert(name.into(), value)
    }

    /// Takes out the value under `name`.
    pub fn remove(&mut self, name: &str) -> Option<T> {
        self.values.remove(name)
    }

    /// The names.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &T)> {
        self.names().zip(self.values.values())
    }

    /// Each name with its value, for changing it.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&str, &mut T)> {
        self.values.iter_mut().map(|(name, value)| (&**name, value))
    }

    /// What `change` makes of each value. An error is given the name at which it arose.
    pub fn try_map<U>(&self, mut change: impl FnMut(&str, &T) -> Result<U>) -> Result<ByName<U>> {
        self.iter()
            .map(|(name, value)| match change(name, value) {
                Ok(changed) => Ok((name, changed)),
                Err(error) => Err(error.context(format_args!("{name:?}"))),
            })
            .collect()
    }
}

impl<T> Default for ByName<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<BTreeMap<String, T>> for ByName<T> {
    fn from(values: BTreeMap<String, T>) -> Self {
        Self { values }
    }
}

impl<S: Into<String>, T, const LEN: usize> From<[(S, T); LEN]> for ByName<T> {
    fn from(values: [(S, T); LEN]) -> Self {
        values.into_iter().collect()
    }
}

impl<S: Into<String>, T> FromIterator<(S, T)> for ByName<T> {
    fn from_iter<I: IntoIterator<Item = (S, T)>>(values: I) -> Self {
        let values = values.into_iter().map(|(name, value)| (name.into(), value));
        BTreeMap::from_iter(values).into()
    }
}

impl<T> IntoIterator for ByName<T> {
    type Item = (String, T);
    type IntoIter = btree_map::IntoIter<String, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.values.into_iter()
    }
}
