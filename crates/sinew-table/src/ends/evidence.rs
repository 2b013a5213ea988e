//! Choosing the two ends among three or more columns, by their names and cells.
//!
//! They are the first two that can hold ids, unless the names or the cells point to another pair. That pair wins if
//! the columns that it passes over are explained, as row numbers or as a relation between the ends. If they are not,
//! the evidence is split, and the user is asked.

use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy, Result};

use super::{EdgeTable, Pair};
use crate::names::{Name, Pairing};
use crate::profile::{Content, Profile, sample_rows};
use crate::table::position_by_name;
use crate::words::excerpt;

/// In fewer rows, a column of ids often has no repeat by chance.
const MIN_ROWS_FOR_KEY: usize = 8;
/// With fewer different values, whole numbers are as likely ratings or counts as ids.
const MIN_DISTINCT_IDS: usize = 20;
/// Two columns of whole numbers are alike if they share this much of their joint range.
const MIN_SHARED_RANGE: f64 = 0.5;
/// A weight or a count hardly ever matches the range of an id this closely.
const MIN_CLOSE_RANGE: f64 = 0.9;

/// Why two columns seem to draw on one set of ids, from the weakest reason to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    None,
    /// Whole numbers of about the same range. Counts and ratings can be that by chance.
    SameRange,
    /// Text that occurs in both.
    SameText,
    /// Names that form a pair.
    Named,
}

pub struct Evidence<'a, 'cells> {
    table: &'a EdgeTable<'cells>,
    names: &'a [Name],
    profiles: Vec<Profile>,
    /// The columns that are neither row numbers nor taken by an option. There are three or more.
    columns: Vec<usize>,
}

impl<'a, 'cells> Evidence<'a, 'cells> {
    pub fn new(table: &'a EdgeTable<'cells>, names: &'a [Name], columns: Vec<usize>) -> Self {
        let profile = |at| Profile::of(sample_rows(table.rows).map(|row| (table.cell)(row, at)));
        Self {
            table,
            names,
            profiles: (0..names.len()).map(profile).collect(),
            columns,
        }
    }

    pub fn ends(&self) -> Result<Pair> {
        let first = [self.columns[0], self.columns[1]];
        if let Some(pair) = self.surely_named() {
            // In `caller,callee,source,destination`, both pairs make a graph.
            let is_rival = |&at: &usize| !pair.contains(&at) && self.can_hold_ids(at);
            let is_ambiguous = first.iter().all(is_rival)
                && self.link(first) >= Link::SameText
                && self.names[first[0]].pairing_either_way(&self.names[first[1]])
                    != Some(Pairing::Sure);
            return if is_ambiguous {
                Err(self.ambiguous(first, pair))
            } else {
                Ok(pair)
            };
        }
        let keys: Vec<_> = self
            .columns
            .iter()
            .copied()
            .filter(|&at| self.can_hold_ids(at))
            .collect();
        let [a, b, ..] = keys[..] else {
            return Ok(first);
        };
        let plain = [a, b];
        let link = self.link(plain);
        // Ids can look like fractions, as arXiv's do.
        if link != Link::Named
            && first
                .iter()
                .all(|&at| self.profiles[at].content == Content::Fractions)
        {
            return Err(self.ambiguous(first, plain));
        }
        let Some(&third) = keys.get(2).filter(|_| link < Link::SameText) else {
            return Ok(plain);
        };
        let has_row_key = self.is_row_key(a);
        if !has_row_key && plain.iter().all(|&at| self.names[at].is_node()) {
            return Ok(plain);
        }
        // The first of the strongest pairs, since `max_by_key` takes the last.
        let rival = all_pairs(&keys).rev().max_by_key(|&pair| self.link(pair));
        match rival.filter(|&pair| self.link(pair) >= Link::SameText) {
            Some(rival) if plain.iter().all(|&at| self.is_explained(at, rival)) => Ok(rival),
            Some(_) if link == Link::SameRange && !has_row_key => Ok(plain),
            Some(rival) => Err(self.ambiguous(plain, rival)),
            None if self.is_relation_between(b, [a, third]) => self.triple([a, b, third]),
            None if has_row_key => self.after_row_key([a, b, third]),
            None => match self
                .pair_after_categories(&keys)
                .filter(|_| link == Link::None)
            {
                Some(later) => Err(self.ambiguous(plain, later)),
                None => Ok(plain),
            },
        }
    }

