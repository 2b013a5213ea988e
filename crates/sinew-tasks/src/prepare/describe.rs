//! What a data set holds.

use std::collections::{HashMap, HashSet};

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::Result;
use sinew_table::internal::{holds_dates, seems_to_hold_times};
use sinew_table::{ColumnKind, DataColumn, Role};

use super::roles::{Roles, table};
use super::{Preparation, Target, labels};
use crate::names::{Level, Part};
use crate::record::record;

record! {
    /// The structure and the columns of a data set, beyond the sizes that it knows itself.
    pub struct Description {
        /// The edges from a node to itself.
        num_self_loops: usize,
        /// The listed edges that repeat an earlier one: merged if the graph is undirected, else kept.
        num_duplicates: usize,
        /// The nodes with no neighbour but themselves.
        num_isolated: usize,
        /// The connected components, whatever the direction of edges.
        num_components: usize,
        /// The ends of edges at a node, arriving or leaving.
        degrees: DegreeSummary => &DegreeSummary,
        /// The columns of the nodes, the edges and, if there are several, the graphs.
        columns: Vec<ColumnSummary> => &[ColumnSummary],
        /// The name of the label, if there is one.
        label: Option<String> => Option<&str>,
        /// The classes, as [`Model::classes`](crate::Model::classes) orders them; none if the label is a quantity.
        classes: Vec<String> => &[String],
        /// The number of rows in each class.
        class_sizes: Vec<usize> => &[usize],
        /// Of the edges between two different nodes that both have a class, the share where it is the same.
        homophily: Option<f64>,
        /// What the user should know, as sentences.
        warnings: Vec<String> => &[String],
    }
}

record! {
    /// A summary of the nodes' degrees; all 0 without nodes.
    pub struct DegreeSummary {
        /// The least.
        min: usize,
        /// The median.
        median: f64,
        /// The mean.
        mean: f64,
        /// The greatest.
        max: usize,
    }
}

record! {
    /// What one column holds, and what it might be for.
    pub struct ColumnSummary {
        /// Its name.
        name: String => &str,
        /// Its table: [`Level::Link`] is that of the edges.
        level: Level,
        /// What each row holds.
        kind: ColumnKind,
        /// The features of a block; otherwise 1.
        width: usize,
        /// The blank cells.
        num_blanks: usize,
        /// The different values; `None` for a block.
        num_distinct: Option<usize>,
        /// The least and the greatest, if its cells are numbers.
        range: Option<(f64, f64)>,
        /// Whether its cells are dates. Their range is then in days since 1970.
        holds_dates: bool,
        /// The role in force.
        role: Option<Role>,
        /// For a column with no role, the one that its name and cells suggest. Ids and free text get none.
        suggested: Option<Role>,
        /// Its first three different values.
        examples: Vec<String> => &[String],
    }
}

/// Describes a data set as it would be trained on with these roles. It takes a few passes over edges and cells.
///
/// # Errors
/// If `roles` names a column that does not exist, or gives one two roles.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Roles, describe};
/// let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// let description = describe(&club, &Roles::new())?;
/// assert_eq!((description.num_components(), description.degrees().max()), (1, 17));
/// assert_eq!(description.homophily(), Some(67.0 / 78.0));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn describe(data: &GraphData, roles: &Roles) -> Result<Description> {
    let data = &data.with_everything()?;
    let index = data.index();
    // Classes and homophily are those of one label, so several have none.
    let label = match roles.find_labels(data)? {
        Some((level, labels)) if labels.len() == 1 => Some((level, labels[0])),
        _ => None,
    };
    let mut degrees = vec![0; data.num_nodes()];
    let mut has_neighbour = vec![false; data.num_nodes()];
    for (a, b) in index.edges() {
        for node in [a, b] {
            degrees[node] += 1;
            has_neighbour[node] |= a != b;
        }
    }
    let parallel = if data.is_directed() {
        data.num_edges() - index.without_parallel_edges()?.index().num_edges()
    } else {
        0
    };
    let mut description = Description {
        num_self_loops: index.edges().filter(|(a, b)| a == b).count(),
        num_duplicates: data.num_merged_edges() + parallel,
        num_isolated: has_neighbour.iter().filter(|&&has| !has).count(),
        num_components: index
            .connected_components()?
            .iter()
            .max()
            .map_or(0, |last| last + 1),
        degrees: DegreeSummary::of(degrees),
        columns: summaries(data, roles)?,
        label: label.map(|(_, label)| label.name().to_owned()),
        classes: Vec::new(),
        class_sizes: Vec::new(),
        homophily: None,
        warnings: Vec::new(),
    };
    if let Some((level, label)) = label.filter(|(_, label)| !labels::has_fraction(label)) {
        description.add_classes(data, level, label)?;
    }
    Ok(description)
}

