//! Writing GraphML.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Write;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{ColumnExt, Values, excerpt};
use sinew_table::{ColumnKind, DataColumn, Role, Table};

use crate::GraphData;

/// A column as a GraphML key.
struct ColumnKey<'a> {
    id: String,
    column: &'a DataColumn,
    numbers: Option<Vec<f64>>,
}

impl ColumnKey<'_> {
    fn kind(&self) -> &'static str {
        let is_whole =
            |number: &f64| number.is_nan() || (number.fract() == 0.0 && number.abs() < 1e15);
        match &self.numbers {
            Some(numbers) if numbers.iter().all(is_whole) => "long",
            Some(_) => "double",
            None if self.column.is_boolean() => "boolean",
            None => "string",
        }
    }

    fn cell(&self, row: usize) -> Cow<'_, str> {
        match (&self.numbers, self.column.values()) {
            (Some(numbers), _) if numbers[row].is_nan() => "".into(),
            (Some(numbers), _) => numbers[row].to_string().into(),
            (None, Values::Dense(block)) => format!("{:?}", block.row(row)).into(),
            (None, _) => self.column.cell(row),
        }
    }
}

pub fn write(out: &mut dyn Write, data: &GraphData, warnings: &mut Vec<String>) -> Result<()> {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#
    )?;
    let graph_keys = declare(out, "graph", data.graphs(), warnings)?;
    let node_keys = declare(out, "node", data.nodes(), warnings)?;
    let edge_keys = declare(out, "edge", data.edges(), warnings)?;
    let direction = if data.is_directed() {
        "directed"
    } else {
        "undirected"
    };
    let [src, dst] = data.ends();
    let id = |node: usize| escape(&data.node_ids().cell(node));
    for graph in 0..data.num_graphs() {
        write!(
            out,
            r#"  <graph id="{}" edgedefault="{direction}">"#,
            escape(&data.graph_ids().cell(graph))?
        )?;
        write_data(out, &graph_keys, graph)?;
        writeln!(out)?;
        let mut written = HashSet::new();
        for node in data.graph_nodes(graph)? {
            let name = data.node_ids().cell(node);
            ensure!(
                written.insert(name.clone()),
                Unsupported,
                "two nodes, perhaps of two types, share the id {:?}, which GraphML cannot hold",
                excerpt(&name)
            );
            write!(out, r#"    <node id="{}">"#, id(node)?)?;
            write_data(out, &node_keys, node)?;
            writeln!(out, "</node>")?;
        }
        for edge in data.graph_edges(graph)? {
            write!(
                out,
                r#"    <edge source="{}" target="{}">"#,
                id(src[edge] as usize)?,
                id(dst[edge] as usize)?
            )?;
            write_data(out, &edge_keys, edge)?;
            writeln!(out, "</edge>")?;
        }
        writeln!(out, "  </graph>")?;
    }
    Ok(writeln!(out, "</graphml>")?)
}

fn declare<'a>(
    out: &mut dyn Write,
    level: &str,
    table: &'a Table,
    warnings: &mut Vec<String>,
) -> Result<Vec<ColumnKey<'a>>> {
    let mut keys = Vec::new();
    for column in table
        .columns()
        .iter()
        .filter(|column| column.role() != Some(Role::Id))
    {
        if column.kind() == ColumnKind::Sparse {
            warnings.push(format!(
                "left out the sparse {level} column {:?}, which GraphML cannot hold",
                column.name()
            ));
            continue;
        }
        let numbers = column.plain_numbers();
        let key = ColumnKey {
            id: format!("{level}{}", keys.len()),
            column,
            numbers,
        };
        let id = &key.id;
        let name = escape(column.name())?;
        let kind = key.kind();
        writeln!(
            out,
            r#"  <key id="{id}" for="{level}" attr.name="{name}" attr.type="{kind}"/>"#
        )?;
        keys.push(key);
    }
    Ok(keys)
}

fn write_data(out: &mut dyn Write, keys: &[ColumnKey], row: usize) -> Result<()> {
    for key in keys {
        let cell = key.cell(row);
        if !cell.is_empty() {
            write!(out, r#"<data key="{}">{}</data>"#, key.id, escape(&cell)?)?;
        }
    }
    Ok(())
}

/// Line breaks and tabs become references too, since a reader turns them into spaces in an attribute.
fn escape(text: &str) -> Result<String> {
    let is_forbidden = |c: char| {
        (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    ensure!(
        !text.contains(is_forbidden),
        Unsupported,
        "XML cannot hold the control character in {text:?}"
    );
    Ok(quick_xml::escape::escape(text)
        .replace('\t', "&#9;")
        .replace('\n', "&#10;")
        .replace('\r', "&#13;"))
}
