//! What each command does.

use serde_json::json;
use sinew::Rng;
use sinew::function::{Function, parameter};
use sinew::graph::{Batch, Graph};
use sinew::io::{load, save, stored_type};
use sinew::nn::{Checkpoint, Linear, Module, Optimizer};

use crate::fixtures::{
    QUICK, USERS, add_saved_graph, edit_users, table, trained, users, with_shapes,
};
use crate::sandbox::{Sandbox, assert_has, assert_holds, column, test_score};

pub const COMMANDS: [&str; 9] = [
    "info",
    "train",
    "eval",
    "predict",
    "embed",
    "convert",
    "partition",
    "run",
    "completions",
];

#[test]
fn karate_is_built_in() {
    let sandbox = Sandbox::new();
    let ran = sandbox.ok("train karate");
    assert_holds(
        &ran.stdout,
        &[
            "34 nodes, 78 undirected edges",
            "without edges",
            "95% interval",
        ],
    );
    assert!(sandbox.list("").is_empty());
    assert_holds(&ran.stderr, &["not saved", "-o FILE"]);
}

#[test]
fn an_unclear_verdict_says_why() {
    let ran = Sandbox::with(&[
        ("e.csv", "1,2\n"),
        (
            "n.csv",
            &table("id,y,x", 40, |at| format!("{at},{0},{0}", at % 2)),
        ),
    ])
    .ok("train e.csv --nodes n.csv --label y --numeric x --epochs 30");
    assert_holds(
        &ran.stdout,
        &[
            "It is unclear",
            "test ROC-AUC is the same",
            "On 8 test rows",
        ],
    );
}

#[test]
fn info_describes_whatever_the_library_saved() {
    let sandbox = Sandbox::new();
    add_saved_graph(&sandbox);
    let field = json!({ "name": "h", "group": "nodes", "dtype": "f32", "shape": [3, 4] });
    assert_has(
        &sandbox.json("info graph.sinew"),
        json!({ "kind": "stored", "holds": "Graph", "nodes": 3, "edges": 2, "tensors": [field] }),
    );
    assert_holds(
        &sandbox.ok("info graph.sinew").stdout,
        &["3 nodes, 2 directed edges", "[3, 4]"],
    );

    let graph: Graph = load(sandbox.path("graph.sinew")).unwrap();
    let file = sandbox.path("file");
    let h = graph.node_field("h").unwrap();
    let x = parameter("x", [3, 4]);
    let linear = Linear::new(4, 3, &mut Rng::new(0)).unwrap();
    let check = |saved: sinew::Result<()>, pointer: &str, expected| {
        saved.unwrap();
        assert_eq!(
            sandbox.json("info file").pointer(pointer),
            Some(&expected),
            "{:?}",
            stored_type(&file)
        );
    };
    check(
        save(&file, &Batch::new([&graph, &graph]).unwrap()),
        "/graphs",
        json!(2),
    );
    check(save(&file, &vec![&graph, &graph]), "/nodes", json!(6));
    check(save(&file, graph.index()), "/nodes", json!(3));
    check(save(&file, &h), "/tensors/0/shape", json!([3, 4]));
    check(
        save(&file, graph.node_frame()),
        "/tensors/0/name",
        json!("h"),
    );
    check(
        save(&file, &linear.weights()),
        "/tensors/1/name",
        json!("weight"),
    );
    check(
        save(
            &file,
            &Checkpoint::new(&linear, &Optimizer::adam(0.1), &Rng::new(0)),
        ),
        "/tensors/1/shape",
        json!([3, 4]),
    );
    check(
        save(
            &file,
            &Function::new("f", &[&x], &[&x.relu().unwrap()]).unwrap(),
        ),
        "/tensors/1/group",
        json!("outputs"),
    );
    check(save(&file, &Rng::new(0)), "/holds", json!("Rng"));

    sandbox.ok("train karate --epochs 1 --checkpoint state");
    assert_holds(
        &sandbox.ok("info state").stdout,
        &["TrainingCheckpoint", "--resume"],
    );
    sandbox.fails(
        "predict state karate",
        1,
        &["this is a checkpoint", "--resume"],
    );
}

