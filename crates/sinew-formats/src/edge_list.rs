//! Edge lists: a row for each edge, with two ids and any other cells.

mod checks;
mod dictionaries;
pub mod write;

use std::borrow::Cow;
use std::path::Path;

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::Table;
use sinew_table::internal::{
    ColumnExt, Draft, EdgeEnds, EdgeList, EdgeTable, GraphOptions, Name, Origin, Pairing, TableExt,
    excerpt, same_name,
};

use crate::tables::{self, Opened};
use crate::text::header::{MAX_COLUMNS_COMPARED, best_pairing};
use crate::text::purpose::Purpose;
use crate::text::sheet::Sheet;
use crate::{ReadOptions, matrix};

/// `nodes` is the node table, if there is one. It helps to tell an edge from a header.
pub fn read(path: &Path, nodes: Option<&Table>, options: &ReadOptions) -> Result<Draft> {
    let named = options
        .ends
        .iter()
        .flatten()
        .chain(&options.weight)
        .chain(&options.relation);
    let named: Vec<_> = named.map(String::as_str).collect();
    let position = |end: usize| {
        options
            .ends
            .as_ref()?
            .get(end)?
            .trim()
            .parse::<usize>()
            .ok()?
            .checked_sub(1)
    };
    let expected_ends = [0, 1].map(|end| position(end).unwrap_or(end));
    let is_node = nodes.map(|nodes| move |id: &str| lists_id(nodes, id, options));
    let purpose = Purpose {
        is_edges: true,
        header: options.edge_header,
        judge: &|top| {
            top.of_edges(
                expected_ends,
                &named,
                is_node.as_ref().map(|is_node| is_node as _),
            )
        },
    };
    let mut graph_options = options.for_graphs();
    graph_options.presumes_one_set = nodes.is_some();
    let mut warnings = Vec::new();
    let opened = tables::open(path, &purpose, options, &mut warnings)?;
    if nodes.is_none() {
        refuse_molecules(&opened, options)?;
    }
    let mut draft = match opened {
        Opened::Typed(table) => from_table(&table, &graph_options)?,
        Opened::Sheet(sheet) => from_sheet(
            path,
            *sheet,
            options.edge_header.is_none(),
            graph_options,
            &mut warnings,
        )?,
    };
    draft.warnings.append(&mut warnings);
    Ok(draft)
}

/// A table of molecules would pass for edges from each molecule to its label. One column of SMILES gives it away,
/// unless the options or two names say where the ends are.
fn refuse_molecules(table: &Opened, options: &ReadOptions) -> Result<()> {
    let names = match table {
        Opened::Typed(table) => table.names(),
        Opened::Sheet(sheet) => sheet.heading.names.iter().map(String::as_str).collect(),
    };
    let is_smiles = |name: &&&str| name.to_lowercase().contains("smiles");
    let [smiles] = names.iter().filter(is_smiles).collect::<Vec<_>>()[..] else {
        return Ok(());
    };
    let first_names = names
        .iter()
        .take(MAX_COLUMNS_COMPARED)
        .map(|name| Name::new(name));
    let has_ends = options.ends.is_some()
        || options.preferred_ends.is_some()
        || options.node_types.is_some()
        || best_pairing(&first_names.collect::<Vec<_>>()) > Some(Pairing::Weak);
    if has_ends {
        return Ok(());
    }
    Err(
        error!(Format, "the table has SMILES, and may be no list of edges")
            .with_remedy(
                Remedy::set("smiles")
                    .to(excerpt(smiles))
                    .purpose("if each row is a molecule"),
            )
            .with_remedy(
                Remedy::set("ends").purpose("to name two columns, if each row is an edge"),
            ),
    )
}

/// Whether a column that may be the node table's ids has this one. They are first, or follow the row numbers.
fn lists_id(nodes: &Table, id: &str, options: &ReadOptions) -> bool {
    let columns = nodes.columns().iter().enumerate();
    let mut candidates = columns.filter(|(at, column)| {
        options.id.as_ref().map_or(*at < 2, |name| {
            same_name(name, column.name()) || name.parse() == Ok(at + 1)
        })
    });
    candidates.any(|(_, column)| {
        column
            .texts()
            .is_ok_and(|mut cells| cells.any(|cell| cell == id))
    })
}

/// The graph of a table in memory.
pub fn from_table(table: &Table, options: &GraphOptions) -> Result<Draft> {
    let names = table.names();
    let whole = EdgeTable {
        names: &names,
        has_header: table.has_header(),
        rows: table.num_rows(),
        cell: &|row, at| table.columns()[at].cell(row),
    };
    EdgeList::of_table(table, find_ends(&whole, options)?, whole.has_header)?.into_draft(options)
}

