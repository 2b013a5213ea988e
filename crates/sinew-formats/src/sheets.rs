//! Choosing one table of a file that holds several: a workbook or SQLite.

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::internal::{listed, same_name};

use crate::ReadOptions;
use crate::text::purpose::Purpose;

impl Purpose<'_> {
    /// The sheet or table that the options name for this purpose.
    pub fn sheet<'a>(&self, options: &'a ReadOptions) -> Option<&'a str> {
        if self.is_edges {
            options.edge_sheet.as_deref()
        } else {
            options.node_sheet.as_deref()
        }
    }
}

/// Which of the `names` of the parts of a file to read: the one that the options name; else the only one; else the one
/// named after the purpose. `whole` and `part` are the words for them.
pub fn choose(
    names: Vec<String>,
    purpose: &Purpose,
    options: &ReadOptions,
    whole: &str,
    part: &str,
) -> Result<String> {
    let (option, usual) = if purpose.is_edges {
        ("edge_sheet", "edges")
    } else {
        ("node_sheet", "nodes")
    };
    ensure!(!names.is_empty(), Format, "the {whole} is empty");
    let given = purpose.sheet(options);
    let wanted = given.unwrap_or(usual);
    let only = names
        .first()
        .filter(|_| names.len() == 1 && given.is_none());
    if let Some(name) = only.or_else(|| names.iter().find(|name| same_name(name, wanted))) {
        return Ok(name.clone());
    }
    let listed = listed(&names, "and");
    Err(match given {
        Some(name) => error!(
            NotFound,
            "there is no {part} {name:?} with cells; the {part}s are {listed}"
        )
        .in_option(option),
        None => error!(Format, "the {whole} has the {part}s {listed}").with_remedy(
            Remedy::set(option).purpose(format_args!("with the one that has the {usual}")),
        ),
    })
}
