//! Whether the first row of a table is a header.
//!
//! A header has common names, and differs from the cells below it: words above numbers or codes. A row of data is
//! like the rows below it, and its ids occur again. Only where the cells show nothing does the extension count: a
//! spreadsheet's table usually has a header, and a plain list of edges usually has none.

use std::collections::HashSet;

use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy};
use sinew_table::internal::{
    Case, Name, Pairing, excerpt, is_blank, is_quantity, parse_whole, same_name,
};

use super::layout::Row;

/// Columns past this many add nothing to the verdict but time.
pub const MAX_COLUMNS_COMPARED: usize = 32;
/// In a table this short, the ids 0 and 1 are likely to come first by chance.
const MAX_TINY_ROWS: usize = 20;

/// What the first row is, from the surest header to the surest data.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum FirstRow {
    /// A header, by its names or because the user says so.
    Header,
    /// A header by its cells, unless they turn up as ids further down.
    Likely,
    /// Nothing in the first rows tells, so the whole table must.
    Assumed,
    /// The signs contradict each other.
    Unclear,
    Data,
}

/// The first row, with the next ones to compare it to.
#[derive(Clone, Copy)]
pub struct Top<'a> {
    pub first: &'a Row,
    pub body: &'a [Row],
    /// Whether the file is a `.csv`, a `.tsv` or a workbook.
    pub is_spreadsheet: bool,
}

/// How a cell of the first row compares to those below it.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    /// A number among numbers, or `u7` among `u12` and `u3`.
    Alike,
    /// A word above numbers, dates or codes.
    Different,
    Unknown,
}

