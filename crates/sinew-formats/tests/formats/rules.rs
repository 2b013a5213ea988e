//! The rules that settle the header, the id column and the node types, and what they refuse to guess.

use sinew_formats::{Format, WriteOptions, read_pairs, write_graphs};
use sinew_table::UnlistedNodes;

use super::*;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| line(at) + "\n").collect()
}

/// A name without digits for each number.
fn word(number: usize) -> String {
    let letter = |at: usize| char::from(b'a' + (at % 26) as u8);
    format!("z{}{}", letter(number / 26), letter(number))
}

fn with_nodes(edges: &str, nodes: &str, options: ReadOptions) -> Result<GraphData> {
    let files = Files::new(&[("e.csv", edges), ("n.csv", nodes)]);
    files.read("e.csv", options.nodes(files.path("n.csv")))
}

#[track_caller]
fn assert_asks(result: Result<GraphData>, option: &str) {
    let error = result.unwrap_err();
    assert!(
        error
            .remedies()
            .iter()
            .any(|remedy| remedy.option() == option),
        "{error}"
    );
}

#[test]
fn the_cells_show_a_header_whatever_the_extension() {
    let cases = [
        ("e.txt", "wer wen\n1 2\n", "1>2"),
        ("e.txt", "source target\nann bo\n", "ann>bo"),
        ("e.txt", "wer wen Dauer\nann bo 1.5\n", "ann>bo"),
        ("e.txt", "# from to\nann bo\n", "ann>bo"),
        ("e.csv", "Kunde,Freund\nann,bo\n", "ann>bo"),
        ("e.csv", "0,1,2\n0,7,0.5\n", "0>7"),
        (
            "e.txt",
            "\"from\" \"to\"\n\"1\" \"a\" \"b\"\n\"2\" \"b\" \"c\"\n",
            "a>b b>c",
        ),
        ("e.csv", "Calls,March\nfrom,to\na,b\n", "a>b"),
        ("e.csv", "from,to\na,b\nfrom,to\nb,c\n", "a>b b>c"),
    ];
    for (name, text, expected) in cases {
        assert_eq!(edges(&read(name, text)), expected, "{text}");
    }
}

#[test]
fn the_cells_show_that_a_first_row_is_an_edge() {
    let cases = [
        ("ann,bo\nbo,cy\n", "ann>bo bo>cy"),
        ("u9,u4\nu2,u3\n", "u9>u4 u2>u3"),
        ("ann,bo,1.5\ncy,di,2\n", "ann>bo cy>di"),
        ("0,1\n0,7\n", "0>1 0>7"),
        ("hub,u1\nu1,u2\n", "hub>u1 u1>u2"),
    ];
    for (text, expected) in cases {
        assert_eq!(edges(&read("e.csv", text)), expected, "{text}");
    }
    let listed = with_nodes(
        "ann,bo\ncy,di\n",
        "name\nann\nbo\ncy\ndi\n",
        ReadOptions::new(),
    );
    assert_eq!(edges(&listed.unwrap()), "ann>bo cy>di");
}

#[test]
fn a_first_row_like_any_other_is_a_header_only_if_such_an_edge_would_be_rare() {
    let ring = lines(300, |at| format!("{},{}", word(at), word((at + 1) % 300)));
    let data = read("e.csv", format!("wer,wen\n{ring}"));
    assert_eq!(data.num_edges(), 300);
    assert_mentions(&data.warnings()[0], &["\"wer\"", "header"]);

    let couples = lines(300, |at| format!("{},{}", word(2 * at), word(2 * at + 1)));
    for text in [
        couples,
        format!("wer,wen\n{ring}wen,zaa\n"),
        "a,b\nb,c\n".into(),
    ] {
        assert_mentions(
            &refusal("e.csv", text),
            &["line 1", "edge_header = true", "edge_header = false"],
        );
    }
}

