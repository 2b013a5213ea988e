//! Trained models give the answers that they gave when they were stored, and a stopped training goes on.

use std::ops::ControlFlow::Continue;

use sinew::distributed::{Ranks, partition};
use sinew::io::read_table;
use sinew::tasks::{Architecture, Metric, Model, Norm, Part, Roles, Task, TrainOptions, train};

use super::*;

/// Forty customers in a ring with chords, with a feature of every kind.
fn customers() -> Result<GraphData> {
    stored("data-customers", || {
        let folder = tempfile::tempdir()?;
        let [graph, bags] = ["g.json", "f.csv"].map(|name| folder.path().join(name));
        let node = |id: usize| {
            let plan = ["free", "paid"][id % 2];
            let churned = ["no", "yes"][id / 20];
            let age = 20 + id;
            let spend = id as f64 * 2.5;
            let pos = [id % 3, id % 5];
            serde_json::json!({"id": id, "age": age, "plan": plan, "churned": churned, "spend": spend, "pos": pos})
        };
        let link = |at: usize| {
            let source = at % 40;
            let target = (at + 1 + at / 40 * 6) % 40;
            serde_json::json!({"source": source, "target": target, "minutes": 1 + at % 3})
        };
        let nodes = Vec::from_iter((0..40).map(node));
        let links = Vec::from_iter((0..80).map(link));
        fs::write(
            &graph,
            serde_json::json!({"nodes": nodes, "links": links}).to_string(),
        )?;
        fs::write(
            &bags,
            String::from_iter((0..40).map(|id| format!("{id},{}\n", ["slow", "dear"][id % 2]))),
        )?;
        read_graphs(&graph, &ReadOptions::new().sparse(bags).weight("minutes"))
    })
}

#[test]
fn stored_partitions_open_on_one_rank_and_on_several() -> Result<()> {
    let write = |data: PathBuf, shares| {
        move |folder: &Path| {
            partition(data, folder, &ReadOptions::new(), shares, |_, _| {
                Continue(())
            })
            .map(drop)
        }
    };
    let customers = customers()?;
    let shares = stored_file(
        "partition-graph",
        write(folder().join("data-customers.sinew"), Some(3)),
    )?;
    let as_json = |data: &GraphData| serde_json::to_value(data).unwrap();
    assert_eq!(
        as_json(&read_graphs(&shares, &ReadOptions::new())?),
        as_json(&customers)
    );
    let held = Ranks::in_process(2, |ranks| {
        Ok(read_graphs(&shares, &ReadOptions::new().across(ranks))?.num_edges())
    })?;
    assert_eq!(held, [60, 36]);

    let tables = tempfile::tempdir()?;
    fs::write(
        tables.path().join("users.csv"),
        "id,joined\n1,2024-01-05\n2,2024-01-09\n",
    )?;
    fs::write(
        tables.path().join("visits.csv"),
        "user_id,at\n2,2024-02-01\n1,2024-02-03\n2,2024-02-04\n",
    )?;
    let shares = stored_file("partition-database", write(tables.path().into(), None))?;
    let database = sinew::database::read_database(shares, &ReadOptions::new())?;
    assert_eq!(database.table("visits")?.references()[0].rows(), [1, 0, 1]);
    Ok(())
}

/// Twenty chains of three atoms, with a category on each bond.
fn molecules() -> Result<GraphData> {
    stored("data-molecules", || {
        let table = |header: &str, rows, row: &dyn Fn(usize) -> String| {
            let file = tempfile::NamedTempFile::new()?;
            fs::write(
                &file,
                (0..rows).fold(header.to_owned(), |text, at| text + "\n" + &row(at)),
            )?;
            read_table(&file, &ReadOptions::new())
        };
        let bonds = table("a,b,bond", 40, &|at| {
            format!("{},{},b{}", at / 2 * 3, at / 2 * 3 + 1 + at % 2, at % 3)
        })?;
        let atoms = table("atom,molecule,element", 60, &|at| {
            format!("{at},{},e{}", at / 3, at % 4)
        })?;
        let graphs = table("molecule,toxic,mass", 20, &|at| {
            format!("{at},{},{at}.5", at % 2)
        })?;
        let bonds = Table::new(
            bonds
                .columns()
                .iter()
                .map(|column| column.clone().with_role(Role::Categorical)),
        )?;
        GraphData::from_tables(&bonds, Some(&atoms), &ReadOptions::new())?
            .into_graphs("molecule", &graphs)
    })
}

