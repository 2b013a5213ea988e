//! Progress on standard error: a bar on a terminal, and elsewhere a line now and then.

use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use sinew::tasks::{Download, Progress};

use crate::console::Console;
use crate::text::{escape, names, number};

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

    pub fn download(&mut self, download: &Download) {
        let received = download.received();
        let total = download.total();
        let of_total = total
            .map(|total| format!(" of {}", HumanBytes(total)))
            .unwrap_or_default();
        let detail = format!("{}{of_total}", HumanBytes(received));
        self.show(
            format!("Downloading {}", download.url()),
            received,
            total.unwrap_or(u64::MAX),
            &detail,
        );
    }

    pub fn training(&mut self, progress: &Progress) {
        let settings = progress.settings();
        let mut stage = format!("Training {}", settings.architecture());
        if let Some(baseline) = progress.baseline() {
            stage += &format!(" {}", names::baseline(baseline));
        }
        if progress.is_retraining() {
            stage += " again, from another seed";
        } else if progress.num_recipes() > 1 {
            stage += &format!(
                ", recipe {} of {}",
                progress.recipe(),
                progress.num_recipes()
            );
        }
        if settings.runs() > 1 {
            stage += &format!(", run {} of {}", progress.run(), settings.runs());
        }
        let mut detail = format!("epoch {}", progress.epoch());
        if progress.num_batches() > 1 {
            detail += &format!(", batch {} of {}", progress.batch(), progress.num_batches());
        }
        if let Some(best) = progress.best() {
            let metric = names::metric(settings.metric());
            let value = number::measure(best.valid_metric());
            detail += &format!(", best {metric} {value}");
        }
        self.show(
            stage,
            progress.epoch() as u64,
            settings.epochs() as u64,
            &detail,
        );
    }

    fn show(&mut self, stage: String, done: u64, total: u64, detail: &str) {
        let is_new = stage != self.stage;
        if self.console.shows_bars() {
            let bar = self.bar.get_or_insert_with(|| new_bar(&stage));
            if is_new {
                bar.set_length(total);
                bar.set_prefix(escape(&stage).into_owned());
            }
            bar.set_position(done);
            bar.set_message(detail.to_owned());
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