#[test]
fn zero_and_one_start_a_sorted_list_only_if_its_numbers_follow_the_graph() {
    let list = |first: usize, targets: fn(usize) -> [usize; 3]| {
        let edges = |at| {
            targets(at)
                .map(|target| format!("{at},{target}"))
                .join("\n")
        };
        lines(40, |at| edges(first + at))
    };
    let scattered = |at| [50 + at * 7 % 13, 70 + at * 5 % 11, 90 + at % 7];
    let near = |at| [at + 1, at + 2, at + 3];
    for below in [list(0, scattered), list(1, near), list(0, near)] {
        assert_mentions(
            &refusal("e.csv", format!("0,1\n{below}")),
            &["edge_header = true"],
        );
    }
    let ring = list(0, |at| [at + 1, 50 + at, 100 + at]);
    let tree = list(0, |at| [3 * at + 1, 3 * at + 2, 3 * at + 3]);
    for text in [list(0, near), ring, tree] {
        assert_eq!(read("e.csv", text).num_edges(), 120);
    }
}

#[test]
fn zero_and_one_may_be_a_header_if_every_other_edge_has_its_reverse() {
    let path = lines(30, |at| format!("{0},{1}\n{1},{0}", at + 1, at + 2));
    let error = refusal("e.csv", format!("0,1\n{path}"));
    assert_mentions(&error, &["edge_header = true"]);
    assert_eq!(read("e.csv", format!("0,1\n1,0\n{path}")).num_edges(), 31);
}

#[test]
fn a_line_that_may_be_a_comment_or_a_tag_is_asked_about() {
    let files = Files::new(&[("e.txt", "ann bo\n#rust cy\n")]);
    assert_mentions(
        &files.refusal("e.txt", ReadOptions::new()),
        &["line 2", "comments = false"],
    );
    let with = |comments| {
        edges(
            &files
                .read("e.txt", ReadOptions::new().comments(comments))
                .unwrap(),
        )
    };
    assert_eq!([with(true), with(false)], ["ann>bo", "ann>bo #rust>cy"]);
    assert_eq!(edges(&read("e.txt", "1 2\n#3 4\n#no more\n")), "1>2");
}

#[test]
fn rows_that_are_not_edges_are_refused() {
    let cases = [
        ("e.txt", "1 2 3 4\n2 3\n3 4 1\n", "lists of neighbours"),
        ("e.txt", "New York Oslo\nOslo Bonn\n", "names with spaces"),
        ("e.txt", "5 4\n0 1\n1 2\n2 3\n3 4\n", "5 nodes and 4 edges"),
        (
            "e.csv",
            "call,from,to\n1,7,8\n2,8,9\nTotal,15,17\n",
            "Total",
        ),
        ("e.csv", "from,to\n1.23457E+17,5\n", "lost its last digits"),
    ];
    for (name, text, cause) in cases {
        assert_mentions(&refusal(name, text), &[cause]);
    }
}

#[test]
fn the_whole_table_can_overrule_the_ends_that_its_first_rows_suggest() {
    let text = lines(600, |at| {
        format!(
            "{}\t{}\t{}",
            word(at),
            ["is", "has"][at % 2],
            word((at + 300) % 600)
        )
    });
    let data = read("e.txt", text);
    assert_eq!(
        (data.num_nodes(), texts(data.edges(), "2")[1].as_str()),
        (600, "has")
    );
}

#[test]
fn row_numbers_are_not_taken_for_the_ids_of_nodes() {
    let ids = |nodes| {
        let data = with_nodes("from,to\n0,1\n1,2\n", nodes, ReadOptions::new())?;
        Ok(data.node_ids().texts()?.collect::<Vec<_>>().join(" "))
    };
    for nodes in [
        ",id,age\n0,2,7\n1,0,8\n2,1,9\n",
        "age,ID\n7,2\n8,0\n9,1\n",
        "id,age\n2.0,7\n0.0,8\n1.0,9\n",
    ] {
        assert_eq!(ids(nodes).unwrap(), "2 0 1", "{nodes}");
    }
    assert_eq!(ids(",age\n0,7\n1,8\n2,9\n").unwrap(), "0 1 2");
    for nodes in [",rank\n0,2\n1,0\n2,1\n", "rank,id\n0,2\n1,0\n2,1\n"] {
        let error: sinew_storage::Error = ids(nodes).unwrap_err();
        assert_eq!(error.remedies().len(), 2, "{error}");
    }
}

