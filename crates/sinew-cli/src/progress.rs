//! Progress on standard error: a bar on a terminal, and elsewhere a line now and then.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::console::Console;
use crate::text::escape;
use crate::text::progress::Position;

const BETWEEN_LINES: Duration = Duration::from_secs(10);

/// Shows nothing until it is first told something, and clears its bar when dropped.
pub struct Meter<'a> {
    console: &'a Console,
    bar: Option<ProgressBar>,
    stage: String,
    last_line: Instant,
}

impl<'a> Meter<'a> {
    pub fn new(console: &'a Console) -> Self {
        Self {
            console,
            bar: None,
            stage: String::new(),
            last_line: Instant::now(),
        }
    }

    pub fn show(&mut self, position: impl Into<Position>) {
        let Position {
            stage,
            done,
            total,
            detail,
        } = position.into();
        let is_new = stage != self.stage;
        if self.console.shows_bars() {
            let bar = self.bar.get_or_insert_with(|| new_bar(&stage));
            if is_new {
                bar.set_length(total);
                bar.set_prefix(escape(&stage).into_owned());
            }
            bar.set_position(done);
            bar.set_message(detail);
        } else if is_new || self.last_line.elapsed() >= BETWEEN_LINES {
            self.console.note(if is_new {
                stage.clone()
            } else {
                format!("{stage}: {detail}")
            });
            self.last_line = Instant::now();
        }
        self.stage = stage;
    }
}

fn new_bar(stage: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:20}] {wide_msg}")
        .expect("the template is valid");
    ProgressBar::no_length()
        .with_style(style.progress_chars("=> "))
        .with_prefix(escape(stage).into_owned())
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