fn sentences() -> Result<GraphData> {
    stored("data-sentences", || {
        let file = tempfile::NamedTempFile::new()?;
        let tree = |at: usize| {
            format!(
                "({} (1 a) (1 (1 {}) (1 film)))\n",
                at % 3,
                ["dull", "fair", "fine"][at % 3]
            )
        };
        fs::write(&file, String::from_iter((0..21).map(tree)))?;
        read_graphs(&file, &ReadOptions::new())
    })
}

/// Forty accounts whose payments repeat, with categories in two spellings and in lists.
fn payments() -> Result<GraphData> {
    stored("data-payments", || {
        let from = (0..100).map(|at| at * at % 40);
        let payments = Table::new([
            DataColumn::from_numbers("from", from.clone()),
            DataColumn::from_numbers("to", from.map(|account| (account + 3) % 40)),
        ])?;
        let accounts = Table::new([
            DataColumn::from_numbers("id", 0..40),
            DataColumn::from_texts("closed", (0..40).map(|id| ["no", "yes"][id % 2])),
            DataColumn::from_texts("plan", (0..40).map(|id| ["Free", "free", "paid"][id % 3])),
            DataColumn::from_texts("tags", (0..40).map(|id| ["a|b", "b|c", "c"][id % 3])),
        ])?;
        GraphData::from_tables(&payments, Some(&accounts), &ReadOptions::new())
    })
}

/// Sixty accounts in a ring, with a long tail in a number, in a block and in a bag.
fn balances() -> Result<GraphData> {
    stored("data-balances", || {
        let folder = tempfile::tempdir()?;
        let [graph, bags] = ["g.json", "f.csv"].map(|name| folder.path().join(name));
        let tail = |id: usize| 1u64 << (id * 7 % 30);
        let node = |id: usize| {
            let closed = ["no", "yes"][id / 10 % 2];
            serde_json::json!({"id": id, "closed": closed, "balance": tail(id), "history": [id as u64, tail(id + 1)]})
        };
        let link = |id: usize| serde_json::json!({"source": id, "target": (id + 1) % 60});
        let nodes = Vec::from_iter((0..60).map(node));
        let links = Vec::from_iter((0..60).map(link));
        fs::write(
            &graph,
            serde_json::json!({"nodes": nodes, "links": links}).to_string(),
        )?;
        let entries = (0..60).map(|id| format!("{id},shop{},{}\n", id % 4, tail(id + 2)));
        fs::write(&bags, String::from_iter(entries))?;
        read_graphs(&graph, &ReadOptions::new().sparse(bags))
    })
}

fn balance_roles() -> Roles {
    Roles::new()
        .label("closed")
        .numeric("balance,history,sparse")
}

/// Twelve users who each rate five of ten films, one a day.
fn ratings() -> Result<GraphData> {
    stored("data-ratings", || {
        let ratings = Table::new([
            DataColumn::from_numbers("user", (0..60).map(|at| at % 12)),
            DataColumn::from_numbers("film", (0..60).map(|at| (at % 12 + at / 12 * 2) % 10)),
            DataColumn::from_numbers("liked", (0..60).map(|at| at * at % 7 % 2)),
            DataColumn::from_numbers("minutes", (0..60).map(|at| at * 7 % 90)),
            DataColumn::from_numbers("day", 0..60),
        ])?;
        let options = ReadOptions::new()
            .ends("user", "film")
            .node_types(["user", "film"]);
        GraphData::from_tables(&ratings, None, &options.time("day"))
    })
}

fn small() -> TrainOptions {
    TrainOptions::new()
        .hidden(4)
        .layers(2)
        .epochs(2)
        .seed(3)
        .baselines(false)
}

