//! Bags of sparse node features: JSON of id to list, a table with a column of lists, or rows `id,feature[,value]`.

use std::path::Path;

use serde_json::value::RawValue;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::internal::{ColumnExt, Interner, TableExt, excerpt};
use sinew_table::{DataColumn, Role};

use crate::text::header::FirstRow;
use crate::text::purpose::Purpose;
use crate::{ReadOptions, json, tables};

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
    if crate::files::extension(path) == "json" {
        json::walk(path, &mut bags)?;
    } else {
        bags.read_table(path, options, warnings)?;
    }
    if let Some(example) = bags.strangers.texts.iter().next() {
        let path = path.display();
        let count = bags.strangers.len();
        let example = excerpt(example);
        let advice = "a node table that lists them keeps them";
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
        // The graph has lost the `.0` of ids that were saved as floats.
        let node = self
            .nodes
            .find(id)
            .or_else(|| self.nodes.find(id.strip_suffix(".0")?));
        if node.is_none() {
            ensure!(
                self.ids_are_implied,
                NotFound,
                "the node {:?} has features, but is not in the graph",
                excerpt(id)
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

    fn read_table(
        &mut self,
        path: &Path,
        options: &ReadOptions,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let purpose = Purpose {
            is_edges: false,
            header: None,
            judge: &|top| {
                let is_data =
                    top.first.has_number() || self.nodes.find(top.first.cells.get(0)).is_some();
                if is_data {
                    FirstRow::Data
                } else {
                    FirstRow::Header
                }
            },
        };
        let table = tables::read(path, &purpose, options, warnings)?;
        // pandas puts its row numbers first, in a column without a name, which is called by its position.
        let has_index = table.has_header() && table.columns()[0].name() == "1";
        let columns = &table.columns()[usize::from(has_index)..];
        match (columns, list_column(columns)) {
            ([ids, ..], Some(lists)) => self.add_lists(ids, &lists.list_items()?),
            ([ids, features], _) => self.add_rows(ids, features, None),
            ([ids, features, values], _) => self.add_rows(ids, features, Some(values)),
            _ => bail!(
                Format,
                "expected rows of id, feature and perhaps value, but found {} columns",
                columns.len()
            ),
        }
    }

    fn add_lists(&mut self, ids: &DataColumn, lists: &DataColumn) -> Result<()> {
        let names: Vec<_> = lists.feature_names().collect();
        for (row, id) in ids.texts()?.enumerate() {
            let node = self
                .node(&id)
                .map_err(|error| ids.origin().locate(row, error))?;
            lists
                .entries(row)?
                .try_for_each(|(feature, value)| self.add(node, &names[feature], value))?;
        }
        Ok(())
    }

    fn add_rows(
        &mut self,
        ids: &DataColumn,
        features: &DataColumn,
        values: Option<&DataColumn>,
    ) -> Result<()> {
        let numbers = values.map(DataColumn::numbers).transpose()?;
        for (row, (id, feature)) in ids.texts()?.zip(features.texts()?).enumerate() {
            let value = numbers.as_ref().map_or(1.0, |numbers| numbers[row] as f32);
            let mut add = || {
                let node = self.node(&id)?;
                ensure!(
                    value.is_finite() || node.is_none(),
                    Format,
                    "the value is blank or too large"
                );
                self.add(node, &feature, value)
            };
            add().map_err(|error| ids.origin().locate(row, error))?;
        }
        Ok(())
    }
}

/// The column that holds each node's whole bag, if every node has just one row. There, a cell with a comma is a list
/// even if it could be one name: nobody keeps a file of bags with one feature in each.
fn list_column(columns: &[DataColumn]) -> Option<&DataColumn> {
    let [ids, others @ ..] = columns else {
        return None;
    };
    ids.unique_ids().ok()?;
    let has_separators = |column: &&DataColumn| {
        column
            .texts()
            .is_ok_and(|mut cells| cells.any(|cell| cell.contains([',', ';', '|'])))
    };
    others
        .iter()
        .find(|column| column.holds_lists())
        .or_else(|| others.first().filter(has_separators))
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