#[test]
fn unlisted_nodes_can_be_added_or_dropped() {
    let read = |action| {
        with_nodes(
            "from,to\na,b\nb,c\n",
            "id,age\nb,1\na,2\n",
            ReadOptions::new().unlisted(action),
        )
        .unwrap()
    };
    let added = read(UnlistedNodes::Add);
    assert_eq!(edges(&added), "a>b b>c");
    assert_eq!(texts(added.nodes(), "age"), ["1", "2", ""]);
    assert_eq!(edges(&read(UnlistedNodes::Drop)), "a>b");
}

#[test]
fn a_footer_is_no_node_and_a_doubtful_one_is_refused() {
    let rows = lines(12, |at| format!("u{at},{}", at + 1));
    let read = |footer| {
        with_nodes(
            "from,to\nu0,u11\n",
            &format!("id,spend\n{rows}{footer}"),
            ReadOptions::new(),
        )
    };
    for footer in [
        "Max,12\nMean,6.5\n",
        "Source: our own books,\n",
        "Total (12),78\n",
    ] {
        assert_eq!(read(footer).unwrap().num_nodes(), 12, "{footer}");
    }
    assert_eq!(read("Max,12\n").unwrap().num_nodes(), 13);
    for (footer, line) in [("Yhteensä,78\n", 14), ("Total,78\nu12,1\n", 15)] {
        assert_eq!(read(footer).unwrap_err().line(), Some(line));
    }
}

#[test]
fn a_summary_above_or_between_the_nodes_is_refused() {
    let read = |rows: String| {
        let edges = format!("from,to\nu0,u1\n{},{}\n", word(0), word(1));
        let options = ReadOptions::new().unlisted(UnlistedNodes::Drop);
        with_nodes(&edges, &format!("id,spend\n{rows}"), options)
    };
    let codes = |first| lines(12, |at| format!("u{},2", first + at));
    let names = lines(12, |at| format!("{},2", word(at)));
    let cases = [
        (format!("{}Subtotal,24\n{}", codes(0), codes(12)), 14),
        (format!("{}Overall average,2\n", codes(0)), 14),
        (format!("Total,24\n{names}"), 2),
    ];
    for (rows, line) in cases {
        assert_eq!(read(rows).unwrap_err().line(), Some(line));
    }
    assert_eq!(read(format!("Total,5\n{names}")).unwrap().num_nodes(), 13);
}

#[test]
fn ids_that_are_compared_across_the_ends_are_one_set_under_any_names() {
    let pairs = |skips_loops: bool| {
        let all = (0..900).map(|at| (at / 30, at % 30));
        let kept = all.filter(|(a, b)| a != b || !skips_loops);
        let rows: Vec<_> = kept.map(|(a, b)| format!("{a},{b}")).collect();
        format!("student_id,tutor_id\n{}", rows.join("\n"))
    };
    assert_eq!(read("e.csv", pairs(true)).num_nodes(), 30);
    assert_mentions(&refusal("e.csv", pairs(false)), &["node_types"]);
}

