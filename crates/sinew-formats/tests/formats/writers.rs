//! What is written reads back.

use sinew_formats::{WriteOptions, write_graphs};
use sinew_table::ColumnKind;

use super::*;

fn converted(data: &GraphData, name: &str, options: ReadOptions) -> (GraphData, Vec<String>) {
    let files = Files::new::<&str>(&[]);
    let warnings = write_graphs(files.path(name), data, &WriteOptions::new()).unwrap();
    (files.read(name, options).unwrap(), warnings)
}

/// Every column of every table, by name.
fn contents(data: &GraphData) -> Vec<String> {
    let mut lines = vec![format!("{} {}", edges(data), data.is_directed())];
    for (level, table) in [
        ("node", data.nodes()),
        ("edge", data.edges()),
        ("graph", data.graphs()),
    ] {
        for column in table.columns() {
            let name = if column.role() == Some(Role::Id) {
                "id"
            } else {
                column.name()
            };
            lines.push(match column.kind() {
                ColumnKind::Dense | ColumnKind::Sparse => {
                    format!("{level} block {:?}", entries(table, column.name()))
                }
                _ => format!("{level} {name} {:?}", texts(table, column.name())),
            });
        }
    }
    lines.sort();
    lines
}

pub fn samples() -> [GraphData; 5] {
    [
        read("g.graphml", documents::GRAPHML),
        read("g.json", documents::NODE_LINK),
        read("t.txt", documents::TREES),
        Files::new(folders::TU)
            .read("", ReadOptions::new())
            .unwrap(),
        Files::new(folders::OGB)
            .read("", ReadOptions::new())
            .unwrap(),
    ]
}

#[test]
fn native_graphml_and_npz_keep_edges_ids_and_columns() {
    for data in samples() {
        for name in [
            "g.sinew",
            "g.sinew.gz",
            "g.graphml",
            "g.graphml.gz",
            "g.npz",
        ] {
            let (back, warnings) = converted(&data, name, ReadOptions::new());
            assert_eq!(
                (contents(&back), warnings),
                (contents(&data), vec![]),
                "{name}"
            );
        }
    }
}

#[test]
fn native_and_npz_keep_labels_splits_and_sparse_features() {
    let data = Files::new(&folders::planetoid())
        .read("", ReadOptions::new())
        .unwrap();
    for name in ["g.sinew", "g.npz"] {
        let back = converted(&data, name, ReadOptions::new()).0;
        assert_eq!(contents(&back), contents(&data));
        assert!(
            [Role::Label, Role::Split, Role::Numeric]
                .iter()
                .all(|&role| named(back.nodes(), role).len() == 1)
        );
    }
    assert_mentions(
        &converted(&data, "g.graphml", ReadOptions::new()).1[0],
        &["sparse"],
    );
}

#[test]
fn an_edge_list_keeps_awkward_ids() {
    let text = "s,t,w\n#a,\" b \",1.5\n\"c,\"\"d\",\"e\nf\",2\n(g),h;i j,3\n";
    let data = read_with("e.csv", text, ReadOptions::new().directed(true));
    for name in ["e.csv", "e.tsv", "e.txt", "e.txt.gz"] {
        let back = converted(&data, name, ReadOptions::new().weight("3")).0;
        assert_eq!(
            (edges(&back), back.weights().unwrap().numbers().unwrap()),
            (edges(&data), vec![1.5, 2.0, 3.0])
        );
        assert_eq!(back.is_directed(), name.contains("txt"));
    }
}

#[test]
fn an_edge_list_says_what_it_leaves_out_or_changes() {
    let warnings = converted(
        &read("g.graphml", documents::GRAPHML),
        "e.csv",
        ReadOptions::new(),
    )
    .1;
    assert_mentions(
        &warnings[0],
        &["nodes without edges", "columns of the nodes", "directed"],
    );
    let (back, warnings) = converted(&read("e.txt", "=1+1 -1"), "e.csv", ReadOptions::new());
    assert_eq!(edges(&back), "'=1+1>-1");
    assert_mentions(&warnings[0], &["raw"]);
}

