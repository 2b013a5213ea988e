//! What is to be predicted about the rows of a database, and the examples that follow from it.

mod condition;
mod events;
mod examples;
mod given;
mod parse;
mod windows;

use std::fmt;

use serde::{Deserialize, Serialize};
use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy, Result};

use self::condition::Condition;
pub use self::events::Events;
pub use self::examples::{ExampleLabels, Examples};
pub use self::given::ExampleTables;
use self::parse::{Expression, Span};
use crate::column::ColumnExt;
use crate::database::naming::{Likeness, Words};
use crate::database::schema_file::{heading, key_line};
use crate::database::{Database, NEVER};
use crate::words::listed;

/// What to predict about the rows of one table of a [`Database`], its entity.
///
/// ```
/// # use sinew_table::Question;
/// let churn = Question::predict("customers", "count(orders) = 0", "30d")?.condition("orders.amount > 5")?;
/// assert_eq!(churn.within(), Some(30 * 86_400));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    entity: String,
    target: Target,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Target {
    Future(Future),
    /// A column of the entity.
    Column(String),
    /// A column of ready examples.
    Given {
        label: String,
        within: Option<Span>,
    },
}

/// An aggregate over the rows that will refer to the entity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Future {
    expression: Expression,
    within: Span,
    conditions: Vec<Condition>,
    /// The foreign key that leads to the entity, where several do.
    via: Option<String>,
}

impl Question {
    /// Asks about the rows that will refer to the entity in the time from t up to, but not including, t + `within`.
    ///
    /// The expression is `count(TABLE)`; `sum`, `mean`, `min` or `max` of `TABLE.COL`; either with a comparison to a
    /// number, which makes two classes; or `list(TABLE.KEY)`. A span is such as `30d`, `12h` or `4 weeks`.
    ///
    /// # Errors
    /// If either does not parse.
    pub fn predict(entity: &str, expression: &str, within: &str) -> Result<Self> {
        let future = Future {
            expression: Expression::parse(expression).map_err(|it| it.in_option("predict"))?,
            within: Span::parse(within)?,
            conditions: Vec::new(),
            via: None,
        };
        Ok(Self::new(entity, Target::Future(future)))
    }

    /// Asks for a column of the entity, at each row's own time if it has one. The column is hidden from the model.
    pub fn label(entity: &str, column: &str) -> Self {
        Self::new(entity, Target::Column(column.to_owned()))
    }

    /// Asks for the column `label` of ready examples. `within` is how long after its time a label is known.
    ///
    /// # Errors
    /// If the span does not parse.
    pub fn given(entity: &str, label: &str, within: Option<&str>) -> Result<Self> {
        let target = Target::Given {
            label: label.to_owned(),
            within: within.map(Span::parse).transpose()?,
        };
        Ok(Self::new(entity, target))
    }

    fn new(entity: &str, target: Target) -> Self {
        let entity = entity.to_owned();
        Self { entity, target }
    }

    /// Counts only the rows that meet `TABLE.COL OP VALUE`, and any earlier condition.
    ///
    /// # Errors
    /// If it does not parse, or the question was not made by [`predict`](Self::predict).
    pub fn condition(mut self, condition: &str) -> Result<Self> {
        let future = self.future_for("where")?;
        let condition = Condition::parse(condition).map_err(|it| it.in_option("where"))?;
        future.conditions.push(condition);
        Ok(self)
    }

    /// Names a foreign key on the way from the counted rows to the entity, where there are several ways.
    ///
    /// # Errors
    /// If the question was not made by [`predict`](Self::predict).
    pub fn via(mut self, column: &str) -> Result<Self> {
        self.future_for("via")?.via = Some(column.to_owned());
        Ok(self)
    }

    /// The aggregate that `option` is to narrow.
    fn future_for(&mut self, option: &'static str) -> Result<&mut Future> {
        match &mut self.target {
            Target::Future(future) => Ok(future),
            _ => {
                Err(error!(Input, "it is for the rows that a prediction counts").in_option(option))
            }
        }
    }

    /// The table whose rows are predicted.
    pub fn entity(&self) -> &str {
        &self.entity
    }

    /// The length of an example's window in seconds, if it is known.
    pub fn within(&self) -> Option<i64> {
        match &self.target {
            Target::Future(future) => Some(future.within.0),
            Target::Given { within, .. } => within.map(|span| span.0),
            Target::Column(_) => None,
        }
    }

