//! Two classes, of which one may be rare: its scores, its threshold and its probabilities.

use sinew_tasks::{Metric, Part};

use super::*;

/// One node in `every` is of the class `rare`, and has a higher `x`. The others are "m".
fn accounts(rare: &str, every: usize) -> GraphData {
    let mut rng = Rng::new(0);
    let is_rare = |node: usize| node.is_multiple_of(every);
    let x = |node| 2.0 * f64::from(is_rare(node)) + rng.normal();
    path(vec![
        texts("y", 2000, |node| if is_rare(node) { rare } else { "m" }).with_role(Role::Label),
        numbers("x", 2000, x).with_role(Role::Numeric),
        numbers("even", 2000, |node| (node % 2) as f64),
    ])
}

fn briefly() -> TrainOptions {
    // `predict` and `evaluate` would otherwise read different labels.
    quick().neighbour_labels(false).epochs(20)
}

#[test]
fn a_rare_class_is_found_by_a_stored_threshold_whether_it_sorts_first_or_last() {
    for (rare, column) in [("a", 0), ("z", 1)] {
        let data = accounts(rare, 25);
        let (model, report) = fit(&data, &Roles::new(), &briefly());
        let model: Model = sinew_io::load_from(&bits(&model)[..]).unwrap();
        let threshold = model.threshold().unwrap();
        assert_eq!(model.rarer_class(), Some(rare));
        assert_eq!(report.test().get(Metric::Threshold), Some(threshold));
        assert!(threshold != 0.5 && report.test().get(Metric::Recall) > Some(0.2));
        // Chance gives 0.04, and the common class would give nearly 1.
        let average_precision = report.test().get(Metric::AveragePrecision).unwrap();
        assert!(
            (0.25..0.9).contains(&average_precision),
            "{:?}",
            report.test()
        );
        let again = model.evaluate(&data, &Roles::new(), Some(Part::Test));
        assert_eq!(again.unwrap().scores(), report.test());

        let predictions = model.predict(&data).unwrap();
        let probability = |row| f64::from(predictions.probabilities(row).unwrap()[column]);
        let found = Vec::from_iter((0..2000).filter(|&row| predictions.class(row) == Some(rare)));
        assert_eq!(
            found,
            Vec::from_iter((0..2000).filter(|&row| probability(row) > threshold))
        );
        let right = found.iter().filter(|row| row.is_multiple_of(25)).count() as f64;
        let all = model.evaluate(&data, &Roles::new(), None).unwrap();
        assert_eq!(
            all.scores().get(Metric::Precision),
            Some(right / found.len() as f64)
        );
        assert_eq!(all.scores().get(Metric::Recall), Some(right / 80.0));
    }
}

#[test]
fn probabilities_of_a_rare_class_are_calibrated_however_early_training_stops() {
    let data = accounts("z", 25);
    for epochs in [1, 20] {
        let (model, _) = fit(&data, &Roles::new(), &briefly().epochs(epochs));
        let predictions = model.predict(&data).unwrap();
        let expected: f32 = (0..2000)
            .map(|row| predictions.probabilities(row).unwrap()[1])
            .sum();
        assert!((65.0..95.0).contains(&expected), "{expected} for 80");
    }
}

#[test]
fn a_class_that_is_not_rare_keeps_the_threshold_of_a_half() {
    let (model, report) = fit(&accounts("a", 3), &Roles::new(), &briefly());
    assert_eq!(
        (model.rarer_class(), model.threshold()),
        (Some("a"), Some(0.5))
    );
    let evaluation = report.evaluation();
    assert_eq!(evaluation.precision_recall().last().unwrap().recall(), 1.0);
    let binned = evaluation.calibration().iter().map(|bin| bin.count());
    assert_eq!(binned.sum::<usize>(), 400);
}

#[test]
fn each_of_several_labels_has_its_own_threshold() {
    let data = accounts("a", 25);
    let (model, report) = fit(&data, &Roles::new().label("even,y"), &briefly());
    let thresholds = report
        .test()
        .labels()
        .map(|(_, own)| own.get(Metric::Threshold));
    assert!(matches!(Vec::from_iter(thresholds)[..], [Some(0.5), Some(rare)] if rare != 0.5));
    let model: Model = sinew_io::load_from(&bits(&model)[..]).unwrap();
    let again = model.evaluate(&data, &Roles::new(), Some(Part::Test));
    assert_eq!(again.unwrap().scores(), report.test());
}

#[test]
fn average_precision_can_pick_the_epoch_and_recall_cannot() {
    let data = accounts("a", 25);
    let options = briefly().metric(Metric::AveragePrecision);
    let (_, report) = fit(&data, &Roles::new(), &options);
    let best = report.chosen().curve()[report.chosen().best_epoch() - 1];
    let valid = report.scores(Part::Valid).get(Metric::AveragePrecision);
    assert_eq!(valid, Some(best.valid_metric()));
    assert_fails(
        try_fit(&data, &Roles::new(), &briefly().metric(Metric::Recall)),
        "`metric`",
    );
}
