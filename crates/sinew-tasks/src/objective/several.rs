//! Several labels at once. They share one network and one split; all else is done for each label alone.

use sinew_nn::loss;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use super::{ExampleOutcome, Split};
use crate::device::beside;
use crate::examples::Examples;
use crate::names::{Part, Task};
use crate::prepare::Target;

/// The logit of a class that only other labels have. Its probability is 0, and it is finite so that the loss is.
const NO_CLASS: f32 = -1e30;

impl Examples {
    /// Those that have this label, with its truth alone.
    pub fn of_label(&self, label: usize) -> Self {
        let truths = self.truth.iter().skip(label).step_by(self.num_labels());
        let known = truths.enumerate().filter(|(_, truth)| !truth.is_nan());
        let (positions, truth): (Vec<usize>, Vec<f64>) = known.unzip();
        Self {
            truth,
            ..self.pick(positions)
        }
    }

    /// Puts in rows the outcomes of each label's [own examples](Self::of_label).
    pub fn interleave(&self, of_labels: Vec<Vec<ExampleOutcome>>) -> Vec<ExampleOutcome> {
        let mut of_labels: Vec<_> = of_labels.into_iter().map(Vec::into_iter).collect();
        let labels = (0..of_labels.len()).cycle();
        let outcome = |(label, truth): (usize, &f64)| {
            let known = (!truth.is_nan()).then(|| of_labels[label].next());
            ExampleOutcome {
                label,
                ..known.flatten().unwrap_or(ExampleOutcome::BLANK)
            }
        };
        labels.zip(&self.truth).map(outcome).collect()
    }
}

impl Split {
    /// The same split, of the rows that have this label.
    pub fn of_label(&self, label: usize) -> Self {
        Self {
            parts: self.parts.each_ref().map(|part| part.of_label(label)),
            visible_edges: self.visible_edges.clone(),
            ..Self::default()
        }
    }

    /// The outcomes on `part` of a predictor that knows only one label at a time.
    pub fn by_label(
        &self,
        target: &Target,
        part: Part,
        mut predict: impl FnMut(&Target, &Self) -> Result<Vec<ExampleOutcome>>,
    ) -> Result<Vec<ExampleOutcome>> {
        if target.num_labels() == 1 {
            return predict(target, self);
        }
        let labels = target.each().enumerate();
        let outcomes = labels.map(|(label, target)| predict(target, &self.of_label(label)));
        Ok(self.part(part).interleave(outcomes.collect::<Result<_>>()?))
    }

    /// Refuses one of several labels that cannot be learnt, and warns of those that the mean score leaves out.
    pub(super) fn check_each_label(
        &self,
        target: &Target,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let mut untrained = None;
        let mut untested = Vec::new();
        for (label, (name, target)) in target.several().iter().enumerate() {
            let own = self.of_label(label);
            ensure!(
                own.train().len() > 0,
                Input,
                "no training row has the label {name:?}"
            );
            let warning = own.untrained_classes(target.classes());
            untrained = untrained.or(warning.map(|warning| format!("in {name:?}, {warning}")));
            let test = &own.test().truth;
            let is_one_class = target.classes().len() == 2 && test.iter().all(|it| *it == test[0]);
            if test.is_empty() || is_one_class {
                untested.push(name);
            }
        }
        warnings.extend(untrained);
        if let (Some(first), 1..) = (untested.first(), self.test().len()) {
            warnings.push(format!(
                "{} of the {} labels, such as {first:?}, have no test row or one class there; a mean leaves out the scores that they lack",
                untested.len(),
                target.num_labels()
            ));
        }
        Ok(())
    }
}

impl Target {
    /// The columns of `output` that belong to each label.
    pub fn output_of_each(&self, output: &Tensor) -> Result<Vec<Tensor>> {
        let stride = output.size(1)? / self.num_labels();
        let own = |(label, target): (usize, &Self)| {
            let start = label * stride;
            output.slice(1, start..start + target.classes().len().max(1))
        };
        self.each().enumerate().map(own).collect()
    }

