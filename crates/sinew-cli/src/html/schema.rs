//! A picture of a database: a box for each table, and an arrow for each foreign key.

use sinew::database::{Database, DatabaseTable};

use super::chart::{BLUE, GREY, css};
use super::escape;
use super::figures::figure;
use crate::text::number::counted;
use crate::text::shorten;

/// More boxes could not be told apart, so those farthest from the entity are left out.
const MAX_TABLES: usize = 40;
const MAX_NAME: usize = 24;
const BOX: (usize, usize) = (190, 58);
/// From one box to the next, across and down.
const STEP: (usize, usize) = (270, 76);
/// The room beside the boxes, for arrows within a column.
const MARGIN: usize = 40;

/// The entity is on the left, and each column is one key further from it.
pub fn picture(database: &Database, entity: usize) -> String {
    let tables = database.tables();
    let columns = columns(tables, entity);
    let rows = columns.iter().map(Vec::len).max().unwrap_or(1);
    let mut corners = vec![None; tables.len()];
    for (across, column) in columns.iter().enumerate() {
        let top = (rows - column.len()) * STEP.1 / 2 + 2;
        for (down, &table) in column.iter().enumerate() {
            corners[table] = Some((2 + across * STEP.0, top + down * STEP.1));
        }
    }

    let mut shapes = String::new();
    for (table, corner) in tables.iter().zip(&corners) {
        for key in table.references() {
            if let Some((from, to)) = corner.zip(corners[key.target()]) {
                shapes += &arrow(from, to, &format!("{}.{}", table.name(), key.column()));
            }
        }
    }
    for (position, (table, corner)) in tables.iter().zip(&corners).enumerate() {
        shapes.extend(corner.map(|corner| table_box(table, corner, position == entity)));
    }
    let width = (columns.len() - 1) * STEP.0 + BOX.0 + MARGIN;
    let height = (rows - 1) * STEP.1 + BOX.1 + 4;
    let grey = css(GREY);
    let svg = format!(
        "<svg class=\"schema\" role=\"img\" viewBox=\"0 0 {width} {height}\" style=\"max-width:{width}px\">\
        <marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"6\" markerHeight=\"6\" orient=\"auto\">\
        <path d=\"M0 0L8 4L0 8z\" fill=\"{grey}\"/></marker>\n{shapes}</svg>"
    );
    let mut remark = "An arrow leads from a foreign key to the table that it refers to. The blue table is predicted.".to_owned();
    if tables.len() > MAX_TABLES {
        remark += &format!(
            " The {MAX_TABLES} nearest of {} are shown.",
            counted(tables.len(), "table")
        );
    }
    figure("Schema", &remark, &svg)
}

/// The tables by their distance from the entity. Those that no key joins to it come last.
fn columns(tables: &[DatabaseTable], entity: usize) -> Vec<Vec<usize>> {
    let refers = |from: usize, to| tables[from].references().iter().any(|it| it.target() == to);
    let mut columns = vec![vec![entity]];
    let mut left = Vec::from_iter((0..tables.len()).filter(|&table| table != entity));
    let mut room = MAX_TABLES - 1;
    while !left.is_empty() && room > 0 {
        let last = &columns[columns.len() - 1];
        let is_next = |&table: &usize| {
            last.iter()
                .any(|&it| refers(it, table) || refers(table, it))
        };
        let (mut next, mut rest): (Vec<_>, Vec<_>) = left.into_iter().partition(is_next);
        if next.is_empty() {
            std::mem::swap(&mut next, &mut rest);
        }
        next.truncate(room);
        room -= next.len();
        columns.push(next);
        left = rest;
    }
    columns
}

/// A curve between the facing sides of two boxes, given their top left corners.
fn arrow(from: (usize, usize), to: (usize, usize), key: &str) -> String {
    let right = |corner: (usize, usize)| corner.0 + BOX.0;
    let middle = |corner: (usize, usize)| corner.1 + BOX.1 / 2;
    let (start, end, bend) = match from.0.cmp(&to.0) {
        std::cmp::Ordering::Less => (right(from), to.0, right(from).midpoint(to.0)),
        std::cmp::Ordering::Greater => (from.0, right(to), from.0.midpoint(right(to))),
        std::cmp::Ordering::Equal => (right(from), right(to), right(from) + MARGIN),
    };
    // A table that refers to itself gets a loop.
    let apart = if from == to { BOX.1 / 4 } else { 0 };
    let y0 = middle(from) - apart;
    let y1 = middle(to) + apart;
    format!(
        "<path d=\"M{start} {y0}C{bend} {y0} {bend} {y1} {end} {y1}\" fill=\"none\" stroke=\"{}\" stroke-width=\"1.5\" marker-end=\"url(#tip)\"><title>{}</title></path>\n",
        css(GREY),
        escape(key)
    )
}

fn table_box(table: &DatabaseTable, (x, y): (usize, usize), is_entity: bool) -> String {
    let stroke = css(if is_entity { BLUE } else { GREY });
    let time = table.time().map_or("no time".into(), |it| {
        format!("at {}", shorten(it, MAX_NAME))
    });
    let lines = [
        ("name", shorten(table.name(), MAX_NAME).into_owned()),
        ("note", counted(table.num_rows(), "row")),
        ("note", time),
    ];
    let (width, height) = BOX;
    let mut shapes = format!(
        "<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"6\" fill=\"#fff\" stroke=\"{stroke}\" stroke-width=\"2\"/>"
    );
    for (line, (class, text)) in (1..).zip(lines) {
        let x = x + 10;
        let y = y + 2 + 16 * line;
        shapes += &format!(
            "<text class=\"{class}\" x=\"{x}\" y=\"{y}\">{}</text>",
            escape(&text)
        );
    }
    shapes + "\n"
}
