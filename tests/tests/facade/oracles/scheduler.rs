//! DGL's scripts of graph changes and message passing, compared after every step.

use serde::Deserialize;
use serde_json::Value;
use sinew::graph::{All, Apply, Field, Frame, Graph, Initializer, Message, Pairs, Reduce};
use sinew::io::{load_from, save_to};
use sinew::{DType, Result, Tensor};
use sinew_tests::oracle::{Case, cases};

/// One output of a function.
#[derive(Clone, Deserialize)]
struct Call {
    #[serde(rename = "fn")]
    function: String,
    #[serde(rename = "in")]
    inputs: Vec<String>,
    #[serde(rename = "out")]
    output: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Builtins,
    /// Reduce closures are ragged wherever the order of messages does not matter.
    Closures,
    DenseClosures,
}

fn parse<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

fn message(calls: &Value, style: Style) -> Message {
    let part = |Call {
                    function,
                    inputs,
                    output,
                }: Call| {
        let p = inputs[0].clone();
        let q = inputs[inputs.len() - 1].clone();
        match (style, &*function) {
            (Style::Builtins, "copy_src") => Message::copy_src(&p, &output),
            (Style::Builtins, "copy_edge") => Message::copy_edge(&p, &output),
            (Style::Builtins, "src_times_edge") => {
                Message::mul(Field::src(&p), Field::edge(&q), &output)
            }
            (Style::Builtins, "src_plus_dst") => {
                Message::add(Field::src(&p), Field::dst(&q), &output)
            }
            (Style::Builtins, "src_minus_dst") => {
                Message::sub(Field::src(&p), Field::dst(&q), &output)
            }
            _ => Message::new(move |edges| {
                let value = match &*function {
                    "copy_src" => edges.src(&p),
                    "copy_edge" => edges.edge(&p),
                    "src_times_edge" => edges.src(&p)? * edges.edge(&q)?,
                    "src_plus_dst" => edges.src(&p)? + edges.dst(&q)?,
                    "src_minus_dst" => edges.src(&p)? - edges.dst(&q)?,
                    "src_concat_edge" => Tensor::concat(&[edges.src(&p)?, edges.edge(&q)?], 1),
                    other => panic!("unknown message {other}"),
                };
                Ok([(output.clone(), value?)])
            }),
        }
    };
    parse::<Vec<Call>>(calls)
        .into_iter()
        .map(part)
        .reduce(Message::and)
        .unwrap()
}

fn reduce(step: &Value, style: Style) -> Reduce {
    let part = |Call {
                    function,
                    inputs,
                    output,
                }: Call| match (style, &*function) {
        (Style::Builtins, "sum") => Reduce::sum(&inputs[0], &output),
        (Style::Builtins, "max") => Reduce::max(&inputs[0], &output),
        (Style::DenseClosures, _) | (_, "ranked_sum") => Reduce::by_degree(move |mail| {
            let messages = mail.messages(&inputs[0])?;
            let ranks = || {
                (Tensor::arange(mail.degree())? + 1)?
                    .convert(DType::F32)?
                    .unsqueeze(1)
            };
            let value = match &*function {
                "sum" => messages.sum(1),
                "max" => messages.max(1),
                "self_plus_sum" => mail.node(&inputs[1])? + messages.sum(1),
                "ranked_sum" => (messages * ranks())?.sum(1),
                other => panic!("unknown reduce {other}"),
            };
            Ok([(output.clone(), value?)])
        }),
        _ => Reduce::new(move |mail| {
            let value = match &*function {
                "sum" => mail.sum(&inputs[0]),
                "max" => mail.max(&inputs[0]),
                "self_plus_sum" => mail.node(&inputs[1])? + mail.sum(&inputs[0]),
                other => panic!("unknown reduce {other}"),
            };
            Ok([(output.clone(), value?)])
        }),
    };
    let reduce = parse::<Vec<Call>>(&step["reduce"])
        .into_iter()
        .map(part)
        .reduce(Reduce::and)
        .unwrap();
    if step["apply"][0].is_null() {
        reduce
    } else {
        reduce.then(apply(&step["apply"]))
    }
}

fn apply(calls: &Value) -> Apply {
    let calls: Vec<Call> = parse(calls);
    Apply::new(move |nodes| {
        let output = |Call {
                          function,
                          inputs,
                          output,
                      }: &Call| {
            let value = match &**function {
                "double" => nodes.get(&inputs[0])? * 2,
                "increment" => nodes.get(&inputs[0])? + 1,
                "add" => nodes.get(&inputs[0])? + nodes.get(&inputs[1]),
                other => panic!("unknown apply {other}"),
            };
            Ok((output.clone(), value?))
        };
        calls.iter().map(output).collect::<Result<Vec<_>>>()
    })
}

fn ids(list: &Value) -> Vec<usize> {
    parse(list)
}

