//! Edge lists: a row for each edge, with two ids and any other cells.

use std::io::Write;
use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{ColumnExt, Draft, EdgeColumns, EdgeEnds, Origin, TableExt, is_number};

use crate::text::layout::Row;
use crate::text::sheet::Sheet;
use crate::{CsvWriter, GraphData, ReadOptions};

pub fn read(path: &Path, options: &ReadOptions) -> Result<Draft> {
    let sheet = Sheet::open(path, options, true, &|first, is_spreadsheet| {
        options
            .edge_header
            .unwrap_or_else(|| is_spreadsheet && !starts_with_numbers(first, options))
    })?;
    let mut listed = EdgeEnds {
        origin: Origin::new(path),
        ..EdgeEnds::default()
    };
    let declared = declared_direction(&sheet.comments);
    if sheet.names.is_empty() {
        ensure!(
            declared.is_some(),
            Format,
            "the file has no edges and no header"
        );
        return Ok(Draft {
            declared,
            ..listed.into_draft()
        });
    }

    let names = sheet.names.clone();
    let columns = EdgeColumns::find(
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
        &options.graph,
    )?;
    let [source, target] = columns.ends;
    let mut warnings = Vec::from_iter(
        doubt(&sheet, columns.ends, options).map(|doubt| format!("{}, {doubt}", path.display())),
    );
    let has_header = sheet.has_header;
    let others = columns.others().collect::<Vec<_>>();
    let mut edges = sheet.collect(&others, &mut warnings, |cells, line| {
        listed.push(cells.get(source), cells.get(target), line)
    })?;
    for (&at, column) in others.iter().zip(edges.columns_mut()) {
        *column = columns.with_role(at, column.clone());
    }

    if let Some(name) = [&names[source], &names[target]]
        .into_iter()
        .find(|name| has_header && listed.ids.find(name).is_some() && !is_number(name))
    {
        let advice = "if the first row is an edge, pass --no-header=edges";
        warnings.push(format!(
            "{}: the header cell {name:?} also occurs as an id; {advice}",
            path.display()
        ));
    }
    let end_names = has_header.then(|| columns.ends.map(|at| names[at].clone()));
    Ok(Draft {
        edges,
        declared,
        end_names,
        warnings,
        ..listed.into_draft()
    })
}

fn starts_with_numbers(first: &Row, options: &ReadOptions) -> bool {
    let position = |name: &String| name.trim().parse::<usize>().ok()?.checked_sub(1);
    match options
        .graph
        .ends
        .as_ref()
        .map_or([Some(0), Some(1)], |ends| ends.each_ref().map(position))
    {
        [Some(source), Some(target)] => first.numbers_at([source, target]),
        _ => first.all_numbers(),
    }
}

/// SNAP's files open with `# Directed graph` or `# Undirected graph`.
fn declared_direction(comments: &[String]) -> Option<bool> {
    comments.iter().find_map(|comment| {
        let text = comment.trim_start_matches('#').trim().to_lowercase();
        match text.split(|c: char| !c.is_alphabetic()).next()? {
            "directed" => Some(true),
            "undirected" => Some(false),
            _ => None,
        }
    })
}

/// What looks wrong with the rows or columns that are about to be read as edges.
fn doubt(sheet: &Sheet, ends: [usize; 2], options: &ReadOptions) -> Option<String> {
    const USUAL_NAMES: [[&str; 2]; 3] = [["source", "target"], ["from", "to"], ["src", "dst"]];
    let are_usual = |cells: [&str; 2]| {
        USUAL_NAMES.contains(&cells.map(str::to_lowercase).each_ref().map(String::as_str))
    };

    let [first, rest @ ..] = &sheet.sample[..] else {
        return None;
    };
    if options.graph.ends.is_none()
        && ends == [0, 1]
        && !are_usual([&sheet.names[0], &sheet.names[1]])
    {
        let usual = sheet
            .names
            .windows(2)
            .find(|pair| are_usual([&pair[0], &pair[1]]));
        if let Some([source, target]) = usual {
            return Some(format!(
                "line {}: the ends are read from the first two columns; you may want --ends {source},{target}",
                first.line
            ));
        }
    }
    let cells = ends.map(|at| first.cells.get(at));
    let above_numbers = !cells.into_iter().any(is_number)
        && !rest.is_empty()
        && rest.iter().all(|row| row.numbers_at(ends));
    let advice = match (sheet.has_header, options.edge_header) {
        (true, _) => "remove the lines above it",
        (false, None) => "pass --header=edges",
        (false, Some(_)) => return None,
    };
    let [source, target] = cells;
    (above_numbers || are_usual(cells)).then(|| {
        format!(
            "line {}: read as an edge from {source:?} to {target:?}; if it is the header, {advice}",
            first.line
        )
    })
}

