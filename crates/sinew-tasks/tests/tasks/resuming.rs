//! The same bits, however training is stopped or threaded.

use std::ops::ControlFlow::Break;

use sinew_storage::ErrorKind;
use sinew_tasks::Task;

use super::*;

#[test]
fn a_resumed_training_has_the_bits_of_an_unbroken_one() {
    let folder = tempfile::tempdir().unwrap();
    let nodes = groups(40, 1.0, true, &ReadOptions::new());
    let graphs = molecules(20, |at| (at % 2) as f64);
    let cases = [
        (&nodes, quick().batch_size(12)),
        (&nodes, quick().task(Task::Link)),
        (&graphs, quick().batch_size(6)),
    ];
    for (data, options) in cases {
        let options = options.runs(2).baselines(true);
        let (unbroken, expected) = fit(data, &Roles::new(), &options.clone().epochs(4));
        let options = options.checkpoint(folder.path().join("state.sinew"));
        let stop_after = |calls: usize, options: &TrainOptions| {
            let mut calls = 0..calls;
            train(data, &Roles::new(), options, |_| {
                calls.next().map_or(Break(()), |_| Continue(()))
            })
            .map(drop)
        };
        assert_eq!(
            stop_after(0, &options).unwrap_err().kind(),
            ErrorKind::Interrupted
        );
        let options = options.resume(true);
        let mut stops = 0;
        while let Err(error) = stop_after(6, &options) {
            stops += 1;
            assert!(error.kind() == ErrorKind::Interrupted && stops < 12);
        }
        assert!(stops >= 2);

        let mut epochs = Vec::new();
        let (resumed, report) = train(data, &Roles::new(), &options.epochs(4), |progress| {
            epochs.extend(progress.finished().map(|epoch| epoch.number()));
            Continue(())
        })
        .unwrap();
        assert_eq!(epochs, [4; 4]);
        assert!(bits(&resumed) == bits(&unbroken));
        let all = |report: &Report| {
            format!(
                "{:?}",
                (
                    report.runs(),
                    report.baselines().collect::<Vec<_>>(),
                    report.comparison(),
                    report.map()
                )
            )
        };
        assert_eq!(all(&report), all(&expected));
    }
}

#[test]
fn a_checkpoint_refuses_other_data_and_other_options_and_stays_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state.sinew");
    let data = groups(20, 1.0, true, &ReadOptions::new());
    let options = quick().checkpoint(&file).resume(true);
    assert_fails(try_fit(&data, &Roles::new(), &options), "`resume`");
    fit(&data, &Roles::new(), &options.clone().resume(false));
    let before = std::fs::read(&file).unwrap();
    assert_fails(
        try_fit(
            &groups(20, 2.0, true, &ReadOptions::new()),
            &Roles::new(),
            &options,
        ),
        "other data",
    );
    assert_fails(
        try_fit(&data, &Roles::new().categorical("x"), &options),
        "features",
    );
    assert_fails(
        try_fit(&data, &Roles::new(), &options.clone().hidden(9)),
        "`hidden = 8`",
    );
    assert_fails(
        try_fit(&data, &Roles::new(), &options.epochs(2)),
        "epoch 3, past 2",
    );
    assert!(std::fs::read(&file).unwrap() == before);
}

#[test]
fn a_checkpoint_knows_data_by_the_cells_that_training_reads() {
    let folder = tempfile::tempdir().unwrap();
    let data = |sign: f64, note: &str| {
        let x = numbers("x", 20, |row| if row < 2 { sign } else { row as f64 });
        path(vec![
            texts("y", 20, |row| ["a", "b"][row % 2]),
            x,
            texts("note", 20, |_| note),
        ])
    };
    let roles = Roles::new().label("y").numeric("x");
    let options = quick().checkpoint(folder.path().join("state"));
    fit(&data(1.0, "old"), &roles, &options);
    let options = options.resume(true);
    fit(&data(1.0, "new"), &roles, &options);
    assert_fails(try_fit(&data(-1.0, "old"), &roles, &options), "other data");
}

#[test]
fn forgetting_to_resume_does_not_discard_an_unfinished_training() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state");
    let data = groups(20, 1.0, true, &ReadOptions::new());
    let options = quick().checkpoint(&file);
    let stopped = train(&data, &Roles::new(), &options, |at| {
        if at.epoch() < 2 {
            Continue(())
        } else {
            Break(())
        }
    });
    assert_fails(stopped, "interrupted");
    let before = std::fs::read(&file).unwrap();
    assert_fails(try_fit(&data, &Roles::new(), &options), "`resume = true`");
    assert!(std::fs::read(&file).unwrap() == before);
    assert_fails(
        try_fit(&data, &Roles::new(), &options.clone().seed(1)),
        "another training",
    );
    assert!(std::fs::read(&file).unwrap() == before);
    // Once it is finished, any training may take the file.
    fit(&data, &Roles::new(), &options.clone().resume(true));
    fit(&data, &Roles::new(), &options.seed(1));
}

#[test]
fn a_checkpoint_that_cannot_be_written_fails_before_training() {
    let folder = tempfile::tempdir().unwrap();
    let options = quick().checkpoint(folder.path().join("missing/state.sinew"));
    let data = groups(20, 1.0, true, &ReadOptions::new());
    assert_fails(
        train(&data, &Roles::new(), &options, |_| panic!("training began")),
        "state.sinew",
    );
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let data = groups(1500, 1.0, true, &ReadOptions::new());
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let (model, report) = pool.install(|| {
            fit(
                &data,
                &Roles::new(),
                &quick().effort(Effort::Normal).hidden(64).baselines(true),
            )
        });
        (
            bits(&model),
            format!("{:?} {:?}", report.comparison(), report.map()),
        )
    });
    assert!(one == three);
}
