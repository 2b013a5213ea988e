//! Writing the edges of a graph as a table.

use std::borrow::Cow;
use std::io::Write;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::DataColumn;
use sinew_table::internal::ColumnExt;

use crate::csv_writer::is_formula;
use crate::{CsvWriter, GraphData};

/// Writes the two ids and every edge column that is no block: with a header in a `.csv` or `.tsv`, else as SNAP does.
pub fn write_text(
    out: &mut dyn Write,
    data: &GraphData,
    extension: &str,
    raw: bool,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let is_spreadsheet = matches!(extension, "csv" | "tsv");
    let raw = raw || !is_spreadsheet;
    let columns = edge_columns(data, is_spreadsheet, warnings)?;
    let ids = data.node_ids();
    if !raw && ids.texts()?.any(|id| is_formula(&id)) {
        warnings.push("ids that a spreadsheet would run as formulas have a ' before them, unless they are written raw".into());
    }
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

    let names: Vec<_> = end_names(data)
        .into_iter()
        .chain(columns.iter().map(|column| column.name()))
        .collect();
    if !is_spreadsheet {
        if data.node_types().is_some() {
            writeln!(out, "% bip")?;
        }
        let direction = if data.is_directed() {
            "Directed"
        } else {
            "Undirected"
        };
        writeln!(out, "# {direction} graph")?;
        writeln!(out, "# {}", names.join("\t").replace(['\n', '\r'], " "))?;
    }
    let mut writer = CsvWriter::new(out).tabs(extension != "csv").raw(raw);
    if is_spreadsheet {
        writer.write_row(names)?;
    }
    for edge in 0..data.num_edges() {
        let cells = columns.iter().map(|column| column.cell(edge));
        writer.write_row(
            [0, 1]
                .map(|end| end_id(data, edge, end))
                .into_iter()
                .chain(cells),
        )?;
    }
    writer.finish()
}

#[cfg(feature = "parquet")]
pub fn write_parquet(
    out: &mut dyn Write,
    data: &GraphData,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let columns = edge_columns(data, true, warnings)?;
    let ends = [0, 1].map(|end| {
        let ids = (0..data.num_edges()).map(|edge| end_id(data, edge, end));
        DataColumn::from_texts(end_names(data)[end], ids).with_role(sinew_table::Role::Id)
    });
    let table = sinew_table::Table::new(ends.into_iter().chain(columns.into_iter().cloned()))?;
    crate::parquet::write(out, &table)
}

fn end_id(data: &GraphData, edge: usize, end: usize) -> Cow<'_, str> {
    data.node_ids().cell(data.ends()[end][edge] as usize)
}

fn end_names(data: &GraphData) -> [&str; 2] {
    match data.type_names() {
        [source, target] => [source, target],
        _ => ["source", "target"],
    }
}

/// The columns that an edge list can hold, with a warning about the rest. `lacks_comments` says that the file has no
/// place to declare the direction and the types.
fn edge_columns<'a>(
    data: &'a GraphData,
    lacks_comments: bool,
    warnings: &mut Vec<String>,
) -> Result<Vec<&'a DataColumn>> {
    ensure!(
        data.num_graphs() <= 1 || data.node_ids().unique_ids().is_ok(),
        Unsupported,
        "node ids repeat from graph to graph, so one edge list cannot hold the graphs"
    );
    let (blocks, columns): (Vec<_>, Vec<_>) = data
        .edges()
        .columns()
        .iter()
        .partition(|column| column.is_block());
    let mut has_edge = vec![false; data.num_nodes()];
    for &node in data.ends().into_iter().flatten() {
        has_edge[node as usize] = true;
    }
    let is_typed = data.node_types().is_some();
    let losses = [
        (has_edge.contains(&false), "nodes without edges"),
        (
            data.nodes().columns().len() > 1 + usize::from(is_typed),
            "the columns of the nodes",
        ),
        (!blocks.is_empty(), "blocks of edge features"),
        (
            data.graphs().columns().len() > 1,
            "the columns of the graphs",
        ),
        (data.num_graphs() > 1, "which graph each node is in"),
        (
            data.is_directed() && lacks_comments,
            "that the graph is directed",
        ),
        (
            is_typed && lacks_comments,
            "that the two ends are of two node types",
        ),
    ];
    let lost: Vec<_> = losses
        .into_iter()
        .filter_map(|(is_lost, what)| is_lost.then_some(what))
        .collect();
    if !lost.is_empty() {
        warnings.push(format!("an edge list leaves out {}", lost.join("; ")));
    }
    Ok(columns)
}