/// Writes the two ids and every edge column that is no block: with a header in a `.csv` or `.tsv`, else as SNAP does.
pub fn write(
    out: &mut dyn Write,
    data: &GraphData,
    extension: &str,
    raw: bool,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let ids = data.node_ids();
    let is_unique = data.num_graphs() <= 1 || ids.unique_ids().is_ok();
    ensure!(
        is_unique,
        Unsupported,
        "node ids repeat from graph to graph, so one edge list cannot hold the graphs"
    );
    let is_spreadsheet = matches!(extension, "csv" | "tsv");
    let raw = raw || !is_spreadsheet;
    warnings.extend(losses(data, is_spreadsheet));
    if !raw && ids.texts()?.any(|id| crate::csv_writer::is_formula(&id)) {
        warnings.push(
            "ids that a spreadsheet would run as formulas have a ' before them; --raw keeps them as they are"
                .into(),
        );
    }

    let columns: Vec<_> = data
        .edges()
        .columns()
        .iter()
        .filter(|column| !column.is_block())
        .collect();
    for column in columns.iter().copied().chain([ids]) {
        // A reader takes a file with this character for a binary one.
        let has_nul =
            column.name().contains('\0') || column.texts()?.any(|cell| cell.contains('\0'));
        ensure!(
            !has_nul,
            Unsupported,
            "an edge list cannot hold the NUL character in {:?}",
            column.name()
        );
    }
    let names: Vec<_> = ["source", "target"]
        .into_iter()
        .chain(columns.iter().map(|column| column.name()))
        .collect();
    if !is_spreadsheet {
        writeln!(
            out,
            "# {} graph",
            if data.is_directed() {
                "Directed"
            } else {
                "Undirected"
            }
        )?;
        writeln!(out, "# {}", names.join("\t").replace(['\n', '\r'], " "))?;
    }
    let mut writer = CsvWriter::new(out).tabs(extension != "csv").raw(raw);
    if is_spreadsheet {
        writer.write_row(names)?;
    }
    let [src, dst] = data.ends();
    for (edge, (&src, &dst)) in src.iter().zip(dst).enumerate() {
        let ends = [ids.cell(src as usize), ids.cell(dst as usize)];
        writer.write_row(
            ends.into_iter()
                .chain(columns.iter().map(|column| column.cell(edge))),
        )?;
    }
    writer.finish()
}

/// A warning that lists what an edge list cannot hold.
fn losses(data: &GraphData, is_spreadsheet: bool) -> Option<String> {
    let mut has_edge = vec![false; data.num_nodes()];
    data.ends()
        .into_iter()
        .flatten()
        .for_each(|&node| has_edge[node as usize] = true);
    let lost = [
        (has_edge.contains(&false), "nodes without edges"),
        (data.nodes().columns().len() > 1, "the columns of the nodes"),
        (
            data.edges()
                .columns()
                .iter()
                .any(|column| column.is_block()),
            "blocks of edge features",
        ),
        (
            data.graphs().columns().len() > 1,
            "the columns of the graphs",
        ),
        (data.num_graphs() > 1, "which graph each node is in"),
        (
            data.is_directed() && is_spreadsheet,
            "that the graph is directed (read it with --directed)",
        ),
    ];
    let lost: Vec<_> = lost
        .into_iter()
        .filter_map(|(is_lost, what)| is_lost.then_some(what))
        .collect();
    (!lost.is_empty()).then(|| format!("an edge list leaves out {}", lost.join("; ")))
}