/// Evaluates `$call` with `$selection` standing for what the script's `$json` selects.
macro_rules! with {
    ($selection:ident = $json:expr, $call:expr $(, $pairs:ident)?) => {
        match &$json {
            Value::String(_) => { let $selection = All; $call }
            $(pairs @ Value::Object(_) => { let $selection = $pairs(ids(&pairs["src"]), ids(&pairs["dst"])); $call })?
            list => { let $selection = ids(list); $call }
        }
    };
}

fn take_step(g: &mut Graph, case: &Case, step: &Value, style: Style) -> Result<()> {
    let names = step["data"].as_object().into_iter().flatten();
    let data: Vec<_> = names
        .map(|(field, name)| (field, case.tensor(name.as_str().unwrap())))
        .collect();
    let field = step["field"].as_str();
    let on_nodes = step["target"] == "node";
    let send = || message(&step["message"], style);
    let receive = || reduce(step, style);
    match step["step"].as_str().unwrap() {
        "add_nodes" if data.is_empty() => _ = g.add_nodes(parse(&step["count"]))?,
        "add_nodes" => _ = g.add_nodes_with(data)?,
        "add_edges" => _ = g.add_edges_with(ids(&step["src"]), ids(&step["dst"]), data)?,
        "set_nodes" => with!(nodes = step["nodes"], g.write_nodes(nodes, data))?,
        "set_edges" => with!(edges = step["edges"], g.write_edges(edges, data), Pairs)?,
        "remove_field" if on_nodes => _ = g.remove_node_field(field.unwrap())?,
        "remove_field" => _ = g.remove_edge_field(field.unwrap())?,
        "set_initializer" => {
            let initializer = Initializer::constant(parse::<f32>(&step["value"]));
            if on_nodes {
                g.set_node_initializer(field, initializer)
            } else {
                g.set_edge_initializer(field, initializer)
            }
        }
        "send" => with!(edges = step["edges"], g.send(edges, send()), Pairs)?,
        "recv" => with!(nodes = step["nodes"], g.recv(nodes, receive()))?,
        "send_and_recv" => with!(
            edges = step["edges"],
            g.send_and_recv(edges, send(), receive()),
            Pairs
        )?,
        "pull" => with!(nodes = step["nodes"], g.pull(nodes, send(), receive()))?,
        "push" => with!(nodes = step["nodes"], g.push(nodes, send(), receive()))?,
        "update_all" => g.update_all(send(), receive())?,
        "apply_nodes" => with!(
            nodes = step["nodes"],
            g.apply_nodes(nodes, apply(&step["apply"]))
        )?,
        "apply_edges" => with!(
            edges = step["edges"],
            g.apply_edges(edges, message(&step["apply"], style)),
            Pairs
        )?,
        "clear" => g.clear(),
        other => panic!("unknown step {other}"),
    }
    Ok(())
}

fn check_frame(case: &Case, frame: &Frame, expected: &Value) {
    let expected = expected.as_object().unwrap();
    assert_eq!(
        frame.num_columns(),
        expected.len(),
        "{}: {frame:?} against {expected:?}",
        case.json["name"]
    );
    for (field, name) in expected {
        case.check(name.as_str().unwrap(), &frame.get(field).unwrap());
    }
}

fn run_scripts(style: Style, reload: bool) {
    let cases = cases("scheduler");
    assert_eq!(cases.len(), 64);
    for case in &cases {
        let mut g = Graph::new();
        for (number, step) in case.json["steps"].as_array().unwrap().iter().enumerate() {
            let outcome = take_step(&mut g, case, step, style);
            outcome.unwrap_or_else(|error| panic!("{}, step {number}: {error}", case.json["name"]));
            if reload {
                let mut file = Vec::new();
                save_to(&mut file, &g).unwrap();
                g = load_from(&file[..]).unwrap();
            }
            let after = &step["after"];
            assert_eq!(
                [g.num_nodes(), g.num_edges()],
                ["num_nodes", "num_edges"].map(|key| parse::<usize>(&after[key]))
            );
            check_frame(case, g.node_frame(), &after["node"]);
            check_frame(case, g.edge_frame(), &after["edge"]);
            let mut pending = vec![false; g.num_edges()];
            g.pending_edges()
                .iter()
                .for_each(|edge| pending[edge] = true);
            case.check(
                after["pending"].as_str().unwrap(),
                &Tensor::new(pending).unwrap(),
            );
        }
    }
}

#[test]
fn scripts_pass_with_builtins() {
    run_scripts(Style::Builtins, false);
}

#[test]
fn scripts_pass_with_closures_only() {
    run_scripts(Style::Closures, false);
    run_scripts(Style::DenseClosures, false);
}

#[test]
fn scripts_pass_with_the_graph_saved_and_loaded_between_steps() {
    run_scripts(Style::Builtins, true);
    run_scripts(Style::Closures, true);
}
