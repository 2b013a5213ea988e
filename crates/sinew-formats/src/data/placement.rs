//! Data that several ranks have read together, and fetching what one of them lacks.

use std::path::Path;
use std::ptr;
use std::sync::Arc;

use sinew_collective::Ranks;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{ColumnExt, Digest, Owners, TableExt, seconds};
use sinew_table::{DataColumn, Table};

use super::GraphData;
use crate::ReadOptions;
use crate::shares::Folder;
use crate::shares::graph::{EdgeSubset, GraphFolder, check_options};
use crate::shares::own_rows::OwnRows;

/// Which part of the data this rank holds. By default it is alone, and holds all.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    ranks: Ranks,
    folder: Option<Arc<GraphFolder>>,
    nodes: Owners,
    edges: Owners,
    own_rows: Option<Arc<OwnRows>>,
    subset: Option<Arc<EdgeSubset>>,
}

impl Placement {
    /// Each of `ranks` holds all.
    pub fn on_each(ranks: &Ranks) -> Self {
        Self {
            ranks: ranks.clone(),
            ..Self::default()
        }
    }
}

impl GraphData {
    pub(crate) fn read_partition(path: &Path, options: &ReadOptions) -> Result<Self> {
        let folder = Arc::new(GraphFolder::new(
            Folder::open_with(path, options)?,
            options,
        )?);
        let owners = folder.owners(&options.ranks);
        let own_rows = (!owners.is_alone()).then(|| OwnRows::new(&folder, &owners));
        let nodes = own_rows
            .as_ref()
            .map_or_else(|| folder.read_all_nodes(), OwnRows::table_of_all)?;
        let placement = Placement {
            nodes: owners.clone(),
            edges: owners,
            own_rows,
            ..Placement::on_each(&options.ranks)
        };
        let data = Self::with_edges_of(folder, &nodes, placement)?;
        check_options(&data.0, options)?;
        Ok(data)
    }

    /// Reads the edges that `placement` gives this rank.
    fn with_edges_of(
        folder: Arc<GraphFolder>,
        nodes: &Table,
        placement: Placement,
    ) -> Result<Self> {
        let read = folder.read_edges(nodes, &placement.edges)?;
        let placement = Placement {
            folder: Some(folder),
            subset: read.subset.map(Arc::new),
            ..placement
        };
        let as_listed = read
            .as_listed
            .map(|graph| Box::new(Self(graph, None, placement.clone())));
        Ok(Self(read.graph, as_listed, placement))
    }

    /// The number of edges in all graphs, even where this rank holds only some.
    pub fn num_edges_across_ranks(&self) -> usize {
        match (&self.2.folder, &self.2.subset) {
            (Some(folder), Some(_)) => folder.manifest.num_edges,
            _ => self.num_edges(),
        }
    }

    /// Fails if this rank holds only a part of the data.
    pub(crate) fn check_is_whole(&self) -> Result<()> {
        ensure!(
            self.2.nodes.is_alone(),
            Input,
            "the data is spread over the ranks of the job; for this, read the partition on one rank"
        );
        Ok(())
    }
}

/// What Sinew's crates know of data on several ranks, and users need not.
pub trait GraphDataExt: Sized {
    /// The ranks that share the work on it.
    fn ranks(&self) -> &Ranks;

    /// Who holds the features of which nodes.
    fn node_owners(&self) -> &Owners;

    /// A node's owner holds every edge that the node is an end of. The other ranks hold only some.
    fn edge_owners(&self) -> &Owners;

    /// The number of each edge in the whole graph, if this rank holds only some.
    fn edge_ids(&self) -> Option<&[u32]>;

    /// The time of each edge, if they have times.
    fn edge_seconds(&self) -> Result<Option<Vec<f64>>>;

    /// Of the number of nodes and the ends of all edges.
    fn structure_digest(&self) -> u64;

    /// Of all that the partition holds, if the data was read from one.
    fn partition_digest(&self) -> Option<u64>;

    /// The same with these columns of the nodes whole on every rank. All ranks call it together.
    fn with_whole_columns(&self, columns: &[&DataColumn]) -> Result<Self>;

    /// Frees the cells of the nodes that this rank owns. They are read again if they are needed.
    fn release_own_rows(&self);

    /// The same with all edges on this rank.
    fn with_all_edges(&self) -> Result<Self>;

    /// The same with everything on this rank.
    fn with_everything(&self) -> Result<Self>;
}

impl GraphDataExt for GraphData {
    fn ranks(&self) -> &Ranks {
        &self.2.ranks
    }

    fn node_owners(&self) -> &Owners {
        &self.2.nodes
    }

    fn edge_owners(&self) -> &Owners {
        &self.2.edges
    }

    fn edge_ids(&self) -> Option<&[u32]> {
        self.2.subset.as_ref().map(|subset| &subset.ids[..])
    }

    fn edge_seconds(&self) -> Result<Option<Vec<f64>>> {
        match &self.2.subset {
            Some(subset) => Ok(subset.seconds.clone()),
            None => self.edge_times().map(seconds).transpose(),
        }
    }

    fn structure_digest(&self) -> u64 {
        match (&self.2.folder, &self.2.subset) {
            (Some(folder), Some(_)) => folder.manifest.structure,
            _ => Digest::of_structure(self.index()),
        }
    }

    fn partition_digest(&self) -> Option<u64> {
        self.2.folder.as_ref().map(|it| it.folder.digest())
    }

    fn with_whole_columns(&self, columns: &[&DataColumn]) -> Result<Self> {
        let mut data = self.clone();
        for (copy, column) in data
            .0
            .nodes
            .columns_mut()
            .iter_mut()
            .zip(self.nodes().columns())
        {
            if columns.iter().any(|&wanted| ptr::eq(wanted, column)) {
                *copy = column.in_memory()?.into_owned();
            }
        }
        if let Some(as_listed) = &mut data.1 {
            as_listed.0.nodes = data.0.nodes.clone();
        }
        Ok(data)
    }

    fn release_own_rows(&self) {
        self.2.own_rows.iter().for_each(|rows| rows.release());
    }

    fn with_all_edges(&self) -> Result<Self> {
        let (Some(folder), Some(_)) = (&self.2.folder, &self.2.subset) else {
            return Ok(self.clone());
        };
        let placement = Placement {
            edges: folder.owners(&Ranks::alone()),
            ..self.2.clone()
        };
        Self::with_edges_of(folder.clone(), self.nodes(), placement)
    }

    fn with_everything(&self) -> Result<Self> {
        let Some(folder) = self.2.folder.as_ref().filter(|_| !self.2.nodes.is_alone()) else {
            return Ok(self.clone());
        };
        self.release_own_rows();
        let nodes = folder.read_all_nodes()?;
        let placement = Placement {
            edges: folder.owners(&Ranks::alone()),
            ..Placement::on_each(self.ranks())
        };
        Self::with_edges_of(folder.clone(), &nodes, placement)
    }
}
