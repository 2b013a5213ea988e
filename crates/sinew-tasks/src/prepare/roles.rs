//! Which column is the label, which are features, and which splits the rows.

use std::collections::HashMap;
use std::ptr;

use sinew_formats::GraphData;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, ErrorKind, Remedy, Result};
use sinew_table::{DataColumn, Role, Table};

use crate::names::Level;

/// The column that the reading option `sparse` adds to the nodes.
pub const BAGS: &str = "sparse";
/// That of the option `dense`.
pub const DENSE: &str = "dense";

/// What the columns of a data set are for. Whatever is not set is the format's own.
///
/// A column is given by its name in any letter case, or by its position from 1. A list is such as `age,3,f1..f9`.
///
/// ```
/// # use sinew_tasks::Roles;
/// let roles = Roles::new().label("churned").numeric("age,spend").categorical("plan");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Roles {
    pub(crate) label: Option<String>,
    features: Vec<(String, Role)>,
    pub(crate) split: Option<String>,
}

impl Roles {
    /// The format's own roles.
    pub fn new() -> Self {
        Self::default()
    }

    /// What to predict: a column of the graphs, if there are several, or else of the nodes, or else of the edges.
    /// Rows where it is blank are unlabelled. A list gives several labels, which one model learns together.
    pub fn label(self, column: impl Into<String>) -> Self {
        Self {
            label: Some(column.into()),
            ..self
        }
    }

    /// Adds columns of the nodes or the edges that hold quantities. Naming any feature drops the format's own.
    ///
    /// For molecules, features are columns of their table, which join the atoms' own.
    pub fn numeric(mut self, columns: impl Into<String>) -> Self {
        self.features.push((columns.into(), Role::Numeric));
        self
    }

    /// Adds columns of the nodes or the edges that name categories.
    pub fn categorical(mut self, columns: impl Into<String>) -> Self {
        self.features.push((columns.into(), Role::Categorical));
        self
    }

    /// The column that says `train`, `valid` or `test`. Rows where it is blank are in no part.
    pub fn split(self, column: impl Into<String>) -> Self {
        Self {
            split: Some(column.into()),
            ..self
        }
    }

