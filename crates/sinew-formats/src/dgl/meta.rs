//! `meta.yaml`, which names a DGL folder's files and their id columns.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};

/// A real one has a few lines for each file.
const MAX_BYTES: u64 = 1 << 20;

/// The file as DGL defines it. Keys that have no bearing on the data, such as the name, are passed over.
#[derive(Deserialize)]
struct MetaYaml {
    separator: Option<char>,
    node_data: Vec<TableMeta>,
    edge_data: Vec<TableMeta>,
    graph_data: Option<TableMeta>,
}

/// One CSV file. Each kind of table uses its own share of the fields.
#[derive(Deserialize)]
#[serde(default)]
pub struct TableMeta {
    pub file_name: String,
    pub graph_id_field: String,
    pub node_id_field: String,
    pub src_id_field: String,
    pub dst_id_field: String,
    /// The source's type, the relation, and the destination's type.
    etype: Option<[String; 3]>,
}

impl Default for TableMeta {
    fn default() -> Self {
        Self {
            file_name: String::new(),
            graph_id_field: "graph_id".into(),
            node_id_field: "node_id".into(),
            src_id_field: "src_id".into(),
            dst_id_field: "dst_id".into(),
            etype: None,
        }
    }
}

/// A folder with one node type and one edge type.
pub struct DglMeta {
    pub separator: Option<u8>,
    pub nodes: TableMeta,
    pub edges: TableMeta,
    pub graphs: Option<TableMeta>,
}

impl DglMeta {
    pub fn read(path: &Path) -> Result<Self> {
        let mut yaml = Vec::new();
        crate::text::open(path)?
            .take(MAX_BYTES + 1)
            .read_to_end(&mut yaml)?;
        ensure!(
            yaml.len() as u64 <= MAX_BYTES,
            Limit,
            "the file is larger than 1 MiB"
        );
        let meta: MetaYaml = serde_saphyr::from_slice(&yaml).map_err(yaml_error)?;

        let nodes = only_table("node_data", meta.node_data)?;
        let edges = only_table("edge_data", meta.edge_data)?;
        if let Some([source, _, destination]) = &edges.etype {
            ensure!(
                source == destination,
                Unsupported,
                "the edges lead from {source:?} to {destination:?}; graphs with several node types are not supported"
            );
        }
        let separator = match meta.separator {
            Some(separator) if !separator.is_ascii() || "\"\r\n".contains(separator) => {
                bail!(Unsupported, "{separator:?} cannot be the separator")
            }
            separator => separator.map(|separator| separator as u8),
        };
        Ok(Self {
            separator,
            nodes,
            edges,
            graphs: meta.graph_data,
        })
    }
}

fn only_table(section: &str, mut tables: Vec<TableMeta>) -> Result<TableMeta> {
    ensure!(
        tables.len() <= 1,
        Unsupported,
        "{section} names several files; graphs with several node or edge types are not supported"
    );
    tables
        .pop()
        .ok_or_else(|| error!(Format, "{section} names no file"))
}

fn yaml_error(cause: serde_saphyr::Error) -> sinew_storage::Error {
    let mut error = error!(
        Format,
        "this is not DGL's meta.yaml: {}",
        cause.without_snippet()
    );
    if let Some(location) = cause.location() {
        error = error.at_line(location.line());
    }
    error.with_source(cause)
}
