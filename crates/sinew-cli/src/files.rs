//! Opening what the commands read, and checking where they write.

use std::fs;
use std::path::{Path, PathBuf};

use sinew::io::{GraphData, ReadOptions, check_writable, load, stored_type, verify_stored};
use sinew::tasks::{DataSets, Model};
use sinew::{Error, ErrorKind, Result};

use crate::args::ModelAndData;
use crate::console::Console;
use crate::interrupt;
use crate::progress::Meter;

/// What a file of `--checkpoint` says that it holds.
pub const CHECKPOINT: &str = "TrainingCheckpoint";

/// The extension, in lower case.
pub fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// Reads a file, a folder or a named data set, and fails if one of `outputs` is among the files that were read.
pub fn open_data(
    data: &Path,
    options: &ReadOptions,
    outputs: &[&Path],
    console: &Console,
) -> Result<GraphData> {
    let open = || {
        let mut meter = Meter::new(console);
        DataSets::new().open(data, options, |download| {
            meter.show(download);
            interrupt::flow()
        })
    };
    // A download has a partial file to remove.
    let data = if data.exists() {
        open()
    } else {
        interrupt::deferred(open)
    }?;
    check_outputs(
        outputs.iter().copied(),
        data.files().iter().map(PathBuf::as_path),
    )?;
    console.warn(data.warnings());
    Ok(data)
}

impl ModelAndData {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [&*self.model, &self.data]
            .into_iter()
            .chain(self.read.files())
    }

    pub fn open_model(&self) -> Result<Model> {
        if extension(&self.model) == "onnx" {
            let advice =
                "this command takes a model from `sinew train`; for an ONNX model use `sinew run`";
            return Err(Error::new(ErrorKind::Input, advice).in_file(&self.model));
        }
        let model: Model = load(&self.model).map_err(|error| match self.advice_on_model() {
            Some(advice) => Error::new(ErrorKind::Input, advice).in_file(&self.model),
            None => error,
        })?;
        model.to_device(self.device.kind.open()?)
    }

    /// The likely slip, if the file that was named as the model is something else.
    fn advice_on_model(&self) -> Option<&'static str> {
        // Peeking into a pipe would take its first bytes from the reader.
        let holds = |path: &Path| path.is_file().then(|| stored_type(path).ok()).flatten();
        match holds(&self.model).as_deref() {
            Some("Model") => None,
            Some(CHECKPOINT) if verify_stored(&self.model).is_ok() => Some(
                "this is a checkpoint; finish its training with --resume, and save the model with -o",
            ),
            _ => (holds(&self.data)? == "Model")
                .then_some("this is no model; name the model first, and then the data"),
        }
    }

    /// Reads the data as the model's training data was read, unless flags say otherwise.
    pub fn open_data(
        &self,
        model: &Model,
        output: Option<&Path>,
        console: &Console,
    ) -> Result<GraphData> {
        let options = self.read.over(model.read_options())?;
        open_data(&self.data, &options, output.as_slice(), console)
    }
}

/// Fails before any work if an output cannot be written, or would replace an input or another output.
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let inputs = inputs.into_iter().filter(|input| input.exists());
    let mut taken: Vec<_> = inputs
        .filter_map(identity)
        .map(|file| (file, "an input"))
        .collect();
    for output in outputs {
        if output.as_os_str() == "-" {
            return Err(Error::new(
                ErrorKind::Input,
                "only rows can go to standard output; name a file in place of -",
            ));
        }
        check_writable(output)?;
        let Some(file) = identity(output) else {
            continue;
        };
        if let Some((_, holder)) = taken.iter().find(|(other, _)| *other == file) {
            let message =
                format!("this file is also {holder}, which would be lost; choose another name");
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
    Some(
        fs::canonicalize(path.parent()?)
            .ok()?
            .join(path.file_name()?),
    )
}

/// Refuses a name that promises another format than one of `written`. Names that promise none are welcome.
pub fn check_extension(flag: &str, path: Option<&Path>, written: &[&str]) -> Result<()> {
    const FORMATS: &str = "csv tsv gz zip json jsonl npy npz safetensors onnx pt pth pkl parquet xls xlsx graphml \
        html pdf png svg md sinew";
    let Some((path, extension)) = path.map(|path| (path, extension(path))) else {
        return Ok(());
    };
    if FORMATS.split(' ').any(|format| format == extension) && !written.contains(&&*extension) {
        let message = format!("{flag} writes .{}, not .{extension}", written.join(" or ."));
        return Err(Error::new(ErrorKind::Input, message).in_file(path));
    }
    Ok(())
}
