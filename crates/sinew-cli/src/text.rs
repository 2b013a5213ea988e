//! Results in words and tables, for people. Users' text passes through [`escape`] on its way to a terminal.

pub mod data;
pub mod database;
mod layout;
pub mod model;
pub mod names;
pub mod number;
pub mod onnx;
pub mod progress;
mod recipes;
pub mod stored;
pub mod training;
pub mod typed;
pub mod verdict;

use std::borrow::Cow;

use sinew::Error;

pub use self::layout::{Facts, Grid};

/// How a front end writes the library's options, where a text advises some.
pub trait Spelling {
    /// What gives an option this value, or the option alone if there is no value.
    fn option(&self, name: &str, value: Option<&str>) -> String;

    /// What gives an option these columns.
    fn columns(&self, name: &str, columns: &[String]) -> String;

    /// What stands between two options.
    fn separator(&self) -> &'static str;
}

/// An error as the user reads it: its file and line, its cause, and its option and remedies.
pub fn explain_with_place(error: &Error, spelling: &dyn Spelling) -> String {
    let place = match (error.file(), error.line()) {
        (Some(file), Some(line)) => format!("{}, line {line}: ", file.display()),
        (Some(file), None) => format!("{}: ", file.display()),
        (None, Some(line)) => format!("line {line}: "),
        (None, None) => String::new(),
    };
    place + &error.describe(|name, value| spelling.option(name, value))
}

/// Whether a terminal would obey the character, or reorder the line for it, instead of showing it.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control characters, as `\n` or `\u{1b}`.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let spell = |c: char| {
        if is_control(c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(spell).collect()
}

/// Spells out the characters of a JSON or TOML document that a terminal would obey, as both languages allow. Line
/// breaks stay.
pub fn escape_document(document: &str) -> String {
    let mut escaped = String::new();
    for character in document.chars() {
        if character != '\n' && is_control(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// The start of a name or a cell, so that one long text does not stretch a table.
pub fn shorten(text: &str, max: usize) -> Cow<'_, str> {
    match text.chars().nth(max) {
        Some(_) => text.chars().take(max - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// The first items between commas, and how many more there are.
pub fn list(items: impl IntoIterator<Item = String, IntoIter: ExactSizeIterator>) -> String {
    const SHOWN: usize = 12;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).collect();
    match items.len() {
        0 if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{}, and {} more", shown.join(", "), number::count(more)),
    }
}

pub fn quoted_list(
    names: impl IntoIterator<Item: AsRef<str>, IntoIter: ExactSizeIterator>,
) -> String {
    list(names.into_iter().map(|name| format!("{:?}", name.as_ref())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out_and_other_text_is_kept() {
        assert_eq!(
            escape("a\x1b[2J\n\u{9b}\u{202e}"),
            r"a\u{1b}[2J\n\u{9b}\u{202e}"
        );
        assert_eq!(escape(r#"Größe 東京 "C:\x""#), r#"Größe 東京 "C:\x""#);
    }

    #[test]
    fn long_texts_and_lists_are_cut() {
        assert_eq!([shorten("äöü", 3), shorten("äöüß", 3)], ["äöü", "äö…"]);
        assert!(list((1..15).map(|n| n.to_string())).ends_with("11, 12, and 2 more"));
    }
}
