//! The report: one page with no scripts and no outside files.

mod chart;
mod figures;
mod schema;
mod two_classes;

use sinew::Result;
use sinew::tasks::{Model, Report};

use crate::text::training::Summary;
use crate::text::{self, Facts, Grid, Spelling};

const STYLE: &str = include_str!("html/style.css");

pub fn page(
    summary: &Summary,
    model: &Model,
    report: &Report,
    warnings: &[String],
    spelling: &dyn Spelling,
) -> Result<String> {
    let name = escape(&summary.name);
    let verdict = report.comparison().zip(summary.verdict.split_first()).map(
        |(comparison, (finding, detail))| {
            let finding = escape(finding);
            let detail = escape(&detail.join(" "));
            format!(
                "<p class=\"verdict {}\"><b>{finding}</b> {detail}</p>",
                comparison.verdict()
            )
        },
    );
    let verdict = verdict.unwrap_or_default();
    let facts = facts(&summary.facts);
    let figures = figures::all(summary, model, report)?.concat();
    let warnings: String = warnings
        .iter()
        .map(|it| format!("<p class=\"warning\">{}</p>\n", escape(it)))
        .collect();
    let version = env!("CARGO_PKG_VERSION");
    let options = escape(&text::model::options(report.settings(), spelling));
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Sinew: {name}</title>
<style>
{STYLE}</style>
</head>
<body>
<h1>{name}</h1>
{verdict}
{facts}
{warnings}<main>
{figures}</main>
<footer>Sinew {version} · <code>{options}</code></footer>
</body>
</html>
"#
    ))
}

/// Makes text safe in an element or a quoted attribute.
fn escape(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
        ('\'', "&#39;"),
    ];
    entities
        .iter()
        .fold(text::escape(text).into_owned(), |text, (mark, entity)| {
            text.replace(*mark, entity)
        })
}

fn facts(facts: &Facts) -> String {
    let items = facts
        .0
        .iter()
        .map(|(name, fact)| format!("<dt>{name}</dt><dd>{}</dd>\n", escape(fact)));
    format!("<dl>\n{}</dl>", items.collect::<String>())
}

fn table(grid: &Grid) -> String {
    let rows = grid.rows.iter().enumerate().map(|(at, row)| {
        let tag = if at == 0 { "th" } else { "td" };
        let cell = |(column, cell): (usize, &String)| {
            let class = if column < grid.words {
                " class=\"words\""
            } else {
                ""
            };
            format!("<{tag}{class}>{}</{tag}>", escape(cell))
        };
        let cells: String = row.iter().enumerate().map(cell).collect();
        format!("<tr>{cells}</tr>\n")
    });
    format!(
        "<table class=\"scores\">\n{}</table>",
        rows.collect::<String>()
    )
}