/// The scores of a model on its test rows, and then what it says of each row. A model of the first release does not
/// know its test rows, except for links, and refuses to guess them.
fn answers(model: &Model, data: &GraphData) -> Result<Tensor> {
    let mut numbers = match model.evaluate(data, &Roles::new(), Some(Part::Test)) {
        Ok(evaluation) => {
            use Metric::*;
            let recorded = [Accuracy, MacroF1, RocAuc, Rmse, Mae];
            Vec::from_iter(
                recorded
                    .iter()
                    .filter_map(|&it| evaluation.scores().get(it)),
            )
        }
        Err(error) if error.message().contains("too old") => Vec::new(),
        Err(error) => return Err(error),
    };
    if model.settings().task() == Task::Link {
        let target = if model.recommends() { 15 } else { 5 };
        numbers.push(model.links(data)?.score(2, target)?.into());
    } else {
        let predictions = model.predict(data)?;
        for row in 0..predictions.num_rows() {
            numbers.extend(predictions.value(row));
            numbers.extend(
                predictions
                    .probabilities(row)
                    .map(|chances| f64::from(chances[0])),
            );
        }
    }
    Tensor::from_slice(&numbers, [numbers.len()])
}

fn check(
    name: &str,
    data: &GraphData,
    roles: Roles,
    options: TrainOptions,
) -> Result<Architecture> {
    let model = stored(&format!("model-{name}"), || {
        Ok(train(data, &roles, &options, |_| Continue(()))?.0)
    })?;
    let found = answers(&model, data)?;
    let recorded = stored(&format!("model-{name}-answers"), || Ok(found.clone()))?;
    let refused_scores = recorded.size(0)? - found.size(0)?;
    let knows_its_rows = ["links", "events", "blocks", "ratings"]
        .iter()
        .any(|kind| name.starts_with(kind));
    assert_eq!(refused_scores == 0, knows_its_rows, "{name}");
    assert_close(
        name,
        &found,
        &recorded.slice(0, refused_scores..)?,
        ROUNDING,
    );
    Ok(model.settings().architecture())
}

#[test]
fn stored_models_of_every_architecture_level_and_task_answer_as_they_did() -> Result<()> {
    use Architecture::*;
    let customers = customers()?;
    let molecules = molecules()?;
    let features = || Roles::new().numeric("age,pos,sparse").categorical("plan");
    let elements = |label| Roles::new().label(label).categorical("element");
    let mut seen = vec![
        check(
            "nodes-regress",
            &customers,
            features().label("spend"),
            small(),
        )?,
        check("links", &customers, features(), small().task(Task::Link))?,
        check("graphs", &molecules, elements("toxic"), small())?,
        check(
            "graphs-regress",
            &molecules,
            elements("mass"),
            small().architecture(Gcn),
        )?,
        check("trees", &sentences()?, Roles::new(), small())?,
    ];
    for architecture in [Gcn, Sage, Gat, Gin, Appnp] {
        let name = format!("nodes-{architecture}");
        let options = small().architecture(architecture);
        seen.push(check(
            &name,
            &customers,
            features().label("churned"),
            options,
        )?);
    }
    for architecture in [Sage, Gat] {
        let roles = Roles::new().label("closed").categorical("plan,tags");
        let options = small().architecture(architecture);
        check(
            &format!("events-{architecture}"),
            &payments()?,
            roles,
            options,
        )?;
    }
    for (architecture, norm) in [(Sage, Norm::Layer), (Gcn, Norm::Batch)] {
        let options = small()
            .architecture(architecture)
            .residual(true)
            .norm(norm)
            .neighbour_labels(true);
        check(
            &format!("blocks-{architecture}"),
            &balances()?,
            balance_roles(),
            options,
        )?;
    }
    check(
        "links-bare",
        &customers,
        Roles::new(),
        small().task(Task::Link),
    )?;
    let liked = Roles::new().label("liked").numeric("minutes");
    check("ratings-edges", &ratings()?, liked, small())?;
    let recommend = small().task(Task::Link).top(3);
    seen.push(check(
        "ratings-items",
        &ratings()?,
        Roles::new(),
        recommend,
    )?);
    assert!(
        Architecture::ALL.iter().all(|known| seen.contains(known)),
        "an architecture has no stored model"
    );
    Ok(())
}

