//! The frames of many graphs as one.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_tensor::Tensor;

use crate::column::{Column, check_scheme};
use crate::fields::Name;
use crate::frame::Frame;

/// The rows of all `frames`, which must agree in columns and initialisers. Errors call frame `i` "graph `i`",
/// and a row `what`.
pub fn join(frames: &[&Frame], what: &str) -> Result<Frame> {
    let Some(&first) = frames.first() else {
        return Ok(Frame::new());
    };
    for (graph, frame) in frames.iter().enumerate() {
        if let Some(name) = first_missing(first, frame) {
            bail!(
                Input,
                "graph 0 has the {what} field {name:?}, but graph {graph} does not"
            );
        }
        if let Some(name) = first_missing(frame, first) {
            bail!(
                Input,
                "graph {graph} has the {what} field {name:?}, but graph 0 does not"
            );
        }
        ensure!(
            frame.initializers == first.initializers,
            Input,
            "graph {graph} has other {what} initialisers than graph 0: make them equal, or set them on the batch"
        );
    }
    let joined = |(name, like): &(Name, Column)| {
        let parts = Vec::from_iter(frames.iter().filter_map(|frame| frame.column(name)));
        for (graph, part) in parts.iter().enumerate() {
            check_scheme(part.tensor(), like.tensor()).map_err(|error| {
                error.context(format_args!(
                    "the {what} field {name:?} of graph {graph} differs from graph 0's"
                ))
            })?;
        }
        Ok((name.clone(), Column::new(Tensor::concat(&parts, 0)?)?))
    };
    Ok(Frame {
        num_rows: frames.iter().map(|frame| frame.num_rows).sum(),
        columns: Arc::new(first.columns.iter().map(joined).collect::<Result<_>>()?),
        initializers: first.initializers.clone(),
    })
}

/// The first column of `frame` that `other` lacks.
fn first_missing<'a>(frame: &'a Frame, other: &Frame) -> Option<&'a str> {
    frame
        .iter()
        .map(|(name, _)| name)
        .find(|name| other.column(name).is_none())
}
