//! `meta.yaml`, which names a DGL folder's files and their id columns.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};
use sinew_table::internal::excerpt;

use crate::typed::draft::PLAIN_RELATION;

/// A real one has a few lines for each file.
const MAX_BYTES: u64 = 1 << 20;
/// A file may serve a few relations, such as one and its reverse. It is read for each, so their number is limited.
const MAX_USES_OF_FILE: usize = 16;
/// The node type of a table that names none.
const DEFAULT_TYPE: &str = "_V";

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
    ntype: Option<String>,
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
            ntype: None,
            etype: None,
        }
    }
}

/// The files of a folder, with the types that they hold.
pub struct DglMeta {
    pub separator: Option<u8>,
    pub node_types: Vec<(String, TableMeta)>,
    pub relations: Vec<RelationMeta>,
    pub graphs: Option<TableMeta>,
}

pub struct RelationMeta {
    pub name: String,
    /// The positions of the source's type and the destination's.
    pub types: [usize; 2],
    pub file: TableMeta,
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
        let mut meta: MetaYaml = serde_saphyr::from_slice(&yaml).map_err(yaml_error)?;

        meta.check_files()?;
        meta.unify_plain_type();
        let node_types: Vec<_> = meta
            .node_data
            .into_iter()
            .map(|file| (file.ntype.clone().unwrap_or(DEFAULT_TYPE.into()), file))
            .collect();
        let relations = resolve_relations(meta.edge_data, &node_types)?;
        let separator = match meta.separator {
            Some(separator) if !separator.is_ascii() || "\"\r\n".contains(separator) => {
                bail!(Unsupported, "{separator:?} cannot be the separator")
            }
            separator => separator.map(|separator| separator as u8),
        };
        Ok(Self {
            separator,
            node_types,
            relations,
            graphs: meta.graph_data,
        })
    }
}

impl MetaYaml {
    fn check_files(&self) -> Result<()> {
        ensure!(
            !self.node_data.is_empty(),
            Format,
            "node_data names no file"
        );
        ensure!(
            !self.edge_data.is_empty(),
            Format,
            "edge_data names no file"
        );
        let mut uses = BTreeMap::new();
        for file in self.node_data.iter().chain(&self.edge_data) {
            let path = Path::new(&file.file_name);
            let count = uses
                .entry(path.strip_prefix(".").unwrap_or(path))
                .or_insert(0);
            *count += 1;
            ensure!(
                *count <= MAX_USES_OF_FILE,
                Limit,
                "{:?} is named more than {MAX_USES_OF_FILE} times",
                excerpt(&file.file_name)
            );
        }
        Ok(())
    }

    /// With one table of nodes and one of edges within a type, that type is clear whatever each calls it.
    fn unify_plain_type(&mut self) {
        let ([nodes], [edges]) = (&mut self.node_data[..], &mut self.edge_data[..]) else {
            return;
        };
        match (&edges.etype, &nodes.ntype) {
            (Some([src, _, dst]), _) if src == dst => nodes.ntype = Some(src.clone()),
            (None, Some(name)) => {
                edges.etype = Some([name.clone(), PLAIN_RELATION.into(), name.clone()])
            }
            _ => {}
        }
    }
}

fn resolve_relations(
    files: Vec<TableMeta>,
    node_types: &[(String, TableMeta)],
) -> Result<Vec<RelationMeta>> {
    let mut positions = BTreeMap::new();
    for (at, (name, _)) in node_types.iter().enumerate() {
        ensure!(
            positions.insert(name, at).is_none(),
            Format,
            "two files have the node type {:?}; give each its own ntype",
            excerpt(name)
        );
    }
    let mut keys = BTreeSet::new();
    let resolve = |file: TableMeta| {
        let default = || [DEFAULT_TYPE, PLAIN_RELATION, DEFAULT_TYPE].map(String::from);
        let [src, name, dst] = file.etype.clone().unwrap_or_else(default);
        let position = |name: &String| {
            positions.get(name).copied().ok_or_else(|| {
                error!(
                    Format,
                    "the etype of {:?} has the node type {:?}, which is the ntype of no file",
                    excerpt(&file.file_name),
                    excerpt(name)
                )
            })
        };
        let types = [position(&src)?, position(&dst)?];
        ensure!(
            keys.insert((name.clone(), types)),
            Format,
            "two files have the relation {:?} between the same types; give each its own etype",
            excerpt(&name)
        );
        Ok(RelationMeta { name, types, file })
    };
    files.into_iter().map(resolve).collect()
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
