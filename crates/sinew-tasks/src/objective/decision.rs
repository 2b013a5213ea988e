//! How a score becomes one of two classes: calibration and a threshold, for a class that is rare.

use sinew_storage::Result;
use sinew_tensor::Tensor;

use super::ExampleOutcome;
use crate::prepare::{Decision, Target};

/// Below this share of the rows, a class is seldom the likelier one, so the threshold 0.5 would find few of it.
const RARE_SHARE: f64 = 0.25;
/// The least that one standard deviation of the scores adds to the log-odds. Calibration must keep their order, even if
/// a few validation rows speak for the reverse.
const MIN_SLOPE: f64 = 0.05;
const NEWTON_STEPS: usize = 50;

impl Decision {
    /// The likelier class, with the rarer one as found among these labels. Of equals, the second is the rarer.
    fn likelier(truth: impl Iterator<Item = f64> + Clone) -> Self {
        let count = |class| truth.clone().filter(|&truth| truth == class).count() as f64;
        let [first, second] = [0.0, 1.0].map(count);
        Self {
            first_is_rarer: first < second,
            is_rare: first.min(second) < RARE_SHARE * (first + second),
            slope: 1.0,
            shift: 0.0,
            cut: 0.0,
        }
    }

    /// The class that precision, recall and the threshold concern.
    pub fn rarer(&self) -> usize {
        usize::from(!self.first_is_rarer)
    }

    pub fn is_rare(&self) -> bool {
        self.is_rare
    }

    /// The same rule, which validation will not change.
    pub fn untunable(self) -> Self {
        Self {
            is_rare: false,
            ..self
        }
    }

    /// The probability of the rarer class above which it is predicted.
    pub fn threshold(&self) -> f64 {
        sigmoid(self.sign() * self.cut)
    }

    /// The outcome as if the rarer class were the second.
    pub fn oriented(&self, outcome: ExampleOutcome) -> ExampleOutcome {
        if !self.first_is_rarer {
            return outcome;
        }
        // A class that the model does not know is past the two, and stays there.
        let is_known = outcome.truth <= 1.0;
        ExampleOutcome {
            truth: if is_known {
                1.0 - outcome.truth
            } else {
                outcome.truth
            },
            guess: 1.0 - outcome.guess,
            rank: -outcome.rank,
            ..outcome
        }
    }

    /// Calibrates an outcome, and predicts by the threshold.
    pub fn apply(&self, outcome: ExampleOutcome) -> ExampleOutcome {
        if !self.is_rare {
            return outcome;
        }
        let rank = self.slope * outcome.rank + self.shift;
        ExampleOutcome {
            rank,
            guess: f64::from(rank > self.cut),
            ..outcome
        }
    }

    /// Calibrates the logits `[rows, 2]`.
    pub fn calibrate(&self, logits: &Tensor) -> Result<Tensor> {
        (logits * self.slope)? + Tensor::new([0.0, self.shift as f32])?
    }

    /// The class of a row with these calibrated probabilities.
    pub fn class_of(&self, probabilities: &[f32]) -> usize {
        let is_rarer = f64::from(probabilities[self.rarer()]) > self.threshold();
        usize::from(is_rarer != self.first_is_rarer)
    }

    /// 1 if the rarer class is the second, else -1.
    fn sign(&self) -> f64 {
        if self.first_is_rarer { -1.0 } else { 1.0 }
    }

    /// The rule that validation outcomes give a rare class. They must hold both classes, and scores that differ.
    fn tuned(self, valid: impl Iterator<Item = ExampleOutcome>) -> Self {
        let rows = valid.map(|outcome| self.oriented(outcome));
        let mut rows: Vec<_> = rows.map(|it| (it.rank, it.truth == 1.0)).collect();
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let has_both = rows.iter().any(|row| row.1) && rows.iter().any(|row| !row.1);
        let Some(cut) = best_f1_cut(&rows).filter(|_| self.is_rare && has_both) else {
            return self;
        };
        let (slope, shift) = platt_scaling(&rows);
        Self {
            slope,
            shift: self.sign() * shift,
            cut: self.sign() * (slope * cut + shift),
            ..self
        }
    }
}

impl Target {
    /// The rule of two classes. A model that was saved without one predicts the likelier class.
    pub fn decision(&self) -> Option<Decision> {
        match self {
            Self::Classes(classes) => classes.decision,
            _ => None,
        }
    }

