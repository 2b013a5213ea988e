//! Node-link JSON, as NetworkX and D3 write it: `{"directed": .., "nodes": [..], "links": [..]}`.

use std::borrow::Cow;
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
    has_numeric_id: bool,
    has_non_numeric_end: bool,
}

pub fn read(path: &Path) -> Result<Draft> {
    let mut document = NodeLinkReader {
        records: Records::new(path),
        directed: None,
        has_nodes: false,
        edge_lists: 0,
        has_numeric_id: false,
        has_non_numeric_end: false,
    };
    document.records.begin_graph(None, 1)?;
    json::walk(path, &mut document)?;
    let is_whole = document.has_nodes && document.edge_lists == 1;
    ensure!(
        is_whole,
        Format,
        "node-link JSON has a list of \"nodes\", and one of either \"links\" or \"edges\""
    );
    if document.links_are_positions()? {
        document
            .records
            .end_graph_with(|nodes, end| position(end, nodes.len()))?;
    } else {
        document.records.end_graph()?;
    }
    let mut draft = document.records.into_draft(&[])?;
    draft.declared = document.directed;
    Ok(draft)
}

impl NodeLinkReader {
    /// Whether links count the nodes from 0, as NetworkX 1 and D3 wrote them, instead of naming ids.
    fn links_are_positions(&self) -> Result<bool> {
        let nodes = self.records.node_ids();
        let ends = || self.records.end_ids();
        if self.has_non_numeric_end || !ends().all(|end| position(end, nodes.len()).is_some()) {
            return Ok(false);
        }
        if ends().all(|end| nodes.find(end).is_none()) {
            return Ok(true);
        }
        let readings_agree = ends().all(|end| nodes.find(end) == position(end, nodes.len()));
        // Numbers among numeric ids are what current NetworkX writes, in any order of the nodes.
        let are_ids = self.has_numeric_id && ends().all(|end| nodes.find(end).is_some());
        ensure!(
            readings_agree || are_ids,
            Format,
            "the links' numbers may be the nodes' positions from 0, or their ids{}; \
             write each end exactly as its node's id, or remove the ids to count by position",
            match ends().find(|end| nodes.find(end).is_none()) {
                Some(end) => format!(" with the node {end} missing"),
                None => " without quotes".to_owned(),
            }
        );
        Ok(false)
    }
}

fn position(end: &str, num_nodes: usize) -> Option<u32> {
    end.parse()
        .ok()
        .filter(|&position| (position as usize) < num_nodes)
}

fn is_number(value: &RawValue) -> bool {
    value
        .get()
        .starts_with(|first: char| first.is_ascii_digit() || first == '-')
}

/// An id as text. A null would become the same as an empty string, so it is refused.
fn id(value: &RawValue) -> Result<Cow<'_, str>> {
    ensure!(value.get() != "null", Format, "an id is null");
    json::cell(value)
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
            let position = members.iter().position(|(key, _)| key == name)?;
            Some(members.remove(position).1)
        };
        if key == "nodes" {
            let given = take("id");
            self.has_numeric_id |= given.is_none_or(is_number);
            let id = match given {
                Some(value) => id(value)?,
                // D3's nodes need no ids.
                None => self.records.nodes.rows.to_string().into(),
            };
            let row = self.records.add_node(&id, line)?;
            return set_all(&mut self.records.nodes, row, Members(members));
        }
        let mut end = |name: &str| {
            let value = take(name).ok_or_else(|| error!(Format, "an edge has no {name:?}"))?;
            self.has_non_numeric_end |= !is_number(value);
            id(value)
        };
        let source = end("source")?;
        let target = end("target")?;
        let row = self.records.add_edge(&source, &target, line)?;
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
