//! The data of a call, and how it is read.

use std::io;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sinew::database::{ExampleTables, read_database, read_database_tables};
use sinew::io::{GraphData, ReadOptions, Table, read_graphs, read_table};
use sinew::tasks::DataSets;
use sinew::{ErrorKind, Tensor};
use sinew_cli::Flags;
use sinew_cli::database::Tables;
use sinew_cli::files::check_outputs;

use crate::arrays::from_numpy;
use crate::error::Result;
use crate::job::Job;
use crate::keywords;
use crate::table::{NamedTable, TableOrPath};

/// What stands for the path of data in memory.
pub const IN_MEMORY: &str = "<data>";

/// The keyword `examples`.
#[derive(Clone, FromPyObject)]
enum Examples {
    Whole(TableOrPath),
    /// For training, validation and test.
    Split([TableOrPath; 3]),
}

#[derive(Clone)]
enum Content {
    Path(PathBuf),
    Table(NamedTable),
    /// Edges, and a table of graphs to which the node column `graph` assigns each node.
    Graphs(NamedTable, Table),
    Arrays(Vec<(String, Tensor)>),
    Database(Vec<(String, TableOrPath)>),
}

/// The data, with the keywords that say how to read it.
#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct Source {
    content: Content,
    reading: Flags<ReadOptions>,
    /// The frames among the keywords.
    tables: Vec<NamedTable>,
    examples: Option<Examples>,
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn of_path(path: PathBuf, keywords: &Bound<'_, PyDict>) -> Result<Self> {
        Self::new(Content::Path(path), keywords)
    }

    #[staticmethod]
    fn of_table(table: NamedTable, keywords: &Bound<'_, PyDict>) -> Result<Self> {
        Self::new(Content::Table(table), keywords)
    }

    #[staticmethod]
    fn of_graphs(
        edges: NamedTable,
        graphs: NamedTable,
        keywords: &Bound<'_, PyDict>,
    ) -> Result<Self> {
        Self::new(Content::Graphs(edges, graphs.table), keywords)
    }

    #[staticmethod]
    fn of_database(
        tables: Vec<(String, TableOrPath)>,
        keywords: &Bound<'_, PyDict>,
    ) -> Result<Self> {
        Self::new(Content::Database(tables), keywords)
    }

    #[staticmethod]
    fn of_arrays(arrays: &Bound<'_, PyDict>, keywords: &Bound<'_, PyDict>) -> Result<Self> {
        let arrays = arrays
            .iter()
            .map(|(name, array)| Ok((name.extract()?, from_numpy(&array)?)));
        Self::new(Content::Arrays(arrays.collect::<Result<_>>()?), keywords)
    }
}

impl Source {
    fn new(content: Content, keywords: &Bound<'_, PyDict>) -> Result<Self> {
        let examples = keywords.get_item("examples")?;
        Ok(Self {
            content,
            reading: keywords::given(keywords)?,
            tables: keywords
                .values()
                .iter()
                .filter_map(|value| value.extract().ok())
                .collect(),
            examples: examples.map(|examples| examples.extract()).transpose()?,
        })
    }

    /// The file or folder, unless the data is in memory.
    pub fn path(&self) -> Option<&Path> {
        match &self.content {
            Content::Path(path) => Some(path),
            _ => None,
        }
    }

    /// What a report calls it.
    pub fn name(&self) -> &Path {
        self.path().unwrap_or(IN_MEMORY.as_ref())
    }

    /// `options`, with the keywords on top.
    pub fn options(&self, options: ReadOptions) -> sinew::Result<ReadOptions> {
        let options = self.reading.over(options)?;
        Ok(self
            .tables
            .iter()
            .fold(options, |options, table| table.added_to(options)))
    }

    pub fn names_format(&self) -> bool {
        self.reading.get("format").is_some()
    }

    /// Whether it is a dict of tables.
    pub fn is_tables(&self) -> bool {
        matches!(self.content, Content::Database(_))
    }

    pub fn has_examples(&self) -> bool {
        self.examples.is_some()
    }

    /// The name under which a table of the database is in memory, if it is.
    pub fn name_of_table(&self, table: &str) -> Option<&Path> {
        let Content::Database(tables) = &self.content else {
            return None;
        };
        let found = tables.iter().find(|(name, _)| name == table);
        found.map(|(_, table)| table.path())
    }

    /// As [`open`](Self::open), for a database and its examples.
    pub fn open_database(
        &self,
        defaults: ReadOptions,
        outputs: &[&Path],
        job: &Job,
    ) -> sinew::Result<Tables> {
        check_outputs(outputs.iter().copied(), self.path())?;
        let options = self.options(defaults)?;
        let read = |options: &ReadOptions| match &self.content {
            Content::Path(path) => read_database(path, options),
            Content::Database(tables) => {
                let options = tables.iter().fold(options.clone(), |options, (_, table)| {
                    table.added_to(options)
                });
                read_database_tables(
                    tables.iter().map(|(name, table)| (name, table.path())),
                    &options,
                )
            }
            _ => Err(sinew::Error::new(
                ErrorKind::Input,
                "a database is a dict of tables or a path, and this is neither",
            )),
        };
        let tables = match &self.examples {
            None => Tables::open(read, None, &options, outputs)?,
            Some(Examples::Whole(table)) => {
                Tables::open(read, Some(table.path()), &options, outputs)?
            }
            Some(Examples::Split(parts)) => {
                check_outputs(outputs.iter().copied(), parts.iter().map(TableOrPath::path))?;
                let [train, valid, test] = parts
                    .each_ref()
                    .map(|part| read_table(part.path(), &part.added_to(options.clone())));
                Tables {
                    examples: Some(ExampleTables::Split {
                        train: train?,
                        valid: valid?,
                        test: test?,
                    }),
                    ..Tables::open(read, None, &options, outputs)?
                }
            }
        };
        job.warn(tables.database.warnings());
        job.check()?;
        Ok(tables)
    }

    /// Reads the graph, and fails if one of `outputs` cannot be written or is among the files that were read.
    pub fn open(
        &self,
        defaults: ReadOptions,
        outputs: &[&Path],
        job: &mut Job,
    ) -> sinew::Result<GraphData> {
        check_outputs(outputs.iter().copied(), self.path())?;
        let options = self.options(defaults)?;
        let of_table =
            |table: &NamedTable| read_graphs(&table.name, &table.added_to(options.clone()));
        let data = match &self.content {
            Content::Path(path) => open_path(path, &options, job),
            Content::Table(edges) => of_table(edges),
            Content::Graphs(edges, graphs) => of_table(edges)?.into_graphs("graph", graphs),
            Content::Arrays(arrays) => GraphData::from_arrays(arrays.iter().cloned(), &options),
            Content::Database(_) => Err(sinew::Error::new(
                ErrorKind::Input,
                "a dict of tables is a database, and no graph",
            )),
        }?;
        check_outputs(
            outputs.iter().copied(),
            data.files().iter().map(PathBuf::as_path),
        )?;
        job.warn(data.warnings());
        job.check()?;
        Ok(data)
    }
}

fn open_path(path: &Path, options: &ReadOptions, job: &mut Job) -> sinew::Result<GraphData> {
    let data = DataSets::new().open(path, options, |download| job.show(download));
    data.map_err(|error| {
        // Python has an exception of its own for a missing file, as opposed to a missing column.
        if error.kind() == ErrorKind::NotFound && error.file() == Some(path) && !path.exists() {
            let cause = io::Error::new(io::ErrorKind::NotFound, error.message());
            sinew::Error::from(cause).in_file(path)
        } else {
            error
        }
    })
}
