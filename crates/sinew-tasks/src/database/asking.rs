//! A question as options, for the front ends.

use sinew_options::Declaration;
use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};
use sinew_table::Question;

sinew_options::internal::options! {
    /// The parts of a [`Question`] as a front end collects them, in any combination.
    ///
    /// ```
    /// # use sinew_tasks::QuestionOptions;
    /// let options = QuestionOptions::new().entity("customers").predict("count(orders) = 0");
    /// assert!(options.question(None, false).is_err());
    /// assert_eq!(options.within("1h").question(None, false)?.within(), Some(3600));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub struct QuestionOptions {
        /// The table whose rows are predicted
        entity: String = |table: impl Into<String>| table.into() => Declaration::text().placeholder("TABLE"),

        /// count(TABLE); sum, mean, min or max of TABLE.COL; either compared with a number; or list(TABLE.KEY)
        predict: String = |expression: impl Into<String>| expression.into() => Declaration::text().placeholder("EXPR"),

        /// How far ahead to predict, such as 30d; for ready examples, how long a label takes to be known
        within: String = |span: impl Into<String>| span.into() => Declaration::text().placeholder("SPAN"),

        /// Count only the rows that meet a condition, such as "orders.status = paid"; several must all hold
        conditions: Vec<String> = |conditions: impl IntoIterator<Item: Into<String>>| conditions.into_iter().map(Into::into).collect()
            => Declaration::text().repeated().key("where").placeholder("CONDITION"),

        /// The foreign key that leads from the counted rows to the entity, where several do
        via: String = |column: impl Into<String>| column.into() => Declaration::text().placeholder("COL"),
    }
}

impl QuestionOptions {
    /// Whether none of them is set.
    pub fn is_empty(&self) -> bool {
        self.given().next().is_none()
    }

    /// The question that they ask, together with a `label`: a column of the entity, or of ready examples.
    ///
    /// # Errors
    /// If a part is missing, does not parse, or does not go with the others.
    pub fn question(&self, label: Option<&str>, has_examples: bool) -> Result<Question> {
        let needs = |cause: &str, option, purpose: &str| {
            error!(Input, "{cause}").with_remedy(Remedy::set(option).purpose(purpose))
        };
        let refuse = |option, cause: &str| Err(error!(Input, "{cause}").in_option(option));
        let Some(entity) = &self.entity else {
            return Err(needs(
                "a database needs a question",
                "entity",
                "to name the table whose rows are predicted",
            ));
        };
        let within = self.within.as_deref();
        let question = match (&self.predict, label) {
            (Some(_), Some(_)) => {
                return refuse(
                    "label",
                    "the labels follow from what is predicted, so leave this out",
                );
            }
            (Some(_), None) if has_examples => {
                return refuse(
                    "examples",
                    "examples are made from what is predicted, so leave this out",
                );
            }
            (Some(expression), None) => {
                let lacking = || {
                    needs(
                        "the prediction has no window",
                        "within",
                        "with a span such as 30d",
                    )
                };
                Question::predict(entity, expression, within.ok_or_else(lacking)?)?
            }
            (None, None) if has_examples => {
                return Err(needs(
                    "the examples need a label",
                    "label",
                    "to name its column",
                ));
            }
            (None, None) => {
                let error = needs(
                    "there is nothing to predict",
                    "predict",
                    "for rows to come, as in count(orders) = 0",
                );
                return Err(
                    error.with_remedy(Remedy::set("label").purpose("for a column of the entity"))
                );
            }
            (None, Some(label)) if has_examples => Question::given(entity, label, within)?,
            (None, Some(_)) if within.is_some() => {
                return refuse("within", "a column of the entity has no window");
            }
            (None, Some(label)) => Question::label(entity, label),
        };
        let question = self
            .via
            .iter()
            .try_fold(question, |question, key| question.via(key))?;
        self.conditions
            .iter()
            .flatten()
            .try_fold(question, |question, it| question.condition(it))
    }
}
