//! The rules of message passing, one row at a time. `None` is an error; the caller throws the model away then.

use std::collections::BTreeMap;

pub(super) type FieldName = &'static str;
pub(super) type Values = Vec<i64>;

#[derive(Clone, Debug)]
pub(super) enum Selection {
    All,
    Ids(Vec<usize>),
    Pair(usize, usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum MessageKind {
    CopySrc(FieldName),
    CopyEdge(FieldName),
    SrcMinusDst(FieldName),
    SrcThenDst(FieldName),
    Fail,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ReduceKind {
    Sum,
    Max,
    /// The sum, plus the total of the node's own row.
    OwnPlusSum(FieldName),
    /// The sum of the messages times their places, from 1.
    Ranked,
    /// The sum, but an error at node 3, so that a propagation can fail midway.
    FailsAtNode3,
}

/// A message function, and its output.
pub(super) type Sender = (MessageKind, FieldName);

/// A reduce function with its input and output, and the input and output of an apply function that adds 1.
pub(super) type Receiver = (
    ReduceKind,
    FieldName,
    FieldName,
    Option<(FieldName, FieldName)>,
);

#[derive(Clone, Debug, Default)]
pub(super) struct NaiveFrame {
    pub(super) count: usize,
    pub(super) columns: BTreeMap<FieldName, (usize, Vec<Values>)>,
    pub(super) initial: BTreeMap<Option<FieldName>, i64>,
}

impl NaiveFrame {
    fn initial_row(&self, name: FieldName, width: usize) -> Values {
        vec![
            *self
                .initial
                .get(&Some(name))
                .or(self.initial.get(&None))
                .unwrap_or(&0);
            width
        ]
    }

    fn width(&self, name: FieldName) -> Option<usize> {
        Some(self.columns.get(name)?.0)
    }

    fn row(&self, name: FieldName, id: usize) -> Values {
        self.columns[name].1[id].clone()
    }

    pub(super) fn grow(&mut self, count: usize) {
        self.count += count;
        for (name, (width, _)) in self.columns.clone() {
            let row = self.initial_row(name, width);
            self.columns
                .get_mut(name)
                .unwrap()
                .1
                .resize(self.count, row);
        }
    }

    pub(super) fn write(
        &mut self,
        name: FieldName,
        ids: &[usize],
        (width, rows): (usize, Vec<Values>),
        replaces: bool,
    ) -> Option<()> {
        if replaces || !self.columns.contains_key(name) {
            self.columns.insert(
                name,
                (width, vec![self.initial_row(name, width); self.count]),
            );
        }
        let column = self
            .columns
            .get_mut(name)
            .filter(|column| column.0 == width)?;
        ids.iter()
            .zip(rows)
            .for_each(|(&id, row)| column.1[id] = row);
        Some(())
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct NaiveGraph {
    pub(super) ends: Vec<(usize, usize)>,
    pub(super) nodes: NaiveFrame,
    pub(super) edges: NaiveFrame,
    pub(super) pending: BTreeMap<usize, BTreeMap<FieldName, Values>>,
    pub(super) message_widths: BTreeMap<FieldName, usize>,
}

fn distinct(ids: impl IntoIterator<Item = usize>) -> Vec<usize> {
    ids.into_iter().fold(Vec::new(), |seen, id| {
        if seen.contains(&id) {
            seen
        } else {
            [seen, vec![id]].concat()
        }
    })
}

impl NaiveGraph {
    fn pick(&self, pick: &Selection, count: usize) -> Option<Vec<usize>> {
        match pick {
            Selection::All => Some((0..count).collect()),
            Selection::Ids(ids) => ids
                .iter()
                .all(|&id| id < count)
                .then(|| distinct(ids.clone())),
            &Selection::Pair(src, dst) => {
                Some(self.edges_where(|ends| ends == (src, dst))).filter(|ids| !ids.is_empty())
            }
        }
    }

    pub(super) fn pick_nodes(&self, pick: &Selection) -> Option<Vec<usize>> {
        self.pick(pick, self.nodes.count)
    }

    pub(super) fn pick_edges(&self, pick: &Selection) -> Option<Vec<usize>> {
        self.pick(pick, self.edges.count)
    }

    fn edges_where(&self, keep: impl Fn((usize, usize)) -> bool) -> Vec<usize> {
        (0..self.ends.len())
            .filter(|&edge| keep(self.ends[edge]))
            .collect()
    }

    pub(super) fn messages(
        &self,
        edges: &[usize],
        send: MessageKind,
    ) -> Option<(usize, Vec<Values>)> {
        let width = match send {
            MessageKind::CopySrc(name) | MessageKind::SrcMinusDst(name) => {
                self.nodes.width(name)?
            }
            MessageKind::SrcThenDst(name) => 2 * self.nodes.width(name)?,
            MessageKind::CopyEdge(name) => self.edges.width(name)?,
            MessageKind::Fail => return None,
        };
        let row = |&edge: &usize| {
            let src = |name| self.nodes.row(name, self.ends[edge].0);
            let dst = |name| self.nodes.row(name, self.ends[edge].1);
            match send {
                MessageKind::CopySrc(name) => src(name),
                MessageKind::CopyEdge(name) => self.edges.row(name, edge),
                MessageKind::SrcMinusDst(name) => src(name)
                    .iter()
                    .zip(dst(name))
                    .map(|(a, b)| a - b)
                    .collect(),
                MessageKind::SrcThenDst(name) => [src(name), dst(name)].concat(),
                MessageKind::Fail => unreachable!(),
            }
        };
        Some((width, edges.iter().map(row).collect()))
    }

    pub(super) fn send(&mut self, pick: &Selection, (send, name): Sender) -> Option<()> {
        let edges = self.pick_edges(pick)?;
        if !edges.is_empty() {
            let (width, rows) = self.messages(&edges, send)?;
            let old_width = self.message_widths.insert(name, width);
            (matches!(pick, Selection::All) || old_width.is_none_or(|old| old == width))
                .then_some(())?;
            for (edge, row) in edges.into_iter().zip(rows) {
                self.pending.entry(edge).or_default().insert(name, row);
            }
        }
        Some(())
    }

    pub(super) fn recv(&mut self, pick: &Selection, receiver: Receiver) -> Option<()> {
        let targets = self.pick_nodes(pick)?;
        let edges = self.edges_where(|(_, dst)| targets.contains(&dst));
        let mail = edges
            .iter()
            .filter_map(|&edge| Some((edge, self.pending.remove(&edge)?)))
            .collect();
        self.forget_received();
        if targets.is_empty() {
            Some(())
        } else {
            self.receive(&targets, mail, receiver, false)
        }
    }

    pub(super) fn forget_received(&mut self) {
        if self.pending.is_empty() {
            self.message_widths.clear();
        }
    }

    pub(super) fn update_all(&mut self, sender: Sender, receiver: Receiver) -> Option<()> {
        self.pass(
            &self.pick_edges(&Selection::All)?,
            &self.pick_nodes(&Selection::All)?,
            sender,
            receiver,
            true,
        )
    }

    pub(super) fn pull(
        &mut self,
        pick: &Selection,
        sender: Sender,
        receiver: Receiver,
    ) -> Option<()> {
        let targets = self.pick_nodes(pick)?;
        self.pass(
            &self.edges_where(|(_, dst)| targets.contains(&dst)),
            &targets,
            sender,
            receiver,
            false,
        )
    }

    pub(super) fn push(
        &mut self,
        pick: &Selection,
        sender: Sender,
        receiver: Receiver,
    ) -> Option<()> {
        let sources = self.pick_nodes(pick)?;
        let edges = sources
            .into_iter()
            .flat_map(|node| self.edges_where(|(src, _)| src == node))
            .collect();
        self.send_and_recv(&Selection::Ids(edges), sender, receiver)
    }

    pub(super) fn send_and_recv(
        &mut self,
        pick: &Selection,
        sender: Sender,
        receiver: Receiver,
    ) -> Option<()> {
        let edges = self.pick_edges(pick)?;
        self.pass(
            &edges,
            &distinct(edges.iter().map(|&edge| self.ends[edge].1)),
            sender,
            receiver,
            false,
        )
    }

    fn pass(
        &mut self,
        edges: &[usize],
        targets: &[usize],
        (send, name): Sender,
        receiver: Receiver,
        replaces: bool,
    ) -> Option<()> {
        let rows = if edges.is_empty() {
            Vec::new()
        } else {
            self.messages(edges, send)?.1
        };
        let mail = edges
            .iter()
            .zip(rows)
            .map(|(&edge, row)| (edge, [(name, row)].into()))
            .collect();
        if targets.is_empty() && !replaces {
            Some(())
        } else {
            self.receive(targets, mail, receiver, replaces)
        }
    }

    fn receive(
        &mut self,
        targets: &[usize],
        mail: Vec<(usize, BTreeMap<FieldName, Values>)>,
        (fold, input, output, apply): Receiver,
        replaces: bool,
    ) -> Option<()> {
        let mut outputs = BTreeMap::new();
        if let Some((_, first)) = mail.first() {
            let width = first.get(input)?.len();
            let row = |&node: &usize| {
                let inbox = mail.iter().filter(|(edge, _)| self.ends[*edge].1 == node);
                let inbox: Vec<&Values> = inbox
                    .map(|(_, fields)| fields.get(input))
                    .collect::<Option<_>>()?;
                if inbox.is_empty() {
                    return Some(self.nodes.initial_row(output, width));
                }
                let element = |at: usize| {
                    let values = inbox.iter().map(|row| row[at]);
                    match fold {
                        ReduceKind::Sum => Some(values.sum()),
                        ReduceKind::Max => values.max(),
                        ReduceKind::OwnPlusSum(own) => Some(
                            values
                                .chain(self.nodes.columns.get(own)?.1[node].clone())
                                .sum(),
                        ),
                        ReduceKind::Ranked => {
                            Some(values.zip(1..).map(|(value, place)| value * place).sum())
                        }
                        ReduceKind::FailsAtNode3 => (node != 3).then(|| values.sum()),
                    }
                };
                (0..width).map(element).collect()
            };
            outputs.insert(
                output,
                (width, targets.iter().map(row).collect::<Option<Vec<_>>>()?),
            );
        }
        if let Some((input, output)) = apply {
            let read = outputs
                .get(input)
                .cloned()
                .or_else(|| self.node_rows(input, targets))?;
            outputs.insert(output, incremented(read));
        }
        outputs
            .into_iter()
            .try_for_each(|(name, rows)| self.nodes.write(name, targets, rows, replaces))
    }

    pub(super) fn node_rows(&self, name: FieldName, ids: &[usize]) -> Option<(usize, Vec<Values>)> {
        Some((
            self.nodes.width(name)?,
            ids.iter().map(|&id| self.nodes.row(name, id)).collect(),
        ))
    }
}

pub(super) fn incremented((width, mut rows): (usize, Vec<Values>)) -> (usize, Vec<Values>) {
    rows.iter_mut().flatten().for_each(|value| *value += 1);
    (width, rows)
}
