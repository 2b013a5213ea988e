//! With times, a row sees only the past.

use serde_json::{Value, json};

use crate::fixtures::{QUICK, dice, table};
use crate::sandbox::{Sandbox, assert_has, test_score};

const SHORT: &str = "--effort quick --epochs 12 --hidden 16 --lr 0.02";

/// The rows of a table whose last column is below `end`, with the header.
fn before(text: &str, end: usize) -> String {
    let is_kept = |line: &&str| {
        let time = line.rsplit(',').next().unwrap().parse::<usize>();
        time.map_or(true, |time| time < end)
    };
    text.lines()
        .filter(is_kept)
        .map(|line| format!("{line}\n"))
        .collect()
}

/// 600 ratings on 200 days, in no order. `bad` follows from the target.
fn ratings() -> String {
    let mut roll = dice(3);
    table("from,to,bad,day", 600, |at| {
        let target = roll(30);
        format!("u{},u{target},{},{}", roll(30), target % 2, at * 77 % 200)
    })
}

/// 400 papers, two a day, each citing three earlier ones of its own `field`. A citation is a day older than its paper.
fn papers() -> Sandbox {
    let mut roll = dice(4);
    let citations = table("from,to,day", 3 * 396, |at| {
        let paper = 4 + at / 3;
        format!(
            "p{paper},p{},{}",
            2 * roll(paper / 2 - 1) + paper % 2,
            paper / 2 - 1
        )
    });
    let nodes = table("id,field,pages,day", 400, |at| {
        format!("p{at},{},{},{}", at % 2, roll(50), at / 2)
    });
    Sandbox::with(&[("e.csv", &citations), ("n.csv", &nodes)])
}

fn assert_all_score_chance(training: &Value) {
    let baselines = training["baselines"].as_object().unwrap().values();
    for scores in baselines.chain([&training["splits"]["test"]]) {
        let auc = scores["metrics"]["roc_auc"].as_f64().unwrap_or(0.5);
        assert!((auc - 0.5).abs() < 0.13, "{training}");
    }
}

#[test]
fn the_earliest_edges_train_and_the_latest_test() {
    let sandbox = Sandbox::with(&[("e.csv", &ratings())]);
    let training = sandbox.json(&format!("train e.csv --label bad --time day {SHORT} -o m"));
    let splits =
        json!({ "train": { "count": 360 }, "valid": { "count": 120 }, "test": { "count": 120 } });
    assert_has(&training["splits"], splits);
    assert!(test_score(&training, "roc_auc") > 0.95, "{training}");
    let test = &training["splits"]["test"]["metrics"];
    assert_eq!(&sandbox.json("eval m e.csv --part test")["metrics"], test);

    sandbox.write("e.csv", before(&ratings(), 160));
    assert_eq!(sandbox.json("eval m e.csv --part valid")["count"], 120);
    sandbox.fails("eval m e.csv --part test", 1, &["test part"]);
}

#[test]
fn deleting_the_future_changes_no_prediction_of_an_edge() {
    let sandbox = Sandbox::with(&[("e.csv", &ratings()), ("past.csv", &before(&ratings(), 90))]);
    for flags in ["--layers 2", "--directed --model gat"] {
        sandbox.ok(&format!(
            "train e.csv --label bad --time day {QUICK} {flags} -o m"
        ));
        let all = sandbox.ok("predict m e.csv").stdout;
        let kept = all
            .lines()
            .enumerate()
            .filter(|(at, _)| *at == 0 || (at - 1) * 77 % 200 < 90);
        let kept = Vec::from_iter(kept.map(|(_, line)| line));
        assert_eq!(
            Vec::from_iter(sandbox.ok("predict m past.csv").stdout.lines()),
            kept
        );
    }
}

#[test]
fn deleting_the_future_changes_no_prediction_of_a_node() {
    let sandbox = papers();
    let citations = sandbox.read("e.csv");
    sandbox.write("past-e.csv", before(&citations, 99));
    sandbox.write("past-n.csv", before(&sandbox.read("n.csv"), 100));
    for flags in ["--layers 2 --neighbour-labels", "--directed --layers 2"] {
        let roles = "--label field --numeric pages --time day";
        sandbox.ok(&format!(
            "train e.csv --nodes n.csv {roles} {QUICK} {flags} -o m"
        ));
        let all = sandbox.ok("predict m e.csv --nodes n.csv");
        let past = sandbox.ok("predict m past-e.csv --nodes past-n.csv");
        assert_eq!(all.rows()[..201], past.rows());
    }
}

#[test]
fn a_node_learns_from_the_labels_of_earlier_neighbours() {
    let sandbox = papers();
    // Here only the nodes have times.
    sandbox.write("e.csv", sandbox.read("e.csv").replacen("day", "other", 1));
    let line = format!("train e.csv --nodes n.csv --label field --time day {SHORT} -o m");
    let training = sandbox.json(&line);
    assert!(test_score(&training, "roc_auc") > 0.9, "{training}");
    let scored = sandbox.json("eval m e.csv --nodes n.csv --part test");
    assert_eq!(scored["metrics"], training["splits"]["test"]["metrics"]);
}

#[test]
fn an_edge_label_that_only_the_future_reveals_scores_chance() {
    // A target is rated once, and only a bad one then gets two more edges: at that very time, and later.
    let mut roll = dice(5);
    let mut rows = String::from("from,to,bad,day\n");
    for day in 0..700 {
        let bad = roll(2);
        rows += &format!("u{},t{day},{bad},{day}\n", roll(20));
        if bad == 1 {
            rows += &format!("police,t{day},,{day}\ncourt,t{day},,{}\n", day + 1);
        }
    }
    let sandbox = Sandbox::with(&[("e.csv", &rows)]);
    let line = format!("train e.csv --label bad {SHORT}");
    assert!(test_score(&sandbox.json(&line), "roc_auc") > 0.95);
    assert_all_score_chance(&sandbox.json(&format!("{line} --time day --layers 2")));
}

