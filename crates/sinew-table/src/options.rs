//! How tables become a graph.

use crate::table::position_by_name;
use crate::{DataColumn, Table};

/// The part of `ReadOptions` that concerns no file. Each field is described at its setter there.
#[derive(Clone, Debug, Default)]
pub struct GraphOptions {
    pub ends: Option<[String; 2]>,
    pub preferred_ends: Option<[String; 2]>,
    pub weight: Option<String>,
    pub directed: Option<bool>,
    pub as_listed: bool,
    pub id: Option<String>,
    pub preferred_id: Option<String>,
}

impl GraphOptions {
    /// The id column of `table`, unless it is simply the first.
    pub fn id_name(&self, table: &Table) -> Option<&str> {
        let names: Vec<_> = table.columns.iter().map(DataColumn::name).collect();
        let preferred = self
            .preferred_id
            .as_deref()
            .filter(|name| position_by_name(&names, name).is_some());
        self.id.as_deref().or(preferred)
    }
}