    /// The labels, and whose they are. There is at least one.
    pub(crate) fn find_labels<'a>(
        &self,
        data: &'a GraphData,
    ) -> Result<Option<(Level, Vec<&'a DataColumn>)>> {
        let levels = if data.num_graphs() > 1 || data.smiles().is_some() {
            &[Level::Graph, Level::Node][..]
        } else {
            &[Level::Node]
        };
        let Some(name) = &self.label else {
            let own = |&level| {
                let label = table(data, level).by_role(Role::Label).next()?;
                Some((level, vec![label]))
            };
            return Ok(levels.iter().find_map(own));
        };
        let named = |level| columns(data, level, name).map(|columns| Some((level, columns)));
        let first = named(levels[0]).map_err(|error| error.in_option("label"));
        if data.smiles().is_some() {
            return first;
        }
        first.or_else(|error| {
            named(Level::Node)
                .or_else(|_| named(Level::Edge))
                .map_err(|_| error)
        })
    }

    pub(crate) fn find_split<'a>(
        &self,
        data: &'a GraphData,
        level: Level,
    ) -> Result<Option<&'a DataColumn>> {
        match &self.split {
            Some(name) => column(data, level, name)
                .map(Some)
                .map_err(|error| error.in_option("split")),
            None => Ok(table(data, level).by_role(Role::Split).next()),
        }
    }

    /// Links have no label.
    pub(crate) fn check_for_links(&self) -> Result<()> {
        if self.label.is_some() {
            let error = error!(Input, "links are their own labels; leave this out");
            return Err(error.in_option("label"));
        }
        Ok(())
    }

    /// The columns for predicting links. Only a split that is named counts.
    pub(crate) fn link_columns<'a>(&self, data: &'a GraphData) -> Result<Columns<'a>> {
        self.check_for_links()?;
        let split = self.find_split(data, Level::Link)?;
        self.add_features(data, Vec::new(), split.filter(|_| self.split.is_some()))
    }

    /// The columns for a task with these labels, or with none.
    pub(crate) fn columns<'a>(
        &self,
        data: &'a GraphData,
        labels: Option<(Level, Vec<&'a DataColumn>)>,
    ) -> Result<Columns<'a>> {
        let (level, labels) = labels.unwrap_or((Level::Node, Vec::new()));
        for label in &labels {
            let taken = match label.role() {
                Some(Role::Weight) => "the weight",
                Some(Role::Relation) => "the relation",
                Some(Role::Time) => "the time",
                _ => continue,
            };
            let name = label.name();
            let error = error!(
                Input,
                "the column {name:?} is {taken}, which the model reads"
            );
            return Err(error.in_option("label"));
        }
        self.add_features(data, labels, self.find_split(data, level)?)
    }

    /// The features are those that were named, or else the format's own. Those that came from a file of their own are
    /// always kept, and so are the edges' own.
    fn add_features<'a>(
        &self,
        data: &'a GraphData,
        labels: Vec<&'a DataColumn>,
        split: Option<&'a DataColumn>,
    ) -> Result<Columns<'a>> {
        let taken = Columns {
            labels,
            split,
            features: Vec::new(),
            edge_features: Vec::new(),
            graph_features: Vec::new(),
        };
        let keeps_own = self.features.is_empty() || data.smiles().is_some();
        let mut graph_features = Vec::new();
        let mut features = own_features(data.nodes());
        features.retain(|&(column, _)| {
            taken.other_use(column).is_none()
                && (keeps_own || [BAGS, DENSE].contains(&column.name()))
        });
        let mut edge_features = own_features(data.edges());
        edge_features.retain(|&(column, _)| taken.other_use(column).is_none());
        let mut roles: HashMap<_, _> = features
            .iter()
            .chain(&edge_features)
            .map(|&(column, role)| (ptr::from_ref(column), role))
            .collect();
        for &(ref list, role) in &self.features {
            let option = option_for(role);
            for (column, level) in
                select_features(data, list).map_err(|error| error.in_option(option))?
            {
                let name = column.name();
                if let Some(other) = taken.other_use(column) {
                    let error = error!(
                        Input,
                        "the column {name:?} is {other}, so it cannot be a feature too"
                    );
                    return Err(error.in_option(option));
                }
                match roles.insert(column, role) {
                    None if level == Level::Node => features.push((column, role)),
                    None if level == Level::Graph => graph_features.push((column, role)),
                    // The weight is read as it is.
                    None if column.role() == Some(Role::Weight) => {}
                    None => edge_features.push((column, role)),
                    Some(earlier) => ensure!(
                        earlier == role,
                        Input,
                        "the column {name:?} is both numeric and categorical"
                    ),
                }
            }
        }
        Ok(Columns {
            features,
            edge_features,
            graph_features,
            ..taken
        })
    }
}

/// The columns of a list, each of the nodes or else of the edges. For molecules they are of the graphs.
fn select_features<'a>(data: &'a GraphData, list: &str) -> Result<Vec<(&'a DataColumn, Level)>> {
    if data.smiles().is_some() {
        let found = data.graphs().select(list)?.into_iter();
        return Ok(found.map(|column| (column, Level::Graph)).collect());
    }
    let of_one_table = |list: &str| {
        let (found, level) = match data.nodes().select(list) {
            Ok(found) => (found, Level::Node),
            Err(error) => {
                let found = data.select_edge_columns(list);
                (
                    found.map_err(|_| explain_missing(data, list, error))?,
                    Level::Edge,
                )
            }
        };
        Ok(Vec::from_iter(
            found.into_iter().map(|column| (column, level)),
        ))
    };
    of_one_table(list).or_else(|_: Error| {
        let items = list.split(',').map(of_one_table);
        Ok(items.collect::<Result<Vec<_>>>()?.concat())
    })
}

