//! A record in words of all that a piece of code runs.

use std::cell::RefCell;
use std::fmt::{self, Write};
use std::time::{Duration, Instant};

use sinew_kernel::{Backend, Primitive, Program};
use sinew_storage::Result;

thread_local! {
    /// The record so far, while [`explain`] is running on this thread.
    static RECORD: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`, and says in words what it computed on this thread: each fused pass with its steps, and each
/// operation that ran alone, with their times. Give it a whole training step to see backward too. The wording may change.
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

/// The result of `work`. While a record is kept, `describe` adds to it, given the time that `work` took.
fn noted<T>(
    work: impl FnOnce() -> T,
    describe: impl FnOnce(&mut String, Duration) -> fmt::Result,
) -> T {
    if RECORD.with_borrow(Option::is_none) {
        return work();
    }
    let start = Instant::now();
    let result = work();
    RECORD.with_borrow_mut(|record| {
        _ = record
            .as_mut()
            .map(|record| describe(record, start.elapsed()))
    });
    result
}

/// The result of `run`, which is a pass of `program` over `rows` rows.
pub(crate) fn pass<T>(
    backend: &dyn Backend,
    program: &Program,
    rows: usize,
    run: impl FnOnce() -> T,
) -> T {
    noted(run, |record, time| {
        write!(
            record,
            "A pass over {rows} rows, on {}, in {time:.1?}:\n{program}",
            backend.lowering(program)
        )
    })
}

/// The result of `compute`, which applies `primitive`.
pub(crate) fn primitive<T>(
    primitive: &Primitive,
    dims: &[usize],
    compute: impl FnOnce() -> T,
) -> T {
    noted(compute, |record, time| match primitive {
        // Making a plain number into a tensor is not worth a line.
        Primitive::Scalar(_) => Ok(()),
        _ => writeln!(
            record,
            "{} alone, into {dims:?}, in {time:.1?}",
            primitive.label()
        ),
    })
}
