//! The rules of message passing, one row at a time. `None` is an error; the caller throws the model away then.

use std::collections::BTreeMap;

pub(super) type Name = &'static str;
pub(super) type Row = Vec<i64>;

#[derive(Clone, Debug)]
pub(super) enum Pick {
    All,
    Ids(Vec<usize>),
    Pair(usize, usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Send {
    CopySrc(Name),
    CopyEdge(Name),
    SrcMinusDst(Name),
    SrcThenDst(Name),
    Fail,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fold {
    Sum,
    Max,
    /// The sum, plus the total of the node's own row.
    OwnPlusSum(Name),
    /// The sum of the messages times their places, from 1.
    Ranked,
    /// The sum, but an error at node 3, so that a propagation can fail midway.
    Picky,
}

/// A message function, and its output.
pub(super) type Sender = (Send, Name);

/// A reduce function with its input and output, and the input and output of an apply function that adds 1.
pub(super) type Receiver = (Fold, Name, Name, Option<(Name, Name)>);

#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    pub(super) count: usize,
    pub(super) columns: BTreeMap<Name, (usize, Vec<Row>)>,
    pub(super) initial: BTreeMap<Option<Name>, i64>,
}

impl Table {
    fn initial_row(&self, name: Name, width: usize) -> Row {
        vec![
            *self
                .initial
                .get(&Some(name))
                .or(self.initial.get(&None))
                .unwrap_or(&0);
            width
        ]
    }

    fn width(&self, name: Name) -> Option<usize> {
        Some(self.columns.get(name)?.0)
    }

    fn row(&self, name: Name, id: usize) -> Row {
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
        name: Name,
        ids: &[usize],
        (width, rows): (usize, Vec<Row>),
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
pub(super) struct Model {
    pub(super) ends: Vec<(usize, usize)>,
    pub(super) nodes: Table,
    pub(super) edges: Table,
    pub(super) pending: BTreeMap<usize, BTreeMap<Name, Row>>,
    pub(super) message_widths: BTreeMap<Name, usize>,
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

impl Model {
    fn pick(&self, pick: &Pick, count: usize) -> Option<Vec<usize>> {
        match pick {
            Pick::All => Some((0..count).collect()),
            Pick::Ids(ids) => ids
                .iter()
                .all(|&id| id < count)
                .then(|| distinct(ids.clone())),
            &Pick::Pair(src, dst) => {
                Some(self.edges_where(|ends| ends == (src, dst))).filter(|ids| !ids.is_empty())
            }
        }
    }

    pub(super) fn pick_nodes(&self, pick: &Pick) -> Option<Vec<usize>> {
        self.pick(pick, self.nodes.count)
    }

    pub(super) fn pick_edges(&self, pick: &Pick) -> Option<Vec<usize>> {
        self.pick(pick, self.edges.count)
    }

    fn edges_where(&self, keep: impl Fn((usize, usize)) -> bool) -> Vec<usize> {
        (0..self.ends.len())
            .filter(|&edge| keep(self.ends[edge]))
            .collect()
    }

    pub(super) fn messages(&self, edges: &[usize], send: Send) -> Option<(usize, Vec<Row>)> {
        let width = match send {
            Send::CopySrc(name) | Send::SrcMinusDst(name) => self.nodes.width(name)?,
            Send::SrcThenDst(name) => 2 * self.nodes.width(name)?,
            Send::CopyEdge(name) => self.edges.width(name)?,
            Send::Fail => return None,
        };
        let row = |&edge: &usize| {
            let src = |name| self.nodes.row(name, self.ends[edge].0);
            let dst = |name| self.nodes.row(name, self.ends[edge].1);
            match send {
                Send::CopySrc(name) => src(name),
                Send::CopyEdge(name) => self.edges.row(name, edge),
                Send::SrcMinusDst(name) => src(name)
                    .iter()
                    .zip(dst(name))
                    .map(|(a, b)| a - b)
                    .collect(),
                Send::SrcThenDst(name) => [src(name), dst(name)].concat(),
                Send::Fail => unreachable!(),
            }
        };
        Some((width, edges.iter().map(row).collect()))
    }

    pub(super) fn send(&mut self, pick: &Pick, (send, name): Sender) -> Option<()> {
        let edges = self.pick_edges(pick)?;
        if !edges.is_empty() {
            let (width, rows) = self.messages(&edges, send)?;
            let old_width = self.message_widths.insert(name, width);
            (matches!(pick, Pick::All) || old_width.is_none_or(|old| old == width)).then_some(())?;
            for (edge, row) in edges.into_iter().zip(rows) {
                self.pending.entry(edge).or_default().insert(name, row);
            }
        }
        Some(())
    }

    pub(super) fn recv(&mut self, pick: &Pick, receiver: Receiver) -> Option<()> {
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
            &self.pick_edges(&Pick::All)?,
            &self.pick_nodes(&Pick::All)?,
            sender,
            receiver,
            true,
        )
    }

    pub(super) fn pull(&mut self, pick: &Pick, sender: Sender, receiver: Receiver) -> Option<()> {
        let targets = self.pick_nodes(pick)?;
        self.pass(
            &self.edges_where(|(_, dst)| targets.contains(&dst)),
            &targets,
            sender,
            receiver,
            false,
        )
    }

    pub(super) fn push(&mut self, pick: &Pick, sender: Sender, receiver: Receiver) -> Option<()> {
        let sources = self.pick_nodes(pick)?;
        let edges = sources
            .into_iter()
            .flat_map(|node| self.edges_where(|(src, _)| src == node))
            .collect();
        self.send_and_recv(&Pick::Ids(edges), sender, receiver)
    }

    pub(super) fn send_and_recv(
        &mut self,
        pick: &Pick,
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
        mail: Vec<(usize, BTreeMap<Name, Row>)>,
        (fold, input, output, apply): Receiver,
        replaces: bool,
    ) -> Option<()> {
        let mut outputs = BTreeMap::new();
        if let Some((_, first)) = mail.first() {
            let width = first.get(input)?.len();
            let row = |&node: &usize| {
                let inbox = mail.iter().filter(|(edge, _)| self.ends[*edge].1 == node);
                let inbox: Vec<&Row> = inbox
                    .map(|(_, fields)| fields.get(input))
                    .collect::<Option<_>>()?;
                if inbox.is_empty() {
                    return Some(self.nodes.initial_row(output, width));
                }
                let element = |at: usize| {
                    let values = inbox.iter().map(|row| row[at]);
                    match fold {
                        Fold::Sum => Some(values.sum()),
                        Fold::Max => values.max(),
                        Fold::OwnPlusSum(own) => Some(
                            values
                                .chain(self.nodes.columns.get(own)?.1[node].clone())
                                .sum(),
                        ),
                        Fold::Ranked => {
                            Some(values.zip(1..).map(|(value, place)| value * place).sum())
                        }
                        Fold::Picky => (node != 3).then(|| values.sum()),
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

    pub(super) fn node_rows(&self, name: Name, ids: &[usize]) -> Option<(usize, Vec<Row>)> {
        Some((
            self.nodes.width(name)?,
            ids.iter().map(|&id| self.nodes.row(name, id)).collect(),
        ))
    }
}

pub(super) fn incremented((width, mut rows): (usize, Vec<Row>)) -> (usize, Vec<Row>) {
    rows.iter_mut().flatten().for_each(|value| *value += 1);
    (width, rows)
}
