//! Messages as reduce closures see them: ragged, or dense for one degree at a time.

use std::sync::Arc;

use sinew_frame::Frame;
use sinew_frame::internal::{
    FieldList, Name, RowSelection, check_rows, check_scheme, find, in_field, initialize, no_field,
};
use sinew_index::Ids;
use sinew_index::internal::{Adjacency, End, adjacency};
use sinew_storage::internal::ensure;
use sinew_storage::{Error, Result};
use sinew_tensor::{Tensor, Topology};

use crate::apply::Nodes;
use crate::builtin::Builtin;
use crate::function::FunctionInput;
use crate::reduce::Reduce;
use crate::scope::{Coverage, Scope};

/// The messages on the edges of a scope.
#[derive(Clone, Debug, Default)]
pub(crate) struct Messages {
    pub(crate) fields: FieldList,
    /// Fields that only some of the edges were sent, and the error for reading each.
    pub(crate) incomplete: Vec<(Name, Error)>,
}

impl Messages {
    fn get(&self, name: &str) -> Result<Tensor> {
        find(&self.fields, name).cloned().ok_or_else(|| {
            let incomplete = find(&self.incomplete, name).cloned();
            incomplete.unwrap_or_else(|| no_field("message field", name, &self.fields))
        })
    }
}

/// What `reduce` gives for each target of `scope`, with the initialisers of `frame` where there is no message.
pub(crate) fn reduce_mail(
    frame: &Frame,
    scope: &Scope,
    mail: Messages,
    reduce: &Reduce,
) -> Result<FieldList> {
    let topology = scope.topology.clone();
    let targets = &scope.targets;
    let coverage = scope.coverage()?;
    let reached = coverage
        .as_ref()
        .map_or_else(|| Ok(targets.clone()), |some| targets.pick(&some.reached))?;
    let mailbox = Mailbox {
        nodes: Nodes::new(frame, reached),
        topology,
        mail,
        coverage,
    };
    let mut outputs = reduce.function.run(&mailbox)?;
    if let Some(Coverage { missed, .. }) = mailbox.coverage.as_deref() {
        let missed_nodes = targets.pick(missed)?;
        for (name, output) in &mut outputs {
            initialize(frame, name, missed_nodes.ids(), output, missed)?;
        }
    }
    Ok(outputs)
}

mod sealed {
    use super::{Mailbox, Result, Tensor};

    pub trait Sealed {
        fn rows(self, mailbox: &Mailbox) -> Result<Tensor>;
    }

    impl Sealed for &str {
        fn rows(self, mailbox: &Mailbox) -> Result<Tensor> {
            mailbox.messages(self)
        }
    }

    impl Sealed for &String {
        fn rows(self, mailbox: &Mailbox) -> Result<Tensor> {
            mailbox.messages(self)
        }
    }

    impl Sealed for Tensor {
        fn rows(self, _: &Mailbox) -> Result<Tensor> {
            Ok(self)
        }
    }

    impl Sealed for &Tensor {
        fn rows(self, _: &Mailbox) -> Result<Tensor> {
            Ok(self.clone())
        }
    }
}

/// What a [`Mailbox`] reduces: the name of a message field, or a tensor with one row for each message.
pub trait PerMessage: sealed::Sealed {}

impl PerMessage for &str {}
impl PerMessage for &String {}
impl PerMessage for Tensor {}
impl PerMessage for &Tensor {}

/// The nodes that have messages, and those messages, as a [`Reduce::new`] closure sees them. It is a snapshot.
///
/// A tensor here has either one row for each node, in the order of [`ids`](Self::ids), or one for each message.
///
/// ```
/// # use sinew_scheduler::Reduce;
/// let attention = Reduce::new(|mail| {
///     let values = mail.messages("value")?;
///     let weights = mail.softmax("score")?.align_rows(&values)?;
///     Ok([("h", mail.sum((weights * values)?)?)])
/// });
/// ```
#[derive(Clone, Debug)]
pub struct Mailbox {
    nodes: Nodes,
    /// Its destinations are all targets of the call, so that messages stay lazy on it. A closure sees only the
    /// targets that have messages.
    topology: Topology,
    mail: Messages,
    coverage: Option<Arc<Coverage>>,
}