#[test]
fn an_earlier_reverse_does_not_show_its_label() {
    let mut roll = dice(6);
    let mut rows = String::from("from,to,heads,day,part\n");
    for pair in 0..600 {
        let heads = roll(2);
        let part = ["train", "valid", "test"][pair % 3];
        rows += &format!(
            "a{pair},b{pair},{heads},{pair},train\nb{pair},a{pair},{heads},{},{part}\n",
            pair + 1
        );
    }
    let sandbox = Sandbox::with(&[("e.csv", &rows)]);
    assert_all_score_chance(&sandbox.json(&format!(
        "train e.csv --label heads --time day --split part {SHORT}"
    )));
}

#[test]
fn a_node_label_that_only_the_future_reveals_scores_chance() {
    let mut roll = dice(5);
    let mut nodes = String::from("id,cited,day\n");
    let mut citations = String::from("from,to\n");
    for day in 0..700 {
        let cited = roll(2);
        nodes += &format!(
            "p{day},{cited},{day}\nsame{day},,{day}\nlater{day},,{}\n",
            day + 1
        );
        if cited == 1 {
            citations += &format!("same{day},p{day}\nlater{day},p{day}\np{day},p{day}\n");
        }
    }
    let sandbox = Sandbox::with(&[("e.csv", &citations), ("n.csv", &nodes)]);
    let line = format!("train e.csv --nodes n.csv --label cited {SHORT}");
    assert!(test_score(&sandbox.json(&line), "roc_auc") > 0.95);
    assert_all_score_chance(&sandbox.json(&format!("{line} --time day --layers 2")));
}

#[test]
fn every_spelling_of_the_times_gives_the_same_scores() {
    let spellings: [fn(usize, usize) -> String; 4] = [
        |month, day| (1_704_067_200 + 86_400 * (31 * (month - 1) + day - 1)).to_string(),
        |month, day| format!("2024-{month:02}-{day:02}"),
        |month, day| format!("{day}/{month}/2024"),
        |month, day| format!("{month}/{day}/2024 00:00"),
    ];
    let scores = spellings.map(|spell| {
        let mut roll = dice(3);
        let rows = table("when,from,to,bad", 300, |_| {
            format!(
                "{},u{},u{},{}",
                spell(1 + roll(2), 1 + roll(28)),
                roll(30),
                roll(30),
                roll(2)
            )
        });
        let line = format!("train e.csv --label bad --time when {QUICK}");
        Sandbox::with(&[("e.csv", &rows)]).json(&line)["splits"].clone()
    });
    assert!(scores.iter().all(|other| *other == scores[0]), "{scores:?}");
}

#[test]
fn links_and_recommendations_are_tested_on_the_latest_edges() {
    for (target, metric) in [("u", "roc_auc"), ("i", "ndcg_at_k")] {
        let row = |at: usize| {
            format!(
                "u{},{target}{},{at}",
                at % 40,
                40 + (at % 40 + at / 40) % 60
            )
        };
        let rows = table("from,to,day", 400, row) + &format!("u0,{target}1,0\n");
        let sandbox = Sandbox::with(&[("e.csv", &rows)]);
        let training = sandbox.json(&format!("train e.csv --task link --time day {QUICK} -o m"));
        assert_has(
            &training,
            json!({ "metric": metric, "splits": { "test": { "count": 40 } } }),
        );
        assert_eq!(
            sandbox.json("eval m e.csv")["metrics"],
            training["splits"]["test"]["metrics"]
        );
        sandbox.ok("predict m e.csv --top 1");

        // All that came after validation is the test, and nothing earlier is.
        sandbox.write(
            "e.csv",
            table("from,to,day", 440, row) + &format!("u0,{target}1,0\n"),
        );
        assert_eq!(sandbox.json("eval m e.csv")["count"], 80);
        sandbox.write("e.csv", before(&rows, 360));
        sandbox.fails("eval m e.csv", 1, &["test part"]);
    }
}

#[test]
fn times_that_cannot_serve_are_refused_with_the_cause() {
    let cases = [
        ("5", "", "e.csv, line 3"),
        ("5", "soon", "\"soon\""),
        ("01/02/2024", "03/04/2024", "--day-first"),
        ("5", "5", "too few different times"),
    ];
    for (first, others, cause) in cases {
        let time = |at: usize| if at == 0 { first } else { others };
        let rows = table("from,to,bad,day", 40, |at| {
            format!("u{at},u{},{},{}", at + 1, at % 2, time(at))
        });
        let sandbox = Sandbox::with(&[("e.csv", &rows)]);
        sandbox.fails("train e.csv --label bad --time day", 1, &[cause]);
    }
    let sandbox = papers();
    let line = "train e.csv --nodes n.csv --label field";
    sandbox.fails(&format!("{line} --time year"), 1, &["--time", "year"]);
    sandbox.fails(
        &format!("{line} --time day --model gcn"),
        1,
        &["--model", "future"],
    );
    sandbox.ok(&format!("{line} {QUICK} -o m"));
    sandbox.fails(
        "predict m e.csv --nodes n.csv --time day",
        1,
        &["without times"],
    );
    sandbox.write("n.csv", sandbox.read("n.csv").replacen("day", "other", 1));
    sandbox.fails(&format!("{line} --time day"), 1, &["node table"]);
}
