//! A record in words of all that a piece of code runs.

use std::cell::RefCell;
use std::fmt::Write;

use sinew_kernel::{Backend, Primitive, Program};
use sinew_storage::Result;

thread_local! {
    /// The record so far, while [`explain`] is running on this thread.
    static RECORD: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`, and says in words what it computed on this thread: each fused pass with its steps, and each
/// operation that ran alone. Give it a whole training step to see backward too. The wording may change.
///
/// ```
/// # use sinew_storage::DType;
/// # use sinew_tensor::{Tensor, Topology, explain};
/// let g = Topology::from_edges(2, [0, 1, 1], [1, 0, 1])?;
/// let h = Tensor::ones([2, 64], DType::F32)?.tracked()?;
/// let step = explain(|| g.sum(&(g.src(&h)? * g.dst(&h)?)?)?.sum(..)?.backward())?;
/// assert_eq!(step.matches("A pass over 3 rows").count(), 3);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn explain<T>(work: impl FnOnce() -> Result<T>) -> Result<String> {
    /// Puts back the record of an enclosing call, also after a panic.
    struct Enclosing(Option<String>);

    impl Drop for Enclosing {
        fn drop(&mut self) {
            RECORD.set(self.0.take());
        }
    }

    let mut enclosing = Enclosing(RECORD.replace(Some(String::new())));
    let done = work();
    let record = RECORD.take().unwrap_or_default();
    if let Some(outer) = &mut enclosing.0 {
        outer.push_str(&record);
    }
    done.map(|_| record)
}

fn note(write: impl FnOnce(&mut String) -> std::fmt::Result) {
    RECORD.with_borrow_mut(|record| _ = record.as_mut().map(write));
}

pub(crate) fn note_pass(backend: &dyn Backend, program: &Program, rows: usize) {
    note(|record| {
        write!(
            record,
            "A pass over {rows} rows, on {}:\n{program}",
            backend.lowering(program)
        )
    });
}

pub(crate) fn note_primitive(primitive: &Primitive, dims: &[usize]) {
    // Making a plain number into a tensor is not worth a line.
    if !matches!(primitive, Primitive::Scalar(_)) {
        note(|record| writeln!(record, "{} alone, into {dims:?}", primitive.label()));
    }
}
