//! A list of edges between nodes that are named by text, from a file or from a table in memory.

use sinew_storage::Result;
use sinew_storage::internal::ensure;

use crate::column::{ColumnExt, DataColumn, Role};
use crate::draft::Draft;
use crate::edge_columns::EdgeColumns;
use crate::ids::{check_digits, check_float_ids};
use crate::numbers::{Notation, without_zero_fraction};
use crate::options::GraphOptions;
use crate::origin::Origin;
use crate::sides;
use crate::table::{Table, TableExt};
use crate::texts::Interner;

/// The ends of the edges, numbered as they come.
#[derive(Debug, Default)]
pub struct EdgeEnds {
    /// The id of each node.
    pub ids: Interner,
    /// For each node, the line of the first edge that mentions it.
    pub origin: Origin,
    /// The source of each edge.
    pub src: Vec<u32>,
    /// The target of each edge.
    pub dst: Vec<u32>,
}

impl EdgeEnds {
    /// Adds the edge on this line.
    #[inline]
    pub fn push(&mut self, source: &str, target: &str, line: u64) -> Result<()> {
        ensure!(
            !source.is_empty() && !target.is_empty(),
            Format,
            "an edge needs two ids, but one is missing"
        );
        for (id, ends) in [(source, &mut self.src), (target, &mut self.dst)] {
            let (node, is_new) = self.ids.intern(id)?;
            ends.push(node);
            if is_new {
                self.origin.push(line);
            }
        }
        Ok(())
    }

    /// The source (0) or the target (1) of an edge.
    pub fn id(&self, edge: usize, end: usize) -> &str {
        self.ids
            .texts
            .get([&self.src, &self.dst][end][edge] as usize)
    }

    /// A column in which every id ends in `.0` was saved as floats, as pandas does once it has seen a blank.
    fn restore_whole_ids(self) -> Result<Self> {
        let whole = |&node: &u32| without_zero_fraction(self.ids.texts.get(node as usize));
        let were_floats =
            [&self.src, &self.dst].map(|ends| ends.iter().all(|node| whole(node).is_some()));
        if were_floats == [false; 2] {
            return Ok(self);
        }
        let mut restored = Self {
            origin: self.origin.take(&[]),
            ..Self::default()
        };
        for (&src, &dst) in self.src.iter().zip(&self.dst) {
            let [source, target] = [(src, 0), (dst, 1)].map(|(node, end)| {
                whole(&node)
                    .filter(|_| were_floats[end])
                    .unwrap_or(self.ids.texts.get(node as usize))
            });
            // The later of the two nodes is the one that this edge may be the first to mention.
            restored.push(
                source,
                target,
                self.origin.line(src.max(dst) as usize).unwrap_or(0),
            )?;
        }
        Ok(restored)
    }

    /// A graph of these edges, whose nodes are those that they mention.
    pub fn into_draft(self) -> Draft {
        let ids = DataColumn::written("id", self.ids.texts, Notation::Unknown);
        let nodes = Table::of(ids.with_role(Role::Id).with_origin(self.origin));
        Draft {
            is_edge_list: true,
            ..Draft::new(nodes, self.src, self.dst)
        }
    }
}

/// A table of edges whose ends have been found.
#[derive(Debug)]
pub struct EdgeList {
    /// The two columns of ids.
    pub ends: EdgeEnds,
    /// Where they stood among the columns.
    pub positions: [usize; 2],
    /// Their names, if there was a header.
    pub end_names: Option<[String; 2]>,
    /// All the other columns.
    pub others: Table,
}

impl EdgeList {
    /// Takes the columns at `positions` as the ends.
    pub fn of_table(table: &Table, positions: [usize; 2], has_header: bool) -> Result<Self> {
        let [source, target] = positions.map(|at| &table.columns[at]);
        check_float_ids(source)?;
        check_float_ids(target)?;
        let origin = &source.origin;
        let mut ends = EdgeEnds {
            origin: origin.take(&[]),
            ..EdgeEnds::default()
        };
        for (row, (from, to)) in source.texts()?.zip(target.texts()?).enumerate() {
            let pushed = ends.push(&from, &to, origin.line(row).unwrap_or(0));
            pushed.map_err(|error| origin.locate(row, error))?;
        }
        let mut others = Table::with_rows(table.rows);
        let kept = (0..table.columns.len()).filter(|at| !positions.contains(at));
        others
            .columns
            .extend(kept.map(|at| table.columns[at].clone()));
        let end_names = has_header.then(|| [source.name.clone(), target.name.clone()]);
        Ok(Self {
            ends,
            positions,
            end_names,
            others,
        })
    }

    /// The table again, with its ends back in their places. `names` are those of all its columns.
    pub fn into_table(self, names: &[&str]) -> Table {
        let mut table = self.others;
        let origin = table
            .columns
            .first()
            .map(|column| column.origin.clone())
            .unwrap_or_default();
        let mut places = [(self.positions[0], 0), (self.positions[1], 1)];
        places.sort();
        for (at, end) in places {
            let ids = (0..table.rows).map(|edge| self.ends.id(edge, end));
            table.columns.insert(
                at,
                DataColumn::from_texts(names[at], ids).with_origin(origin.clone()),
            );
        }
        table
    }

    /// The graph, with the weight, the relation and the node types that the options name.
    pub fn into_draft(mut self, options: &GraphOptions) -> Result<Draft> {
        self.assign(Role::Weight, "weight", options.weight.as_deref())?;
        self.assign(Role::Relation, "relation", options.relation.as_deref())?;
        let mut draft = Draft {
            edges: self.others,
            end_names: self.end_names,
            end_positions: Some(self.positions),
            ..self.ends.restore_whole_ids()?.into_draft()
        };
        check_digits(draft.node_ids())?;
        sides::settle(&mut draft, options)?;
        Ok(draft)
    }

    /// Gives a role to the column that an option names.
    fn assign(&mut self, role: Role, option: &'static str, name: Option<&str>) -> Result<()> {
        let Some(name) = name else {
            return Ok(());
        };
        let columns = EdgeColumns {
            others: &self.others,
            end_positions: Some(self.positions),
            end_names: self.end_names.as_ref(),
        };
        let at = columns
            .position(name)
            .map_err(|error| error.in_option(option))?;
        self.others.assign_at(role, at);
        Ok(())
    }
}
