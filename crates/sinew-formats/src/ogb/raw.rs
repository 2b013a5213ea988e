//! The files in an OGB `raw` folder: CSV files without headers, or NumPy archives.

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::bail;
use sinew_table::DataColumn;

use crate::detect::file_names;
use crate::npy::positions;
use crate::npz::NamedArrays;
use crate::npz_graph::column;
use crate::numeric::{NumberGrid, existing, for_each_row, required};

pub const NODE_COUNTS: &str = "num-node-list.csv";
pub const ARCHIVE: &str = "data.npz";

/// Gives the same data from either layout. `level` is always `node`, `edge` or `graph`.
pub struct RawFolder {
    folder: PathBuf,
    /// The arrays of `data.npz`, in the binary layout.
    arrays: Option<NamedArrays>,
}

impl RawFolder {
    pub fn open(folder: &Path) -> Result<Self> {
        let archive = folder.join(ARCHIVE);
        let is_binary = existing(folder.join(NODE_COUNTS)).is_none() && archive.is_file();
        let arrays =
            is_binary.then(|| NamedArrays::read(&archive).map_err(|error| error.in_file(&archive)));
        Ok(Self {
            folder: folder.to_owned(),
            arrays: arrays.transpose()?,
        })
    }

    /// The number of nodes or edges in each graph.
    pub fn counts(&mut self, level: &str) -> Result<Vec<usize>> {
        if let Some(arrays) = &mut self.arrays {
            let counts = arrays.require_numbers(&format!("num_{level}s_list"))?;
            let counts = positions(&counts, "count", usize::MAX)?;
            return Ok(counts.into_iter().map(|count| count as usize).collect());
        }
        let mut counts = Vec::new();
        for_each_row(
            &required(self.folder.join(format!("num-{level}-list.csv")))?,
            |[count]| {
                counts.push(count);
                Ok(())
            },
        )?;
        Ok(counts)
    }

    pub fn for_each_edge(&mut self, mut visit: impl FnMut([usize; 2]) -> Result<()>) -> Result<()> {
        let Some(arrays) = &mut self.arrays else {
            return for_each_row(&required(self.folder.join("edge.csv"))?, visit);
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

    pub fn features(&mut self, level: &str) -> Result<Option<NumberGrid>> {
        match &mut self.arrays {
            Some(arrays) => {
                let features = arrays.numbers(&format!("{level}_feat"))?;
                let path = self.folder.join(ARCHIVE);
                features
                    .map(|array| NumberGrid::from_array(&array, &path))
                    .transpose()
            }
            None => self.csv(&format!("{level}-feat")),
        }
    }

    pub fn labels(&self, level: &str) -> Result<Option<NumberGrid>> {
        let path = self.folder.join(format!("{level}-label.npz"));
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
        let files = file_names(&self.folder);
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
        let path = existing(self.folder.join(format!("{stem}.csv")));
        path.map(|path| NumberGrid::read(&path)).transpose()
    }
}