impl Description {
    fn add_classes(&mut self, data: &GraphData, level: Level, label: &DataColumn) -> Result<()> {
        let name = label.name();
        let mut classes = labels::classes(label)?;
        if labels::check_are_no_quantities(label, &classes).is_err() {
            self.warnings.push(format!(
                "the label {name:?} may be a quantity, so training needs to be told the task: regress or classify"
            ));
            return Ok(());
        }
        super::placeholders::remove_placeholder(label, &mut classes)?;
        let truth = Target::Classes(classes.clone().into()).truth(&[label])?;
        let mut counts = vec![0; classes.len()];
        truth
            .iter()
            .filter(|class| !class.is_nan())
            .for_each(|&class| counts[class as usize] += 1);
        if labels::nearly_all_different(classes.len(), counts.iter().sum()) {
            self.warnings.push(format!(
                "the labels in {name:?} are nearly all different; a quantity needs the task regress"
            ));
            return Ok(());
        }
        self.classes = classes;
        self.class_sizes = counts;
        if level == Level::Node {
            self.homophily = homophily(data, &truth);
        }
        Ok(())
    }
}

/// Of the edges between two different labelled nodes, the share that stay within a class.
fn homophily(data: &GraphData, truth: &[f64]) -> Option<f64> {
    let mut labelled = 0usize;
    let mut alike = 0usize;
    for (a, b) in data.index().edges() {
        if a != b && !truth[a].is_nan() && !truth[b].is_nan() {
            labelled += 1;
            alike += usize::from(truth[a] == truth[b]);
        }
    }
    (labelled > 0).then(|| alike as f64 / labelled as f64)
}

impl DegreeSummary {
    fn of(mut degrees: Vec<usize>) -> Self {
        degrees.sort_unstable();
        let (Some(&min), Some(&max), count) = (degrees.first(), degrees.last(), degrees.len())
        else {
            return Self {
                min: 0,
                median: 0.0,
                mean: 0.0,
                max: 0,
            };
        };
        let median = (degrees[(count - 1) / 2] + degrees[count / 2]) as f64 / 2.0;
        Self {
            min,
            median,
            mean: degrees.iter().sum::<usize>() as f64 / count as f64,
            max,
        }
    }
}

fn summaries(data: &GraphData, roles: &Roles) -> Result<Vec<ColumnSummary>> {
    let labels = roles.find_labels(data)?;
    let labelled = labels.as_ref().map(|&(level, _)| level);
    let columns = roles.columns(data, labels)?;
    let in_use = columns
        .in_use()
        .chain(columns.edge_features.iter().copied());
    let in_use: HashMap<_, _> = in_use
        .map(|(column, role)| (std::ptr::from_ref(column), role))
        .collect();
    let mut summaries = Vec::new();
    for level in [Level::Node, Level::Link]
        .into_iter()
        .chain((data.num_graphs() > 1).then_some(Level::Graph))
    {
        for column in table(data, level).columns() {
            let fixed = column.role().filter(|role| {
                matches!(role, Role::Id | Role::Weight | Role::NodeType | Role::Time)
            });
            summaries.push(summary(
                column,
                level,
                in_use.get(&std::ptr::from_ref(column)).copied().or(fixed),
                labelled,
            )?);
        }
    }
    Ok(summaries)
}

