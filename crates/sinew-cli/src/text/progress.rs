//! How far a download or a training has come.

use indicatif::HumanBytes;
use sinew::tasks::{Download, Progress};

use super::{names, number};

/// What a progress bar shows.
pub struct Position {
    /// What is being done. The bar starts again when it changes.
    pub stage: String,
    pub done: u64,
    pub total: u64,
    pub detail: String,
}

impl From<&Download> for Position {
    fn from(download: &Download) -> Self {
        let received = download.received();
        let total = download.total();
        let of_total = total
            .map(|total| format!(" of {}", HumanBytes(total)))
            .unwrap_or_default();
        Self {
            stage: format!("Downloading {}", download.url()),
            done: received,
            total: total.unwrap_or(u64::MAX),
            detail: format!("{}{of_total}", HumanBytes(received)),
        }
    }
}

impl From<&Progress> for Position {
    fn from(progress: &Progress) -> Self {
        let settings = progress.settings();
        let mut stage = format!("Training {}", settings.architecture());
        if let Some(baseline) = progress.baseline() {
            stage += &format!(" {}", names::baseline(baseline));
        }
        if progress.retraining() > 0 {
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
        Self {
            stage,
            done: progress.epoch() as u64,
            total: settings.epochs() as u64,
            detail,
        }
    }
}