#[test]
fn info_describes_sizes_degrees_components_columns_classes_and_homophily() {
    let sandbox = Sandbox::with(&[
        ("edges.csv", "from,to\na,b\nb,a\nb,c\nc,d\nd,d\ne,f\n"),
        ("nodes.csv", "id,kind\na,x\nb,x\nc,x\nd,y\ne,y\nf,y\ng,\n"),
    ]);
    let info = sandbox.json("info edges.csv --nodes nodes.csv --label kind");
    assert_has(
        &info,
        json!({ "kind": "data", "graphs": 1, "nodes": 7, "edges": 5, "directed": false }),
    );
    assert_has(
        &info,
        json!({ "self_loops": 1, "duplicates": 1, "isolated": 1, "components": 3 }),
    );
    assert_has(
        &info,
        json!({ "degree": { "min": 0, "max": 3 }, "classes": { "x": 3, "y": 3 }, "homophily": 0.75 }),
    );
    assert_has(
        column(&info, "kind"),
        json!({ "table": "nodes", "role": "label", "blanks": 1, "distinct": 2 }),
    );
    let text = sandbox
        .ok("info edges.csv --nodes nodes.csv --label kind")
        .stdout;
    assert_holds(
        &text,
        &["7 nodes, 5 undirected edges", "x (3), y (3)", "0.750"],
    );
}

#[test]
fn info_shows_long_ids_with_all_their_digits() {
    let holds = |first: i64| {
        let edges = format!("from,to\n{first},{}\n", first + 1);
        Sandbox::with(&[("edges.csv", &edges)])
            .ok("info edges.csv")
            .stdout
    };
    assert_holds(
        &holds(1 << 62),
        &["2 numbers: 4611686018427387904, 4611686018427387905"],
    );
    assert_holds(
        &holds(123_456_789),
        &["2 numbers from 123456789 to 123456790"],
    );
}

#[test]
fn info_describes_a_model() {
    let sandbox = trained();
    let info = sandbox.json("info model.sinew");
    assert_has(
        &info,
        json!({ "kind": "model", "task": "classify", "label": "churned", "classes": ["no", "yes"] }),
    );
    assert_has(
        &info["features"][1],
        json!({ "name": "plan", "role": "categorical", "width": 3 }),
    );
    assert_holds(
        &sandbox.ok("info model.sinew").stdout,
        &["sage, 2 layers of width 8", "age, plan (3)"],
    );
}

#[test]
fn eval_scores_a_model_on_labelled_data() {
    let sandbox = users();
    let training = sandbox.json(&format!(
        "train {USERS} --label churned --numeric age --split part --no-neighbour-labels {QUICK} -o m"
    ));
    let test = sandbox.json(&format!("eval m {USERS} --part test"));
    assert_has(
        &test,
        json!({ "count": 50, "metrics": { "accuracy": test_score(&training, "accuracy") } }),
    );

    edit_users(&sandbox, |user, cells| cells[1].retain(|_| user >= 20));
    let predicted = sandbox.ok(&format!("predict m {USERS}"));
    let is_right = |&user: &usize| predicted.rows()[user + 1][1] == ["no", "yes"][user % 2];
    let accuracy = (20..200).filter(is_right).count() as f64 / 180.0;
    assert_has(
        &sandbox.json(&format!("eval m {USERS}")),
        json!({ "count": 180, "metrics": { "accuracy": accuracy } }),
    );
}

#[test]
fn predict_writes_a_row_per_node_with_the_likeliest_class() {
    let ran = trained().ok(&format!("predict model.sinew {USERS}"));
    let rows = ran.rows();
    assert_eq!(
        (rows.len(), &rows[0][..]),
        (201, &["id", "prediction", "p_no", "p_yes"][..])
    );
    for row in &rows[1..] {
        let [no, yes] = [row[2], row[3]].map(|cell| cell.parse::<f64>().unwrap());
        assert!((no + yes - 1.0).abs() < 1e-5);
        assert_eq!(row[1], if yes > no { "yes" } else { "no" });
    }
}

