//! Recognising one molecule under several spellings.

use sinew_formats::GraphData;
use sinew_storage::Result;

use crate::prepare::digest::of_words;

/// An atom's key covers what is within this many bonds. Molecules that differ only farther out may share a key.
const ROUNDS: usize = 6;

/// A key for each molecule, by Weisfeiler and Leman's refinement. It does not follow the order of the atoms, nor how
/// rings are written. Stereoisomers share one.
pub fn keys(data: &GraphData) -> Result<Vec<u64>> {
    let elements = data.nodes().column("atomic_number")?.numbers()?;
    let hydrogens = data.nodes().column("hydrogens")?.numbers()?;
    let key = |(element, hydrogens): (f64, f64)| of_words([element as u64, hydrogens as u64]);
    let mut atoms = Vec::from_iter(elements.into_iter().zip(hydrogens).map(key));
    for _ in 0..ROUNDS {
        // A sum does not depend on the order of its terms.
        let mut around = vec![0u64; atoms.len()];
        for (a, b) in data.index().edges() {
            around[a] = around[a].wrapping_add(atoms[b]);
            around[b] = around[b].wrapping_add(atoms[a]);
        }
        for (atom, around) in atoms.iter_mut().zip(around) {
            *atom = of_words([*atom, around]);
        }
    }
    let of_molecule = |molecule| {
        let own = atoms[data.graph_nodes(molecule)?].iter();
        Ok(own.fold(0u64, |sum, &atom| sum.wrapping_add(atom)))
    };
    (0..data.num_graphs()).map(of_molecule).collect()
}
