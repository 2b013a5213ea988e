//! Tables with a row for each molecule, whose structure is a column of SMILES.

mod smiles;

use std::path::Path;

use sinew_storage::internal::{ensure, map_pieces};
use sinew_storage::{Error, Result};
use sinew_table::internal::{ColumnExt, Draft, Name, TableExt, excerpt, next_number};
use sinew_table::{DataColumn, Role, Table};

use self::smiles::{ATOM_FEATURES, BOND_FEATURES, Molecule};
use crate::text::header::{FirstRow, Top};
use crate::text::purpose::Purpose;
use crate::{ReadOptions, tables};

/// Rows that are parsed side by side. A bad one stops the reading at the end of its round.
const ROWS_AT_ONCE: usize = 1 << 14;
/// A molecule takes about as long as this many operations on numbers.
const WORK_OF_MOLECULE: usize = 100_000;
/// Besides the first bad molecule, an error lists the lines of this many.
const MAX_LISTED_FAILURES: usize = 10;

pub fn read(path: &Path, column: &str, options: &ReadOptions) -> Result<Draft> {
    let purpose = Purpose {
        is_edges: false,
        header: options.node_header.or(options.edge_header),
        judge: &|top| judge_first_row(top, column),
    };
    let mut warnings = Vec::new();
    let mut table = tables::read(path, &purpose, options, &mut warnings)?;
    ensure!(table.num_rows() > 0, Format, "the table has no molecules");
    let structures = table
        .column(column)
        .map_err(|error| error.in_option("smiles"))?
        .clone();
    assign_ids(&mut table, &structures, options)?;

    let mut molecules = Molecules::default();
    molecules.parse(&structures)?;
    warnings.extend(molecules.warning(&structures));
    let mut draft = molecules.into_draft(table)?;
    draft.smiles = Some(structures.name().to_owned());
    draft.warnings = warnings;
    Ok(draft)
}

/// A column that is given by position has a header if its first cell is a word and no molecule. Any other cell is
/// data, so that a damaged first molecule is reported and not skipped.
fn judge_first_row(top: Top, column: &str) -> FirstRow {
    let Ok(position @ 1..) = column.trim().parse::<usize>() else {
        return top.of_nodes(&[column]);
    };
    let cell = top.first.cells.get(position - 1);
    let is_word = cell
        .chars()
        .all(|it| it.is_alphabetic() || " _-".contains(it));
    let is_name = is_word || cell.to_lowercase().contains("smiles");
    if is_name && smiles::parse(cell).is_err() {
        FirstRow::Header
    } else {
        FirstRow::Data
    }
}

/// The ids are the column that the options name, or else the first that is named like ids and can serve as them.
/// Failing that, a molecule is known by its name, or else by its SMILES.
fn assign_ids(table: &mut Table, structures: &DataColumn, options: &ReadOptions) -> Result<()> {
    if let Some(name) = &options.id {
        let ids = table
            .assign(Role::Id, Some(name))
            .map_err(|error| error.in_option("id"))?;
        return check_ids(ids);
    }
    let first = |is_named: fn(&str) -> bool| {
        let mut columns = table.columns().iter();
        columns.find(|column| is_named(column.name()) && check_ids(column).is_ok())
    };
    let key = first(|name| Name::new(name).has_id)
        .or_else(|| first(is_name_of_names))
        .unwrap_or(structures);
    let name = key.name().to_owned();
    table.assign(Role::Id, Some(&name)).map(drop)
}

/// Such as `name`, `Compound Name`, `drug`, or RDKit's `_Name`.
fn is_name_of_names(column: &str) -> bool {
    let column = column.trim().to_lowercase();
    column.ends_with("name") || matches!(&*column, "title" | "compound" | "molecule" | "drug")
}

fn check_ids(ids: &DataColumn) -> Result<()> {
    if let Some(row) = ids.texts()?.position(|id| id.is_empty()) {
        return Err(ids.error_at(row, "the id is blank"));
    }
    ids.unique_ids().map(drop)
}

