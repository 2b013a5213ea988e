//! Describing a data set.

use sinew::database::format_time;
use sinew::io::{GraphData, Role};
use sinew::tasks::{ColumnSummary, Description};

use super::number::{MAX_EXACT_FLOAT, count, counted, measure, whole_or_brief};
use super::{Facts, Grid, Spelling, escape, list, names, shorten};

const MAX_COLUMNS: usize = 40;
const SECONDS_PER_DAY: i64 = 86_400;
const SHOWN_AT_EACH_END: usize = 8;

/// Such as `34 nodes, 78 undirected edges`.
pub fn size(data: &GraphData) -> String {
    let edge = if data.is_directed() {
        "directed edge"
    } else {
        "undirected edge"
    };
    let size = format!(
        "{}, {}",
        counted(data.num_nodes(), "node"),
        counted(data.num_edges_across_ranks(), edge)
    );
    match data.num_graphs() {
        1 => size,
        graphs => format!(
            "{}, {size}",
            counted(graphs, if data.is_trees() { "tree" } else { "graph" })
        ),
    }
}

pub fn summary(data: &GraphData, description: &Description, spelling: &dyn Spelling) -> String {
    let mut text = format!(
        "{}\n{}",
        facts(data, description, spelling),
        columns(description.columns())
    );
    if let Some(options) = suggested_options(description.columns(), spelling) {
        text += &format!(
            "\nA column is used only if it has a role. Those marked ? are guesses:\n  {}\n",
            escape(&options)
        );
    }
    text
}

fn facts(data: &GraphData, description: &Description, spelling: &dyn Spelling) -> Facts {
    let mut facts = Facts::default();
    facts.add("Size", size(data));
    let loops = description.num_self_loops();
    let duplicates = description.num_duplicates();
    let merged = if duplicates > 0 && !data.is_directed() {
        " (merged)"
    } else {
        ""
    };
    facts.add(
        "Edges",
        format!(
            "{}, {}{merged}",
            counted(loops, "self-loop"),
            counted(duplicates, "duplicate")
        ),
    );
    let degree = description.degrees();
    let min = count(degree.min());
    let max = count(degree.max());
    facts.add(
        "Degree",
        format!(
            "{min} to {max}, median {}, mean {:.1}",
            degree.median(),
            degree.mean()
        ),
    );
    let isolated = counted(description.num_isolated(), "isolated node");
    facts.add(
        "Components",
        format!("{}, with {isolated}", count(description.num_components())),
    );
    let label = spelling.option("label", None);
    let advice = format!("none; name the column to predict with {label}");
    facts.add("Label", description.label().unwrap_or(&advice));
    if !description.classes().is_empty() {
        let classes = description.classes().iter().zip(description.class_sizes());
        facts.add(
            "Classes",
            list(classes.map(|(name, rows)| format!("{} ({})", shorten(name, 30), count(*rows)))),
        );
    }
    if let Some(share) = description.homophily() {
        facts.add(
            "Homophily",
            format!(
                "{} of the edges between labelled nodes stay within a class",
                measure(share)
            ),
        );
    }
    facts
}

fn columns(columns: &[ColumnSummary]) -> Grid {
    let row = |column: &ColumnSummary| {
        let guess = column
            .suggested()
            .map(|role| format!("{}?", names::role(role)));
        let role = column
            .role()
            .map(|role| names::role(role).to_owned())
            .or(guess)
            .unwrap_or_default();
        vec![
            shorten(column.name(), 30).into(),
            names::table(column.level()).into(),
            role,
            content(column),
        ]
    };
    let mut rows: Vec<_> = columns.iter().map(row).collect();
    if rows.len() > MAX_COLUMNS {
        // In a wide table the label is often last.
        let hidden = SHOWN_AT_EACH_END..rows.len() - SHOWN_AT_EACH_END;
        let gap = format!(
            "{}, which the JSON form lists",
            counted(hidden.len(), "more column")
        );
        rows.splice(
            hidden,
            [vec!["…".into(), String::new(), String::new(), gap]],
        );
    }
    Grid::new(["Column", "Table", "Role", "Holds"], 4, rows)
}

fn content(column: &ColumnSummary) -> String {
    let held = match (column.num_distinct(), column.range()) {
        (None, _) => counted(
            column.width(),
            &format!("{} feature", names::content(column)),
        ),
        (Some(0), _) => return "nothing".into(),
        (Some(distinct), Some((min, max))) if column.holds_dates() => {
            let date = |days: f64| format_time(days.floor() as i64 * SECONDS_PER_DAY);
            format!(
                "{} from {} to {}",
                counted(distinct, "date"),
                date(min),
                date(max)
            )
        }
        (Some(distinct), Some(range)) => numbers(column, distinct, range),
        (Some(distinct), None) => examples(column, distinct, "text", 16),
    };
    match column.num_blanks() {
        0 => held,
        blanks => format!("{held}; {} blank", count(blanks)),
    }
}

/// The range of a column of numbers, or some of its cells where the range would hide how they differ.
fn numbers(column: &ColumnSummary, distinct: usize, (min, max): (f64, f64)) -> String {
    let is_digits = |cell: &String| {
        cell.trim_start_matches('-')
            .bytes()
            .all(|it| it.is_ascii_digit())
    };
    // The range is in floats, which have lost the last digits of such ids.
    let has_long_integers =
        min.abs().max(max.abs()) >= MAX_EXACT_FLOAT && column.examples().iter().all(is_digits);
    let [from, to] = [min, max].map(whole_or_brief);
    if has_long_integers || (distinct > 1 && from == to) {
        examples(column, distinct, "number", 24)
    } else if distinct == 1 {
        format!("only {from}")
    } else {
        format!("{} from {from} to {to}", counted(distinct, "number"))
    }
}

/// Such as `5 texts: a, b, c, …`, with each cell cut to `width` characters.
fn examples(column: &ColumnSummary, distinct: usize, noun: &str, width: usize) -> String {
    let cells = column.examples();
    let shown = list(cells.iter().map(|cell| shorten(cell, width).into()));
    let more = if distinct > cells.len() { ", …" } else { "" };
    format!("{}: {shown}{more}", counted(distinct, noun))
}

/// The options that give columns their suggested roles, ready to paste.
fn suggested_options(columns: &[ColumnSummary], spelling: &dyn Spelling) -> Option<String> {
    let mut options = Vec::new();
    for role in [
        Role::Label,
        Role::Split,
        Role::Time,
        Role::Weight,
        Role::Numeric,
        Role::Categorical,
    ] {
        let fits = |column: &ColumnSummary| column.suggested() == Some(role);
        let runs = columns
            .chunk_by(|a, b| fits(a) == fits(b) && a.level() == b.level())
            .filter(|run| fits(&run[0]));
        let items: Vec<_> = match role {
            Role::Numeric | Role::Categorical => runs.flat_map(abbreviate).collect(),
            _ => runs.take(1).map(|run| run[0].name().to_owned()).collect(),
        };
        if !items.is_empty() {
            options.push(spelling.columns(names::role(role), &items));
        }
    }
    (!options.is_empty()).then(|| options.join(spelling.separator()))
}

/// The names of neighbouring columns, as a range if they are many.
fn abbreviate(run: &[ColumnSummary]) -> Vec<String> {
    let is_plain = |column: &ColumnSummary| !column.name().contains([',', '.']);
    match run {
        [first, _, _, _, .., last] if is_plain(first) && is_plain(last) => {
            vec![format!("{}..{}", first.name(), last.name())]
        }
        _ => run.iter().map(|column| column.name().to_owned()).collect(),
    }
}