impl Mailbox {
    /// The nodes' ids.
    pub fn ids(&self) -> &Ids {
        self.nodes.ids()
    }

    /// A field of the nodes.
    pub fn node(&self, field: &str) -> Result<Tensor> {
        self.nodes.get(field)
    }

    /// A field of the messages, with one row for each.
    pub fn messages(&self, field: &str) -> Result<Tensor> {
        self.mail.get(field)
    }

    /// The sum of each node's messages.
    pub fn sum(&self, messages: impl PerMessage) -> Result<Tensor> {
        self.of_reached(self.topology.sum(&messages.rows(self)?)?)
    }

    /// The mean of each node's messages, which are floats.
    pub fn mean(&self, messages: impl PerMessage) -> Result<Tensor> {
        self.of_reached(self.topology.mean(&messages.rows(self)?)?)
    }

    /// The largest of each node's messages, element by element. The first in the mailbox wins a tie.
    pub fn max(&self, messages: impl PerMessage) -> Result<Tensor> {
        self.of_reached(self.topology.max(&messages.rows(self)?)?)
    }

    /// The smallest of each node's messages, element by element. The first in the mailbox wins a tie.
    pub fn min(&self, messages: impl PerMessage) -> Result<Tensor> {
        self.of_reached(self.topology.min(&messages.rows(self)?)?)
    }

    /// A softmax over each node's messages, element by element, with one row for each message.
    pub fn softmax(&self, scores: impl PerMessage) -> Result<Tensor> {
        self.topology.softmax(&scores.rows(self)?)
    }

    /// For each message, its node's row of `nodes`.
    pub fn broadcast(&self, nodes: &Tensor) -> Result<Tensor> {
        self.topology.dst(&self.of_targets(nodes)?)
    }

    fn of_reached(&self, targets: Tensor) -> Result<Tensor> {
        match &self.coverage {
            Some(coverage) => coverage.reached.read(&targets),
            None => Ok(targets),
        }
    }

    fn of_targets(&self, reached: &Tensor) -> Result<Tensor> {
        check_rows(reached, self.ids().len())?;
        match &self.coverage {
            Some(coverage) => self.among_zeros(&coverage.reached, reached),
            None => Ok(reached.clone()),
        }
    }

    /// One row for each target: `values` at `places`, and zeros elsewhere.
    fn among_zeros(&self, places: &RowSelection, values: &Tensor) -> Result<Tensor> {
        let mut rows = Tensor::zeros(
            [&[self.output_rows()], &values.sizes()?[1..]].concat(),
            values.dtype(),
        )?;
        places.write(&mut rows, values)?;
        Ok(rows)
    }

    /// Gives a closure's outputs a row of zeros for each target without a message, as built-ins do.
    pub(crate) fn spread(&self, mut outputs: FieldList) -> Result<FieldList> {
        for (name, output) in &mut outputs {
            *output = self.of_targets(output).map_err(in_field(name))?;
        }
        Ok(outputs)
    }

    /// As [`spread`](Self::spread) of what `function` gives for the nodes of each degree.
    pub(crate) fn by_degree(
        &self,
        function: &dyn Fn(&DenseMailbox) -> Result<FieldList>,
    ) -> Result<FieldList> {
        let sorted = adjacency(&self.topology.index()?, End::Dst)?;
        let inboxes = inboxes_by_degree(&sorted);
        let mut parts: Vec<(Name, Vec<Tensor>)> = Vec::new();
        let buckets = inboxes.chunk_by(|a, b| a.edges.len() == b.edges.len());
        for (number, bucket) in buckets.enumerate() {
            let dense = self.dense(bucket)?;
            let in_bucket =
                |error: Error| error.context(format_args!("nodes with {} messages", dense.degree));
            let outputs = function(&dense).map_err(in_bucket)?;
            if number == 0 {
                parts.extend(outputs.iter().map(|(name, _)| (name.clone(), Vec::new())));
            }
            collect_bucket(&mut parts, &outputs, bucket.len()).map_err(in_bucket)?;
        }

        let targets = inboxes.iter().map(|inbox| inbox.target).collect();
        let targets = RowSelection::listed(targets, "node", self.output_rows())?;
        let mut outputs = Vec::new();
        for (name, parts) in parts {
            outputs.push((
                name,
                self.among_zeros(&targets, &Tensor::concat(&parts, 0)?)?,
            ));
        }
        Ok(outputs)
    }

