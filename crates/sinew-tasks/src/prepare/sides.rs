//! The two sides of a graph whose edges run from users to items.

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};
use sinew_table::internal::{excerpt, fold};

use super::{FeatureRows, digest};
use crate::matrix::Matrix;

/// Users are the type of the edges' sources, and items that of their targets.
#[derive(Clone, Debug)]
pub struct Sides {
    pub users: Vec<u32>,
    pub items: Vec<u32>,
    /// For each node that is an item, its position among the items.
    positions: Vec<Option<u32>>,
}

impl Sides {
    /// `None` if the nodes are of one type. Ends with no id in common are two, unless the data names just one.
    pub fn of(data: &GraphData) -> Result<Option<Self>> {
        let is_item = match data.node_types() {
            _ if data.type_names().len() == 1 || data.num_edges() == 0 => return Ok(None),
            Some(types) => {
                let first_source = data.index().edges().next().map_or(0, |(source, _)| source);
                let user = match data.type_names().first() {
                    Some(name) => fold(name).to_string(),
                    None => fold(&types.text(first_source)?).to_string(),
                };
                Vec::from_iter(types.texts()?.map(|name| *fold(&name) != *user))
            }
            None => {
                let mut is_target = vec![false; data.num_nodes()];
                for (_, target) in data.index().edges() {
                    is_target[target] = true;
                }
                if data.index().edges().any(|(source, _)| is_target[source]) {
                    return Ok(None);
                }
                is_target
            }
        };
        let mut edges = data.index().edges();
        if let Some((a, b)) = edges.find(|&(a, b)| is_item[a] == is_item[b]) {
            let a = excerpt(&data.node_ids().text(a)?);
            let b = excerpt(&data.node_ids().text(b)?);
            return Err(error!(
                Unsupported,
                "links between two types of node are predicted only if every edge joins both, but {a:?} and {b:?} are of one"
            ));
        }
        Ok(Some(Self::from_flags(data, &is_item)))
    }

    /// The sides of the data that a recommender is given.
    pub fn required(data: &GraphData) -> Result<Self> {
        Self::of(data)?.ok_or_else(|| {
            let remedy = Remedy::set("node_types").to("user,item");
            error!(
                Input,
                "the model recommends, so the edges must run from one type of node to another"
            )
            .with_remedy(remedy.purpose("if each end has its own ids"))
        })
    }

    fn from_flags(data: &GraphData, is_item: &[bool]) -> Self {
        // Without types, nothing says on which side a node without edges is.
        let mut is_placed = vec![data.node_types().is_some(); is_item.len()];
        for (a, b) in data.index().edges() {
            is_placed[a] = true;
            is_placed[b] = true;
        }
        let placed = (0..is_item.len() as u32).filter(|&node| is_placed[node as usize]);
        let (items, users): (Vec<u32>, Vec<u32>) = placed.partition(|&node| is_item[node as usize]);
        let mut positions = vec![None; is_item.len()];
        for (position, &item) in (0..).zip(&items) {
            positions[item as usize] = Some(position);
        }
        Self {
            users,
            items,
            positions,
        }
    }

    /// Where a node is among the items, if it is one.
    pub fn position(&self, node: u32) -> Option<u32> {
        self.positions[node as usize]
    }

    /// The user of an edge, and the position of its item.
    pub fn orient(&self, (a, b): (u32, u32)) -> (u32, u32) {
        match (self.position(a), self.position(b)) {
            (_, Some(item)) => (a, item),
            (Some(item), None) => (b, item),
            (None, None) => unreachable!("every edge has an item"),
        }
    }

    /// A key for each node, from its side and its id. It does not depend on what the types are called.
    pub fn keys(&self, data: &GraphData) -> Result<Vec<u64>> {
        let key = |(id, position): (std::borrow::Cow<str>, &Option<u32>)| {
            digest::of_texts([if position.is_some() { "item" } else { "user" }, &id])
        };
        let ids = data.node_ids().texts()?;
        Ok(ids.zip(&self.positions).map(key).collect())
    }

    /// The sorted keys of the items that these edges lead to.
    pub fn keys_of_items(&self, data: &GraphData, edges: &[u32]) -> Result<Vec<u64>> {
        let keys = self.keys(data)?;
        let (sources, targets) = data.index().edge_ends(edges)?;
        let mut is_reached = vec![false; keys.len()];
        for node in sources.iter().chain(&targets) {
            is_reached[node] = true;
        }
        let reached = self.items.iter().filter(|&&item| is_reached[item as usize]);
        let mut found = Vec::from_iter(reached.map(|&item| keys[item as usize]));
        found.sort_unstable();
        Ok(found)
    }

    /// Where the items that have the sorted keys `known` are among the items.
    pub fn positions_of(&self, data: &GraphData, known: &[u64]) -> Result<Vec<u32>> {
        let keys = self.keys(data)?;
        let mut positions = vec![0; known.len()];
        for (position, &item) in (0..).zip(&self.items) {
            if let Ok(at) = known.binary_search(&keys[item as usize]) {
                positions[at] = position;
            }
        }
        Ok(positions)
    }

    /// The `features`, and after them a column for each of the `known` items, which is 1 in that item's row.
    ///
    /// Users get none. They are known by their items, so a model serves users that it has never seen.
    pub fn with_item_columns(
        &self,
        data: &GraphData,
        features: Option<&FeatureRows>,
        known: &[u64],
        warnings: &mut Vec<String>,
    ) -> Result<FeatureRows> {
        let mut entries = Vec::new();
        let mut first = 0;
        if let Some(features) = features.map(FeatureRows::own) {
            first = features.num_columns()?;
            features.for_each_entry(|row, column, value| {
                entries.push((row as u32, column as u32, value))
            })?;
        }
        let owners = data.node_owners();
        let keys = self.keys(data)?;
        let mut knows_any = false;
        for item in self.items.iter().map(|&item| item as usize) {
            if let Ok(column) = known.binary_search(&keys[item]) {
                knows_any = true;
                let entry = (owners.place(item) as u32, (first + column) as u32, 1.0);
                entries.extend(owners.owns(item).then_some(entry));
            }
        }
        if !knows_any {
            warnings.push("the model was trained on none of these items, so it knows them only by their features and degrees".into());
        }
        let rows = owners.own_nodes(data.num_nodes()).count();
        let own = Matrix::from_entries(rows, first + known.len(), entries)?;
        FeatureRows::new(own, owners, data.num_nodes())
    }
}
