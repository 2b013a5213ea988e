//! The search among recipes.

use std::ops::ControlFlow::Break;

use sinew_tasks::{Architecture, Baseline, Effort, Metric, Norm, Recipe};

use super::*;

/// Small networks that never stop early, so that only the search ends them.
fn searching(epochs: usize) -> TrainOptions {
    let options = TrainOptions::new().hidden(4).baselines(false);
    options.epochs(epochs).patience(1000)
}

fn data() -> GraphData {
    groups(40, 2.0, true, &ReadOptions::new())
}

fn recipes(options: TrainOptions) -> Vec<Recipe> {
    fit(&data(), &Roles::new(), &options).1.recipes().to_vec()
}

#[test]
fn more_effort_tries_more_recipes_and_quick_tries_one() {
    let [quick, normal, thorough] = [Effort::Quick, Effort::Normal, Effort::Thorough]
        .map(|effort| recipes(searching(1).effort(effort)).len());
    assert!(quick == 1 && quick < normal && normal < thorough);
}

#[test]
fn a_given_option_is_fixed_in_every_recipe() {
    let options = searching(1).effort(Effort::Thorough).dropout(0.125);
    let tried = recipes(
        options
            .architecture(Architecture::Gcn)
            .fanouts([3, 3, 3])
            .residual(false),
    );
    assert!(tried.len() > 1);
    for settings in tried.iter().map(Recipe::settings) {
        assert_eq!((settings.hidden(), settings.layers()), (4, 3));
        assert_eq!(settings.architecture(), Architecture::Gcn);
        assert!(settings.dropout() == 0.125 && !settings.residual());
    }
}

#[test]
fn the_worse_recipes_are_dropped_at_fixed_epochs_and_the_best_on_validation_goes_on() {
    let (model, report) = fit(&data(), &Roles::new(), &searching(105));
    let tried = report.recipes();
    let mut lengths = Vec::from_iter(tried.iter().map(|recipe| recipe.curve().len()));
    lengths.sort_unstable();
    assert_eq!(lengths, [40, 40, 100, 105]);
    let chosen = tried.iter().find(|recipe| recipe.is_chosen()).unwrap();
    assert_eq!(
        (chosen.settings(), chosen.curve().len()),
        (model.settings(), 105)
    );
    let best = chosen.best().valid_metric();
    assert!(
        tried
            .iter()
            .all(|recipe| recipe.best().valid_metric() <= best)
    );
}

#[test]
fn the_options_of_the_winner_give_the_same_model_without_a_search() {
    use sinew_options::Options;
    let (model, _) = fit(&data(), &Roles::new(), &searching(5));
    let mut options = TrainOptions::new();
    for (option, value) in model.settings().values() {
        options = options.set(option.name, value).unwrap();
    }
    let (again, report) = fit(&data(), &Roles::new(), &options);
    assert!(report.recipes().len() == 1 && bits(&again) == bits(&model));
}

#[test]
fn a_search_resumes_to_the_same_bits_from_any_round_and_with_more_epochs() {
    let folder = tempfile::tempdir().unwrap();
    let data = data();
    // With batches, recipes are dropped after epochs 8 and 24.
    let options = |epochs| searching(epochs).batch_size(16);
    let (unbroken, expected) = fit(&data, &Roles::new(), &options(26));
    assert!(expected.recipes().len() > 1);

    let saved = |epochs| options(epochs).checkpoint(folder.path().join("state"));
    fit(&data, &Roles::new(), &saved(5));
    for epochs in [12, 25] {
        let mut calls = 0..0;
        let mut is_done = false;
        while !is_done {
            calls = 0..calls.end + 7;
            let stop = |_: &_| calls.next().map_or(Break(()), |_| Continue(()));
            is_done = train(&data, &Roles::new(), &saved(epochs).resume(true), stop).is_ok();
            assert!(calls.end < 200);
        }
    }
    let (resumed, report) = fit(&data, &Roles::new(), &saved(26).resume(true));
    assert!(bits(&resumed) == bits(&unbroken));
    assert_eq!(
        format!("{:?}", report.recipes()),
        format!("{:?}", expected.recipes())
    );

    let resume = |options: TrainOptions| try_fit(&data, &Roles::new(), &options.resume(true));
    assert_fails(resume(saved(26).effort(Effort::Quick)), "`effort = normal`");
    assert_fails(resume(saved(26).dropout(0.5)), "made without it");
}

#[test]
fn the_network_without_edges_gets_a_search_of_its_own() {
    let mut tried = std::collections::BTreeSet::new();
    train(
        &data(),
        &Roles::new(),
        &searching(1).baselines(true),
        |progress| {
            if progress.baseline() == Some(Baseline::NoEdges) {
                tried.insert(progress.recipe());
            }
            Continue(())
        },
    )
    .unwrap();
    assert!(tried.len() > 1);
}

#[test]
fn a_recipe_that_cannot_read_the_data_is_left_out() {
    let edges = Table::new([
        numbers("from", 19, |edge| edge as f64),
        numbers("to", 19, |edge| edge as f64 + 1.0),
        numbers("trust", 19, |edge| edge as f64 - 5.0),
    ]);
    let nodes = Table::new([
        numbers("id", 20, |node| node as f64),
        texts("y", 20, |node| ["a", "b"][node / 10]),
    ]);
    let read = ReadOptions::new().weight("trust");
    let data = GraphData::from_tables(&edges.unwrap(), Some(&nodes.unwrap()), &read).unwrap();
    let roles = Roles::new().label("y");
    let (_, report) = fit(&data, &roles, &searching(1));
    assert!(report.recipes().len() < recipes(searching(1)).len());
    assert_fails(
        try_fit(&data, &roles, &searching(1).architecture(Architecture::Gcn)),
        "negative weight",
    );
}

#[test]
fn every_architecture_learns_through_many_residual_blocks() {
    use Architecture::*;
    let data = groups(200, 0.7, true, &ReadOptions::new());
    let blocks = |model, norm| {
        quick()
            .architecture(model)
            .residual(true)
            .norm(norm)
            .dropout(0.1)
    };
    let whole =
        [Gcn, Sage, Gat, Gin, Appnp].map(|model| blocks(model, Norm::Batch).layers(6).epochs(30));
    let sampled = [Gcn, Sage, Gat].map(|model| {
        blocks(model, Norm::Layer)
            .fanouts([3, 3, 3])
            .batch_size(30)
            .epochs(6)
    });
    for options in whole.into_iter().chain(sampled) {
        let (model, report) = fit(&data, &Roles::new(), &options.learning_rate(0.02));
        // The feature alone gives 0.84.
        assert!(
            report.test().get(Metric::RocAuc) > Some(0.92),
            "{:?}",
            report.settings()
        );
        let loaded: Model = sinew_io::load_from(&bits(&model)[..]).unwrap();
        assert!(bits(&loaded) == bits(&model));
    }
}
