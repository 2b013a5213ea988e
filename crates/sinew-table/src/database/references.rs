//! The keys and foreign keys of a database: declared, or found by their names and values.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::slice;

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Remedy, Result};

use super::draft::DatabaseDraft;
use super::keys::{self, KeyIndex, Matches};
use super::naming::{self, Likeness, Words, is_id};
use super::schema_file::{ignore_line, key_line, reference_line};
use super::{Ambiguity, ForeignKey, Reference};
use crate::column::{ColumnExt, DataColumn};
use crate::ids::check_digits;
use crate::rows::NO_ROW;
use crate::table::{Table, TableExt};
use crate::texts::Interner;
use crate::words::listed;

/// A column that is named after a key is a foreign key if this share of its values fit. Exports often lack some rows.
const MIN_FIT: f64 = 0.5;
/// Below this share, the values fit by chance. Between the two, the user is asked.
const MAX_CHANCE_FIT: f64 = 0.1;
/// Where the name says less, the values must say more.
const MIN_LOOSE_FIT: f64 = 0.9;

/// The indexes that were needed so far, by table and columns.
#[derive(Default)]
struct Indexes(HashMap<(usize, Vec<String>), KeyIndex>);

impl Indexes {
    fn get(&mut self, draft: &DatabaseDraft, table: usize, key: &[String]) -> Result<&KeyIndex> {
        Ok(match self.0.entry((table, key.to_vec())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(draft.index(table, key)?),
        })
    }
}

impl DatabaseDraft {
    pub fn join_keys(&mut self) -> Result<()> {
        let tables = 0..self.tables.len();
        let columns: Vec<Vec<Words>> = (self.tables.iter())
            .map(|table| {
                table
                    .cells
                    .names()
                    .into_iter()
                    .map(Words::of_column)
                    .collect()
            })
            .collect();
        for table in tables.clone() {
            self.tables[table].key = match self.said[table].key.clone() {
                key if self.tables[table].is_virtual => self.virtual_key(table, key)?,
                Some(key) => self.declared_key(table, &key)?,
                None => self.find_key(table, &columns)?,
            };
        }
        let mut indexes = Indexes::default();
        for table in tables.clone() {
            for reference in self.said[table].references.clone().unwrap_or_default() {
                self.add_declared(table, &reference, &mut indexes)?;
            }
        }
        if !self.is_complete {
            for (table, columns) in columns.iter().enumerate() {
                for (at, words) in columns.iter().enumerate() {
                    self.find_reference(table, at, words, &mut indexes)?;
                }
            }
        }
        for table in tables {
            if self.tables[table].is_virtual {
                self.fill_virtual(table)?;
            }
        }
        Ok(())
    }

    fn index(&self, table: usize, key: &[String]) -> Result<KeyIndex> {
        let table = &self.tables[table];
        KeyIndex::new(&table.columns(key))
            .map_err(|error| error.context(format_args!("table {:?}", table.name)))
    }

    fn virtual_key(&self, table: usize, key: Option<Vec<String>>) -> Result<Vec<String>> {
        key.filter(|key| key.len() == 1).ok_or_else(|| {
            let name = &self.tables[table].name;
            error!(
                Input,
                "the virtual table {name:?} needs a key of one column"
            )
            .in_option("schema")
        })
    }

    fn declared_key(&self, table: usize, key: &[String]) -> Result<Vec<String>> {
        let key = self.columns(table, key)?;
        if !key.is_empty() {
            self.index(table, &key)?;
        }
        Ok(key)
    }