    /// The column or the expression.
    pub fn label_name(&self) -> String {
        match &self.target {
            Target::Future(future) => future.expression.to_string(),
            Target::Column(label) | Target::Given { label, .. } => label.clone(),
        }
    }

    /// The labelled examples, with their split.
    ///
    /// Those of [`predict`](Self::predict) are made at steps of the span, back from the last row of the counted table.
    ///
    /// # Errors
    /// If a table or column is unknown, the data is too short for three windows, or the training examples all have one
    /// label. A question about ready examples needs [`examples_from`](Self::examples_from).
    pub fn examples(&self, database: &Database) -> Result<Examples> {
        let entity = self.entity_position(database)?;
        match &self.target {
            Target::Future(future) => future.examples(database, entity),
            Target::Column(label) => {
                let split = |mut examples: Examples| {
                    if database.tables()[entity].times().is_some() && !examples.is_empty() {
                        examples.split_by_time(0)?;
                    }
                    examples.check_labels_differ(label)?;
                    Ok(examples)
                };
                let examples = column_examples(database, entity, label).and_then(split);
                examples.map_err(|it| it.in_option("label"))
            }
            Target::Given { .. } => Err(error!(
                Input,
                "the labels of this question come from ready examples"
            )
            .with_remedy(Remedy::set("examples").purpose("with their table"))),
        }
    }

    /// Ready examples with their labels. One table is split by time, and three keep their parts.
    ///
    /// # Errors
    /// If a column is missing, a key is not the entity's, or the training examples all have one label.
    pub fn examples_from(&self, database: &Database, tables: &ExampleTables) -> Result<Examples> {
        let entity = self.entity_position(database)?;
        tables.labelled(database, entity, &self.label_name(), self.within())
    }

    /// The labelled examples that a trained model is scored on: those of `tables`, or else those of the database. They
    /// may be few and all alike, and only three tables give them a split.
    #[doc(hidden)]
    pub fn examples_to_score(
        &self,
        database: &Database,
        tables: Option<&ExampleTables>,
    ) -> Result<Examples> {
        let entity = self.entity_position(database)?;
        match (tables, &self.target) {
            (Some(_), Target::Future(_)) => Err(error!(
                Input,
                "the database has the answers to this question, so leave this out"
            )
            .in_option("examples")),
            (Some(tables), _) => {
                let (mut examples, parts) =
                    tables.unsplit(database, entity, &self.label_name(), self.within())?;
                examples.split = matches!(tables, ExampleTables::Split { .. }).then_some(parts);
                Ok(examples)
            }
            (None, Target::Future(future)) => future.unsplit(database, entity, 1),
            (None, Target::Column(label)) => column_examples(database, entity, label),
            (None, Target::Given { .. }) => self.examples(database),
        }
    }

    /// An example without a label for each row of `tables`, in their order.
    ///
    /// # Errors
    /// If the key or the time is missing, or a key is not the entity's.
    #[doc(hidden)]
    pub fn examples_listed(&self, database: &Database, tables: &ExampleTables) -> Result<Examples> {
        tables.listed(
            database,
            self.entity_position(database)?,
            &self.label_name(),
        )
    }

    /// An example without a label for each entity that exists at a time, by default just after the last event.
    ///
    /// A column of a dated entity is by default predicted at each row's own time.
    pub fn examples_at(&self, database: &Database, at: Option<i64>) -> Result<Examples> {
        let entity = self.entity_position(database)?;
        let table = &database.tables()[entity];
        let time = at.unwrap_or_else(|| database.now());
        let rows = table.rows_before(time);
        let times = match (&self.target, table.times()) {
            // The model learnt from each row at its own time, so a later `at` only chooses the rows.
            (Target::Column(_), Some(own)) => rows.iter().map(|&row| own[row as usize]).collect(),
            _ => vec![time; rows.len()],
        };
        Ok(Examples::new(entity, rows, times))
    }

    /// The rows that the question counts, if it was made by [`predict`](Self::predict).
    #[doc(hidden)]
    pub fn events(&self, database: &Database) -> Result<Option<Events>> {
        match &self.target {
            Target::Future(future) => future
                .events(database, self.entity_position(database)?)
                .map(Some),
            _ => Ok(None),
        }
    }

