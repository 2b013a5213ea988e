//! The two ways to get a model: from a graph, and from a database.

use std::ops::ControlFlow;

use sinew_formats::GraphData;
use sinew_storage::Result;
use sinew_table::{Database, ExampleTables, Question};

use super::Model;
use crate::options::TrainOptions;
use crate::prepare::Roles;
use crate::report::{Progress, Report};

/// Splits the data, chooses among recipes, trains with early stopping, and sets the result beside baselines.
///
/// `progress` is called after every batch and epoch, and can stop the training. The same data, options and seed
/// give the same bits at any number of threads.
///
/// If the data was read [across](sinew_formats::ReadOptions::across) several ranks, all of them make this call, share
/// its work, and get the same model. Only the first writes the checkpoint.
///
/// # Errors
/// Columns or options that do not fit the data, before any training. If `progress` breaks, the checkpoint is
/// written, if one was named, and the error's kind is `Interrupted`.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Metric, Roles, TrainOptions, train};
/// let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// let (model, report) = train(&club, &Roles::new(), &TrainOptions::new().epochs(20), |_| Continue(()))?;
/// assert!(report.test().get(Metric::Accuracy) > Some(0.8));
/// assert_eq!(model.predict(&club)?.class(0), Some("Mr. Hi"));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn train(
    data: &GraphData,
    roles: &Roles,
    options: &TrainOptions,
    mut progress: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<(Model, Report)> {
    let (model, report) = crate::train::train(data, roles, options, &mut progress)?;
    Ok((Model::of_graph(model), report))
}

/// As [`train`], for a question about a database. Use the model through [`Model::query`].
///
/// `examples` are the ready examples of [`Question::given`]. An example sees only its own row and the rows that are
/// strictly earlier than its time, and nothing is fitted on rows that are later than the training examples.
///
/// # Errors
/// If the schema leaves something open, the question does not fit the database, and as [`train`].
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_table::Question;
/// # use sinew_tasks::{TrainOptions, train_on_database};
/// # let shop = sinew_table::Database::new(sinew_formats::generated_shop(30, 0), &Default::default())?;
/// let churn = Question::predict("customers", "count(orders) = 0", "30d")?;
/// # let options = TrainOptions::new().epochs(1).effort(sinew_tasks::Effort::Quick).baselines(false);
/// let (model, report) = train_on_database(&shop, &churn, None, &options, |_| Continue(()))?;
/// assert_eq!(model.query(&shop)?.predict()?.classes(), ["false", "true"]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn train_on_database(
    database: &Database,
    question: &Question,
    examples: Option<&ExampleTables>,
    options: &TrainOptions,
    mut progress: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<(Model, Report)> {
    let (model, report) =
        crate::database::train(database, question, examples, options, &mut progress)?;
    Ok((Model::of_database(model), report))
}
