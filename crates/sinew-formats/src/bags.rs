//! Bags of sparse node features: JSON of id to list, or rows `id,feature[,value]`.

use std::path::Path;

use serde_json::value::RawValue;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::internal::{ColumnExt, Interner};
use sinew_table::{DataColumn, Role};

use crate::ReadOptions;
use crate::json;
use crate::text::sheet::Sheet;

/// A sparse column with a row for each of `ids`. If those are only the ends of edges, bags of other nodes are left
/// out with a warning; otherwise they are an error.
pub fn read(
    path: &Path,
    ids: &DataColumn,
    ids_are_implied: bool,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<DataColumn> {
    let mut bags = Bags {
        nodes: ids.unique_ids()?,
        ids_are_implied,
        ..Bags::default()
    };
    if crate::text::extension(path) == "json" {
        json::walk(path, &mut bags)?;
    } else {
        bags.read_rows(path, options, warnings)?;
    }
    if let Some(example) = bags.strangers.texts.iter().next() {
        let path = path.display();
        let count = bags.strangers.len();
        let advice = "list them in --nodes to keep them";
        warnings.push(format!(
            "{path}: left out the bags of ids that are in no edge ({count}, such as {example:?}); {advice}"
        ));
    }
    Ok(DataColumn::bags(
        "sparse".into(),
        ids.num_rows(),
        &bags.features.texts,
        bags.triples,
    )?
    .with_role(Role::Numeric))
}

#[derive(Default)]
struct Bags {
    nodes: Interner,
    ids_are_implied: bool,
    strangers: Interner,
    keys: Interner,
    features: Interner,
    triples: Vec<(u32, u32, f32)>,
}

impl Bags {
    fn node(&mut self, id: &str) -> Result<Option<u32>> {
        let node = self.nodes.find(id);
        if node.is_none() {
            ensure!(
                self.ids_are_implied,
                NotFound,
                "the node {id:?} has features, but is not in the graph"
            );
            self.strangers.intern(id)?;
        }
        Ok(node)
    }

    fn add(&mut self, node: Option<u32>, feature: &str, value: f32) -> Result<()> {
        ensure!(!feature.is_empty(), Format, "a feature has no name");
        if let Some(node) = node {
            self.triples
                .push((node, self.features.intern(feature)?.0, value));
        }
        Ok(())
    }

    fn read_rows(
        &mut self,
        path: &Path,
        options: &ReadOptions,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let is_header = |first: &crate::text::layout::Row, _| {
            !first.has_number() && self.nodes.find(first.cells.get(0)).is_none()
        };
        let sheet = Sheet::open(path, options, true, &is_header)?;
        let value_column: &[usize] = match sheet.names.len() {
            2 => &[],
            3 => &[2],
            count => {
                bail!(
                    Format,
                    "expected rows of id, feature and perhaps value, but found {count} columns"
                )
            }
        };
        let mut rows_kept = Vec::new();
        let table = sheet.collect(value_column, warnings, |cells, _| {
            let node = self.node(cells.get(0))?;
            rows_kept.push(node.is_some());
            self.add(node, cells.get(1), 1.0)
        })?;
        let Some(column) = table.columns().first() else {
            return Ok(());
        };
        let values = column
            .numbers()?
            .into_iter()
            .enumerate()
            .filter(|&(row, _)| rows_kept[row]);
        for (triple, (row, value)) in self.triples.iter_mut().zip(values) {
            triple.2 = value as f32;
            if !triple.2.is_finite() {
                return Err(column.error_at(row, "the value is blank or too large"));
            }
        }
        Ok(())
    }
}

impl json::ObjectHandler for Bags {
    fn entry(&mut self, id: &str, bag: &RawValue, _: u64) -> Result<()> {
        ensure!(self.keys.intern(id)?.1, Format, "the id {id:?} is repeated");
        let node = self.node(id)?;
        let in_bag = |error: sinew_storage::Error| error.context(format_args!("the bag of {id:?}"));
        if bag.get().starts_with('{') {
            for (feature, value) in json::parse::<json::Members>(bag).map_err(in_bag)?.0 {
                self.add(node, &feature, json::parse(value).map_err(in_bag)?)?;
            }
            return Ok(());
        }
        for feature in json::parse::<Option<Vec<&RawValue>>>(bag)
            .map_err(in_bag)?
            .unwrap_or_default()
        {
            ensure!(
                !feature.get().starts_with(['[', '{']),
                Format,
                "the bag of {id:?} holds more than names or numbers"
            );
            self.add(node, &json::cell(feature)?, 1.0)?;
        }
        Ok(())
    }
}