    /// Two columns of alike numbers, after columns with so few values that they may be a year or a channel.
    fn pair_after_categories(&self, keys: &[usize]) -> Option<Pair> {
        (1..keys.len() - 1).find_map(|at| {
            let pair = [keys[at], keys[at + 1]];
            let are_categories = keys[..at].iter().all(|&key| self.has_few_values(key, pair));
            (are_categories && self.are_numbered_alike(pair)).then_some(pair)
        })
    }

    fn are_numbered_alike(&self, pair: Pair) -> bool {
        self.shared_range(pair) >= MIN_CLOSE_RANGE
            && pair.iter().all(|&at| self.has_many_values(at))
    }

    /// Columns called `source` and `target`, or the like. In `drug,target,source` the source is a citation, so the
    /// reverse order needs the cells to agree.
    fn surely_named(&self) -> Option<Pair> {
        let is_sure =
            |a: usize, b: usize| self.names[a].pairing(&self.names[b]) == Some(Pairing::Sure);
        let named = all_pairs(&self.columns).filter(|&[a, b]| {
            !self.names[a].is_attribute()
                && (is_sure(a, b) || (is_sure(b, a) && self.cell_link([a, b]) != Link::None))
        });
        // `source_id` comes before `source_name`.
        named.min_by_key(|&[a, _]| !self.names[a].has_id)
    }

    /// A blank in one of the first two columns does not count against it: that is a slip to report by its line.
    fn can_hold_ids(&self, at: usize) -> bool {
        let profile = &self.profiles[at];
        matches!(profile.content, Content::Whole | Content::Text)
            && !self.names[at].is_attribute()
            && (!profile.has_blanks || self.columns[..2].contains(&at))
    }

    fn link(&self, [a, b]: Pair) -> Link {
        let names = self.names;
        // `g1` and `g2` are no pair if there is a `g3`.
        let is_series = self
            .columns
            .iter()
            .filter(|&&at| names[a].is_in_series_with(&names[at]))
            .count()
            > 1;
        match names[a].pairing_either_way(&names[b]) {
            Some(_) if !is_series => Link::Named,
            _ => self.cell_link([a, b]),
        }
    }

    fn cell_link(&self, [a, b]: Pair) -> Link {
        if self.profiles[a].shares_text_with(&self.profiles[b]) {
            Link::SameText
        } else if self.shared_range([a, b]) >= MIN_SHARED_RANGE {
            Link::SameRange
        } else {
            Link::None
        }
    }

    fn shared_range(&self, [a, b]: Pair) -> f64 {
        self.profiles[a].shared_range(&self.profiles[b])
    }

    /// Whether the column may be the id of each row: it has no repeat, and that is hardly by chance.
    fn is_row_key(&self, at: usize) -> bool {
        let name = &self.names[at];
        let profile = &self.profiles[at];
        let is_told =
            name.is_row_number() || name.is_node_id() || (name.has_id && profile.counts_rows());
        profile.is_unique() && (self.table.rows >= MIN_ROWS_FOR_KEY || is_told)
    }

    /// Whether there is a reason for the column not to be an end, if `ends` are.
    fn is_explained(&self, at: usize, ends: Pair) -> bool {
        let is_named = self.link(ends) == Link::Named;
        if at < ends[0] {
            // `user_id,item_id,city_a,city_b` has two columns to explain, and only the first can be the row's id.
            let is_first = !self
                .columns
                .iter()
                .any(|&other| other < at && self.can_hold_ids(other));
            is_first && (self.is_row_key(at) || (is_named && self.profiles[at].is_unique()))
        } else {
            ends.contains(&at)
                || is_named
                || (!self.table.has_header && self.has_few_values(at, ends))
        }
    }

