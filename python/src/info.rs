//! `info`

use std::path::PathBuf;

use pyo3::prelude::*;
use sinew::io::ReadOptions;
use sinew_cli::overview::{self, Overview};

use crate::error::Result;
use crate::job::{Console, Job};
use crate::source::Source;
use crate::spelling::AsKeywords;
use crate::train::RoleKeywords;

/// What the data or the file holds, as text and as JSON.
#[pyfunction]
pub fn info(source: Source, roles: RoleKeywords, console: Bound<'_, PyAny>) -> Result<[String; 2]> {
    Console::new(console).run(move |job| {
        let overview = overview(&source, &roles, job)?;
        job.warn(&overview.warnings);
        Ok([overview.text, overview.json.to_string()])
    })
}

fn overview(source: &Source, roles: &RoleKeywords, job: &mut Job) -> sinew::Result<Overview> {
    if source.is_tables() {
        let database = source.open_database(ReadOptions::new(), &[], job)?.database;
        return Ok(overview::of_database(&database, false, &AsKeywords));
    }
    let mut of_graph = || {
        let data = source.open(ReadOptions::new(), &[], job)?;
        overview::of_graph(&data, &roles.roles(), &AsKeywords)
    };
    match source.path() {
        Some(path) => {
            let options = source.options(ReadOptions::new())?;
            overview::of_path(path, &options, source.names_format(), &AsKeywords, of_graph)
        }
        None => of_graph(),
    }
}

/// The type of the value in a file that Sinew saved, or `None` for any other file.
#[pyfunction]
pub fn stored_type(path: PathBuf) -> Option<String> {
    // Peeking into a pipe would take its first bytes from the reader.
    path.is_file().then(|| sinew::io::stored_type(path).ok())?
}