#[test]
fn a_graph_without_edges_survives_every_format() {
    let data = read("e.csv", "from,to\n");
    for name in ["g.sinew", "g.graphml", "g.npz", "e.csv", "e.txt"] {
        let back = converted(&data, name, ReadOptions::new()).0;
        assert_eq!(
            (back.num_graphs(), back.num_nodes(), back.num_edges()),
            (1, 0, 0),
            "{name}"
        );
    }
}

#[test]
fn text_formats_refuse_a_nul_that_they_could_not_read_back() {
    let data = read("g.json", r#"{"nodes": [{"id": "\u0000"}], "links": []}"#);
    let files = Files::new::<&str>(&[]);
    for name in ["g.txt", "g.csv", "g.graphml"] {
        let error = write_graphs(files.path(name), &data, &WriteOptions::new()).unwrap_err();
        assert_mentions(error.message(), &["cannot hold"]);
    }
}

#[test]
fn an_unknown_extension_writes_nothing() {
    let files = Files::new::<&str>(&[]);
    let error = write_graphs(
        files.path("g.gexf"),
        &read("e.txt", "1 2"),
        &WriteOptions::new(),
    )
    .unwrap_err();
    assert_mentions(error.message(), &[".graphml"]);
    assert_eq!(files.path("").read_dir().unwrap().count(), 0);
}

/// Runs itself under a limit on the size of files. Past it a write fails, as on a full disk; or, unless the signal
/// is ignored, the process is killed in the middle of that write.
#[cfg(unix)]
#[test]
fn a_full_disk_or_a_kill_during_any_save_loses_nothing() {
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::process::Command;

    use sinew_formats::{write_npy, write_npz};
    use sinew_io::{save, write_safetensors};
    use sinew_storage::{ErrorKind, Rng};
    use sinew_table::DataColumn;
    use sinew_tensor::Tensor;

    if let Some(path) = std::env::var_os("SINEW_TEST_LIMITED_SAVE") {
        let path = Path::new(&path);
        let rng = &mut Rng::new(0);
        let tensor = Tensor::randn([4000], rng).unwrap();
        let ends =
            ["a", "b"].map(|name| DataColumn::from_numbers(name, (0..500).map(|_| rng.uniform())));
        let data =
            GraphData::from_tables(&Table::new(ends).unwrap(), None, &ReadOptions::new()).unwrap();
        let saved = match path.file_name().unwrap().to_str().unwrap() {
            "t.sinew" => save(path, &tensor),
            "t.safetensors" => write_safetensors(path, [("t", tensor)]),
            "t.npy" => write_npy(path, &tensor),
            "t.npz" => write_npz(path, [("t", tensor)]),
            _ => write_graphs(path, &data, &WriteOptions::new()).map(drop),
        };
        let error = saved.unwrap_err();
        return assert_eq!(
            (error.kind(), error.file()),
            (ErrorKind::Io, Some(path)),
            "{error}"
        );
    }
    let tensors = ["t.sinew", "t.safetensors", "t.npy", "t.npz"];
    for name in tensors
        .into_iter()
        .chain(["g.sinew", "g.graphml", "g.npz", "g.csv", "g.txt.gz"])
    {
        for (signal, is_killed) in [("trap '' XFSZ", false), ("ulimit -c 0", true)] {
            let files = Files::new(&[(name, "old")]);
            let child = Command::new("sh")
                .args([
                    "-c",
                    &format!(
                        r#"{signal}; ulimit -f 2; exec "$0" a_full_disk_or_a_kill --nocapture"#
                    ),
                ])
                .arg(std::env::current_exe().unwrap())
                .env("SINEW_TEST_LIMITED_SAVE", files.path(name))
                .output()
                .unwrap();
            let complaints = String::from_utf8_lossy(&child.stderr);
            assert_eq!(
                (child.status.signal().is_some(), &*complaints),
                (is_killed, ""),
                "{name}"
            );
            assert_eq!(
                std::fs::read_to_string(files.path(name)).unwrap(),
                "old",
                "{name}"
            );
            let left = std::fs::read_dir(files.path("")).unwrap().count();
            assert!(is_killed || (child.status.success() && left == 1), "{name}");
        }
    }
}
