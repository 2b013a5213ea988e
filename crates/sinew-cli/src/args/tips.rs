//! Tips for the slips that clap can only call an unexpected argument.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};

pub fn add(mut error: clap::Error, words: &[OsString]) -> clap::Error {
    let words: Vec<_> = words
        .iter()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    if let (ErrorKind::UnknownArgument, Some(ContextValue::String(stray))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
        && let Some(tip) = tip(stray, &words)
    {
        error.remove(ContextKind::SuggestedArg);
        error.remove(ContextKind::Usage);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}

fn tip(stray: &str, words: &[String]) -> Option<&'static str> {
    let has = |word: &str| words.iter().any(|other| other == word);
    if stray.starts_with('-') {
        let is_role = ["--label", "--split", "--numeric", "--categorical"].contains(&stray);
        let has_model = ["predict", "embed", "eval"].into_iter().any(has);
        return (is_role && has_model)
            .then_some("the model knows its columns, so leave this flag out");
    }
    let before = &words[..words.iter().rposition(|word| word == stray)?];
    match before.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [.., "--header" | "--no-header"] if ["edges", "nodes", "both"].contains(&stray) => {
            Some("this flag takes its table after an equals sign, as in --header=edges")
        }
        _ if has("convert") && !has("-o") && !has("--output") => {
            Some("name the file to write with -o")
        }
        _ if !has("run") && std::path::Path::new(stray).is_file() => Some(
            "the data is one edge list; name a node table with --nodes, or a file to write with -o",
        ),
        [
            ..,
            "--numeric" | "--categorical" | "--fanout" | "--label" | "--id" | "--split"
            | "--weight",
            _,
        ] => Some(
            "join a list with commas and no spaces, and put quotes around a name that has a space",
        ),
        _ => None,
    }
}
