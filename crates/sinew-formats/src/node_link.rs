//! Node-link JSON, as NetworkX and D3 write it: `{"directed": .., "nodes": [..], "links": [..]}`.

use std::path::Path;

use serde_json::value::RawValue;
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_table::internal::Draft;

use crate::json::{self, Members};
use crate::records::{Attributes, Records};

struct NodeLinkReader {
    records: Records,
    directed: Option<bool>,
    has_nodes: bool,
    edge_lists: usize,
}

pub fn read(path: &Path) -> Result<Draft> {
    let mut document = NodeLinkReader {
        records: Records::new(path),
        directed: None,
        has_nodes: false,
        edge_lists: 0,
    };
    document.records.begin_graph(None, 1)?;
    json::walk(path, &mut document)?;
    let is_whole = document.has_nodes && document.edge_lists == 1;
    ensure!(
        is_whole,
        Format,
        "node-link JSON has a list of \"nodes\", and one of either \"links\" or \"edges\""
    );
    document.records.end_graph()?;
    let mut draft = document.records.into_draft(&[])?;
    draft.declared = document.directed;
    Ok(draft)
}

impl json::ObjectHandler for NodeLinkReader {
    fn is_list(&mut self, key: &str) -> bool {
        self.has_nodes |= key == "nodes";
        self.edge_lists += usize::from(matches!(key, "links" | "edges"));
        matches!(key, "nodes" | "links" | "edges")
    }

    fn entry(&mut self, key: &str, value: &RawValue, _: u64) -> Result<()> {
        match key {
            "directed" => {
                self.directed = json::parse(value).map_err(|error| error.context("\"directed\""))?
            }
            "graph" if value.get().starts_with('{') => {
                set_all(&mut self.records.graphs, 0, json::parse(value)?)?
            }
            _ => {}
        }
        Ok(())
    }

    fn item(&mut self, key: &str, item: &RawValue, line: u64) -> Result<()> {
        let Members(mut members) =
            json::parse(item).map_err(|error| error.context(format_args!("an item of {key:?}")))?;
        let mut take = |name: &str| {
            Some(json::cell(
                members
                    .remove(members.iter().position(|(key, _)| key == name)?)
                    .1,
            ))
        };
        if key == "nodes" {
            // D3's nodes have no ids, and its links count them from 0.
            let id = take("id")
                .transpose()?
                .unwrap_or_else(|| self.records.nodes.rows.to_string().into());
            let row = self.records.add_node(&id, line)?;
            return set_all(&mut self.records.nodes, row, Members(members));
        }
        let [source, target] = ["source", "target"]
            .map(|end| take(end).ok_or_else(|| error!(Format, "an edge has no {end:?}"))?);
        let row = self.records.add_edge(&source?, &target?, line)?;
        set_all(&mut self.records.edges, row, Members(members))
    }
}

fn set_all(attributes: &mut Attributes, row: u32, members: Members) -> Result<()> {
    for (name, value) in members.0 {
        attributes.set(
            row,
            &name,
            &json::cell(value)?,
            matches!(value.get(), "true" | "false"),
        )?;
    }
    Ok(())
}