/// The option that gives a column this role. Checkpoints store these names.
pub fn option_for(role: Role) -> &'static str {
    match role {
        Role::Label => "label",
        Role::Split => "split",
        Role::Categorical => "categorical",
        _ => "numeric",
    }
}

/// The columns in force.
pub struct Columns<'a> {
    /// None for links.
    pub labels: Vec<&'a DataColumn>,
    pub split: Option<&'a DataColumn>,
    pub features: Vec<(&'a DataColumn, Role)>,
    pub edge_features: Vec<(&'a DataColumn, Role)>,
    pub graph_features: Vec<(&'a DataColumn, Role)>,
}

impl Columns<'_> {
    /// What a column is instead of a feature, if anything.
    fn other_use(&self, column: &DataColumn) -> Option<&'static str> {
        let is = |used: &DataColumn| ptr::eq(used, column);
        if self.labels.iter().copied().any(is) {
            Some("the label")
        } else {
            self.split.is_some_and(is).then_some("the split")
        }
    }

    /// The labels, the split, and the features of nodes and graphs.
    pub fn in_use(&self) -> impl Iterator<Item = (&DataColumn, Role)> {
        let labels = self.labels.iter().map(|&label| (label, Role::Label));
        labels
            .chain(self.split.zip(Some(Role::Split)))
            .chain(self.features.iter().copied())
            .chain(self.graph_features.iter().copied())
    }
}

pub fn table(data: &GraphData, level: Level) -> &Table {
    match level {
        Level::Node => data.nodes(),
        Level::Graph => data.graphs(),
        Level::Link | Level::Edge => data.edges(),
    }
}

pub fn column<'a>(data: &'a GraphData, level: Level, name: &str) -> Result<&'a DataColumn> {
    if let (Level::Link | Level::Edge, Ok([found])) =
        (level, data.select_edge_columns(name).as_deref())
    {
        return Ok(found);
    }
    let found = table(data, level).column(name);
    found.map_err(|error| {
        if level == Level::Node {
            explain_missing(data, name, error)
        } else {
            error
        }
    })
}

/// The columns of a list such as `a,b` or `a..z`. There is at least one.
pub fn columns<'a>(data: &'a GraphData, level: Level, list: &str) -> Result<Vec<&'a DataColumn>> {
    let found = match level {
        Level::Link | Level::Edge => data.select_edge_columns(list),
        _ => table(data, level).select(list),
    };
    match found {
        Ok(found) if found.is_empty() => Ok(vec![column(data, level, list)?]),
        Err(error) if level == Level::Node => Err(explain_missing(data, list, error)),
        found => found,
    }
}

/// The usual reasons why the nodes lack some columns: their table was left out, or was given in place of the edges.
fn explain_missing(data: &GraphData, list: &str, error: Error) -> Error {
    if error.kind() != ErrorKind::NotFound || !has_only_ids(data.nodes()) {
        return error;
    }
    if list.parse::<usize>().is_err() && data.edges().select(list).is_ok() {
        let error = error!(
            NotFound,
            "{list:?} is in the edge list, but must be in the node table"
        );
        return error.with_remedy(
            Remedy::set("nodes").purpose("with the nodes, and give the edges as the data"),
        );
    }
    error!(NotFound, "the nodes have ids and no other columns")
        .with_remedy(Remedy::set("nodes").purpose(format_args!("with the table that has {list:?}")))
}

pub fn has_only_ids(table: &Table) -> bool {
    table
        .columns()
        .iter()
        .all(|column| matches!(column.role(), Some(Role::Id | Role::NodeType)))
}

/// The columns that the format or the reading options made features.
fn own_features(table: &Table) -> Vec<(&DataColumn, Role)> {
    let as_feature = |column: &DataColumn| match column.role()? {
        Role::Numeric => Some(Role::Numeric),
        Role::Categorical | Role::Relation => Some(Role::Categorical),
        _ => None,
    };
    let columns = table.columns().iter();
    columns
        .filter_map(|column| Some((column, as_feature(column)?)))
        .collect()
}