    fn has_few_values(&self, at: usize, ends: Pair) -> bool {
        ends.iter()
            .all(|&end| 2 * self.profiles[at].distinct() <= self.profiles[end].distinct())
    }

    fn has_many_values(&self, at: usize) -> bool {
        self.profiles[at].distinct() >= MIN_DISTINCT_IDS
    }

    /// Whether three columns look like a knowledge graph's head, relation and tail, though the ends share no text.
    fn is_relation_between(&self, middle: usize, ends: Pair) -> bool {
        let is_text = |at: usize| self.profiles[at].content == Content::Text;
        let is_bare_word = is_text(middle) && !self.table.has_header;
        let are_many = ends.iter().all(|&at| self.has_many_values(at));
        let are_alike = match self.cell_link(ends) {
            Link::None => is_bare_word && are_many && ends.into_iter().all(is_text),
            _ => is_bare_word || are_many,
        };
        are_alike
            && self.has_few_values(middle, ends)
            && self.cell_link([ends[0], middle]) == Link::None
    }

    /// A word between two columns of many numbers is a relation. Other triples may be a user, an item and a count.
    fn triple(&self, [head, middle, tail]: [usize; 3]) -> Result<Pair> {
        let contents = [head, middle].map(|at| self.profiles[at].content);
        if contents == [Content::Whole, Content::Text]
            && !self.table.has_header
            && self.has_many_values(head)
        {
            return Ok([head, tail]);
        }
        Err(self.ambiguous([head, middle], [head, tail]))
    }

    /// A first column without repeats is the id of the edge, or the child in a tree.
    fn after_row_key(&self, [key, second, third]: [usize; 3]) -> Result<Pair> {
        let next = [second, third];
        // In `id,mother,father` all three are numbered alike. Without a header, the third may be a tree's weights.
        let stands_apart = self.table.has_header
            && self.are_numbered_alike(next)
            && self.cell_link([key, second]) == Link::None;
        if self.names[key].is_row_number() || stands_apart {
            return Ok(next);
        }
        let third_may_be_ids = self.profiles[third].content == Content::Text
            || self.has_many_values(third)
            || self.names[third].has_id
            || self.cell_link(next) == Link::SameRange;
        // In a weighted path or tree the first two columns match, and the weights match neither of them closely.
        let is_tree = !self.table.has_header
            && self.cell_link([key, second]) == Link::SameRange
            && self.shared_range(next) < 0.8;
        if is_tree || !third_may_be_ids {
            return Ok([key, second]);
        }
        let error = self.ambiguous([key, second], next);
        Err(error.with_remedy(Remedy::set("nodes").purpose("with this file if its rows are nodes")))
    }

    /// The error that offers the user both readings.
    fn ambiguous(&self, one: Pair, other: Pair) -> Error {
        let remedy = |pair: Pair| {
            let value = pair.map(|at| self.option_value(at)).join(",");
            let remedy = Remedy::set("ends").to(value);
            if self.table.rows == 0 {
                return remedy;
            }
            let [source, target] = pair.map(|at| excerpt(&(self.table.cell)(0, at)));
            remedy.purpose(format_args!(
                "if the first edge is from {source:?} to {target:?}"
            ))
        };
        error!(
            Format,
            "it is unclear which two columns are the ends of the edges"
        )
        .with_remedy(remedy(one))
        .with_remedy(remedy(other))
    }

    /// The column's name if an option can hold it, or else its position.
    fn option_value(&self, at: usize) -> String {
        let name = self.table.names[at];
        let is_usable = !name.contains(',')
            && excerpt(name) == name
            && position_by_name(self.table.names, name) == Some(at);
        if is_usable {
            name.to_owned()
        } else {
            (at + 1).to_string()
        }
    }
}

/// Every two of `columns`, from left to right.
fn all_pairs(columns: &[usize]) -> impl DoubleEndedIterator<Item = Pair> {
    (0..columns.len())
        .flat_map(move |a| (a + 1..columns.len()).map(move |b| [columns[a], columns[b]]))
}