impl Top<'_> {
    /// The verdict on a list of edges. `ends` are the columns that are expected to hold ids, `named` the columns that
    /// options name, and `is_node` knows the node table if there is one.
    pub fn of_edges(
        &self,
        ends: [usize; 2],
        named: &[&str],
        is_node: Option<&dyn Fn(&str) -> bool>,
    ) -> FirstRow {
        if let Some(verdict) = self.by_form(named) {
            return verdict;
        }
        let ids = ends.map(|at| self.cell(at));
        if ids.into_iter().all(is_quantity) {
            return FirstRow::Data;
        }
        let names: Vec<_> = self.columns().map(|at| Name::new(self.cell(at))).collect();
        let pairing = best_pairing(&names);
        let common = names.iter().filter(|name| name.is_common()).count();
        let is_named = common >= 2 || pairing > Some(Pairing::Weak);
        // Files that were joined end to end repeat their header.
        let mut rows = self
            .body
            .iter()
            .filter(|row| !is_named || row.cells != self.first.cells);
        let recurs = rows.any(|row| ends.iter().any(|&at| ids.contains(&row.cells.get(at))));
        let is_alike = self.has(Fit::Alike);
        let differs = self.has(Fit::Different);
        let are_nodes = is_node.map(|is_node| ids.map(is_node));

        if pairing == Some(Pairing::Sure) || (differs && (is_named || pairing.is_some())) {
            return FirstRow::Header;
        }
        if are_nodes == Some([true; 2]) && !differs {
            return FirstRow::Data;
        }
        if is_named && !recurs && (self.is_spreadsheet || !is_alike) {
            return FirstRow::Header;
        }
        let ends_differ = ends.iter().any(|&at| self.fit(at) == Fit::Different);
        let has_names = pairing.is_some() || common > 0;
        match (recurs || is_alike, differs) {
            (false, true) => FirstRow::Likely,
            // In `hub,u1` above `u1,u2`, one id just has a name of its own.
            (true, true) if recurs && ends_differ => FirstRow::Data,
            (true, true) if self.is_spreadsheet || !ends_differ => FirstRow::Unclear,
            (true, false) if self.is_spreadsheet && has_names => FirstRow::Unclear,
            (false, false) if self.is_spreadsheet => {
                let is_told =
                    has_names || are_nodes == Some([false; 2]) || self.differs_in_case(ends);
                if is_told {
                    FirstRow::Likely
                } else {
                    FirstRow::Assumed
                }
            }
            _ => FirstRow::Data,
        }
    }

    /// The verdict on a table of nodes. Its ids do not recur, but it is hardly of use without a header.
    pub fn of_nodes(&self, named: &[&str]) -> FirstRow {
        if let Some(verdict) = self.by_form(named) {
            return verdict;
        }
        let is_common = |at| Name::new(self.cell(at)).is_common();
        if self.first.all_numbers() || (self.fit(0) == Fit::Alike && !self.has(Fit::Different)) {
            FirstRow::Data
        } else if Name::new(self.cell(0)).has_id || self.columns().take(2).all(is_common) {
            FirstRow::Header
        } else if self.has(Fit::Different) || !self.first.has_number() {
            FirstRow::Likely
        } else if !self.is_spreadsheet {
            FirstRow::Data
        } else if is_common(0) || self.counts_up_from(1) || !self.has(Fit::Alike) {
            // Such as `country,2019,2020`.
            FirstRow::Likely
        } else {
            FirstRow::Unclear
        }
    }

    /// The signs that hold for any table: a name that an option uses, and the headers that pandas writes.
    fn by_form(&self, named: &[&str]) -> Option<FirstRow> {
        let is_named = |name: &&str| {
            name.trim().parse::<usize>().is_err()
                && self.first.cells.iter().any(|cell| same_name(cell, name))
        };
        let has_unnamed_index = self.cell(0).is_empty() && self.below(0).count() == self.body.len();
        if named.iter().any(is_named) || has_unnamed_index {
            return Some(FirstRow::Header);
        }
        // A frame without names has the header `0,1,2`. But `0,1` is also the usual first edge.
        if !self.is_spreadsheet || self.cell(0) != "0" || !self.counts_up_from(0) {
            return None;
        }
        let is_whole = |cell: &str| cell.parse::<i128>().is_ok();
        if self
            .columns()
            .any(|at| self.below(at).next().is_some() && !self.below(at).any(is_whole))
        {
            return Some(FirstRow::Likely);
        }
        (!self.may_start_with_edge_0_1()).then_some(FirstRow::Unclear)
    }

    /// Whether the rows below make `0,1` a likely first edge. It is one where the numbers follow the graph: nodes are
    /// numbered as they are met, or along a path. Under any other numbering, 0 and 1 are seldom neighbours.
    fn may_start_with_edge_0_1(&self) -> bool {
        let edge = |row: &Row| {
            Some([
                parse_whole(row.cells.get(0))?,
                parse_whole(row.cells.get(1))?,
            ])
        };
        let edges: Vec<_> = self.body.iter().filter_map(edge).collect();
        let continues = edges.first().is_none_or(|&[a, b]| a.min(b) <= 2);
        let distinct: HashSet<_> = edges.iter().collect();
        // A header above the real edge is the only repeat in the list.
        if distinct.len() == edges.len() && distinct.contains(&[0, 1]) {
            return false;
        }
        if self.body.len() < MAX_TINY_ROWS {
            return continues || edges.iter().any(|&[a, b]| a.min(b) <= 1);
        }
        let sources: HashSet<_> = edges.iter().map(|[source, _]| source).collect();
        // A sorted list has the edges of node 0 on top. If there are none while others have several, ids start at 1.
        let starts_at_1 = edges.is_sorted_by_key(|[source, _]| source)
            && edges.len() > 2 * sources.len()
            && !edges.as_flattened().contains(&0);
        let joins_first_nodes = edges.iter().any(|&[a, b]| a != b && a.max(b) <= 2);
        let steps = edges.iter().filter(|[a, b]| a.abs_diff(*b) == 1).count();
        continues && !starts_at_1 && (joins_first_nodes || 2 * steps >= sources.len())
    }

    fn cell(&self, at: usize) -> &str {
        self.first.cells.get(at)
    }

    fn columns(&self) -> std::ops::Range<usize> {
        0..self.first.extent().min(MAX_COLUMNS_COMPARED)
    }

    /// The filled cells below the first row.
    fn below(&self, at: usize) -> impl Iterator<Item = &str> {
        self.body
            .iter()
            .map(move |row| row.cells.get(at))
            .filter(|cell| !is_blank(cell))
    }

    /// Whether two or more cells, from this column to the last, are consecutive whole numbers.
    fn counts_up_from(&self, column: usize) -> bool {
        let numbers: Option<Vec<i64>> = self
            .columns()
            .skip(column)
            .map(|at| self.cell(at).parse().ok())
            .collect();
        numbers.is_some_and(|numbers| {
            numbers.len() > 1 && numbers.is_sorted_by(|a, b| a.checked_add(1) == Some(*b))
        })
    }

    fn has(&self, fit: Fit) -> bool {
        self.columns().any(|at| self.fit(at) == fit)
    }

    fn fit(&self, at: usize) -> Fit {
        let cell = self.cell(at);
        let is_word = cell.contains(char::is_alphabetic);
        if is_blank(cell) || self.below(at).next().is_none() {
            Fit::Unknown
        } else if self.below(at).all(is_quantity) {
            match (is_quantity(cell), is_word) {
                (true, _) => Fit::Alike,
                (false, true) => Fit::Different,
                (false, false) => Fit::Unknown,
            }
        } else if has_digit(cell) {
            let is_alike = self
                .below(at)
                .any(|other| without_digits(other).eq(without_digits(cell)) && has_digit(other));
            if is_alike { Fit::Alike } else { Fit::Unknown }
        } else if is_word && self.below(at).all(has_digit) {
            Fit::Different
        } else {
            Fit::Unknown
        }
    }

    /// As `Kunde,Freund` above `ann,bo`.
    fn differs_in_case(&self, ends: [usize; 2]) -> bool {
        let differs = |at| {
            self.below(at)
                .all(|cell| Case::of(cell) != Case::of(self.cell(at)))
        };
        !self.body.is_empty() && ends.into_iter().all(differs)
    }
}

fn has_digit(cell: &str) -> bool {
    cell.bytes().any(|byte| byte.is_ascii_digit())
}

fn without_digits(cell: &str) -> impl Iterator<Item = u8> {
    cell.bytes().filter(|byte| !byte.is_ascii_digit())
}

pub fn best_pairing(names: &[Name]) -> Option<Pairing> {
    let pairings = names
        .iter()
        .flat_map(|a| names.iter().filter_map(|b| a.pairing(b)));
    pairings.max()
}

/// The error for a first row that may be a header or not. `option` settles it.
pub fn unclear_header<'a>(
    cells: impl IntoIterator<Item = &'a str>,
    line: u64,
    option: &'static str,
) -> Error {
    let row = excerpt(
        &cells
            .into_iter()
            .take(MAX_COLUMNS_COMPARED)
            .collect::<Vec<_>>()
            .join(", "),
    );
    error!(
        Format,
        "it is unclear whether the first row, {row:?}, is a header"
    )
    .with_remedy(
        Remedy::set(option)
            .to(true)
            .purpose("if it names the columns"),
    )
    .with_remedy(Remedy::set(option).to(false).purpose("if it is data"))
    .at_line(line)
}
