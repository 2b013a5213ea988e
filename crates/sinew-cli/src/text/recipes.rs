//! What the search tried.

use sinew::tasks::{Norm, Report, Settings};

use super::number::{count, measure};
use super::{Grid, names};

/// A row for each recipe, if there was more than one.
pub fn grid(report: &Report) -> Option<Grid> {
    let metric = names::metric(report.settings().metric());
    let header = ["Recipe", "", "epochs", &format!("valid {metric}")].map(str::to_owned);
    let rate = report.settings().learning_rate();
    let mut all = report.recipes().iter();
    let rates_differ = all.any(|recipe| recipe.settings().learning_rate() != rate);
    let rows = report.recipes().iter().map(|recipe| {
        let score = recipe.best().valid_metric();
        vec![
            describe(recipe.settings(), rates_differ),
            if recipe.is_chosen() { "chosen" } else { "" }.to_owned(),
            count(recipe.curve().len()),
            if score.is_nan() {
                "-".into()
            } else {
                measure(score)
            },
        ]
    });
    (rows.len() > 1).then(|| Grid::new(header, 2, rows))
}

/// What tells recipes apart, such as `sage 2x64, residual, labels, dropout 0.5`.
fn describe(settings: &Settings, shows_rate: bool) -> String {
    let shape = format!(
        "{} {}x{}",
        settings.architecture(),
        settings.layers(),
        settings.hidden()
    );
    let parts = [
        Some(shape),
        settings.residual().then(|| "residual".into()),
        (settings.norm() != Norm::None).then(|| format!("{} norm", settings.norm())),
        settings.neighbour_labels().then(|| "labels".into()),
        Some(format!("dropout {}", settings.dropout())),
        shows_rate.then(|| format!("rate {}", settings.learning_rate())),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
