//! The figures for two classes: what each threshold finds, and whether probabilities can be believed.

use sinew::Result;
use sinew::tasks::{Evaluation, Metric};

use super::chart::{BLUE, Chart, ORANGE};
use super::figures::{figure, legend};
use crate::text::number::measure;
use crate::text::shorten;

/// `class` is the rarer one. There are none unless the test rows have it.
pub fn figures(class: &str, evaluation: &Evaluation) -> Result<Vec<String>> {
    if evaluation.precision_recall().is_empty() {
        return Ok(Vec::new());
    }
    let class = shorten(class, 30);
    Ok(vec![
        precision_recall(&class, evaluation)?,
        calibration(&class, evaluation)?,
    ])
}

fn precision_recall(class: &str, evaluation: &Evaluation) -> Result<String> {
    // Each precision holds back to the recall before it, so that the area under the steps is the average precision.
    let mut steps = Vec::new();
    let mut recall = 0.0;
    for point in evaluation.precision_recall() {
        steps.push((recall, point.precision()));
        recall = point.recall();
        steps.push((recall, point.precision()));
    }
    let [recall, precision, threshold] = [Metric::Recall, Metric::Precision, Metric::Threshold]
        .map(|metric| evaluation.scores().get(metric).unwrap_or(f64::NAN));
    let bins = evaluation.calibration().iter();
    let positives: f64 = bins.map(|bin| bin.observed() * bin.count() as f64).sum();
    let share = positives / evaluation.scores().count() as f64;
    let chart = Chart::of_shares("recall", "precision", [(0.0, share), (1.0, share)])
        .line(steps, BLUE)
        .dots(vec![((recall, precision), ORANGE)]);
    let in_use = format!("threshold {}", measure(threshold));
    let body = chart.svg()? + &legend([("all thresholds", BLUE), (&*in_use, ORANGE)]);
    let remark = format!("For \"{class}\" on the test rows. The dashed line is chance.");
    Ok(figure("Precision and recall", &remark, &body))
}

fn calibration(class: &str, evaluation: &Evaluation) -> Result<String> {
    let bins = evaluation.calibration().iter();
    let points = Vec::from_iter(bins.map(|bin| (bin.predicted(), bin.observed())));
    let chart = Chart::of_shares("probability", "share observed", [(0.0, 0.0), (1.0, 1.0)])
        .dots(points.iter().map(|&point| (point, BLUE)).collect())
        .line(points, BLUE);
    let remark = format!(
        "Test rows, grouped by their probability of \"{class}\". The dashed line is ideal."
    );
    Ok(figure("Calibration", &remark, &chart.svg()?))
}
