//! Messages that were sent and not yet received.

use foldhash::{HashMap, HashSet};
use sinew_frame::Column;
use sinew_frame::internal::{
    FieldList, Name, RowSelection, check_rows, check_scheme, find, in_field, unshare,
};
use sinew_index::Ids;
use sinew_index::internal::checked_ids;
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_tensor::Tensor;

use crate::mailbox::Messages;

/// An edge is pending while it holds any field. Only edges that were sent a field have a row for it, so the cost
/// of a call follows its selection.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pending {
    pub(crate) fields: Vec<(Name, PendingField)>,
}

/// One message field.
#[derive(Clone, Debug)]
pub(crate) struct PendingField {
    values: Column,
    /// The first rows belong to the edges of the same ids, so that sending on all edges needs no table.
    leading: usize,
    /// The row of each edge that is not among the leading ones.
    later_rows: HashMap<usize, usize>,
    /// Edges that are no longer pending. Their rows stay, for the next message on the same edge.
    received: HashSet<usize>,
}

impl PendingField {
    /// A row of `values` for each of `edges`, which must be distinct and below `num_edges`.
    pub(crate) fn new(edges: &Ids, values: &Tensor, num_edges: usize) -> Result<Self> {
        check_rows(values, edges.len())?;
        let is_leading = *edges == Ids::from(0..edges.len()) && edges.len() <= num_edges;
        let leading = if is_leading { edges.len() } else { 0 };
        let mut later_rows = HashMap::default();
        if !is_leading {
            later_rows.extend(
                checked_ids(edges, "edge", num_edges)?
                    .iter()
                    .map(|&edge| edge as usize)
                    .zip(0..),
            );
            ensure!(
                later_rows.len() == edges.len(),
                Input,
                "an edge is listed twice"
            );
        }
        Ok(Self {
            values: Column::new(values)?,
            leading,
            later_rows,
            received: HashSet::default(),
        })
    }

    fn own_row(&self, edge: usize) -> Option<usize> {
        if edge < self.leading {
            Some(edge)
        } else {
            self.later_rows.get(&edge).copied()
        }
    }

    fn pending_row(&self, edge: usize) -> Option<usize> {
        self.own_row(edge)
            .filter(|_| !self.received.contains(&edge))
    }

    fn covers(&self, num_edges: usize) -> bool {
        self.leading == num_edges && self.received.is_empty()
    }

    /// The edges that hold this field, ascending.
    pub(crate) fn edges(&self) -> Ids {
        if self.covers(self.values.num_rows()) {
            return (0..self.leading).into();
        }
        let edges = (0..self.leading).chain(self.later_rows.keys().copied());
        let mut edges: Vec<_> = edges.filter(|edge| !self.received.contains(edge)).collect();
        edges.sort_unstable();
        edges.into()
    }

    pub(crate) fn read(&self, edges: &Ids) -> Result<Tensor> {
        if self.covers(self.values.num_rows()) && *edges == Ids::from(0..self.leading) {
            return Ok(self.values.tensor().clone());
        }
        let row = |edge| {
            self.pending_row(edge)
                .ok_or_else(|| error!(NotFound, "edge {edge} is pending but was not sent it"))
        };
        self.values
            .rows(edges.iter().map(row).collect::<Result<Ids>>()?)
    }

    /// Gets the memory for a [`write`](Self::write). New rows count as received, so nothing can be seen of it.
    fn make_room(&mut self, edges: &Ids, values: &Tensor) -> Result<()> {
        let new_edges: Vec<_> = edges
            .iter()
            .filter(|&edge| self.own_row(edge).is_none())
            .collect();
        let first = self.values.num_rows();
        let count = new_edges.len();
        self.values.append(Tensor::zeros(
            [&[count], &values.sizes()?[1..]].concat(),
            values.dtype(),
        )?)?;
        self.received.extend(&new_edges);
        self.later_rows.extend(new_edges.into_iter().zip(first..));
        unshare(&mut self.values)
    }

