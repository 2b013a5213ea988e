//! Small data sets whose answers are known.

use std::collections::BTreeSet;

use sinew::Tensor;
use sinew::graph::Graph;

use crate::sandbox::Sandbox;

/// The files of [`users`].
pub const USERS: &str = "edges.csv --nodes users.csv";
/// A short training, for tests that do not ask how good the model is.
pub const QUICK: &str = "--effort quick --epochs 3 --hidden 8 --no-baselines";

/// A fixed stream of numbers below `bound`.
pub fn dice(seed: u64) -> impl FnMut(usize) -> usize {
    let mut state = seed;
    move |bound| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    }
}

/// A header, and a line for each number below `count`.
pub fn table(header: &str, count: usize, row: impl FnMut(usize) -> String) -> String {
    [header.to_owned()]
        .into_iter()
        .chain((0..count).map(row))
        .map(|line| line + "\n")
        .collect()
}

/// Distinct undirected edges between nodes that are equal modulo `groups`.
pub fn edges(nodes: usize, count: usize, groups: usize) -> Vec<(usize, usize)> {
    let mut roll = dice(1);
    let mut edges = BTreeSet::new();
    while edges.len() < count {
        let a = roll(nodes);
        let b = roll(nodes);
        if a < b && a % groups == b % groups {
            edges.insert((a, b));
        }
    }
    edges.into_iter().collect()
}

pub fn edge_file(edges: &[(usize, usize)]) -> String {
    table("from,to", edges.len(), |at| {
        format!("u{},u{}", edges[at].0, edges[at].1)
    })
}

/// 200 users, with edges only between those alike in `churned`. `age` hints at that label, and `spend` is 1,000
/// plus twice the age. `plan` is noise.
pub fn users() -> Sandbox {
    let mut roll = dice(2);
    let users = table("user,churned,age,spend,plan,part", 200, |at| {
        let churned = ["no", "yes"][at % 2];
        let age = 20 + roll(30) + 8 * (at % 2);
        let part = ["train", "train", "valid", "test"][at / 50];
        format!(
            "u{at},{churned},{age},{}.5,{},{part}",
            1000 + 2 * age,
            ["free", "pro", "team"][roll(3)]
        )
    });
    Sandbox::with(&[
        ("edges.csv", &edge_file(&edges(200, 1600, 2))),
        ("users.csv", &users),
    ])
}

/// [`users`], with a briefly trained `model.sinew` that predicts `churned`.
pub fn trained() -> Sandbox {
    let sandbox = users();
    sandbox.ok(&format!(
        "train {USERS} --label churned --numeric age --categorical plan {QUICK} -o model.sinew"
    ));
    sandbox
}

/// Rewrites the cells of `users.csv` below its header. `edit` gets the user's number.
pub fn edit_users(sandbox: &Sandbox, mut edit: impl FnMut(usize, &mut Vec<String>)) {
    let text = sandbox.read("users.csv");
    let lines: Vec<_> = text.lines().collect();
    let edited = table(lines[0], lines.len() - 1, |at| {
        let mut cells = lines[at + 1].split(',').map(String::from).collect();
        edit(at, &mut cells);
        cells.join(",")
    });
    sandbox.write("users.csv", edited);
}

/// The files of a TU data set `SHAPES`: 40 graphs of 4 nodes, by turns paths of class -1 and rings of class 1.
pub fn shapes() -> [(&'static str, String); 3] {
    let mut edges = String::new();
    let mut graphs = String::new();
    let mut labels = String::new();
    for graph in 0..40 {
        for at in 0..3 + graph % 2 {
            let a = 4 * graph + 1 + at;
            let b = 4 * graph + 1 + (at + 1) % 4;
            edges += &format!("{a}, {b}\n{b}, {a}\n");
        }
        graphs += &format!("{}\n", graph + 1).repeat(4);
        labels += ["-1\n", "1\n"][graph % 2];
    }
    [
        ("SHAPES/SHAPES_A.txt", edges),
        ("SHAPES/SHAPES_graph_indicator.txt", graphs),
        ("SHAPES/SHAPES_graph_labels.txt", labels),
    ]
}

pub fn with_shapes() -> Sandbox {
    let sandbox = Sandbox::new();
    shapes()
        .iter()
        .for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

/// A folder `reviews` of 12 training, 4 validation and 6 test trees.
pub fn with_trees() -> Sandbox {
    let pair = "(1 (1 good) (0 film))\n(0 (0 bad) (0 film))\n";
    let [train, dev, test] = [6, 2, 3].map(|pairs| pair.repeat(pairs));
    Sandbox::with(&[
        ("reviews/train.txt", &train),
        ("reviews/dev.txt", &dev),
        ("reviews/test.txt", &test),
    ])
}

/// Saves a `Graph` of 3 nodes and 2 edges as `graph.sinew`. Its nodes have a field `h`, 4 wide.
pub fn add_saved_graph(sandbox: &Sandbox) {
    let mut graph = Graph::from_edges(3, [0, 1], [1, 2]).unwrap();
    graph
        .set_node_field("h", Tensor::new([[0.5f32; 4]; 3]).unwrap())
        .unwrap();
    sinew::io::save(sandbox.path("graph.sinew"), &graph).unwrap();
}