    fn entity_position(&self, database: &Database) -> Result<usize> {
        database.position(&self.entity).map_err(|error| {
            let words = Words::of_table(&self.entity);
            let mut ids = database.tables().iter().flat_map(|table| table.loose_ids());
            let key = ids.find(|id| Words::of_column(id).likeness(&words) == Some(Likeness::Exact));
            let error = match key {
                Some(key) => error!(
                    NotFound,
                    "there is no table {:?}. If its rows are the values of {key:?}, write `virtual = true` and `{}` under {} in a schema file",
                    self.entity,
                    key_line(std::slice::from_ref(key)),
                    heading(&self.entity)
                )
                .with_remedy(Remedy::set("schema").purpose("with that file")),
                None => error,
            };
            error.in_option("entity")
        })
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.label_name())?;
        if let Some(seconds) = self.within() {
            write!(f, " within {}", Span(seconds))?;
        }
        if let Target::Future(future) = &self.target {
            for (at, condition) in future.conditions.iter().enumerate() {
                write!(f, " {} {condition}", if at == 0 { "where" } else { "and" })?;
            }
            future
                .via
                .iter()
                .try_for_each(|key| write!(f, " via {key}"))?;
        }
        write!(f, ", for each row of {}", self.entity)
    }
}

impl Database {
    /// The database as a model may see it for this question: without the label, and with nothing left open.
    ///
    /// # Errors
    /// If the entity is unknown, or an [`Ambiguity`](crate::Ambiguity) concerns the question.
    pub fn for_question(&self, question: &Question) -> Result<Self> {
        let entity = question.entity_position(self)?;
        // A slip in the question is easier to mend than the schema, so it is reported first.
        match &question.target {
            Target::Future(future) => future.check_names(self)?,
            // New data has no label yet, but its schema is the model's and leaves nothing open.
            Target::Column(label) if !self.general_ambiguities().is_empty() => {
                let column = self.tables()[entity].plain_column(label);
                column.map_err(|it| it.in_option("label"))?;
            }
            Target::Column(_) | Target::Given { .. } => {}
        }
        let mut database = self.clone();
        let mut open = self.general_ambiguities().to_vec();
        // A label of rows without a time is predicted with every row in view, so nothing is "later".
        let is_timeless =
            matches!(question.target, Target::Column(_)) && self.tables()[entity].times().is_none();
        if !is_timeless {
            open.extend(self.ambiguities_about(entity));
        }
        if let Some(first) = open.first() {
            return Err(with_others(
                first.to_error(),
                open[1..].iter().map(|it| it.table()),
            ));
        }
        if let Target::Column(label) | Target::Given { label, .. } = &question.target {
            let label = crate::database::naming::unquoted(label);
            database
                .hide(entity, label)
                .map_err(|it| it.in_option("label"))?;
        }
        Ok(database)
    }
}

/// Adds that more tables have something open, so that the user can settle all at once.
fn with_others<'a>(error: Error, tables: impl Iterator<Item = &'a str>) -> Error {
    let mut tables = Vec::from_iter(tables);
    tables.dedup();
    if tables.is_empty() {
        return error;
    }
    let message = format!(
        "{}. More is open about {}",
        error.message(),
        listed(tables, "and")
    );
    error
        .remedies()
        .iter()
        .cloned()
        .fold(Error::new(error.kind(), message), Error::with_remedy)
}

/// An example for each row of the entity that has a label.
fn column_examples(database: &Database, entity: usize, label: &str) -> Result<Examples> {
    let table = &database.tables()[entity];
    let column = table.plain_column(label)?.as_label()?;
    if table.key() == [column.name()] {
        return Err(error!(
            Input,
            "the column {label:?} is the key of {:?}",
            table.name()
        ));
    }
    let now = database.now();
    let time = |row: u32| table.times().map_or(now, |times| times[row as usize]);
    let labelled = (0..)
        .zip(column.labels()?)
        .filter(|(row, it)| it.is_some() && time(*row) != NEVER);
    let rows = Vec::from_iter(labelled.map(|(row, _)| row));
    let times = rows.iter().map(|&row| time(row)).collect();
    let labels = column.take(&rows)?.with_origin(column.origin().take(&rows));
    let mut examples = Examples::new(entity, rows, times);
    examples.labels = ExampleLabels::Column(labels);
    Ok(examples)
}