#[test]
fn a_square_of_fractions_or_booleans_is_a_matrix_under_a_header_too() {
    let header = Vec::from_iter((0..12).map(|at| at.to_string())).join(",") + "\n";
    for [no, yes] in [["0.0", "2.5"], ["False", "True"]] {
        let entry = |a: usize, b: usize| if a.abs_diff(b) == 1 { yes } else { no };
        let rows = lines(12, |a| {
            Vec::from_iter((0..12).map(|b| entry(a, b))).join(",")
        });
        for text in [format!("{header}{rows}"), rows] {
            assert_mentions(&refusal("m.csv", &text), &["format = matrix"]);
            let data = read_with("m.csv", text, ReadOptions::new().format(Format::Matrix));
            assert_eq!((data.num_nodes(), data.num_edges()), (12, 11));
        }
    }
}

#[test]
fn two_numberings_are_asked_about_and_one_is_not() {
    let ratings = lines(900, |at| format!("{} {}", 1 + at % 30, 1 + at * 7 % 97));
    assert_mentions(
        &refusal("u.data", &ratings),
        &["node_types = source,target"],
    );
    let tree = lines(200, |at| format!("{} {}", at / 2, at + 1));
    for text in [
        tree,
        format!("% asym\n{ratings}"),
        "user_id,friend_id\n1,2\n2,3\n".into(),
    ] {
        assert!(read("e.txt", text).node_types().is_none());
    }
    let trained = ReadOptions::new().prefer_ends("user", "item");
    assert_eq!(
        read_with("e.csv", "user,item\n1,1\n", trained).num_nodes(),
        1
    );
}

#[test]
fn a_node_table_describes_one_of_two_types_or_says_which_in_each_row() {
    let read = |nodes| {
        with_nodes(
            "user,film\n1,1\n2,1\n",
            nodes,
            ReadOptions::new().node_types(["user", "film"]),
        )
    };
    let summary = |nodes| {
        let data = read(nodes).unwrap();
        let types = texts(data.nodes(), "node_type").join(" ");
        (
            types,
            texts(data.nodes(), "age").join(" "),
            Vec::from_iter(data.index().edges()),
        )
    };
    assert_eq!(
        summary("film_id,age\n2,8\n1,9\n"),
        (
            "film film user user".into(),
            "8 9  ".into(),
            vec![(2, 1), (3, 1)]
        )
    );
    assert_eq!(
        summary("id,kind,age\n1,Film,9\n1,User,5\n2,User,6\n"),
        (
            "film user user".into(),
            "9 5 6".into(),
            vec![(1, 0), (2, 0)]
        )
    );
    assert_mentions(
        read("id,age\n1,5\n2,6\n").unwrap_err().message(),
        &["which it describes"],
    );
    assert_asks(read("user,age\n1,5\n"), "unlisted");
}

#[test]
fn two_node_types_survive_writing_and_pairs_find_their_own_side() {
    let files = Files::new(&[("e.csv", "user,film\n1,1\n2,1\n"), ("p.txt", "2 1\n1 1\n")]);
    let data = files
        .read("e.csv", ReadOptions::new().node_types(["user", "film"]))
        .unwrap();
    for name in ["g.sinew", "g.txt"] {
        write_graphs(files.path(name), &data, &WriteOptions::new()).unwrap();
        assert_eq!(
            files.read(name, ReadOptions::new()).unwrap().index(),
            data.index()
        );
    }
    assert!(write_graphs(files.path("g.graphml"), &data, &WriteOptions::new()).is_err());
    let pairs = read_pairs(files.path("p.txt"), &data, &ReadOptions::new()).unwrap();
    assert!(pairs.index().edges().eq([(1, 2), (0, 2)]));
}

#[test]
fn merged_edges_count_their_events_but_not_their_mirror_images() {
    let counts = |text, options| {
        read_with("e.txt", text, options)
            .edge_counts()
            .map(<[u32]>::to_vec)
    };
    assert_eq!(
        counts("a b\nb a\na b\nb c", ReadOptions::new()),
        Some(vec![3, 1])
    );
    assert_eq!(counts("a b\nb a\nc c", ReadOptions::new()), None);
    assert_eq!(
        counts("a b x\nb a y\na b x", ReadOptions::new().relation("3")),
        Some(vec![2, 1])
    );
    let kept = |text| {
        edges(&read_with(
            "e.txt",
            text,
            ReadOptions::new().keep_repeats(true),
        ))
    };
    assert_eq!(
        [kept("a b 1\nb a 1"), kept("a b 1\nb a 2"), kept("a b\na b")],
        ["a>b", "a>b b>a", "a>b a>b"]
    );
}