/// `labelled` is the level of the label, if there is one.
fn summary(
    column: &DataColumn,
    level: Level,
    role: Option<Role>,
    labelled: Option<Level>,
) -> Result<ColumnSummary> {
    let mut summary = ColumnSummary {
        name: column.name().to_owned(),
        level,
        kind: column.kind(),
        width: column.width(),
        num_blanks: 0,
        num_distinct: None,
        range: None,
        holds_dates: false,
        role,
        suggested: None,
        examples: Vec::new(),
    };
    if matches!(column.kind(), ColumnKind::Dense | ColumnKind::Sparse) {
        for row in 0..column.num_rows() {
            summary.num_blanks += column
                .entries(row)?
                .filter(|(_, value)| value.is_nan())
                .count();
        }
        summary.suggested = (role.is_none() && level == Level::Node).then_some(Role::Numeric);
        return Ok(summary);
    }
    let mut seen = HashSet::new();
    for (cell, label) in column.texts()?.zip(column.labels()?) {
        // `NA` is a fine name for a node or a category.
        if cell.is_empty()
            || (label.is_none() && !matches!(role, Some(Role::Id | Role::Categorical)))
        {
            summary.num_blanks += 1;
        } else if seen.insert(cell.clone()) && seen.len() <= 3 {
            summary.examples.push(cell.into());
        }
    }
    summary.num_distinct = Some(seen.len());
    let numbers = column
        .numbers()
        .or_else(|_| quantities_but_booleans(column))
        .unwrap_or_default()
        .into_iter()
        .filter(|number| !number.is_nan());
    summary.range = numbers
        .map(|number| (number, number))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    summary.holds_dates = summary.range.is_some() && holds_dates(column)?;
    if role.is_none() && seen.len() > 1 {
        let parts: Option<Vec<Part>> = seen.iter().map(|cell| cell.parse().ok()).collect();
        let is_split = parts.is_some_and(|parts| parts.contains(&Part::Train));
        summary.suggested = column
            .role()
            .or_else(|| suggest(&summary, column, is_split, labelled));
    }
    Ok(summary)
}

/// Dates, money and the like as numbers. `yes` and `no` are numbers too, but say more as words.
fn quantities_but_booleans(column: &DataColumn) -> Result<Vec<f64>> {
    let numbers = column.quantities()?;
    let is_boolean = numbers
        .iter()
        .all(|&number| number == 0.0 || number == 1.0 || number.is_nan());
    Ok(if is_boolean { Vec::new() } else { numbers })
}

/// A role that training would accept for the column.
fn suggest(
    summary: &ColumnSummary,
    column: &DataColumn,
    is_split: bool,
    labelled: Option<Level>,
) -> Option<Role> {
    /// This few different numbers may run without a gap by chance.
    const MIN_ROW_NUMBERS: usize = 11;
    const LABEL_NAMES: [&str; 4] = ["label", "class", "target", "y"];

    let name = summary.name.to_lowercase();
    let distinct = summary.num_distinct?;
    let filled = column.num_rows() - summary.num_blanks;
    let is_named_as_id = name.rsplit(['_', ' ', '-', '.']).next() == Some("id");
    let has_no_gap = summary
        .range
        .is_some_and(|(low, high)| high - low + 1.0 == filled as f64);
    let numbers_rows = has_no_gap && distinct == filled && filled >= MIN_ROW_NUMBERS;
    match summary.level {
        _ if is_named_as_id || numbers_rows => None,
        // Labels of nodes would need times of nodes too.
        Level::Link if summary.range.is_some() && seems_to_hold_times(column) => {
            (summary.num_blanks == 0 && matches!(labelled, None | Some(Level::Edge)))
                .then_some(Role::Time)
        }
        Level::Link if labelled != Some(Level::Edge) => {
            (summary.num_blanks == 0 && column.numbers().is_ok()).then_some(Role::Weight)
        }
        _ if is_split => Some(Role::Split),
        // Gephi calls a node's name its label. If such a column is a label after all, it must not become a feature.
        _ if LABEL_NAMES.contains(&name.as_str()) => {
            let target = Target::of(column, None, Preparation::CURRENT).ok()?;
            (target.classes().len() < filled).then_some(Role::Label)
        }
        Level::Graph => None,
        _ if summary.range.is_some() => Some(Role::Numeric),
        _ => (!labels::nearly_all_different(distinct, filled)).then_some(Role::Categorical),
    }
}
