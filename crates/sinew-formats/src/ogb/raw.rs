//! The files in an OGB `raw` folder: CSV files without headers, or NumPy archives.

use std::path::{Path, PathBuf};

use sinew_storage::internal::bail;
use sinew_storage::{Error, Result};
use sinew_table::DataColumn;
use sinew_table::internal::Values;

use crate::files::file_names;
use crate::npy::positions;
use crate::npz::NamedArrays;
use crate::npz_graph::column;
use crate::numeric::{NumberGrid, existing, for_each_row, required};
use crate::spill::Spill;

pub const NODE_COUNTS: &str = "num-node-list.csv";
pub const ARCHIVE: &str = "data.npz";
const NODE_FEATURES: &str = "node_feat";

/// The files of one node type or relation. It gives the same data from either layout. `level` is always `node`,
/// `edge` or `graph`.
pub struct RawFolder {
    /// The folder of the CSV files, or where the arrays came from.
    path: PathBuf,
    /// The arrays, in the binary layout.
    arrays: Option<NamedArrays>,
}

impl RawFolder {
    pub fn of_csv(folder: &Path) -> Self {
        Self {
            path: folder.to_owned(),
            arrays: None,
        }
    }

    pub fn of_arrays(source: &Path, arrays: NamedArrays) -> Self {
        Self {
            path: source.to_owned(),
            arrays: Some(arrays),
        }
    }

    /// The nodes and the edges of a plain graph.
    pub fn open_plain(folder: &Path, spill: Option<&Spill>) -> Result<[Self; 2]> {
        let archive = folder.join(ARCHIVE);
        if existing(folder.join(NODE_COUNTS)).is_some() || !archive.is_file() {
            return Ok([folder; 2].map(Self::of_csv));
        }
        let mut parts: [NamedArrays; 2] = Default::default();
        let arrays = NamedArrays::read_spilling(&archive, &[NODE_FEATURES], spill);
        let arrays = arrays.map_err(|error| error.in_file(&archive))?;
        for (key, array) in arrays.into_remaining() {
            let is_of_edges = key.starts_with("edge_") || key == "num_edges_list";
            parts[usize::from(is_of_edges)].push(key, array);
        }
        Ok(parts.map(|arrays| Self::of_arrays(&archive, arrays)))
    }

    /// Names these files in an error that names none yet.
    pub fn blame(&self, error: Error) -> Error {
        error.in_file(&self.path)
    }

    /// The number of nodes or edges in each graph.
    pub fn counts(&mut self, level: &str) -> Result<Vec<usize>> {
        if let Some(arrays) = &mut self.arrays {
            return array_counts(arrays, &format!("num_{level}s_list"));
        }
        let mut counts = Vec::new();
        for_each_row(
            &required(self.path.join(format!("num-{level}-list.csv")))?,
            |[count]| {
                counts.push(count);
                Ok(())
            },
        )?;
        Ok(counts)
    }

    pub fn for_each_edge(&mut self, mut visit: impl FnMut([usize; 2]) -> Result<()>) -> Result<()> {
        let Some(arrays) = &mut self.arrays else {
            return for_each_row(&required(self.path.join("edge.csv"))?, visit);
        };
        let edge_index = arrays.require_numbers("edge_index")?;
        let &[2, count] = edge_index.dims() else {
            bail!(
                Shape,
                "\"edge_index\" has the shape {:?}, not [2, edges]",
                edge_index.dims()
            );
        };
        let ends = positions(&edge_index, "node", usize::MAX)?;
        (0..count).try_for_each(|edge| visit([ends[edge] as usize, ends[count + edge] as usize]))
    }

    /// The features of the nodes, if they were spilled.
    pub fn spilled_features(&mut self) -> Option<Values> {
        self.arrays.as_mut()?.spilled(NODE_FEATURES)
    }

    pub fn features(&mut self, level: &str) -> Result<Option<NumberGrid>> {
        match &mut self.arrays {
            Some(arrays) => {
                let features = arrays.numbers(&format!("{level}_feat"))?;
                features
                    .map(|array| NumberGrid::from_array(&array, &self.path))
                    .transpose()
            }
            None => self.csv(&format!("{level}-feat")),
        }
    }

    pub fn labels(&self, level: &str) -> Result<Option<NumberGrid>> {
        let path = self.path.join(format!("{level}-label.npz"));
        if !path.is_file() {
            return self.csv(&format!("{level}-label"));
        }
        let labels = NamedArrays::read(&path)
            .and_then(|mut arrays| arrays.require_numbers(&format!("{level}_label")));
        let labels = labels.and_then(|array| NumberGrid::from_array(&array, &path));
        labels.map(Some).map_err(|error| error.in_file(&path))
    }

    /// The further columns of a level, such as `node_year`. Read the features and the edges first.
    pub fn extra_columns(&mut self, level: &str) -> Result<Vec<DataColumn>> {
        let prefix = format!("{level}_");
        if let Some(arrays) = &mut self.arrays {
            let keys = arrays.keys().filter(|key| key.starts_with(&prefix));
            let keys: Vec<_> = keys.map(str::to_owned).collect();
            return keys
                .iter()
                .map(|key| column(key, &arrays.require(key)?))
                .collect();
        }
        let files = file_names(&self.path);
        let mut stems: Vec<_> = files
            .iter()
            .filter_map(|name| name.trim_end_matches(".gz").strip_suffix(".csv"))
            .collect();
        stems.dedup();
        let mut columns = Vec::new();
        for stem in stems {
            // The archive of ogbn-proteins lacks the prefix, which OGB's loader adds.
            let name = if stem == "species" {
                "node_species"
            } else {
                stem
            };
            if name.starts_with(&prefix)
                && let Some(grid) = self.csv(stem)?
            {
                columns.extend(grid.columns(name));
            }
        }
        Ok(columns)
    }

    fn csv(&self, stem: &str) -> Result<Option<NumberGrid>> {
        let path = existing(self.path.join(format!("{stem}.csv")));
        path.map(|path| NumberGrid::read(&path)).transpose()
    }
}

pub fn read_archive(path: &Path) -> Result<NamedArrays> {
    NamedArrays::read(path).map_err(|error| error.in_file(path))
}

pub fn array_counts(arrays: &mut NamedArrays, key: &str) -> Result<Vec<usize>> {
    let counts = positions(&arrays.require_numbers(key)?, "count", usize::MAX)?;
    Ok(counts.into_iter().map(|count| count as usize).collect())
}
