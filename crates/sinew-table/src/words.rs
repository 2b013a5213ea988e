//! Cells as people write them: in any letter case, with words for "blank", and of any length.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// What R, pandas, Excel and databases write in place of an empty cell.
const BLANK_MARKERS: [&str; 6] = ["NA", "NaN", "null", "N/A", "#N/A", r"\N"];

const MAX_EXCERPT_CHARS: usize = 60;
const MAX_NAMES_SHOWN: usize = 20;

/// Whether a cell is empty, or is a marker such as `NA`.
pub fn is_blank(cell: &str) -> bool {
    let cell = cell.trim();
    cell.is_empty()
        || BLANK_MARKERS
            .iter()
            .any(|marker| cell.eq_ignore_ascii_case(marker))
}

/// The value of `true`, `false`, `yes` or `no`, in any letter case.
pub fn parse_boolean(cell: &str) -> Option<bool> {
    [
        ("true", true),
        ("false", false),
        ("yes", true),
        ("no", false),
    ]
    .into_iter()
    .find(|(word, _)| cell.trim().eq_ignore_ascii_case(word))
    .map(|(_, value)| value)
}

/// One spelling for all the texts that differ only in letter case, spacing or Unicode form.
pub fn fold(text: &str) -> Cow<'_, str> {
    let is_folded = |byte: u8| byte.is_ascii_graphic() && !byte.is_ascii_uppercase();
    if text.bytes().all(is_folded) {
        return text.into();
    }
    if text.is_ascii() {
        let words: Vec<_> = text.split_whitespace().collect();
        return words.join(" ").to_ascii_lowercase().into();
    }
    // Going by way of upper case makes `ß` equal to `ss`.
    let normal = text
        .nfkc()
        .collect::<String>()
        .to_uppercase()
        .to_lowercase();
    let spaced = normal.split_whitespace().collect::<Vec<_>>().join(" ");
    spaced.nfc().collect::<String>().into()
}

/// The letter case of a text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Case {
    /// No capital letter.
    Lower,
    /// Only capital letters.
    Upper,
    /// Both kinds, as in `Paris`.
    Mixed,
}

impl Case {
    /// The case of the letters in `text`.
    pub fn of(text: &str) -> Self {
        match (
            text.contains(char::is_uppercase),
            text.contains(char::is_lowercase),
        ) {
            (false, _) => Self::Lower,
            (true, false) => Self::Upper,
            (true, true) => Self::Mixed,
        }
    }
}

/// The start of `text`, short enough for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_EXCERPT_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// `"a", "b" and "c"`, cut short if there are many.
pub fn listed(names: impl IntoIterator<Item: AsRef<str>>, conjunction: &str) -> String {
    let quote = |name: &str| format!("{:?}", excerpt(name));
    let mut names = Vec::from_iter(names.into_iter().map(|name| quote(name.as_ref())));
    if names.len() > MAX_NAMES_SHOWN {
        let more = names.drain(MAX_NAMES_SHOWN..).count();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        None => "none".into(),
        Some((only, [])) => only.clone(),
        Some((last, rest)) => format!("{} {conjunction} {last}", rest.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_joins_letter_case_spacing_and_unicode_forms_and_nothing_else() {
        for same in [
            ["Yes", " yes "],
            ["Caf\u{e9}", "CAFE\u{301}"],
            ["a\u{a0} b", "A B"],
            ["Straße", "STRASSE"],
        ] {
            assert_eq!(fold(same[0]), fold(same[1]));
        }
        for different in [["caf\u{e9}", "cafe"], ["a b", "ab"], ["1", "01"]] {
            assert_ne!(fold(different[0]), fold(different[1]));
        }
    }
}