fn find_ends(table: &EdgeTable, options: &GraphOptions) -> Result<[usize; 2]> {
    if table.given_ends(options)?.is_none() {
        matrix::refuse_as_edges(table)?;
    }
    table.find_ends(options)
}

/// `is_header_open` says that the user has not said whether there is a header.
fn from_sheet(
    path: &Path,
    mut sheet: Sheet,
    is_header_open: bool,
    mut options: GraphOptions,
    warnings: &mut Vec<String>,
) -> Result<Draft> {
    let declared = Declared::in_comments(&sheet.comments);
    if options.node_types.is_empty() {
        options.node_types = declared
            .node_types
            .iter()
            .map(|&name| name.into())
            .collect();
    }
    if sheet.heading.names.is_empty() {
        sheet.check_comments()?;
        ensure!(
            declared.directed.is_some(),
            Format,
            "the file has no edges and no header"
        );
        return Ok(Draft {
            declared: declared.directed,
            ..EdgeEnds::default().into_draft()
        });
    }
    options.presumes_one_set |= declared.directed.is_some();
    let mut list = read_rows(path, &mut sheet, &options, warnings)?;
    checks::check_header(path, &sheet, &list, warnings)?;
    if is_header_open {
        checks::check_no_counts_on_top(&sheet, &list)?;
        checks::check_first_edge_has_reverse(&sheet, &list)?;
    }
    checks::check_no_total_below(&list)?;
    dictionaries::expand(&mut list.others)?;
    Ok(Draft {
        declared: declared.directed,
        ..list.into_draft(&options)?
    })
}

/// Numbers the ids as the rows come, so that their text is kept only once. That needs the ends to be known from the
/// first rows. If the whole table then shows other ends, the work is redone from memory.
fn read_rows(
    path: &Path,
    sheet: &mut Sheet,
    options: &GraphOptions,
    warnings: &mut Vec<String>,
) -> Result<EdgeList> {
    let owned_names = sheet.heading.names.clone();
    let names: Vec<_> = owned_names.iter().map(String::as_str).collect();
    let has_header = sheet.heading.has_header();
    let sample = &sheet.heading.sample;
    let head = EdgeTable {
        names: &names,
        has_header,
        rows: sample.len(),
        cell: &|row, at| sample[row].cells.get(at).into(),
    };
    let given = head.given_ends(options)?;
    let positions = given
        .or_else(|| head.find_ends(options).ok())
        .unwrap_or([0, 1]);

    let mut ends = EdgeEnds {
        origin: Origin::new(path),
        ..EdgeEnds::default()
    };
    let kept: Vec<_> = (0..names.len())
        .filter(|at| !positions.contains(at))
        .collect();
    let [source, target] = positions;
    let others = sheet.collect(&kept, warnings, |cells, line| {
        ends.push(cells.get(source), cells.get(target), line)
    })?;
    let end_names = has_header.then(|| positions.map(|at| names[at].to_owned()));
    let list = EdgeList {
        ends,
        positions,
        end_names,
        others,
    };
    if given.is_some() {
        return Ok(list);
    }

    checks::check_even_rows(path, sheet)?;
    let cell = |row, at| match kept.binary_search(&at) {
        Ok(other) => list.others.columns()[other].cell(row),
        Err(_) => Cow::from(list.ends.id(row, usize::from(at == target))),
    };
    let whole = EdgeTable {
        names: &names,
        has_header,
        rows: list.ends.src.len(),
        cell: &cell,
    };
    match find_ends(&whole, options)? {
        found if found == positions => Ok(list),
        found => EdgeList::of_table(&list.into_table(&names), found, has_header),
    }
}

/// What the comments above the edges say.
#[derive(Default)]
struct Declared {
    directed: Option<bool>,
    node_types: &'static [&'static str],
}

impl Declared {
    /// SNAP's files open with `# Directed graph` or `# Undirected graph`, and KONECT's with `% sym`, `% asym` or `% bip`.
    fn in_comments(comments: &[String]) -> Self {
        let read = |comment: &String| {
            let text = comment.trim_start_matches(['#', '%']).trim().to_lowercase();
            let (directed, node_types): (_, &[_]) =
                match text.split(|c: char| !c.is_alphabetic()).next()? {
                    "directed" | "asym" => (true, &[]),
                    "undirected" | "sym" => (false, &[]),
                    "bip" => (false, &["left", "right"]),
                    _ => return None,
                };
            Some(Self {
                directed: Some(directed),
                node_types,
            })
        };
        comments.iter().find_map(read).unwrap_or_default()
    }
}
