//! What only the whole list of edges can show about how its first rows were read.

use std::path::Path;

use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};
use sinew_table::internal::{ColumnExt, EdgeList, excerpt, is_blank, is_quantity};

use crate::node_table::footer::is_summary;
use crate::text::header::{FirstRow, unclear_header};
use crate::text::sheet::Sheet;

/// A first row that looks like any other is a header if its two cells are in no edge, and at most one edge in this
/// many is so cut off from the rest.
const EDGES_PER_ISOLATED_EDGE: usize = 20;

/// Fails if a header that was not sure may be an edge after all.
pub fn check_header(
    path: &Path,
    sheet: &Sheet,
    list: &EdgeList,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let heading = &sheet.heading;
    let Some(names) = list
        .end_names
        .as_ref()
        .filter(|_| heading.first_row != FirstRow::Header)
    else {
        return Ok(());
    };
    let recurs = names
        .iter()
        .any(|name| list.ends.ids.find(name).is_some() && !is_quantity(name));
    let is_assumed = heading.first_row == FirstRow::Assumed;
    // One more than were counted, since a few edges that all hang together prove little.
    if recurs
        || (is_assumed
            && (isolated_edges(list) + 1) * EDGES_PER_ISOLATED_EDGE > list.ends.src.len())
    {
        return Err(unclear_header(
            heading.names.iter().map(String::as_str),
            heading.line,
            "edge_header",
        ));
    }
    if is_assumed {
        let [source, target] = names.each_ref().map(|name| excerpt(name));
        let place = format!("{}, line {}", path.display(), heading.line);
        warnings.push(format!(
            "{place}: took {source:?} and {target:?} for the header, since no edge has them"
        ));
    }
    Ok(())
}

/// The number of edges whose two nodes are in no other.
fn isolated_edges(list: &EdgeList) -> usize {
    let ends = &list.ends;
    let mut degrees = vec![0u8; ends.ids.len()];
    for &node in ends.src.iter().chain(&ends.dst) {
        degrees[node as usize] = degrees[node as usize].saturating_add(1);
    }
    let is_alone = |node: &u32| degrees[*node as usize] == 1;
    ends.src
        .iter()
        .zip(&ends.dst)
        .filter(|(a, b)| is_alone(a) && is_alone(b))
        .count()
}

/// Without a header, rows may differ in length only by an optional number at the end, such as a weight. Anything else
/// is a list of each node's neighbours, or names with spaces, of which the first two cells are not the edges.
pub fn check_even_rows(path: &Path, sheet: &Sheet) -> Result<()> {
    let is_adjacency_list = crate::files::extension(path) == "adjlist";
    if sheet.heading.has_header() || (sheet.short_rows.count == 0 && !is_adjacency_list) {
        return Ok(());
    }
    let sample = &sheet.heading.sample;
    let shortest = sample.iter().map(|row| row.cells.len()).min().unwrap_or(0);
    let mut extra = sample
        .iter()
        .flat_map(|row| row.cells.iter().skip(shortest))
        .filter(|cell| !is_blank(cell));
    let has_one_extra = sheet.heading.names.len() <= shortest + 1;
    if has_one_extra && extra.all(is_quantity) && !is_adjacency_list {
        return Ok(());
    }
    let error = error!(
        Format,
        "the rows differ in length, as lists of neighbours or names with spaces do; write one edge in each row, and quote such names"
    );
    let error = error.with_remedy(
        Remedy::set("ends")
            .to("1,2")
            .purpose("if each row is one edge"),
    );
    Err(error.at_line(sheet.short_rows.line.max(1)))
}

/// Some programs put the numbers of nodes and edges above the edges, as `N M` or `N N M`.
pub fn check_no_counts_on_top(sheet: &Sheet, list: &EdgeList) -> Result<()> {
    // In fewer edges, the first two ids are those numbers by chance.
    const MIN_EDGES: usize = 4;
    let heading = &sheet.heading;
    let edges = list.ends.src.len().saturating_sub(1);
    let Some(first) = heading
        .sample
        .first()
        .filter(|_| !heading.has_header() && edges >= MIN_EDGES)
    else {
        return Ok(());
    };
    let numbers: Option<Vec<usize>> = first.cells.iter().map(|cell| cell.parse().ok()).collect();
    let (nodes, count) = match numbers.as_deref() {
        Some(&[nodes, count]) => (nodes, count),
        Some(&[rows, columns, count]) if sheet.short_rows.count > 0 || rows == columns => {
            (rows.max(columns), count)
        }
        _ => return Ok(()),
    };
    let mut ids = (1..=edges).flat_map(|edge| [0, 1].map(|end| list.ends.id(edge, end)));
    if count != edges || !ids.all(|id| id.parse().is_ok_and(|id: usize| id <= nodes)) {
        return Ok(());
    }
    let error = error!(
        Format,
        "the first row may count {nodes} nodes and {edges} edges; if so, put # before it"
    );
    Err(error
        .with_remedy(
            Remedy::set("edge_header")
                .to(false)
                .purpose("if it is an edge"),
        )
        .at_line(first.line))
}

/// PyG lists each edge both ways. If `0,1` on top is the only one that is not, it is the header that pandas wrote.
pub fn check_first_edge_has_reverse(sheet: &Sheet, list: &EdgeList) -> Result<()> {
    // Fewer edges may pair up by chance.
    const MIN_EDGES: usize = 8;
    let ends = &list.ends;
    let is_suspect = !sheet.heading.has_header()
        && ends.src.len() > MIN_EDGES
        && [ends.id(0, 0), ends.id(0, 1)] == ["0", "1"];
    if !is_suspect {
        return Ok(());
    }
    let others = || ends.src.iter().zip(&ends.dst).skip(1);
    // The first two edges settle it for most lists, without sorting.
    let has_reverse = |(a, b)| others().any(|edge| edge == (b, a));
    let first = others().find(|(a, b)| a != b);
    if has_reverse((&ends.src[0], &ends.dst[0])) || !first.is_some_and(has_reverse) {
        return Ok(());
    }
    let mut forward = Vec::from_iter(others().map(|(&a, &b)| (a, b)));
    let mut backward = Vec::from_iter(others().map(|(&a, &b)| (b, a)));
    forward.sort_unstable();
    backward.sort_unstable();
    if forward != backward {
        return Ok(());
    }
    Err(unclear_header(
        ["0", "1"],
        sheet.heading.line,
        "edge_header",
    ))
}

/// A last row that starts with `Total`, a word that no other row starts with, has sums in place of ids.
pub fn check_no_total_below(list: &EdgeList) -> Result<()> {
    let first_cell = |row| match list.positions.iter().position(|&at| at == 0) {
        Some(end) => list.ends.id(row, end).into(),
        None => list.others.columns()[0].cell(row),
    };
    let Some(last) = list.ends.src.len().checked_sub(1).filter(|&last| last > 0) else {
        return Ok(());
    };
    let word = first_cell(last);
    let is_target = || (0..last).any(|row| list.ends.id(row, 1) == word);
    if !is_summary(&word) || (0..last).any(|row| first_cell(row) == word) || is_target() {
        return Ok(());
    }
    Err(error!(
        Format,
        "the last row, {:?}, seems to sum up the others; remove it, or move it up if it is an edge",
        excerpt(&word)
    ))
}
