//! What a model says about each node or graph.

use sinew_formats::GraphData;
use sinew_index::Ids;
use sinew_storage::Result;
use sinew_table::DataColumn;
use sinew_tensor::Tensor;

use crate::listed::cells_of;
use crate::objective::{argmax, finite_values};
use crate::prepare::{Decision, Findings, OutOfRange, Target};
use crate::record::record;

/// A class or a number for each node or graph, in the order of the data.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Roles, TrainOptions, train};
/// # let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// # let (model, _) = train(&club, &Roles::new(), &TrainOptions::new().epochs(20), |_| Continue(()))?;
/// let predictions = model.predict(&club)?;
/// assert_eq!(predictions.classes(), ["Mr. Hi", "Officer"]);
/// assert_eq!((&*predictions.ids().text(33)?, predictions.class(33)), ("33", Some("Officer")));
/// assert!(predictions.probabilities(33).unwrap()[1] > 0.5);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Predictions {
    ids: DataColumn,
    types: Option<DataColumn>,
    targets: Option<DataColumn>,
    times: Option<DataColumn>,
    target: Target,
    /// A row of probabilities or one scaled number for each id.
    values: Vec<f32>,
    /// Of each label, if there are several. It then has no values of its own.
    labels: Vec<Predictions>,
    warnings: Vec<String>,
    out_of_range: Vec<OutOfRange>,
}

impl Predictions {
    pub(crate) fn new(
        ids: DataColumn,
        types: Option<DataColumn>,
        target: &Target,
        output: &Tensor,
        findings: Findings,
    ) -> Result<Self> {
        let mut labels = Vec::new();
        let values = match target {
            Target::Classes(_) => match target.decision().filter(Decision::is_rare) {
                Some(decision) => finite_values(&decision.calibrate(output)?.softmax(1)?)?,
                None => finite_values(&output.softmax(1)?)?,
            },
            Target::Several(_) => {
                for (target, output) in target.each().zip(target.output_of_each(output)?) {
                    let ids = ids.clone();
                    labels.push(Self::new(
                        ids,
                        types.clone(),
                        target,
                        &output,
                        Findings::default(),
                    )?);
                }
                Vec::new()
            }
            _ => finite_values(output)?,
        };
        Ok(Self {
            ids,
            types,
            targets: None,
            times: None,
            target: target.clone(),
            values,
            labels,
            warnings: findings.warnings,
            out_of_range: findings.out_of_range,
        })
    }

    pub(crate) fn of_edges(
        data: &GraphData,
        target: &Target,
        output: &Tensor,
        findings: Findings,
    ) -> Result<Self> {
        let ids_of = |nodes: &Ids| -> Result<DataColumn> {
            let nodes = Vec::from_iter(nodes.iter().map(|node| node as u32));
            cells_of(data.node_ids(), &nodes)
        };
        let sources = ids_of(&data.index().src())?;
        let mut predictions = Self::new(sources, None, target, output, findings)?;
        predictions.targets = Some(ids_of(&data.index().dst())?);
        for label in &mut predictions.labels {
            label.targets.clone_from(&predictions.targets);
        }
        Ok(predictions)
    }

    pub(crate) fn with_times(self, times: Option<DataColumn>) -> Self {
        Self { times, ..self }
    }

    /// The time of each row as text, if the rows are [listed examples](crate::Query::examples) of a database.
    pub fn times(&self) -> Option<&DataColumn> {
        self.times.as_ref()
    }

    /// The id of each row; of an edge, that of its source.
    pub fn ids(&self) -> &DataColumn {
        &self.ids
    }

    /// The id of each row's target, if the rows are edges.
    pub fn targets(&self) -> Option<&DataColumn> {
        self.targets.as_ref()
    }

    /// The type of each row, if they are nodes of two types. An id may then occur in both.
    pub fn types(&self) -> Option<&DataColumn> {
        self.types.as_ref()
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.ids.num_rows()
    }

    /// The name and the predictions of each label, if there are several. Only those then have classes or values.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = (&str, &Self)> {
        let names = self.target.several().iter().map(|(name, _)| &**name);
        names.zip(&self.labels)
    }

    /// The classes, in the order of the probabilities; none in a regression.
    pub fn classes(&self) -> &[String] {
        self.target.classes()
    }

    /// The class of a row, as it was written: the likeliest, or a rare one that passes its
    /// [threshold](crate::Model::threshold). `None` in a regression, or past the last row.
    pub fn class(&self, row: usize) -> Option<&str> {
        let probabilities = self.probabilities(row)?;
        let class = match self.target.decision().filter(Decision::is_rare) {
            Some(decision) => decision.class_of(probabilities),
            None => argmax(probabilities),
        };
        Some(&self.classes()[class])
    }

    /// The probability of each class; `None` in a regression, or past the last row.
    pub fn probabilities(&self, row: usize) -> Option<&[f32]> {
        let Target::Classes(classes) = &self.target else {
            return None;
        };
        self.values.chunks(classes.len()).nth(row)
    }

    /// The number, in the label's units; `None` for classes, or past the last row.
    pub fn value(&self, row: usize) -> Option<f64> {
        let Target::Number(scale) = &self.target else {
            return None;
        };
        Some(scale.undo(*self.values.get(row)?))
    }

    /// The columns that are unlike those of training. If there is any, the predictions cannot be trusted.
    pub fn out_of_range(&self) -> &[OutOfRange] {
        &self.out_of_range
    }

    /// What the user should know, such as blank cells and unseen categories.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

record! {
    /// A vector for each node or graph, in the order of the data.
    pub struct Embeddings {
        /// The id of each row.
        ids: DataColumn => &DataColumn,
        /// The type of each row, if they are nodes of two types. An id may then occur in both.
        types: Option<DataColumn> => Option<&DataColumn>,
        /// The time of each row as text, if the rows are [listed examples](crate::Query::examples) of a database.
        times: Option<DataColumn> => Option<&DataColumn>,
        /// The vectors, `[rows, width]` of `f32`.
        values: Tensor => &Tensor,
        /// What the user should know, such as blank cells and unseen categories.
        warnings: Vec<String> => &[String],
    }
}