    /// Gives the rule of each label to `change`, with its position, if it has two classes.
    pub fn change_decisions(
        &mut self,
        mut change: impl FnMut(usize, Option<Decision>) -> Option<Decision>,
    ) {
        let labels = match self {
            Self::Several(several) => several.iter_mut().map(|(_, target)| target).collect(),
            only => vec![only],
        };
        for (label, target) in labels.into_iter().enumerate() {
            if let Self::Classes(classes) = target
                && classes.len() == 2
            {
                classes.decision = change(label, classes.decision);
            }
        }
    }

    /// Finds the rarer class of each label that does not know it yet.
    pub fn find_rarer_classes(&mut self, truth: &[f64]) {
        let num_labels = self.num_labels();
        self.change_decisions(|label, known| {
            let truth = truth.iter().copied().skip(label).step_by(num_labels);
            known.or_else(|| Some(Decision::likelier(truth)))
        });
    }

    /// This target with the calibration and thresholds that suit a predictor with these outcomes on validation.
    pub fn tuned(&self, valid: &[ExampleOutcome]) -> Self {
        let mut tuned = self.clone();
        tuned.change_decisions(|label, decision| {
            let own = valid.iter().skip(label).step_by(self.num_labels());
            Some(decision?.tuned(own.copied().filter(|it| !it.truth.is_nan())))
        });
        tuned
    }

    /// Applies each label's rule to outcomes that none has been applied to.
    pub fn decide(&self, outcomes: Vec<ExampleOutcome>) -> Vec<ExampleOutcome> {
        self.by_decision(outcomes, Decision::apply)
    }

    /// The outcomes as if the rarer class of each label were its second.
    pub fn oriented(&self, outcomes: &[ExampleOutcome]) -> Vec<ExampleOutcome> {
        self.by_decision(outcomes.to_vec(), Decision::oriented)
    }

    fn by_decision(
        &self,
        mut outcomes: Vec<ExampleOutcome>,
        change: fn(&Decision, ExampleOutcome) -> ExampleOutcome,
    ) -> Vec<ExampleOutcome> {
        let decisions: Vec<_> = self.each().map(Self::decision).collect();
        for outcome in &mut outcomes {
            if let Some(decision) = &decisions[outcome.label] {
                *outcome = change(decision, *outcome);
            }
        }
        outcomes
    }
}

pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Midway between the two scores that part the rows with the best F1. The rows are scores with whether each is
/// positive, from the highest down. Of equal cuts the lowest wins, which finds more.
fn best_f1_cut(rows: &[(f64, bool)]) -> Option<f64> {
    let positives = rows.iter().filter(|row| row.1).count();
    let mut found = 0;
    let mut best: Option<(f64, f64)> = None;
    for (above, pair) in (1..).zip(rows.windows(2)) {
        found += usize::from(pair[0].1);
        let f1 = 2.0 * found as f64 / (above + positives) as f64;
        if pair[0].0 > pair[1].0 && best.is_none_or(|(best, _)| f1 >= best) {
            best = Some((f1, pair[0].0.midpoint(pair[1].0)));
        }
    }
    best.map(|(_, cut)| cut)
}

/// The slope and shift of a logistic regression on the scores (Platt 1999).
///
/// The epoch that ranks best may come long before the network has learnt how rare the class is, or long after it has
/// grown too sure.
fn platt_scaling(rows: &[(f64, bool)]) -> (f64, f64) {
    let count = rows.len() as f64;
    let positives = rows.iter().filter(|row| row.1).count() as f64;
    let negatives = count - positives;
    let mean = rows.iter().map(|row| row.0).sum::<f64>() / count;
    let squares: f64 = rows.iter().map(|row| (row.0 - mean).powi(2)).sum();
    let deviation = (squares / count).sqrt();
    // Goals just short of 1 and 0 keep the slope finite when the classes do not overlap.
    let goals = [1.0 / (negatives + 2.0), 1.0 - 1.0 / (positives + 2.0)];
    let standard = |&(score, is_positive): &(f64, bool)| {
        ((score - mean) / deviation, goals[usize::from(is_positive)])
    };
    let points: Vec<_> = rows.iter().map(standard).collect();
    let prior = (positives / negatives).ln();
    let (slope, shift) = match logistic_regression(&points, prior) {
        (slope, shift) if slope >= MIN_SLOPE => (slope, shift),
        _ => (MIN_SLOPE, prior),
    };
    (slope / deviation, shift - slope * mean / deviation)
}