    /// The mean over the cells that are not blank.
    pub(super) fn loss_of_several(&self, output: &Tensor, truth: &[f64]) -> Result<Tensor> {
        if self.task() == Task::Regress {
            let targets: Vec<_> = self.each().collect();
            let scaled = |(&truth, target): (&f64, &&Self)| match target {
                Self::Number(scale) if !truth.is_nan() => scale.apply(truth),
                _ => f32::NAN,
            };
            let scaled: Vec<_> = truth
                .iter()
                .zip(targets.iter().cycle())
                .map(scaled)
                .collect();
            let scaled = Tensor::from_slice(&scaled, output.sizes()?)?;
            return loss::mse(output, &beside(&scaled, output)?);
        }
        let stride = output.size(1)? / self.num_labels();
        let padding = |target: &Self| {
            let classes = target.classes().len();
            (0..stride).map(move |class| if class < classes { 0.0 } else { NO_CLASS })
        };
        let padding = Tensor::new(self.each().flat_map(padding).collect::<Vec<f32>>())?;
        let logits = (output + beside(&padding, output)?)?.reshape([truth.len(), stride])?;
        // The loss passes over negative classes.
        let class = |truth: &f64| if truth.is_nan() { -1 } else { *truth as i64 };
        loss::cross_entropy(
            &logits,
            &Tensor::new(Vec::from_iter(truth.iter().map(class)))?,
        )
    }

    pub(super) fn outcomes_of_several(
        &self,
        output: &Tensor,
        truth: &[f64],
    ) -> Result<Vec<ExampleOutcome>> {
        let count = self.num_labels();
        let mut outcomes = vec![ExampleOutcome::BLANK; truth.len()];
        for (label, (target, output)) in self.each().zip(self.output_of_each(output)?).enumerate() {
            let truth: Vec<_> = truth.iter().skip(label).step_by(count).copied().collect();
            for (row, outcome) in target.outcomes(&output, &truth)?.into_iter().enumerate() {
                outcomes[row * count + label] = ExampleOutcome { label, ..outcome };
            }
        }
        Ok(outcomes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prepare::Scale;

    fn several(targets: [Target; 2]) -> Target {
        Target::Several(
            ["a", "b"]
                .map(String::from)
                .into_iter()
                .zip(targets)
                .collect(),
        )
    }

    #[test]
    fn the_loss_passes_over_blanks_and_the_classes_of_other_labels() -> Result<()> {
        let classes = |count| Target::Classes(vec![String::new(); count].into());
        let target = several([classes(2), classes(3)]);
        let output = Tensor::new([[0.0f32, 0.0, 9.0, 1.0, 1.0, 1.0]; 2])?;
        let loss = target.loss(&output, &[1.0, f64::NAN, 0.0, 2.0])?;
        let expected = (2.0 * 2f32.ln() + 3f32.ln()) / 3.0;
        assert!((loss.to_scalar::<f32>()? - expected).abs() < 1e-6);
        Ok(())
    }

    #[test]
    fn each_number_has_its_own_scale_and_a_blank_is_not_the_mean() -> Result<()> {
        let mut target = several([Scale::NONE; 2].map(Target::Number));
        let truth = [0.0, 100.0, 2.0, 300.0, f64::NAN, 200.0];
        target.fit_scales(&truth);
        let output = Tensor::new([[0.0f32, 0.0], [0.0, 0.0], [50.0, 0.0]])?;
        assert!((target.loss(&output, &truth)?.to_scalar::<f32>()? - 1.0).abs() < 1e-6);
        let outcomes = target.outcomes(&output, &truth)?;
        assert_eq!([outcomes[0].guess, outcomes[1].guess], [1.0, 200.0]);
        Ok(())
    }
}
