//! Options in stored files. They go by key and as text, so that a new option needs no new format.

use std::collections::BTreeMap;

use sinew_storage::Result;
use sinew_storage::internal::{bail, error};

use crate::declaration::Declaration;
use crate::value::OptionValue;

/// The text of each value, by its option's key with `-` for `_`.
pub type StoredOptions = BTreeMap<String, String>;

/// An option is left out if it has the value that was in effect before it existed. A release refuses options that
/// it does not know, so this keeps such a file readable by earlier ones.
pub fn store(values: &[(Declaration, OptionValue)]) -> StoredOptions {
    values
        .iter()
        .filter(|(declaration, value)| declaration.earlier.as_ref() != Some(value))
        .map(|(declaration, value)| (stored_key(declaration), value.to_string()))
        .collect()
}

/// The value of each of `declarations`, by name.
pub fn restore(
    declarations: &[Declaration],
    mut stored: StoredOptions,
) -> Result<BTreeMap<&'static str, OptionValue>> {
    let mut values = BTreeMap::new();
    for declaration in declarations {
        let key = stored_key(declaration);
        let value = match stored.remove(&key).as_deref() {
            None => declaration.earlier.clone(),
            Some("") => Some(OptionValue::Unset),
            Some(text) => declaration.parse(text).ok(),
        };
        let value =
            value.ok_or_else(|| error!(Format, "the option {key} is missing or unknown"))?;
        values.insert(declaration.name, value);
    }
    if let Some(key) = stored.keys().next() {
        bail!(
            Unsupported,
            "it was made with the option {key:?}, which needs a newer release of Sinew"
        );
    }
    Ok(values)
}

fn stored_key(declaration: &Declaration) -> String {
    declaration.key.replace('_', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_option_keeps_files_readable_both_ways_until_it_is_used() {
        let size = Declaration::count().named("batch_size", &[]);
        let residual = Declaration::switch(true)
            .earlier(false)
            .named("residual", &[]);
        let before = [size.clone()];
        let after = [size.clone(), residual.clone()];
        let file = |uses_it| {
            store(&[
                (size.clone(), OptionValue::Whole(4)),
                (residual.clone(), OptionValue::Switch(uses_it)),
            ])
        };

        let old_file = StoredOptions::from([("batch-size".into(), "4".into())]);
        assert_eq!(file(false), old_file);
        for uses_it in [false, true] {
            let restored = restore(&after, file(uses_it)).unwrap();
            assert_eq!(restored["residual"], OptionValue::Switch(uses_it));
        }
        let refusal = restore(&before, file(true)).unwrap_err();
        assert!(refusal.message().contains("newer release"));
    }
}
