//! Opening what the commands read, and writing rows.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use sinew::io::{CsvWriter, GraphData, ReadOptions, check_writable, write_atomically};
use sinew::tasks::{DataSets, Model};
use sinew::{Error, ErrorKind, Result};

use crate::args::ModelAndData;
use crate::console::{Console, Status};
use crate::interrupt;
use crate::progress::Meter;
use crate::text::escape;

/// The extension, in lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Reads a file, a folder or a named data set.
pub fn open_data(data: &Path, options: &ReadOptions, console: &Console) -> Result<GraphData> {
    let open = || {
        let mut meter = Meter::new(console);
        DataSets::new().open(data, options, |download| {
            meter.download(download);
            interrupt::flow()
        })
    };
    // A download has a partial file to remove.
    let data = if data.exists() { open() } else { interrupt::deferred(open) }?;
    console.warn(data.warnings());
    Ok(data)
}

impl ModelAndData {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [&*self.model, &self.data].into_iter().chain(self.read.files())
    }

    pub fn open_model(&self) -> Result<Model> {
        if extension(&self.model) == "onnx" {
            let advice = "this command takes a model from `sinew train`; for an ONNX model use `sinew run`";
            return Err(Error::new(ErrorKind::Input, advice).in_file(&self.model));
        }
        sinew::io::load(&self.model)
    }

    /// Reads the data as the model's training data was read, unless flags say otherwise.
    pub fn open_data(&self, model: &Model, console: &Console) -> Result<GraphData> {
        open_data(&self.data, &self.read.over(model.read_options()), console)
    }
}

/// Fails before any work if an output cannot be written, or would replace an input or another output.
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let inputs = inputs.into_iter().filter(|input| input.exists());
    let mut taken: Vec<_> = inputs.filter_map(identity).map(|file| (file, "an input")).collect();
    for output in outputs {
        check_writable(output)?;
        let Some(file) = identity(output) else { continue };
        if let Some((_, holder)) = taken.iter().find(|(other, _)| *other == file) {
            let message = format!("this file is also {holder}, which would be lost; choose another name");
            return Err(Error::new(ErrorKind::Input, message).in_file(output));
        }
        taken.push((file, "another output"));
    }
    Ok(())
}

/// One spelling for all the paths to a plain file, which need not exist yet. Devices and pipes have none.
fn identity(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return fs::canonicalize(path).ok().filter(|file| file.is_file());
    }
    let path = std::path::absolute(path).ok()?;
    Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
}

/// Where rows of CSV go: a file, or standard output.
pub struct RowSink<'a> {
    path: Option<&'a Path>,
    raw: bool,
}

impl<'a> RowSink<'a> {
    /// Refuses a name that promises another format. `formats` lists those that the command writes.
    pub fn new(path: Option<&'a Path>, raw: bool, formats: &str) -> Result<Self> {
        const NOT_TEXT_ROWS: [&str; 12] = [
            "gz",
            "zip",
            "json",
            "jsonl",
            "npy",
            "npz",
            "safetensors",
            "parquet",
            "xls",
            "xlsx",
            "html",
            "sinew",
        ];
        if let Some(path) = path.filter(|path| NOT_TEXT_ROWS.contains(&&*extension(path))) {
            return Err(Error::new(ErrorKind::Input, format_args!("-o writes {formats}")).in_file(path));
        }
        Ok(Self { path, raw })
    }

    /// Writes a header, and then what `fill` gives. Returns the number of rows below the header.
    pub fn write(&self, header: &[String], fill: impl FnOnce(&mut Rows) -> Result<()>) -> Result<usize> {
        let Some(path) = self.path else { return self.write_to(&mut io::stdout(), header, fill) };
        let mut count = 0;
        interrupt::deferred(|| {
            write_atomically(path, |out| self.write_to(out, header, fill).map(|rows| count = rows))
        })?;
        Ok(count)
    }

    fn write_to(
        &self,
        out: &mut dyn Write,
        header: &[String],
        fill: impl FnOnce(&mut Rows) -> Result<()>,
    ) -> Result<usize> {
        let tabs = self.path.is_some_and(|path| extension(path) == "tsv");
        let csv = CsvWriter::new(WhileRead(out)).tabs(tabs).raw(self.raw);
        let escapes = !self.raw && self.path.is_none() && io::stdout().is_terminal();
        let mut rows = Rows { csv, escapes, count: 0 };
        rows.push(header)?;
        fill(&mut rows)?;
        rows.csv.finish()?;
        Ok(rows.count - 1)
    }
}

pub struct Rows<'a> {
    csv: CsvWriter<WhileRead<'a>>,
    escapes: bool,
    count: usize,
}

impl Rows<'_> {
    pub fn push(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        interrupt::check()?;
        self.count += 1;
        if self.escapes {
            self.csv.write_row(cells.into_iter().map(|cell| escape(cell.as_ref()).into_owned()))
        } else {
            self.csv.write_row(cells)
        }
    }
}

/// Ends the program quietly when the reader of a pipe has left, so that no more rows are computed for nobody.
struct WhileRead<'a>(&'a mut dyn Write);

fn end_if_closed<T>(result: io::Result<T>) -> io::Result<T> {
    if result.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        std::process::exit(Status::Success as i32);
    }
    result
}

impl Write for WhileRead<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        end_if_closed(self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        end_if_closed(self.0.flush())
    }
}
