//! Long work that shows its progress and heeds Ctrl-C.
//!
//! Python notices a signal only in its main thread, and only when that thread asks. So the work runs in a thread of its
//! own, while the caller waits without the GIL, and wakes to pass on news and to look for signals.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use sinew::tasks::OutOfRange;
use sinew::{Error, ErrorKind};
use sinew_cli::text::escape;
use sinew_cli::text::progress::Position;

use crate::error::Result;
use crate::threads::Pool;

/// The time between two looks for signals, and between two updates of a bar.
const TICK: Duration = Duration::from_millis(100);
/// How long interrupted work gets to end. After that it ends in the background, at its next check.
const GRACE: Duration = Duration::from_millis(500);
/// That of a main thread on Linux, where the program does the same work.
const STACK_BYTES: usize = 8 << 20;

enum News {
    Progress(Position),
    Warning { text: String, is_grave: bool },
}

/// The work's line to its caller.
pub struct Job {
    news: Sender<News>,
    is_stopped: Arc<AtomicBool>,
    last_shown: Option<(String, Instant)>,
}

impl Job {
    /// Shows progress, and says whether to go on.
    pub fn show(&mut self, position: impl Into<Position>) -> ControlFlow<()> {
        let position = position.into();
        let is_recent =
            |(stage, time): &(String, Instant)| *stage == position.stage && time.elapsed() < TICK;
        if !self.last_shown.as_ref().is_some_and(is_recent) {
            self.last_shown = Some((position.stage.clone(), Instant::now()));
            _ = self.news.send(News::Progress(position));
        }
        match self.check() {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    }

    pub fn warn(&self, warnings: &[String]) {
        warnings
            .iter()
            .for_each(|text| self.send_warning(text, false));
    }

    /// A column that has left its range is part of the result, so `quiet` does not hide it.
    pub fn warn_of_range(&self, columns: &[OutOfRange]) {
        if let Some(column) = columns.first() {
            self.send_warning(column.warning(), true);
        }
    }

    fn send_warning(&self, text: &str, is_grave: bool) {
        let text = escape(text).into_owned();
        _ = self.news.send(News::Warning { text, is_grave });
    }

    /// Fails if the caller has given up. Work that was interrupted must not go on to write files.
    pub fn check(&self) -> sinew::Result<()> {
        if self.is_stopped.load(SeqCst) {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        Ok(())
    }
}

/// The `Console` of `_console.py`, which shows the news.
pub struct Console<'py> {
    console: Bound<'py, PyAny>,
    waits: bool,
}

impl<'py> Console<'py> {
    pub fn new(console: Bound<'py, PyAny>) -> Self {
        Self {
            console,
            waits: false,
        }
    }

    /// For work that saves something when it is interrupted. Only a second Ctrl-C does not wait for that.
    pub fn waiting(self, waits: bool) -> Self {
        Self { waits, ..self }
    }

    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Job) -> sinew::Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = Pool::get(
            self.console.py(),
            self.console.getattr("threads")?.extract()?,
        )?;
        let (sender, mut news) = channel();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let mut job = Job {
            news: sender,
            is_stopped: Arc::clone(&is_stopped),
            last_shown: None,
        };
        let worker = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(move || pool.install(|| work(&mut job)))
            .map_err(PyErr::from)?;

        if let Err(interruption) = self.follow(&mut news) {
            is_stopped.store(true, SeqCst);
            let start = Instant::now();
            while !worker.is_finished() && (self.waits || start.elapsed() < GRACE) {
                self.console.py().detach(|| thread::sleep(TICK / 10));
                self.console.py().check_signals()?;
            }
            return Err(interruption.into());
        }
        Ok(worker.join().unwrap_or_else(|panic| resume_unwind(panic))?)
    }

    /// Passes on the news until the work has ended.
    fn follow(&self, news: &mut Receiver<News>) -> PyResult<()> {
        let py = self.console.py();
        loop {
            // A receiver is not `Sync`, so the closure must have it to itself.
            let news = &mut *news;
            match py.detach(move || news.recv_timeout(TICK)) {
                Ok(News::Progress(it)) => {
                    let position = (escape(&it.stage), it.done, it.total, it.detail);
                    self.console.call_method1("show", position)?;
                }
                Ok(News::Warning { text, is_grave }) => {
                    self.console.call_method1("warn", (text, is_grave))?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            py.check_signals()?;
        }
    }
}
