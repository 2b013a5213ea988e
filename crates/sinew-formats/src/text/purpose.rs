//! What a reader wants of a table, which decides the options that apply to it and how its header is found.

use super::header::{FirstRow, Top};
use super::layout::Row;

/// What a table is read for.
pub struct Purpose<'a> {
    /// Whether its rows are edges. If not, the options for nodes apply, and one column is enough.
    pub is_edges: bool,
    /// Whether it has a header, if the user says.
    pub header: Option<bool>,
    /// What its first row looks like.
    pub judge: &'a dyn Fn(Top) -> FirstRow,
}

impl Purpose<'_> {
    pub(super) fn header_option(&self) -> &'static str {
        if self.is_edges {
            "edge_header"
        } else {
            "node_header"
        }
    }

    /// The verdict on the first of `rows`, whatever the user says.
    pub(super) fn look_at(&self, rows: &[Row], is_spreadsheet: bool) -> FirstRow {
        rows.split_first().map_or(FirstRow::Data, |(first, body)| {
            (self.judge)(Top {
                first,
                body,
                is_spreadsheet,
            })
        })
    }
}
