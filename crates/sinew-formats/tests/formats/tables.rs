//! Edge lists, node tables and bags.

use sinew_formats::{Format, read_table};
use sinew_table::DataColumn;

use super::*;

fn joined(edges: &str, nodes: &str) -> (Files, ReadOptions) {
    let files = Files::new(&[("e.csv", edges), ("n.csv", nodes)]);
    let options = ReadOptions::new().nodes(files.path("n.csv"));
    (files, options)
}

#[test]
fn a_table_in_memory_stands_for_a_file_wherever_one_is_read() -> sinew_storage::Result<()> {
    let table = |columns: &[(&str, &[i64])]| {
        let column = |&(name, ids): &(&str, &[i64])| DataColumn::from_integers(name, ids.to_vec());
        sinew_table::Table::new(columns.iter().map(column))
    };
    let options = ReadOptions::new()
        .nodes("n")
        .with_table("e", table(&[("from", &[1, 2]), ("to", &[2, 3])])?)
        .with_table("n", table(&[("user", &[4, 3, 2, 1])])?)
        .with_table("p", table(&[("to", &[1]), ("from", &[4])])?);
    let data = read_graphs("e", &options)?;
    assert_eq!((edges(&data).as_str(), data.num_nodes()), ("1>2 2>3", 4));
    assert_eq!(
        edges(&sinew_formats::read_pairs("p", &data, &options)?),
        "4>1"
    );
    let ids = sinew_formats::read_ids("n", data.node_ids(), &options)?;
    assert_eq!(data.find_nodes(&ids)?, [0, 1, 2, 3]);
    assert!(data.files().is_empty());
    Ok(())
}

#[test]
fn node_ids_are_text_and_come_back_as_written() {
    let data = read(
        "e.txt",
        "007 7\n7.0 NA\nnan 12345678901234567890\n12345678901234567891 7\n",
    );
    assert_eq!(
        edges(&data),
        "007>7 7.0>NA nan>12345678901234567890 12345678901234567891>7"
    );
    assert_eq!(data.num_nodes(), 7);
}

#[test]
fn a_hash_starts_a_comment_only_at_the_start_of_a_line_and_never_below_a_header() {
    assert_eq!(
        edges(&read("e.txt", "# languages\nC# F#\n# rust go\nC #x\n")),
        "C#>F# C>#x"
    );
    assert_eq!(edges(&read("e.csv", "# tags\na,b\n#rust,C#\n")), "#rust>C#");
}

#[test]
fn only_a_spreadsheet_whose_first_row_is_not_numbers_has_a_header() {
    assert_eq!(edges(&read("e.csv", "1,2\n2,3\n")), "1>2 2>3");
    assert_eq!(edges(&read("e.csv", "1,2,friend\n2,3,foe\n")), "1>2 2>3");
    assert_eq!(edges(&read("e.TSV", "u\tv\nb\tc\n")), "b>c");
    assert_eq!(edges(&read("e.txt", "u v\nb c\n")), "u>v b>c");
    assert_eq!(
        edges(&read_with(
            "e.txt",
            "u v\nb c\n",
            ReadOptions::new().edge_header(true)
        )),
        "b>c"
    );
    assert_eq!(
        edges(&read_with(
            "e.csv",
            "u,v\nb,c\n",
            ReadOptions::new().edge_header(false)
        )),
        "u>v b>c"
    );
}