    /// The unique column that is called `id` or named after the table. `columns` has the names in every table.
    fn find_key(&mut self, table: usize, columns: &[Vec<Words>]) -> Result<Vec<String>> {
        let own = &self.words[table];
        let others = || {
            let others = columns.iter().enumerate().filter(|&(at, _)| at != table);
            others.flat_map(|(_, columns)| columns)
        };
        let mut sure = Vec::new();
        let mut possible = Vec::new();
        for (words, name) in columns[table].iter().zip(self.tables[table].cells.names()) {
            let is_shared = || others().any(|other| other.is_same(words));
            let is_anothers =
                || (self.words.iter()).any(|it| words.likeness(it) > Some(Likeness::Loose));
            match words.likeness(own) {
                Some(Likeness::Exact) if is_shared() => sure.insert(0, name.to_owned()),
                Some(Likeness::Exact) => sure.push(name.to_owned()),
                Some(Likeness::Loose) if (is_id(name) || is_shared()) && !is_anothers() => {
                    possible.push(name.to_owned());
                }
                _ if words.is_plain_id() => sure.push(name.to_owned()),
                _ => {}
            }
        }
        let is_referred_to = others().any(|other| other.likeness(own) == Some(Likeness::Exact));
        // Where `district_id` names a table whose columns are `A1` and so on, the first of them is tried.
        if let Some(first) = columns[table].first()
            && is_referred_to
            && self.words.iter().all(|it| first.likeness(it).is_none())
        {
            possible.push(self.tables[table].cells.names()[0].to_owned());
        }

        let mut fault = None;
        for name in &sure {
            match self.index(table, slice::from_ref(name)) {
                Ok(_) => return Ok(vec![name.clone()]),
                Err(error) => fault = fault.or(Some(error)),
            }
        }
        let Some(fault) = fault else {
            let is_unique = |name: &String| self.index(table, slice::from_ref(name)).is_ok();
            return Ok(possible.into_iter().find(is_unique).into_iter().collect());
        };
        if is_referred_to {
            return Err(fault.with_remedy(Remedy::set("schema").purpose("if the key is another")));
        }
        let name = &self.tables[table].name;
        let choice = (key_line(&[]), "if the table has no key".into());
        self.ambiguities
            .push(Ambiguity::new(name, fault.to_string(), vec![choice]));
        Ok(Vec::new())
    }

    fn add_declared(
        &mut self,
        table: usize,
        said: &Reference,
        indexes: &mut Indexes,
    ) -> Result<()> {
        let name = &self.tables[table].name;
        let blame = |error: Error| {
            let columns = listed(&said.columns, "and");
            error.context(format_args!("the foreign key {columns} of {name:?}"))
        };
        let columns = self.columns(table, &said.columns)?;
        let is_hidden = columns
            .iter()
            .any(|it| self.tables[table].ignored.contains(it));
        if is_hidden || self.is_ignored(&said.table) {
            return Ok(());
        }
        let (target, to) = naming::split_path(&self.names(), &said.table).map_err(blame)?;
        let to = to.map_or_else(|| said.to.clone(), |to| vec![to]);
        let key = &self.tables[target].key;
        let to = if to.is_empty() || self.tables[target].is_virtual {
            key.clone()
        } else {
            self.columns(target, &to).map_err(blame)?
        };
        if to.is_empty() || to.len() != columns.len() {
            let target = &self.tables[target].name;
            let key = listed(&to, "and");
            return Err(blame(error!(
                Input,
                "it does not match the key of {target:?}, which is {key}"
            )));
        }
        let matches = self.matches(table, &columns, target, &to, indexes)?;
        let to = if to == *key { Vec::new() } else { to };
        self.add_reference(table, columns, target, to, matches);
        Ok(())
    }

    fn matches(
        &self,
        table: usize,
        columns: &[String],
        target: usize,
        to: &[String],
        indexes: &mut Indexes,
    ) -> Result<Matches> {
        if self.tables[target].is_virtual {
            // A virtual table's rows are made later from these very cells, so every cell will match one.
            return Ok(Matches {
                rows: Vec::new(),
                nulls: 0,
            });
        }
        indexes
            .get(self, target, to)?
            .find_all(&self.tables[table].columns(columns))
    }

    fn add_reference(
        &mut self,
        table: usize,
        columns: Vec<String>,
        target: usize,
        to: Vec<String>,
        matches: Matches,
    ) {
        let key = ForeignKey {
            name: columns.join(","),
            columns,
            table: self.tables[target].name.clone(),
            target,
            to,
            rows: matches.rows.into(),
            nulls: matches.nulls,
        };
        let references = &mut self.tables[table].references;
        if !references
            .iter()
            .any(|it| it.name == key.name && it.target == target)
        {
            references.push(key);
        }
    }

    /// The tables that a column of this name may refer to: those whose names it is most like.
    fn targets(&self, table: usize, column: &str, words: &Words) -> Vec<(usize, Likeness)> {
        let mut targets = Vec::new();
        for (target, other) in self.tables.iter().enumerate() {
            let [key] = &other.key[..] else { continue };
            let is_declared = self.said[table].references.is_some() && !other.is_virtual;
            if is_declared || (target == table && key == column) {
                continue;
            }
            let key = Words::of_column(key);
            let is_like_key = words.is_same(&key) || (words.ends_with(&key) && is_id(column));
            let by_key = (is_like_key && !key.is_plain_id()).then_some(Likeness::Role);
            let by_role = (target == table && words.is_self_role()).then_some(Likeness::Loose);
            // Neither `rating` in `ratings` nor `num_orders` is a key, though their values may fit one.
            let may_be_loose = target != table && !words.may_count();
            let by_table = words
                .likeness(&self.words[target])
                .filter(|&it| may_be_loose || it > Likeness::Loose);
            let likeness = by_table.max(by_key).max(by_role);
            targets.extend(likeness.map(|likeness| (target, likeness)));
        }
        let best = targets.iter().map(|&(_, likeness)| likeness).max();
        targets.retain(|&(_, likeness)| Some(likeness) == best);
        targets
    }

