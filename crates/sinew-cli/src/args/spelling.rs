//! The library's options as flags, for the advice in errors.

use sinew::Error;
use sinew::options::Options;
use sinew::tasks::TrainOptions;

use crate::text::{self, Spelling};

pub struct AsFlags;

impl Spelling for AsFlags {
    fn option(&self, name: &str, value: Option<&str>) -> String {
        flag(name, value)
    }

    fn columns(&self, name: &str, columns: &[String]) -> String {
        // A name with a comma needs a flag to itself.
        let columns = columns.iter().cloned();
        let (mut values, plain): (Vec<_>, Vec<_>) = columns.partition(|it| it.contains(','));
        values.extend((!plain.is_empty()).then(|| plain.join(",")));
        Vec::from_iter(values.iter().map(|value| with_value(name, value))).join(" ")
    }

    fn separator(&self) -> &'static str {
        " "
    }
}

/// The cause of an error with its option and remedies, but without its file and line.
pub fn explain(error: &Error) -> String {
    error.describe(flag)
}

/// An error as the user reads it.
pub fn explain_with_place(error: &Error) -> String {
    text::explain_with_place(error, &AsFlags)
}

/// What the user types to give an option this value, or the flag alone if there is no value.
pub fn flag(option: &str, value: Option<&str>) -> String {
    if let Some(flag) = irregular(option, value) {
        return flag.to_owned();
    }
    let declared = TrainOptions::declarations()
        .into_iter()
        .find(|it| it.name == option);
    let name = declared.map_or(option, |it| it.key).replace('_', "-");
    match value {
        None | Some("true") => format!("--{name}"),
        Some("false") => format!("--no-{name}"),
        Some(value) => with_value(&name, value),
    }
}

/// A flag that takes a value. One that starts with a dash needs an equals sign, or it would be taken for a flag.
fn with_value(name: &str, value: &str) -> String {
    let gap = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{name}{gap}{}", quoted(value))
}

/// The flags that are not named after their option.
fn irregular(option: &str, value: Option<&str>) -> Option<&'static str> {
    Some(match (option, value) {
        ("directed", Some("false")) => "--undirected",
        ("edge_header", Some("false")) => "--no-header=edges",
        ("edge_header", _) => "--header=edges",
        ("node_header", Some("false")) => "--no-header=nodes",
        ("node_header", _) => "--header=nodes",
        ("decimal_comma", Some("true")) => "--decimal comma",
        ("decimal_comma", Some("false")) => "--decimal point",
        ("decimal_comma", _) => "--decimal",
        _ => return None,
    })
}

/// A value as one word for a shell. Values such as column names come from files, and users paste the advice.
fn quoted(value: &str) -> String {
    let is_plain =
        |character: char| character.is_alphanumeric() || "_-+.,:/=@%".contains(character);
    if !value.is_empty() && value.chars().all(is_plain) {
        value.to_owned()
    } else {
        format!("'{}'", value.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::args::Arguments;

    #[test]
    fn a_switch_is_spelt_as_a_flag_that_exists() {
        let switches = [
            "directed",
            "header",
            "edge_header",
            "node_header",
            "decimal_comma",
        ];
        for option in switches {
            let spellings = ["true", "false"].map(|value| flag(option, Some(value)));
            assert_ne!(spellings[0], spellings[1]);
            for spelling in spellings {
                let line = format!("sinew train data {spelling}");
                assert!(Arguments::try_parse_from(line.split(' ')).is_ok(), "{line}");
            }
        }
    }

    #[test]
    fn a_value_stays_one_word_in_a_shell() {
        assert_eq!(flag("node_types", Some("a,b")), "--node-types a,b");
        assert_eq!(flag("label", Some("-y")), "--label=-y");
        assert_eq!(flag("id", Some("it's $x")), r"--id 'it'\''s $x'");
    }
}