/// Molecules side by side, with their atoms numbered through all.
#[derive(Default)]
struct Molecules {
    atoms: [Vec<i8>; ATOM_FEATURES.len()],
    bonds: [Vec<i8>; BOND_FEATURES.len()],
    ends: [Vec<u32>; 2],
    molecule_of_atom: Vec<u32>,
    /// The rows that lost the hydrogens of a metal.
    mended: Vec<usize>,
}

impl Molecules {
    fn parse(&mut self, structures: &DataColumn) -> Result<()> {
        structures.check_single()?;
        let rows = structures.num_rows();
        for start in (0..rows).step_by(ROWS_AT_ONCE) {
            let round = start..rows.min(start + ROWS_AT_ONCE);
            let parsed = map_pieces(round.len() * WORK_OF_MOLECULE, round.clone(), |row| {
                smiles::parse(&structures.cell(row))
            });
            let mut parsed = round.zip(parsed);
            while let Some((row, molecule)) = parsed.next() {
                match molecule {
                    Ok(molecule) => self.push(row, molecule)?,
                    Err(cause) => {
                        let others = parsed.filter(|(_, molecule)| molecule.is_err());
                        return Err(failure(structures, row, &cause, others.map(|(row, _)| row)));
                    }
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, row: usize, molecule: Molecule) -> Result<()> {
        let first_atom = self.molecule_of_atom.len();
        for features in molecule.atoms {
            self.molecule_of_atom.push(next_number(row)?);
            for (column, value) in self.atoms.iter_mut().zip(features) {
                column.push(value);
            }
        }
        for (ends, features) in molecule.bonds {
            for (list, atom) in self.ends.iter_mut().zip(ends) {
                list.push(next_number(first_atom + atom)?);
            }
            for (column, value) in self.bonds.iter_mut().zip(features) {
                column.push(value);
            }
        }
        self.mended.extend(molecule.is_mended.then_some(row));
        Ok(())
    }

    fn warning(&self, structures: &DataColumn) -> Option<String> {
        let first = structures.origin().describe(*self.mended.first()?);
        Some(format!(
            "hydrogens that a metal has no room for were left out of {} of the molecules, first on {first}",
            self.mended.len()
        ))
    }

    fn into_draft(self, molecules: Table) -> Result<Draft> {
        let [src, dst] = self.ends;
        let ids = DataColumn::numbered(0, self.molecule_of_atom.len());
        let mut draft = Draft::new(Table::of(ids), src, dst);
        let category = |name, values: Vec<i8>| {
            DataColumn::from_numbers(name, values).with_role(Role::Categorical)
        };
        for (name, values) in ATOM_FEATURES.into_iter().zip(self.atoms) {
            draft.nodes.push(category(name, values))?;
        }
        for (name, values) in BOND_FEATURES.into_iter().zip(self.bonds) {
            draft.edges.push(category(name, values))?;
        }
        draft.declared = Some(false);
        draft.group(&self.molecule_of_atom, molecules)?;
        Ok(draft)
    }
}

/// The error for a bad molecule. It lists some `others`, so that one pass over the file can mend them all.
fn failure(
    structures: &DataColumn,
    row: usize,
    cause: &Error,
    others: impl Iterator<Item = usize>,
) -> Error {
    let origin = structures.origin();
    let others = others.take(MAX_LISTED_FAILURES);
    let others: Vec<_> = others.map(|row| origin.describe(row)).collect();
    let mut message = format!(
        "cannot read the SMILES {:?} in the column {:?}: {}",
        excerpt(&structures.cell(row)),
        structures.name(),
        cause.message()
    );
    if !others.is_empty() {
        message += &format!("; there are more on {}", others.join(", "));
    }
    origin.locate(row, Error::new(cause.kind(), message))
}
