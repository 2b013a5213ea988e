//! One SMILES as atoms and bonds, with the features of the Open Graph Benchmark.

use std::panic::catch_unwind;

use chematic_smiles::{OgbGraphFeatures, RdkitSmilesError, ogb_graph_features};
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};

use crate::limits::{MAX_NESTING, MAX_SMILES_BYTES, MAX_SMILES_RINGS};

/// In OGB's order.
pub const ATOM_FEATURES: [&str; 9] = [
    "atomic_number",
    "chirality",
    "degree",
    "charge",
    "hydrogens",
    "radicals",
    "hybridization",
    "aromatic",
    "in_ring",
];
pub const BOND_FEATURES: [&str; 3] = ["bond", "stereo", "conjugated"];

/// OGB numbers elements and charges from 0. Adding these gives the values that a chemist knows.
const ATOM_OFFSETS: [i64; 9] = [1, 0, 0, -5, 0, 0, 0, 0, 0];

/// The metals whose number of bonds is checked. Those of the middle of the periodic table may have any.
const METALS: [&str; 15] = [
    "Li", "Be", "Na", "Mg", "Al", "K", "Ca", "Ga", "Rb", "Sr", "In", "Sn", "Ba", "Pb", "Bi",
];

pub struct Molecule {
    pub atoms: Vec<[i8; ATOM_FEATURES.len()]>,
    /// The two atoms and the features of each bond, once.
    pub bonds: Vec<([usize; 2], [i8; BOND_FEATURES.len()])>,
    /// Whether it is valid only without the hydrogens that were written on a metal.
    pub is_mended: bool,
}

pub fn parse(cell: &str) -> Result<Molecule> {
    let smiles = without_extension(cell.trim());
    check_text(smiles)?;
    let (features, is_mended) = match features(smiles) {
        Ok(features) => (features, false),
        Err(error) => {
            let mended = without_hydrogens_of_metals(smiles).and_then(|it| features(&it).ok());
            (mended.ok_or(error)?, true)
        }
    };
    // Every category is below 128.
    let atom = |values: &[i64; 9]| std::array::from_fn(|at| (values[at] + ATOM_OFFSETS[at]) as i8);
    let bond = |(ends, values): (&[i64; 2], &[i64; 3])| {
        (
            ends.map(|atom| atom as usize),
            values.map(|value| value as i8),
        )
    };
    // OGB lists each bond in both directions, one after the other.
    let bonds = features
        .edge_index
        .iter()
        .zip(&features.edge_feat)
        .step_by(2);
    Ok(Molecule {
        atoms: features.node_feat.iter().map(atom).collect(),
        bonds: bonds.map(bond).collect(),
        is_mended,
    })
}

/// Takes off ChemAxon's extension, as in `CC(N)O |&1:1|`, unless it holds radicals (`^`). They are a feature.
fn without_extension(cell: &str) -> &str {
    match cell.split_once(" |") {
        Some((smiles, rest)) if rest.ends_with('|') && !rest.contains('^') => smiles,
        _ => cell,
    }
}

/// The limits, and two slips that the parser would read as another molecule.
fn check_text(smiles: &str) -> Result<()> {
    ensure!(!smiles.is_empty(), Format, "it is blank");
    ensure!(
        smiles.len() <= MAX_SMILES_BYTES,
        Limit,
        "it is longer than the limit of {MAX_SMILES_BYTES} bytes"
    );
    let mut depth = 0usize;
    let mut previous = ' ';
    for (character, place) in smiles.chars().zip(1..) {
        match character {
            '(' if "-=#$:/\\~".contains(previous) => {
                bail!(Format, "character {place} opens a branch after a bond")
            }
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if !character.is_ascii_graphic() => {
                bail!(Format, "character {place} is {character:?}")
            }
            _ => {}
        }
        ensure!(
            depth <= MAX_NESTING,
            Limit,
            "its branches nest past the limit of {MAX_NESTING} levels"
        );
        previous = character;
    }
    Ok(())
}

fn features(smiles: &str) -> Result<OgbGraphFeatures> {
    let read = || {
        let molecule = chematic_smiles::parse(smiles).map_err(|cause| error!(Format, "{cause}"))?;
        // Each bond beyond those of a tree closes a ring.
        ensure!(
            molecule.bond_count() < molecule.atom_count() + MAX_SMILES_RINGS,
            Limit,
            "it has more than the limit of {MAX_SMILES_RINGS} rings"
        );
        ogb_graph_features(&molecule).map_err(|cause| match cause {
            RdkitSmilesError::Unsupported(cause) => error!(Unsupported, "{cause}"),
            RdkitSmilesError::Sanitization(cause) => error!(Format, "{cause}"),
        })
    };
    catch_unwind(read).unwrap_or_else(|_| Err(error!(Format, "the parser failed on it")))
}

/// Older toolkits filled a metal up with hydrogens whatever its other bonds, as in `O[AlH3](O)O` for aluminium
/// hydroxide, and public tables are full of that. `None` if no metal has hydrogens.
fn without_hydrogens_of_metals(smiles: &str) -> Option<String> {
    let strip = |piece: &str| {
        let without = |metal: &&str| {
            let hydrogens = piece.strip_prefix(metal)?.strip_prefix('H')?;
            let rest = hydrogens.trim_start_matches(|it: char| it.is_ascii_digit());
            Some(format!("{metal}{rest}"))
        };
        METALS
            .iter()
            .find_map(without)
            .unwrap_or_else(|| piece.to_owned())
    };
    let stripped = Vec::from_iter(smiles.split('[').map(strip)).join("[");
    (stripped != smiles).then_some(stripped)
}
