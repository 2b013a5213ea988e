//! The format of a file whose extension does not say it.

use sinew_formats::Format;

use super::*;

fn detect(name: &str, text: &str) -> Result<Format> {
    Format::detect(Files::new(&[(name, text)]).path(name))
}

#[test]
fn a_format_is_known_by_how_its_file_starts() {
    for (text, format) in [
        (documents::GRAPHML, Format::GraphMl),
        ("\u{feff}<!-- note -->\n<graphml/>", Format::GraphMl),
        (documents::SYMMETRIC, Format::MatrixMarket),
        (documents::NODE_LINK, Format::NodeLink),
        (documents::TREES, Format::Trees),
        ("( (S (, ,) (N a)))", Format::Trees),
        ("(2 1,000)", Format::Trees),
    ] {
        assert_eq!(detect("g.txt", text).unwrap(), format, "{text}");
    }
}

#[test]
fn an_edge_list_may_have_ids_that_are_other_formats_keywords() {
    for text in [
        "graph theory\n",
        "creator work\n",
        "<a> <b>\n",
        "*a *b\n",
        "{a} {b}\n",
        "strict rule\n",
        "c p\np c\n",
    ] {
        assert_eq!(detect("g.net", text).unwrap(), Format::EdgeList, "{text}");
    }
}

#[test]
fn a_format_that_could_pass_for_an_edge_list_is_refused_by_name() {
    for (text, name) in [
        ("# note\ngraph\n[\nnode [ id 0 ]\n]", "GML"),
        ("Creator \"igraph\"\nVersion 1\ngraph\n[\n]", "GML"),
        ("% note\r\n*vertices 2\r\n*Arcs\r\n1 2", "Pajek"),
        ("<gexf><graph/></gexf>", "GEXF"),
        ("strict digraph {\na -> b\n}", "DOT"),
        ("graph G {\na -- b\n}", "DOT"),
        ("<!DOCTYPE html>\n<html></html>", "web page"),
        ("<?xml version=\"1.0\"?>\n<graph/>", "XML"),
        ("c roads\np sp 2 1\na 1 2 5", "DIMACS"),
        (
            "#make.py\n# GMT Mon Jan  1 00:00:00 2024\n# \n0 1 2\n1 2",
            "adjacency list",
        ),
        ("(0, 1)\n(1, 2)", "Python tuples"),
        ("((0, 0), (0, 1))", "Python tuples"),
        ("('New York', 'Rome')", "Python tuples"),
    ] {
        assert_mentions(&refusal("g.txt", text), &[name]);
    }
}

#[test]
fn a_packed_file_is_to_be_unpacked() {
    assert_mentions(&refusal("g.tar.gz", gzip(b"a b")), &[".tar", "unpack"]);
}
