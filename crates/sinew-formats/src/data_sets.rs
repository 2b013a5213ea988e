//! Data by path or by name.

#[cfg(feature = "download")]
mod cache;
#[cfg(feature = "download")]
mod http;
#[cfg(feature = "download")]
mod remote;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use sinew_index::generate::karate_club;
use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_table::{DataColumn, Role, Table};

use crate::{GraphData, ReadOptions, read_graphs};

/// How far the download of one file has come.
#[derive(Clone, Debug)]
pub struct Download {
    url: String,
    received: u64,
    total: Option<u64>,
}

impl Download {
    /// Where the file comes from.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The bytes so far.
    pub fn received(&self) -> u64 {
        self.received
    }

    /// The bytes in all, if the server says.
    pub fn total(&self) -> Option<u64> {
        self.total
    }
}

type Callback<'a> = dyn FnMut(&Download) -> ControlFlow<()> + 'a;

/// Opens data sets by path or by name. `karate` is built in; with the feature `download`, `cora`, `citeseer`,
/// `pubmed`, `tu:NAME` (the TU collection) and `ogb:NAME` (the Open Graph Benchmark) are fetched once, into a cache folder.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// assert_eq!((club.num_nodes(), club.num_edges()), (34, 78));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DataSets {
    cache: Option<PathBuf>,
    mirror: Option<String>,
}

impl Default for DataSets {
    fn default() -> Self {
        Self::new()
    }
}

impl DataSets {
    /// With the cache and the mirror that the variables `SINEW_CACHE` and `SINEW_MIRROR` name, if they are set.
    pub fn new() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let mirror = variable("SINEW_MIRROR").map(|mirror| mirror.to_string_lossy().into_owned());
        Self {
            cache: variable("SINEW_CACHE").map(PathBuf::from),
            mirror,
        }
    }

    /// Keeps downloads in this folder, instead of `sinew` in the user's cache folder.
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            cache: Some(folder.into()),
            ..self
        }
    }

    /// Replaces the scheme and host of every download, such as by `https://mirror.example/graphs`.
    pub fn mirror(self, url: impl Into<String>) -> Self {
        Self {
            mirror: Some(url.into()),
            ..self
        }
    }

    /// Reads the file or folder `data`, or, if there is none, the data set of that name.
    ///
    /// `progress` is called as a download goes, and can stop it. One that fails, is stopped, or gets no byte
    /// for 30 seconds leaves nothing behind.
    ///
    /// # Errors
    /// Those of [`read_graphs`]. A failed download names the URL, and the folder to put the file in by hand.
    pub fn open(
        &self,
        data: impl AsRef<Path>,
        options: &ReadOptions,
        mut progress: impl FnMut(&Download) -> ControlFlow<()>,
    ) -> Result<GraphData> {
        self.open_path(data.as_ref(), options, &mut progress)
    }

    fn open_path(
        &self,
        path: &Path,
        options: &ReadOptions,
        progress: &mut Callback,
    ) -> Result<GraphData> {
        let Some(name) = path.to_str().filter(|_| !path.exists()) else {
            return read_graphs(path, options);
        };
        let (family, member) = name
            .split_once(':')
            .map_or((name, None), |(family, member)| (family, Some(member)));
        match (family.to_ascii_lowercase().as_str(), member) {
            ("karate", None) => {
                karate(options).map_err(|error| error.context("the built-in karate"))
            }
            ("shop", None) => Err(error!(
                Input,
                "the generated shop is a database, where a graph is needed"
            )),
            (set @ ("cora" | "citeseer" | "pubmed"), None) => {
                read_graphs(self.fetch("planetoid", set, progress)?, options)
            }
            (family @ ("tu" | "ogb"), Some(set)) => {
                read_graphs(self.fetch(family, set, progress)?, options)
            }
            _ if !name.contains(['.', '/', '\\']) => {
                let names = "karate, shop, cora, citeseer, pubmed, tu:NAME (as tu:MUTAG) and ogb:NAME (as ogb:arxiv)";
                Err(error!(
                    NotFound,
                    "there is no such file, folder or data set; the names are {names}"
                )
                .in_file(path))
            }
            _ => read_graphs(path, options),
        }
    }

    #[cfg(not(feature = "download"))]
    fn fetch(&self, _family: &str, name: &str, _progress: &mut Callback) -> Result<PathBuf> {
        let Self {
            cache: _unused,
            mirror: _also_unused,
        } = self;
        Err(error!(
            Unsupported,
            "the data set {name} must be downloaded, which needs Sinew's feature `download`"
        ))
    }
}

/// Zachary's karate club (1977). Members have no attributes, so each is known by a feature of their own.
fn karate(options: &ReadOptions) -> Result<GraphData> {
    let (friendships, factions) = karate_club();
    let (first, second): (Vec<u32>, Vec<u32>) = friendships
        .edges()
        .filter(|(a, b)| a < b)
        .map(|(a, b)| (a as u32, b as u32))
        .unzip();
    let edges = Table::new([
        DataColumn::from_numbers("source", first),
        DataColumn::from_numbers("target", second),
    ])?;
    let members = 0..factions.len() as u32;
    let clubs = factions
        .iter()
        .map(|faction| ["Mr. Hi", "Officer"][faction]);
    let nodes = Table::new([
        DataColumn::from_numbers("id", members.clone()),
        DataColumn::from_texts("club", clubs).with_role(Role::Label),
        DataColumn::from_bags("member", members.map(|member| [(member.to_string(), 1.0)]))?
            .with_role(Role::Numeric),
    ])?;
    GraphData::from_tables(&edges, Some(&nodes), options)
}