#[test]
fn tables_work_as_spreadsheets_and_windows_save_them() {
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let forms: [Vec<u8>; 15] = [
        ",Calls,,\n,from,to,w\n,Zoë A,bo,1.5\n,bo,cy,2\n".into(),
        "from,to,w\nZoë A,bo,1.5\nbo,cy,2\n".into(),
        "\u{feff}from,to,w\r\nZoë A,bo,1.5\r\nbo,cy,2".into(),
        utf16("\u{feff}from\tto\tw\r\nZoë A\tbo\t1,5\r\nbo\tcy\t2\r\n"),
        "from,to,w\rZoë A,bo,1.5\rbo,cy,2\r".into(),
        "from;to;w\nZoë A;bo;1,5\nbo;cy;2,0\n".into(),
        "sep=;\nfrom;to;w\nZoë A;bo;1,500\nbo;cy;2\n".into(),
        "from , to , w\n Zoë A , \"bo\" , 1.5 \nbo,cy,2\n".into(),
        "FROM,To,W\nZoë A,bo,\"1,5\"\nbo,cy,2\n".into(),
        "\n,,\nfrom,to,w\n\nZoë A,bo,1.5\n,,\n  \nbo,cy,2\n,,\n".into(),
        "from,to,w,,\nZoë A,bo,1.5,,\nbo,cy,2,,\n".into(),
        "Calls in March\nfrom,to,w\nZoë A,bo,1.5\nbo,cy,2\n".into(),
        "Calls,,\nMarch,,\n,,\nfrom,to,w\nZoë A,bo,1.5\nbo,cy,2\n".into(),
        "Calls, March\nExported, today\nfrom;to;w\nZoë A;bo;1,5\nbo;cy;2,0\n".into(),
        "Calls\nExported,2024-03-01\n\nfrom,to,w\nZoë A,bo,1.5\nbo,cy,2\n".into(),
    ];
    for form in forms {
        let data = read_with(
            "e.csv",
            &form,
            ReadOptions::new().ends("from", "to").weight("w"),
        );
        let found = (edges(&data), data.weights().unwrap().numbers().unwrap());
        assert_eq!(
            found,
            ("Zoë A>bo bo>cy".into(), vec![1.5, 2.0]),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn typed_edge_lists_may_mix_spaces_and_tabs() {
    for form in [
        "1 2\n2\t3\n",
        "  1\t\t2\n2\t3 \n",
        "1, 2\n2, 3",
        "1 2 0,5\n2 3 1,5",
        "% sym\n1 2\n2 3",
        "My small graph\n1 2\n2 3",
    ] {
        assert_eq!(edges(&read("e.txt", form)), "1>2 2>3", "{form:?}");
    }
    assert_eq!(
        edges(&read(
            "e.edgelist",
            "1 2 {'a': 1, 'b': 2}\n2 3 {'a': 0, 'b': 0}"
        )),
        "1>2 2>3"
    );
    assert_eq!(
        edges(&read("e.txt", "New York\tRome, Italy\nOslo\tBonn")),
        "New York>Rome, Italy Oslo>Bonn"
    );
    assert_eq!(edges(&read("e.csv.gz", gzip(b"a,b\n1,2\n"))), "1>2");
}

#[test]
fn a_table_may_start_in_a_later_column() {
    assert_eq!(edges(&read("e.csv", ";;from;to\n;;a;b\n")), "a>b");
    let stray = format!(",from,to\n{}x,a,b", ",a,b\n".repeat(300));
    assert_mentions(&refusal("e.csv", stray), &["line 302", "left of the table"]);
}

#[test]
fn a_skipped_title_is_reported() {
    assert_mentions(
        &read("e.csv", "Calls\na,b\n1,2\n").warnings()[0],
        &["line 1", r#""Calls""#],
    );
}

#[test]
fn a_bad_row_is_an_error_that_names_file_and_line() {
    assert_mentions(
        &refusal("e.csv", "a,b\r\n\r\n1,2\r\n3\r\n"),
        &["e.csv, line 4", "two ids"],
    );
    assert_mentions(&refusal("e.txt", "x\ny z\n"), &["line 1", "two ids"]);
    assert_mentions(
        &refusal("e.csv", "a,b\n1,2\n3,4,5\n"),
        &["line 3", "3 cells"],
    );
    assert_mentions(
        &refusal("e.csv", b"a,b\n1,2\nZo\xeb,4\n"),
        &["line 3", "UTF-8"],
    );
    assert_mentions(&refusal("e.csv", "a,b\n\"1,2\n3,4\n"), &["line 2", "quote"]);
    assert_mentions(
        &refusal("e.csv", format!("a,b\n{}", ",".repeat(1 << 17))),
        &["line 2", "131072 cells"],
    );
    assert_mentions(&refusal("e.csv", ""), &["no edges"]);
    assert_mentions(
        &refusal("e.txt.gz", &gzip(b"1 2\n3 4\n")[..15]),
        &["e.txt.gz", "cut short"],
    );
}

#[test]
fn undirected_edges_are_merged_with_their_mean_weight() {
    let text = "w,s,t\n1,a,b\n5,b,b\n2,b,a\n6,a,b\n";
    let options = || ReadOptions::new().ends("s", "3").weight("1");
    let merged = read_with("e.csv", text, options());
    assert_eq!(
        (edges(&merged), numbers(merged.edges(), "w")),
        ("a>b b>b".into(), vec![3.0, 5.0])
    );
    assert_eq!(
        (merged.num_merged_edges(), merged.is_directed()),
        (2, false)
    );
    assert_eq!(
        edges(&read_with("e.csv", text, options().directed(true))),
        "a>b b>b b>a a>b"
    );
    assert_eq!(
        read_with("e.csv", text, options().as_listed(true)).num_edges(),
        4
    );
}

#[test]
fn a_snap_header_declares_direction_and_the_option_overrides_it() {
    let text = "# Directed graph: x.txt\n# FromNodeId\tToNodeId\n1\t2\n2\t1\n";
    assert_eq!(edges(&read("e.txt", text)), "1>2 2>1");
    let undirected = read_with("e.txt", text, ReadOptions::new().directed(false));
    assert_eq!(
        (undirected.num_edges(), undirected.is_directed()),
        (1, false)
    );
}

#[test]
fn a_weight_must_be_a_number() {
    let files = Files::new(&[
        ("e.csv", "a,b,w,v,u\n1,2,1,1,\"1,250\"\n2,3,,x,1\n"),
        ("e.txt", "a b 1"),
    ]);
    let cause = |name, weight: &str| files.refusal(name, ReadOptions::new().weight(weight));
    assert_mentions(&cause("e.csv", "w"), &["line 3", "blank"]);
    assert_mentions(&cause("e.csv", "v"), &["line 3", r#"column "v""#, r#""x""#]);
    assert_mentions(&cause("e.csv", "u"), &["line 2", "decimal_comma"]);
    assert_mentions(&cause("e.txt", "w"), &["`weight`", "edge_header = true"]);
    let settled = files
        .read("e.csv", ReadOptions::new().weight("u").decimal_comma(true))
        .unwrap();
    assert_eq!(numbers(settled.edges(), "u"), [1.25, 1.0]);
}

#[test]
fn a_node_table_joins_by_id_and_keeps_nodes_without_edges() {
    let (files, options) = joined("s,t\n7,007\n", "age,ID\n1,lonely\n2,007\n3,7\n");
    let data = files.read("e.csv", options.id("id")).unwrap();
    assert_eq!(texts(data.nodes(), "2"), ["lonely", "007", "7"]);
    assert_eq!(
        (
            Vec::from_iter(&data.index().src()),
            Vec::from_iter(&data.index().dst())
        ),
        (vec![2], vec![1])
    );
    assert_eq!(
        data.find_nodes(&DataColumn::from_numbers("wanted", [7]))
            .unwrap(),
        [2]
    );
}

#[test]
fn preferred_columns_are_used_only_where_their_names_exist() {
    let read = |listed, nodes| {
        let (files, options) = joined(listed, nodes);
        let data = files
            .read("e.csv", options.prefer_ends("from", "to").prefer_id("2"))
            .unwrap();
        format!(
            "{} {:?} {}",
            edges(&data),
            data.end_names(),
            data.node_ids().name()
        )
    };
    assert_eq!(
        read("w,To,From\n1,b,a", "x,y,2\n,,a\n,,b"),
        r#"a>b Some(["From", "To"]) 2"#
    );
    assert_eq!(
        read("to,v\nb,a", "x,y\na,\nb,"),
        r#"b>a Some(["to", "v"]) x"#
    );
    assert_eq!(read("1,2", "x\n1\n2"), "1>2 None x");
}

#[test]
fn a_repeated_node_id_is_an_error_naming_both_lines() {
    let (files, options) = joined("s,t\na,b\n", "id\na\n\nb\na\n");
    assert_mentions(
        &files.refusal("e.csv", options),
        &["n.csv, line 5", "line 2", r#""a""#],
    );
}

#[test]
fn an_edge_to_a_node_that_the_table_lacks_is_an_error_naming_line_and_id() {
    let (files, options) = joined("s,t\na,b\n\nb,c\n", "id,x\na,1\nb,2\n");
    assert_mentions(
        &files.refusal("e.csv", options),
        &["e.csv, line 4", r#""c""#],
    );
    let (files, options) = joined("s,t\na,b\n", "a,red\nb,blue\n");
    assert_mentions(
        &files.refusal("e.csv", options.clone()),
        &["node_header = false"],
    );
    assert_eq!(
        files
            .read("e.csv", options.node_header(false))
            .unwrap()
            .num_nodes(),
        2
    );
}

#[test]
fn a_bad_cell_is_named_by_file_line_and_column_after_reading() {
    let (files, options) = joined("s,t\na,b\n", "id,note,age\na,\"two\nlines\",1\n\nb,,old\n");
    let error = files
        .read("e.csv", options)
        .unwrap()
        .nodes()
        .column("age")
        .unwrap()
        .numbers()
        .unwrap_err();
    assert_eq!(
        (error.file(), error.line()),
        (Some(&*files.path("n.csv")), Some(5))
    );
    assert_mentions(error.message(), &["age", "old"]);
}

#[test]
fn node_tables_may_have_one_column_an_unnamed_index_or_short_rows() {
    let table = |name, text: &str| {
        read_table(Files::new(&[(name, text)]).path(name), &ReadOptions::new()).unwrap()
    };
    assert_eq!(
        texts(&table("n.csv", "name\nAnn Lee\nBo Li\n"), "name"),
        ["Ann Lee", "Bo Li"]
    );
    assert_eq!(
        texts(&table("n.csv", ",label\na,x\nb,y\n"), "label"),
        ["x", "y"]
    );
    assert_eq!(
        texts(&table("n.csv", "#,label\n1,x\n2,y\n"), "#"),
        ["1", "2"]
    );
    assert_eq!(
        texts(&table("n.content", "31\t0\tA\n32\t1\tB\n"), "3"),
        ["A", "B"]
    );
    assert_eq!(texts(&table("n.txt", "id label\n1 A\n"), "label"), ["A"]);
    let short = table("n.csv", "id,label\na,x\nb\n");
    assert_eq!(texts(&short, "label"), ["x", ""]);
    assert_mentions(&short.warnings()[0], &["line 3"]);
}

#[test]
fn bags_are_the_same_from_json_and_from_rows() {
    let files = Files::new(&[
        ("e.txt", "a b\nb c"),
        ("list.json", r#"{"c": [10, 2, 10], "a": ["2"]}"#),
        (
            "object.json",
            r#"{"a": {"2": 1}, "c": {"10": 2.0, "2": 1}}"#,
        ),
        ("pairs.csv", "c,10\na,2\nc,2\nc,10"),
        ("values.csv", "node;feature;value\nc;10;2,0\na;2;1\nc;2;1"),
    ]);
    for name in ["list.json", "object.json", "pairs.csv", "values.csv"] {
        let data = files
            .read("e.txt", ReadOptions::new().sparse(files.path(name)))
            .unwrap();
        assert_eq!(
            entries(data.nodes(), "sparse"),
            [vec![(0, 1.0)], vec![], vec![(0, 1.0), (1, 2.0)]],
            "{name}"
        );
        let bags = data.nodes().column("sparse").unwrap();
        assert!(bags.feature_names().eq(["2", "10"]));
        assert_eq!(
            bags.to_tensor().unwrap().to_vec::<f32>().unwrap(),
            [1.0, 0.0, 0.0, 0.0, 1.0, 2.0]
        );
    }
}

#[test]
fn a_bag_of_an_unknown_node_is_reported() {
    let files = Files::new(&[
        ("e.txt", "a b"),
        ("n.csv", "id\na\nb"),
        ("f.json", "{\"a\": [1],\n\"z\": [2]}"),
    ]);
    let options = ReadOptions::new().sparse(files.path("f.json"));
    assert_mentions(
        &files.read("e.txt", options.clone()).unwrap().warnings()[0],
        &[r#""z""#],
    );
    assert_mentions(
        &files.refusal("e.txt", options.nodes(files.path("n.csv"))),
        &["f.json, line 2", r#""z""#],
    );
}

#[test]
fn the_format_option_overrides_the_extension() {
    assert_eq!(
        edges(&read_with(
            "e.json",
            "a b",
            ReadOptions::new().format(Format::EdgeList)
        )),
        "a>b"
    );
    assert!(
        Format::ALL
            .iter()
            .all(|format| format.name().to_uppercase().parse::<Format>().unwrap() == *format)
    );
    assert_mentions(
        &"gml".parse::<Format>().unwrap_err().to_string(),
        &["graphml", "mtx"],
    );
}

#[test]
fn tables_in_memory_make_many_graphs() {
    let column = |name: &str, cells: &str| DataColumn::from_texts(name, cells.split(' '));
    let listed = Table::new([column("s", "b a c"), column("t", "d c a")]).unwrap();
    let nodes = Table::new([column("id", "b a c d"), column("part", "y x x y")]).unwrap();
    let whole = GraphData::from_tables(&listed, Some(&nodes), &ReadOptions::new()).unwrap();
    let data = whole
        .clone()
        .into_graphs("part", &Table::new([column("name", "x z y")]).unwrap())
        .unwrap();
    assert_eq!(edges(&data), "a>c b>d");
    assert_eq!(
        [0, 1, 2].map(|graph| data.graph_nodes(graph).unwrap()),
        [0..2, 2..2, 2..4]
    );
    let cut = whole.into_graphs("id", &Table::new([column("name", "a b c d")]).unwrap());
    assert_mentions(cut.unwrap_err().message(), &["two different graphs"]);
}

#[test]
fn a_last_row_of_totals_is_no_node() {
    let nodes = |edges: &str, table: &str, options: ReadOptions| {
        let files = Files::new(&[("e.txt", edges), ("n.csv", table)]);
        let data = files
            .read("e.txt", options.nodes(files.path("n.csv")))
            .unwrap();
        (
            texts(data.nodes(), "id").join(" "),
            data.warnings().concat(),
        )
    };
    for total in ["Total,3", "TOTAL:,3", "\nGrand Total,", "Summe,3"] {
        let (ids, warning) = nodes(
            "a b",
            &format!("id,spend\na,1\nb,2\n{total}\n"),
            ReadOptions::new(),
        );
        assert_eq!(ids, "a b");
        assert_mentions(&warning, &["n.csv, line", "footer"]);
    }
    let (ids, warning) = nodes(
        "a b",
        "```csv\nid,spend\na,1\nb,2\n```\n",
        ReadOptions::new(),
    );
    assert_eq!(ids, "a b");
    assert_mentions(&warning, &["n.csv, line 5", "footer"]);
    let by_id = || ReadOptions::new().id("id");
    assert_eq!(
        nodes("a b", "name,id,spend\nAnn,a,1\nBo,b,2\nTotal,,3", by_id()).0,
        "a b"
    );
    assert_eq!(
        nodes("a b", "name,id\nEsso,a\nAral,b\nTotal,c", by_id()),
        ("a b c".into(), String::new())
    );
    assert_eq!(
        nodes("a Total", "id,spend\na,1\nTotal,1", by_id()),
        ("a Total".into(), String::new())
    );
    assert_eq!(
        nodes("a b", "id,spend\na,1\nTotal,1\nb,2", by_id()).0,
        "a Total b"
    );
}

#[test]
fn a_binary_file_and_an_extension_given_as_a_format_are_named_as_such() {
    assert_mentions(
        &refusal("g.dat", b"?\xa1\xb4\n\x96\0\0\0"),
        &["g.dat", "binary"],
    );
    assert_mentions(&refusal("e.txt", b"caf\xe9 b"), &["e.txt, line 1", "UTF-8"]);
    assert_mentions(
        "CSV".parse::<Format>().unwrap_err().message(),
        &["called edges"],
    );
}

#[test]
fn the_lines_of_a_quoted_cell_do_not_vote_for_another_separator() {
    for separator in ["\t", ";", "|"] {
        let text = "a_b_\"1, one\n2, two\n3, three\"\nb_c_x, y\n".replace('_', separator);
        assert_eq!(edges(&read("e.txt", text)), "a>b b>c");
    }
}