#[test]
fn predict_writes_a_row_per_graph() {
    let sandbox = with_shapes();
    sandbox.ok("train SHAPES --epochs 40 --lr 0.01 --hidden 8 --no-baselines -o m");
    let ran = sandbox.ok("predict m SHAPES");
    let classes: Vec<_> = ran.rows()[1..].iter().map(|row| row[1]).collect();
    assert_eq!(classes, ["-1", "1"].repeat(20));
}

#[test]
fn embed_writes_the_last_hidden_layer_as_csv_or_npy() {
    let sandbox = trained();
    let ran = sandbox.ok(&format!("embed model.sinew {USERS}"));
    let rows = ran.rows();
    assert_eq!(
        (rows[0].join(","), rows[200][0]),
        ("id,e0,e1,e2,e3,e4,e5,e6,e7".into(), "u199")
    );
    assert_has(
        &sandbox.json(&format!("embed model.sinew {USERS} -o e.npy")),
        json!({ "rows": 200, "width": 8 }),
    );
    let array = sinew::io::read_npy(sandbox.path("e.npy")).unwrap();
    let cells: Vec<f32> = rows[1..]
        .iter()
        .flat_map(|row| &row[1..])
        .map(|cell| cell.parse().unwrap())
        .collect();
    assert_eq!(
        (array.sizes().unwrap(), array.to_vec().unwrap()),
        (&[200, 8][..], cells)
    );
}

#[test]
fn convert_writes_the_format_that_the_extension_names() {
    let sandbox = users();
    let starts = [
        ("g.graphml", "<?xml"),
        ("g.npz", "PK"),
        ("g.csv", "source,target\n"),
        ("g.tsv", "source\t"),
    ];
    for (name, start) in starts.into_iter().chain([("g.sinew", ""), ("g.txt", "#")]) {
        sandbox.ok(&format!("convert {USERS} -o {name}"));
        assert!(sandbox.bytes(name).starts_with(start.as_bytes()), "{name}");
        assert_has(
            &sandbox.json(&format!("info {name}")),
            json!({ "nodes": 200, "edges": 1600 }),
        );
    }
    assert_eq!(
        sandbox.json("info g.sinew"),
        sandbox.json(&format!("info {USERS}"))
    );
    sandbox.fails("convert edges.csv -o g.xlsx", 1, &["g.xlsx", ".graphml"]);
}

#[test]
fn a_file_of_the_wrong_kind_is_named_as_such() {
    let sandbox = trained();
    sandbox.fails(
        "predict edges.csv model.sinew",
        1,
        &["edges.csv", "name the model first"],
    );
    sandbox.fails("run model.sinew edges.csv", 1, &["sinew predict"]);
    sandbox.fails("predict gcn.onnx edges.csv", 1, &["sinew run"]);
    sandbox.fails("train model.sinew", 1, &["model.sinew", "Model"]);
}

#[test]
fn every_command_takes_json_quiet_and_threads_and_its_help_shows_an_example() {
    for command in COMMANDS {
        let help = Sandbox::new().ok(&format!("{command} --help")).stdout;
        assert_holds(&help, &["--json", "--quiet", "--threads <N>"]);
        assert_holds(
            help.split_once("\nExample").unwrap().1,
            &[&format!("sinew {command} ")],
        );
    }
    assert_holds(&Sandbox::new().ok("--help").stdout, &["sinew train karate"]);
}

#[test]
fn shell_completions_can_be_printed() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_holds(
            &Sandbox::new().ok(&format!("completions {shell}")).stdout,
            &["predict", "no-baselines"],
        );
    }
}

#[test]
fn info_shows_both_ends_of_a_wide_table() {
    let row = |id: &str, cell: &str, class: &str| {
        format!("{id}{} {class}\n", format!(" {cell}").repeat(98))
    };
    let sandbox = Sandbox::with(&[
        ("e.txt", "a b\n"),
        ("n.txt", &(row("a", "0", "cat") + &row("b", "1", "dog"))),
    ]);
    assert_holds(
        &sandbox.ok("info e.txt --nodes n.txt").stdout,
        &["84 more columns", "cat, dog", "--numeric 2..99"],
    );
}