/// Fits `sigmoid(slope * x + shift)` to pairs of `x` and a probability, by Newton's method from a flat line.
fn logistic_regression(points: &[(f64, f64)], mut shift: f64) -> (f64, f64) {
    let loss = |slope: f64, shift: f64| -> f64 {
        let of_point = |&(x, goal): &(f64, f64)| {
            let logit: f64 = slope * x + shift;
            logit.max(0.0) + (-logit.abs()).exp().ln_1p() - goal * logit
        };
        points.iter().map(of_point).sum()
    };
    let mut slope = 0.0;
    for _ in 0..NEWTON_STEPS {
        let mut gradient = [0.0; 2];
        // The sums of the curvature times 1, x and x².
        let mut moments = [0.0; 3];
        for &(x, goal) in points {
            let probability = sigmoid(slope * x + shift);
            let curvature = probability * (1.0 - probability);
            gradient[0] += (probability - goal) * x;
            gradient[1] += probability - goal;
            moments[0] += curvature;
            moments[1] += curvature * x;
            moments[2] += curvature * x * x;
        }
        let determinant = moments[0] * moments[2] - moments[1] * moments[1];
        let slope_step = (moments[0] * gradient[0] - moments[1] * gradient[1]) / determinant;
        let shift_step = (moments[2] * gradient[1] - moments[1] * gradient[0]) / determinant;
        // A full step can overshoot, so it is halved until the loss falls.
        let to_beat = loss(slope, shift) * (1.0 - 1e-10);
        let lengths = (0..12).map(|halvings| 0.5f64.powi(halvings));
        let mut steps = lengths.map(|it| (slope - it * slope_step, shift - it * shift_step));
        match steps.find(|&(slope, shift)| loss(slope, shift) < to_beat) {
            Some(better) => (slope, shift) = better,
            None => break,
        }
    }
    (slope, shift)
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;

    use super::*;

    fn outcomes(rows: impl IntoIterator<Item = (f64, bool)>) -> Vec<ExampleOutcome> {
        let outcome = |(rank, is_second): (f64, bool)| ExampleOutcome {
            truth: f64::from(is_second),
            guess: f64::from(rank > 0.0),
            rank,
            label: 0,
        };
        rows.into_iter().map(outcome).collect()
    }

    fn tuned(valid: &[ExampleOutcome]) -> Decision {
        Decision::likelier(valid.iter().map(|it| it.truth)).tuned(valid.iter().copied())
    }

    #[test]
    fn the_threshold_has_the_best_f1_whichever_class_is_rare() {
        // The three highest hold two of the three positives: an F1 of 2/3, which no other cut reaches.
        let is_positive = |at: usize| [0, 2, 9].contains(&at);
        for sign in [1.0, -1.0] {
            let row = |at: usize| (sign * (-5.0 - at as f64), is_positive(at) == (sign > 0.0));
            let valid = outcomes((0..20).map(row));
            let decision = tuned(&valid);
            let rarer = decision.rarer() as f64;
            assert_eq!(rarer, f64::from(sign > 0.0));
            let found = (0..20).filter(|&at| decision.apply(valid[at]).guess == rarer);
            assert_eq!(Vec::from_iter(found), [0, 1, 2]);
        }
    }

    #[test]
    fn a_quarter_of_the_rows_is_not_rare() {
        let valid = outcomes((0..20).map(|at| (-f64::from(at), at < 5)));
        assert_eq!(tuned(&valid).threshold(), 0.5);
        assert_eq!(tuned(&valid).apply(valid[3]).rank, -3.0);
    }

    #[test]
    fn calibration_recovers_the_true_odds() {
        let mut rng = Rng::new(0);
        let row = |_| {
            let score = 0.01 * rng.normal() + 7.0;
            (score, rng.uniform() < sigmoid(200.0 * (score - 7.0) - 4.0))
        };
        let valid = outcomes((0..20_000).map(row));
        let decision = tuned(&valid);
        assert!((decision.slope / 200.0 - 1.0).abs() < 0.05, "{decision:?}");
        assert!((decision.slope * 7.0 + decision.shift + 4.0).abs() < 0.15);
    }

    #[test]
    fn calibration_never_turns_the_order_round() {
        let backwards = outcomes((0..20).map(|at| (f64::from(at), at < 2)));
        let apart = outcomes((0..20).map(|at| (if at < 2 { 1e6 } else { -1e6 }, at < 2)));
        let alike = outcomes((0..20).map(|at| (1.0, at < 2)));
        for valid in [backwards, apart, alike] {
            assert!(tuned(&valid).is_sound());
        }
    }
}