    fn find_reference(
        &mut self,
        table: usize,
        at: usize,
        words: &Words,
        indexes: &mut Indexes,
    ) -> Result<()> {
        let own = &self.tables[table];
        let cells = &own.cells.columns()[at];
        let column = cells.name().to_owned();
        let is_taken = own
            .references
            .iter()
            .any(|key| key.columns.contains(&column));
        let is_own_key =
            own.key == [column.as_str()] && words.likeness(&self.words[table]).is_some();
        if is_taken || is_own_key || cells.is_block() || own.ignored.contains(&column) {
            return Ok(());
        }
        let mut fitting = Vec::new();
        let mut partial = Vec::new();
        for (target, likeness) in self.targets(table, &column, words) {
            let key = &self.tables[target].key;
            let matches = self.matches(table, slice::from_ref(&column), target, key, indexes)?;
            let fit = matches.fit();
            match likeness {
                Likeness::Loose if fit >= MIN_LOOSE_FIT => fitting.push((target, matches)),
                Likeness::Loose => {}
                _ if fit >= MIN_FIT => fitting.push((target, matches)),
                _ if fit > MAX_CHANCE_FIT => partial.push((target, matches)),
                Likeness::Role => {}
 Likeness::Exact => self.warnings.push(format!(
                    "the column {column:?} of {:?} is named after {:?}, but its values are no keys of that table",
                    own.name, self.tables[target].name
                )),
            }
        }
        if let [_] = fitting[..] {
            let (target, matches) = fitting.remove(0);
            self.add_reference(table, vec![column], target, Vec::new(), matches);
            return Ok(());
        }
        let names = |found: &[(usize, Matches)]| {
            Vec::from_iter(found.iter().map(|&(target, _)| self.tables[target].name()))
        };
        let (problem, targets) = match partial.first() {
            _ if !fitting.is_empty() => {
                let targets = names(&fitting);
                (
                    format!("fits the keys of {}", listed(&targets, "and")),
                    targets,
                )
            }
            Some((target, matches)) => {
                let share = matches.fit() * 100.0;
                let target = self.tables[*target].name();
                (
                    format!("has only {share:.0}% of its values among the keys of {target:?}"),
                    names(&partial),
                )
            }
            None => return Ok(()),
        };
        let choice = |target: &str| {
            let mut references = Vec::from_iter(own.schema().references.into_iter().flatten());
            references.push(Reference::new([&column], target));
            (
                reference_line(&references),
                format!("if it refers to {target:?}"),
            )
        };
        let mut choices = Vec::from_iter(targets.into_iter().map(choice));
        choices.push((
            ignore_line(slice::from_ref(&column)),
            "to leave it out".into(),
        ));
        let problem = format!("the column {column:?} of {:?} {problem}", own.name);
        self.ambiguities
            .push(Ambiguity::new(&own.name, problem, choices));
        Ok(())
    }

    /// Makes a row for each value of the columns that refer to a virtual table.
    fn fill_virtual(&mut self, target: usize) -> Result<()> {
        let mut ids = Interner::default();
        let mut is_used = false;
        for table in &mut self.tables {
            for at in 0..table.references.len() {
                if table.references[at].target != target {
                    continue;
                }
                let columns = table.columns(&table.references[at].columns);
                columns[0].check_single()?;
                check_digits(columns[0])?;
                let number = |row| match keys::is_null(&columns, row) {
                    true => Ok(NO_ROW),
                    false => Ok(ids.intern(&keys::text(&columns, row))?.0),
                };
                let rows = (0..table.num_rows())
                    .map(number)
                    .collect::<Result<Vec<_>>>()?;
                let key = &mut table.references[at];
                key.nulls = rows.iter().filter(|&&row| row == NO_ROW).count();
                key.rows = rows.into();
                is_used = true;
            }
        }
        let table = &mut self.tables[target];
        let key = &table.key[0];
        ensure!(
            is_used,
            Input,
            "no column refers to the virtual table {:?}, whose key is {key:?}",
            table.name
        );
        table.cells = Table::of(DataColumn::from_texts(key, ids.texts.iter()));
        Ok(())
    }
}
