//! Opening the data and the model that a command names.

use std::path::{Path, PathBuf};

use sinew::distributed::Ranks;
use sinew::io::{GraphData, ReadOptions, load, stored_type, verify_stored};
use sinew::tasks::{DataSets, Model};
use sinew::{Error, ErrorKind, Result};

use crate::args::ModelAndData;
use crate::console::Console;
use crate::files::{check_outputs, extension};
use crate::interrupt;
use crate::progress::Meter;
use crate::stored::CHECKPOINT;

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
        ranks: &Ranks,
    ) -> Result<GraphData> {
        let options = self.read.over(model.read_options())?.across(ranks);
        open_data(&self.data, &options, output.as_slice(), console)
    }
}
