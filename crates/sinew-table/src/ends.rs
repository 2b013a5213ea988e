//! Which two columns of a table are the ends of its edges.

mod evidence;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};

use self::evidence::Evidence;
use crate::names::{Name, is_unnamed_index};
use crate::options::GraphOptions;
use crate::table::{position, position_by_name, with_header_remedy};
use crate::words::excerpt;

/// The ends are looked for among this many columns, which bounds the work on a wide table.
const MAX_CANDIDATES: usize = 32;
type Pair = [usize; 2];

/// A table whose ends are to be found.
pub struct EdgeTable<'a> {
    /// The name of each column, or its position from 1.
    pub names: &'a [&'a str],
    /// Whether the names are real ones.
    pub has_header: bool,
    /// The number of rows.
    pub rows: usize,
    /// The cell in a row and a column.
    pub cell: &'a dyn Fn(usize, usize) -> Cow<'a, str>,
}

impl std::fmt::Debug for EdgeTable<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.names).finish()
    }
}

impl EdgeTable<'_> {
    /// The source's column and the target's.
    pub fn find_ends(&self, options: &GraphOptions) -> Result<Pair> {
        if let Some(ends) = self.given_ends(options)? {
            return Ok(ends);
        }
        let taken = [&options.weight, &options.relation]
            .map(|name| position(self.names, name.as_ref()?).ok());
        // A position may be that of the nodes' times, so only a name rules a column out.
        let time = options.time.as_ref();
        let time = time.filter(|name| name.trim().parse::<usize>().is_err());
        let time = time.and_then(|name| position(self.names, name).ok());
        let free =
            (0..self.names.len()).filter(|&at| !taken.contains(&Some(at)) && time != Some(at));
        let mut columns: Vec<_> = free.take(MAX_CANDIDATES).collect();
        if columns.len() < 2 {
            // One of the first two is taken, which whoever assigns the roles will report.
            return Ok([0, 1]);
        }
        let names: Vec<_> = self.names[..=columns[columns.len() - 1]]
            .iter()
            .map(|name| Name::new(if self.has_header { name } else { "" }))
            .collect();
        while self.has_header
            && columns.len() > 2
            && is_unnamed_index(self.names[columns[0]], columns[0])
        {
            columns.remove(0);
        }
        let [a, b] = match columns[..] {
            [a, b] => [a, b],
            _ => Evidence::new(self, &names, columns).ends()?,
        };
        Ok(if names[a].is_target_of(&names[b]) {
            [b, a]
        } else {
            [a, b]
        })
    }

    /// The ends that the options name, if they do.
    pub fn given_ends(&self, options: &GraphOptions) -> Result<Option<Pair>> {
        ensure!(
            self.names.len() >= 2,
            Format,
            "an edge list needs two columns of ids, set apart by commas, semicolons, tabs or spaces"
        );
        let Some(given) = &options.ends else {
            let find = |name: &String| position_by_name(self.names, name);
            let preferred = options
                .preferred_ends
                .as_ref()
                .and_then(|[a, b]| Some([find(a)?, find(b)?]));
            return Ok(preferred.filter(|[a, b]| a != b));
        };
        let [source, target] = &given[..] else {
            return Err(error!(Input, "expected two columns, such as from,to").in_option("ends"));
        };
        let ends = [
            edge_column(self.names, source).map_err(|error| error.in_option("ends"))?,
            edge_column(self.names, target).map_err(|error| error.in_option("ends"))?,
        ];
        if ends[0] == ends[1] {
            bail!(
                Input,
                "the column {:?} cannot be both ends",
                excerpt(self.names[ends[0]])
            );
        }
        Ok(Some(ends))
    }
}

/// The position of the column that an option names.
pub fn edge_column(names: &[&str], name: &str) -> Result<usize> {
    position(names, name).map_err(|error| with_header_remedy(error, names, "edge_header"))
}