    /// The mailbox of some nodes that all have the same number of messages.
    fn dense(&self, bucket: &[Inbox<'_>]) -> Result<DenseMailbox> {
        let degree = bucket[0].edges.len();
        let edges: Vec<u32> = bucket
            .iter()
            .flat_map(|inbox| inbox.edges)
            .copied()
            .collect();
        let rows = bucket.iter().map(|inbox| inbox.row).collect();
        let mut nodes = self.nodes.clone();
        nodes.rows = nodes
            .rows
            .pick(&RowSelection::listed(rows, "node", self.ids().len())?)?;
        Ok(DenseMailbox {
            nodes,
            mail: self.mail.clone(),
            positions: Tensor::from_slice(&edges, [bucket.len(), degree])?,
            degree,
        })
    }
}

/// The messages of one node.
struct Inbox<'a> {
    /// The node's position among those that have messages.
    row: usize,
    /// Its position among all targets.
    target: usize,
    edges: &'a [u32],
}

/// The inboxes that are not empty, the smallest first.
fn inboxes_by_degree(sorted: &Adjacency) -> Vec<Inbox<'_>> {
    let mut inboxes = Vec::new();
    for (target, bounds) in sorted.offsets().windows(2).enumerate() {
        let edges = &sorted.edges()[bounds[0]..bounds[1]];
        if !edges.is_empty() {
            inboxes.push(Inbox {
                row: inboxes.len(),
                target,
                edges,
            });
        }
    }
    inboxes.sort_by_key(|inbox| inbox.edges.len());
    inboxes
}

/// Adds the outputs for one degree to those for the lower ones, which they must match.
fn collect_bucket(
    parts: &mut [(Name, Vec<Tensor>)],
    outputs: &FieldList,
    nodes: usize,
) -> Result<()> {
    let same_names =
        outputs.len() == parts.len() && parts.iter().all(|(name, _)| find(outputs, name).is_some());
    ensure!(
        same_names,
        Input,
        "the closure returned other fields than it did for fewer messages"
    );
    for (name, parts) in parts {
        let Some(output) = find(outputs, name) else {
            continue;
        };
        check_rows(output, nodes)
            .and(check_scheme(parts.first().unwrap_or(output), output))
            .map_err(in_field(name))?;
        parts.push(output.clone());
    }
    Ok(())
}

impl FunctionInput for Mailbox {
    const ROLE: &str = "reduce function";

    fn output_rows(&self) -> usize {
        self.ids().len()
            + self
                .coverage
                .as_ref()
                .map_or(0, |coverage| coverage.missed.count())
    }

    fn evaluate(&self, builtin: &Builtin) -> Result<Tensor> {
        builtin.reduce(&self.topology, |name| self.messages(name))
    }
}

/// Nodes that have the same number of messages, and those messages, as a [`Reduce::by_degree`] closure sees them.
///
/// Messages are in the order of edge ids. For `send_and_recv` they are in the order listed, and for `push` by
/// source as listed and then by edge id.
#[derive(Clone, Debug)]
pub struct DenseMailbox {
    nodes: Nodes,
    mail: Messages,
    positions: Tensor,
    degree: usize,
}

impl DenseMailbox {
    /// The nodes' ids.
    pub fn ids(&self) -> &Ids {
        self.nodes.ids()
    }

    /// How many messages each node has; at least 1.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// A field of the nodes.
    pub fn node(&self, field: &str) -> Result<Tensor> {
        self.nodes.get(field)
    }

    /// A field of the messages, as `[nodes, degree, ...]`.
    pub fn messages(&self, field: &str) -> Result<Tensor> {
        self.mail.get(field)?.gather(0, &self.positions)
    }
}