    fn write(&mut self, edges: &Ids, values: &Tensor) -> Result<()> {
        let rows: Ids = edges.iter().filter_map(|edge| self.own_row(edge)).collect();
        self.values.write_rows(rows, values)?;
        for edge in edges {
            self.received.remove(&edge);
        }
        Ok(())
    }
}

impl Pending {
    pub(crate) fn holds(&self, edge: usize) -> bool {
        self.fields
            .iter()
            .any(|(_, sent)| sent.pending_row(edge).is_some())
    }

    /// Whether it is known without a search that every edge is pending.
    pub(crate) fn covers(&self, num_edges: usize) -> bool {
        self.fields.iter().any(|(_, sent)| sent.covers(num_edges))
    }

    /// The edges that hold any field, ascending.
    pub(crate) fn edges(&self) -> Ids {
        let mut edges = Vec::new();
        for (_, sent) in &self.fields {
            edges.extend(sent.edges());
            edges.sort();
            edges.dedup();
        }
        edges.into()
    }

    /// Stores `messages` for distinct `edges`. On all edges they replace their fields, whatever the schemes.
    pub(crate) fn send(
        &mut self,
        edges: &RowSelection,
        messages: FieldList,
        num_edges: usize,
    ) -> Result<()> {
        let mut replaced = Vec::new();
        let mut written = Vec::new();
        for (name, values) in messages {
            match find(&self.fields, &name) {
                Some(sent) if !edges.is_all() => {
                    let in_context = |error| in_field(&name)(error).context("pending messages");
                    check_scheme(sent.values.tensor(), &values).map_err(in_context)?;
                    written.push((name, values.store()?));
                }
                _ => replaced.push((name, PendingField::new(edges.ids(), &values, num_edges)?)),
            }
        }
        // Every field gets its memory before any is written, so that a failure changes no message.
        for phase in [PendingField::make_room, PendingField::write] {
            for (name, sent) in &mut self.fields {
                find(&written, name).map_or(Ok(()), |values| phase(sent, edges.ids(), values))?;
            }
        }
        self.fields
            .retain(|(name, _)| find(&replaced, name).is_none());
        self.fields.extend(replaced);
        Ok(())
    }

    /// The messages of `edges`, which are pending.
    pub(crate) fn mail(&self, edges: &Ids) -> Messages {
        let mut mail = Messages::default();
        for (name, sent) in &self.fields {
            match sent.read(edges) {
                Ok(values) => mail.fields.push((name.clone(), values)),
                Err(error) => mail.incomplete.push((name.clone(), in_field(name)(error))),
            }
        }
        mail
    }

    /// Takes every field from `edges`. The fields themselves go once no edge is pending.
    pub(crate) fn mark_received(&mut self, edges: &Ids) {
        for (_, sent) in &mut self.fields {
            for edge in edges {
                if sent.own_row(edge).is_some() {
                    sent.received.insert(edge);
                }
            }
        }
        self.drop_if_received();
    }

    pub(crate) fn drop_if_received(&mut self) {
        if self
            .fields
            .iter()
            .all(|(_, sent)| sent.received.len() == sent.values.num_rows())
        {
            self.fields.clear();
        }
    }

    /// The messages of a graph whose edges had the ids `kept`.
    pub(crate) fn of_kept_edges(&self, kept: &Ids) -> Result<Self> {
        let renumbered = |(name, sent): &(Name, PendingField)| {
            let holders = kept
                .iter()
                .enumerate()
                .filter(|&(_, old)| sent.pending_row(old).is_some());
            let (new, old): (Vec<_>, Vec<_>) = holders.unzip();
            Ok((
                name.clone(),
                PendingField::new(&new.into(), &sent.read(&old.into())?, kept.len())?,
            ))
        };
        let mut pending = Self {
            fields: self.fields.iter().map(renumbered).collect::<Result<_>>()?,
        };
        pending.drop_if_received();
        Ok(pending)
    }
}
