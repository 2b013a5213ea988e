//! Reproduces the table in docs/accuracy.md.
//!
//! `cargo run --release --example accuracy -- DATA_DIR [FILTER]` runs the rows whose name holds `FILTER`, and
//! fails if one misses its target. Every model is chosen on validation data and scored once on test data.

mod citation;
mod sst;
mod tu;
mod typed;

use std::path::Path;
use std::time::Instant;

use sinew::{Error, Result};

/// One line of the table.
struct Experiment {
    name: &'static str,
    /// The least mean score, in percent.
    target: f64,
    /// From the data folder to the test score of each seed or fold, from 0 to 1.
    run: fn(&Path) -> Result<Vec<f64>>,
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments
        .next()
        .ok_or_else(|| Error::custom("usage: accuracy DATA_DIR [FILTER]"))?;
    let filter = arguments.next().unwrap_or_default().to_lowercase();
    let all = || {
        citation::EXPERIMENTS
            .iter()
            .chain(tu::EXPERIMENTS)
            .chain(sst::EXPERIMENTS)
            .chain(typed::EXPERIMENTS)
    };
    let rows: Vec<&Experiment> = all().filter(|row| row.name.contains(&filter)).collect();
    if rows.is_empty() {
        let names: Vec<&str> = all().map(|row| row.name).collect();
        return Err(Error::custom(format!(
            "no row holds {filter:?}; the rows are {}",
            names.join(", ")
        )));
    }

    let mut missed = Vec::new();
    for Experiment { name, target, run } in rows {
        let start = Instant::now();
        let scores = run(folder.as_ref())?;
        let runs = scores.len() as f64;
        let mean = 100.0 * scores.iter().sum::<f64>() / runs;
        let deviation = (scores
            .iter()
            .map(|score| (100.0 * score - mean).powi(2))
            .sum::<f64>()
            / runs)
            .sqrt();
        println!("{name:20} {mean:.1} ± {deviation:.1} over {runs} runs (target {target:.1})");
        eprintln!("{:20} {:.1?} a run", "", start.elapsed().div_f64(runs));
        if mean < *target {
            missed.push(*name);
        }
    }
    if missed.is_empty() {
        Ok(())
    } else {
        Err(Error::custom(format!(
            "below the target: {}",
            missed.join(", ")
        )))
    }
}