#[test]
fn matrices_are_refused_as_edge_lists_and_read_as_matrices() {
    let cases = [
        ("0 2 0\n2 0 0.5\n0 0.5 0\n", "0>1 1>2", false),
        (",a,b,c\na,0,3,4\nb,5,0,0\nc,0,0,0\n", "a>b a>c b>a", true),
        (",0,1,2\n0,0,3,4\n1,5,0,0\n2,0,0,0\n", "0>1 0>2 1>0", true),
        ("a,b,c\n0,1,0\n1,0,1\n0,1,0\n", "a>b b>c", false),
        (
            "1,0,0,0\n0,1,0,1\n0,0,1,0\n",
            "r0>c0 r1>c1 r1>c3 r2>c2",
            false,
        ),
    ];
    for (text, expected, is_directed) in cases {
        assert_mentions(&refusal("m.csv", text), &["format = matrix"]);
        let data = read_with("m.csv", text, ReadOptions::new().format(Format::Matrix));
        assert_eq!(
            (edges(&data).as_str(), data.is_directed()),
            (expected, is_directed)
        );
    }
    assert_eq!(
        edges(&read("e.txt", "1 2 5\n2 3 1\n3 1 2\n")),
        "1>2 2>3 3>1"
    );
}

#[test]
fn double_colons_inside_ids_set_nothing_apart() {
    assert_eq!(
        edges(&read("e.txt", "Gene::1\tDrug::2\n")),
        "Gene::1>Drug::2"
    );
    assert_eq!(
        edges(&read("e.txt", "2001::1 2001::2\n")),
        "2001::1>2001::2"
    );
}

#[test]
fn the_dictionaries_of_networkx_become_columns() {
    let data = read(
        "e.txt",
        "a b {'w': np.float64(1.5), 'note': \"x, 'y'\"}\nb c {}\nc d {'w': 2}\n",
    );
    assert_eq!(texts(data.edges(), "w"), ["1.5", "", "2"]);
    assert_eq!(texts(data.edges(), "note"), ["x, 'y'", "", ""]);
}

#[test]
fn every_file_that_was_read_is_listed() {
    let files = Files::new(&[("e.txt", "a b"), ("n.csv", "id\na\nb"), ("f.json", "{}")]);
    let options = ReadOptions::new()
        .nodes(files.path("n.csv"))
        .sparse(files.path("f.json"));
    let mut listed = files.read("e.txt", options).unwrap().files().to_vec();
    listed.sort();
    assert_eq!(
        listed,
        ["e.txt", "f.json", "n.csv"].map(|name| files.path(name))
    );
}

#[test]
fn a_header_without_rows_is_an_empty_table_or_an_error_that_names_the_file() {
    const NAMES: [&str; 6] = ["id", "a", "from", "user_id", "item_id", "date"];
    for number in 0..216 {
        let header = [1, 6, 36].map(|unit| NAMES[number / unit % 6]).join(",") + ",x\n";
        let as_edges = Files::new(&[("e.csv", &header)]).read("e.csv", ReadOptions::new());
        let as_nodes = with_nodes("source,target\n", &header, ReadOptions::new());
        for result in [as_edges, as_nodes] {
            match result {
                // Names that are no header are a single edge or node.
                Ok(data) => assert!(data.num_nodes() <= 2, "{header}"),
                Err(error) => assert!(error.file().is_some(), "{header}: {error}"),
            }
        }
    }
    let files = Files::new(&[("e.csv", "id,a,from,x\n")]);
    assert_asks(files.read("e.csv", ReadOptions::new()), "ends");
}
