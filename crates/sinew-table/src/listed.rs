//! A list of edges between nodes that are named by text, in a file or in memory.

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use crate::column::{ColumnExt, DataColumn, Role};
use crate::draft::Draft;
use crate::numbers::Notation;
use crate::options::GraphOptions;
use crate::origin::Origin;
use crate::table::{Table, TableExt, position, position_by_name};
use crate::texts::Interner;

/// The ends of the edges. A node's line is that of the first edge that mentions it.
#[derive(Debug, Default)]
pub struct EdgeEnds {
    pub ids: Interner,
    pub origin: Origin,
    pub src: Vec<u32>,
    pub dst: Vec<u32>,
}

impl EdgeEnds {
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

    pub fn into_draft(self) -> Draft {
        let ids = DataColumn::written("id", self.ids.texts, Notation::Unknown);
        let nodes = Table::of(ids.with_role(Role::Id).with_origin(self.origin));
        let mut draft = Draft::new(nodes, self.src, self.dst);
        draft.is_edge_list = true;
        draft
    }
}

/// What each column of a list of edges is.
#[derive(Debug)]
pub struct EdgeColumns {
    pub ends: [usize; 2],
    weight: Option<usize>,
    count: usize,
}

impl EdgeColumns {
    pub fn find(names: &[&str], options: &GraphOptions) -> Result<Self> {
        let count = names.len();
        let find = |name: &String, flag| position(names, name).map_err(|error| error.context(flag));
        ensure!(
            count >= 2,
            Format,
            "an edge list needs two columns of ids, set apart by commas, semicolons, tabs or spaces"
        );
        let by_name =
            |[a, b]: &[String; 2]| Some([position_by_name(names, a)?, position_by_name(names, b)?]);
        let ends = match &options.ends {
            Some([source, target]) => [find(source, "--ends")?, find(target, "--ends")?],
            None => options
                .preferred_ends
                .as_ref()
                .and_then(by_name)
                .unwrap_or([0, 1]),
        };
        ensure!(
            ends[0] != ends[1],
            Input,
            "--ends names the column {:?} twice",
            names[ends[0]]
        );
        let weight = options
            .weight
            .as_ref()
            .map(|name| find(name, "--weight"))
            .transpose()?;
        if let Some(at) = weight.filter(|at| ends.contains(at)) {
            bail!(
                Input,
                "the column {:?} cannot be both the weight and an end of the edges; see --ends",
                names[at]
            );
        }
        Ok(Self {
            ends,
            weight,
            count,
        })
    }

    pub fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.count).filter(|at| !self.ends.contains(at))
    }

    pub fn with_role(&self, at: usize, mut column: DataColumn) -> DataColumn {
        if self.weight.is_some() {
            column.role = if self.weight == Some(at) {
                Some(Role::Weight)
            } else {
                column.role.filter(|&role| role != Role::Weight)
            };
        }
        column
    }
}