#[test]
fn a_stored_model_of_a_rare_class_keeps_its_calibration_and_threshold() -> Result<()> {
    let data = stored("data-rare", || {
        let payments = Table::new([
            DataColumn::from_numbers("from", 1..100),
            DataColumn::from_numbers("to", 0..99),
        ])?;
        let accounts = Table::new([
            DataColumn::from_numbers("id", 0..100),
            DataColumn::from_texts(
                "kind",
                (0..100).map(|id| if id < 15 { "bad" } else { "good" }),
            ),
            DataColumn::from_numbers("age", (0..100).map(|id| id + id % 7 * 5)),
        ])?;
        GraphData::from_tables(&payments, Some(&accounts), &ReadOptions::new())
    })?;
    let model = stored("model-rare", || {
        let roles = Roles::new().label("kind").numeric("age");
        Ok(train(&data, &roles, &small().epochs(30), |_| Continue(()))?.0)
    })?;
    assert_eq!(model.rarer_class(), Some("bad"));
    assert_ne!(model.threshold(), Some(0.5));
    let predictions = model.predict(&data)?;
    let is_bad = (0..100).map(|row| f64::from(predictions.class(row) == Some("bad")));
    let decided = Tensor::new(Vec::from_iter(is_bad.chain(model.threshold())))?;
    let found = Tensor::concat(&[answers(&model, &data)?, decided], 0)?;
    let recorded = stored("model-rare-answers", || Ok(found.clone()))?;
    assert_close("rare", &found, &recorded, ROUNDING);
    Ok(())
}

#[test]
fn a_stored_training_goes_on_from_its_last_epoch() -> Result<()> {
    let customers = customers()?;
    let folder = tempfile::tempdir()?;
    let roles = Roles::new().label("churned").numeric("age");
    let options = |path: &Path| small().baselines(true).checkpoint(path);
    let stop = |path: &Path| train(&customers, &roles, &options(path), |_| Continue(())).map(drop);
    let copy = folder.path().join("training.sinew");
    fs::copy(stored_file("training.sinew", stop)?, &copy)?;
    let mut epochs = Vec::new();
    let (resumed, _) = train(
        &customers,
        &roles,
        &options(&copy).epochs(3).resume(true),
        |progress| {
            let finished = progress.finished().filter(|_| progress.retraining() == 0);
            epochs.extend(finished.map(|epoch| epoch.number()));
            Continue(())
        },
    )?;
    assert_eq!(
        epochs,
        [3, 3],
        "the network and its baseline each go on from their second epoch"
    );
    // The first release made this model by resuming the same file, with its own way to scale features.
    let expected: Model = load(super::folder().join("model-resumed.sinew"))?;
    let [found, expected] = [resumed, expected].map(|model| model.embed(&customers));
    assert_close("resumed", found?.values(), expected?.values(), ROUNDING);
    Ok(())
}

#[test]
fn a_stored_search_goes_on_with_every_recipe() -> Result<()> {
    let balances = balances()?;
    let folder = tempfile::tempdir()?;
    let fit = |options| train(&balances, &balance_roles(), &options, |_| Continue(()));
    let stop = |path: &Path| fit(small().checkpoint(path)).map(drop);
    let copy = folder.path().join("search.sinew");
    fs::copy(stored_file("training-search.sinew", stop)?, &copy)?;
    let (resumed, report) = fit(small().checkpoint(&copy).epochs(3).resume(true))?;
    let epochs = report.recipes().iter().map(|recipe| recipe.curve().len());
    assert_eq!(Vec::from_iter(epochs), [3; 4]);
    let found = resumed.embed(&balances)?.values().clone();
    let expected = stored("training-search-answers", || Ok(found.clone()))?;
    assert_close("resumed search", &found, &expected, ROUNDING);
    Ok(())
}
