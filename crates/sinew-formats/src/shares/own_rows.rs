//! A table of nodes, of which each rank holds its own rows.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinew_storage::Result;
use sinew_table::internal::{CellSource, ColumnExt, Elsewhere, Origin, Owners, Values};
use sinew_table::{DataColumn, Role, Table};

use super::graph::GraphFolder;

/// The rows of this rank. They are read when they are needed.
#[derive(Debug)]
pub struct OwnRows {
    folder: Arc<GraphFolder>,
    owners: Owners,
    rows: Mutex<Option<Table>>,
}

impl OwnRows {
    pub fn new(folder: &Arc<GraphFolder>, owners: &Owners) -> Arc<Self> {
        Arc::new(Self {
            folder: folder.clone(),
            owners: owners.clone(),
            rows: Mutex::default(),
        })
    }

    /// The table of all nodes. Only the columns that say who and when a node is are whole. All ranks call it together.
    pub fn table_of_all(self: &Arc<Self>) -> Result<Table> {
        let own = self.with_table(Table::clone)?;
        let origin = Arc::new(Origin::new(self.folder.path()));
        let columns = own.columns().iter().enumerate().map(|(position, own)| {
            let source = OwnedColumn {
                rows: self.clone(),
                position,
            };
            let empty = own.read_rows(&[])?.into_values();
            let cells = Elsewhere::new(empty, self.folder.manifest.num_nodes, source);
            let column = own
                .with_values(Values::Elsewhere(cells))
                .with_origin(origin.clone());
            match column.role() {
                Some(Role::Id | Role::NodeType | Role::Time) => {
                    Ok(column.in_memory()?.into_owned())
                }
                _ => Ok(column),
            }
        });
        Table::new(columns.collect::<Result<Vec<_>>>()?)
    }

    /// Frees the rows until they are needed again.
    pub fn release(&self) {
        *self.lock() = None;
    }

    fn lock(&self) -> MutexGuard<'_, Option<Table>> {
        self.rows.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_table<T>(&self, read: impl FnOnce(&Table) -> T) -> Result<T> {
        let mut rows = self.lock();
        if let Some(table) = &*rows {
            return Ok(read(table));
        }
        let nodes = self.owners.own_nodes(self.folder.manifest.num_nodes);
        let origin = Origin::of_rows(self.folder.path(), nodes.map(|node| node as u32).collect());
        Ok(read(
            rows.insert(self.folder.read_nodes(&self.owners, origin)?),
        ))
    }
}

/// All ranks read the same rows of it together.
#[derive(Debug)]
struct OwnedColumn {
    rows: Arc<OwnRows>,
    position: usize,
}

impl OwnedColumn {
    fn own(&self) -> Result<DataColumn> {
        self.rows
            .with_table(|table| table.columns()[self.position].clone())
    }
}

impl CellSource for OwnedColumn {
    fn read(&self, rows: &[u32]) -> Result<Values> {
        let owners = &self.rows.owners;
        let own = self.own()?;
        let nodes = rows.iter().map(|&row| row as usize);
        let places = nodes.filter(|&node| owners.owns(node));
        let places = Vec::from_iter(places.map(|node| owners.place(node) as u32));
        let own_piece = own.read_rows(&places)?.into_values().without_names();
        let pieces = owners.ranks().all_gather(own_piece)?;

        let mut values = own.read_rows(&[])?.into_values();
        values.reserve(rows.len())?;
        let mut used = vec![0; pieces.len()];
        let owner = |&row: &u32| owners.owner(row as usize);
        for run in rows.chunk_by(|a, b| owner(a) == owner(b)) {
            let rank = owner(&run[0]);
            values.extend_from(&pieces[rank], used[rank]..used[rank] + run.len())?;
            used[rank] += run.len();
        }
        Ok(values)
    }

    fn own_rows(&self) -> Result<Option<DataColumn>> {
        self.own().map(Some)
    }
}
