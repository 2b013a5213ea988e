//! The published sets of the Open Graph Benchmark, as its `master.csv` files list them.

/// What OGB's own loader knows of a set, and its files do not say.
pub struct OgbSet {
    pub name: &'static str,
    /// The archive's path on the server, without `.zip`.
    pub archive: &'static str,
    /// The folder under `split/` that holds the official split.
    pub split: &'static str,
    pub edges: Edges,
}

/// How the files of a set list its edges.
#[derive(Clone, Copy, PartialEq)]
pub enum Edges {
    /// Every edge is listed.
    AsListed,
    /// Each undirected edge is listed once, and OGB adds its reverse (`add_inverse_edge`).
    OneDirection,
    /// There is a list for each relation between several node types.
    Typed,
}

use Edges::{AsListed, OneDirection, Typed};

#[rustfmt::skip]
pub const SETS: &[OgbSet] = &[
    set("ogbn-arxiv", "nodeproppred/arxiv", "time", AsListed),
    set("ogbn-mag", "nodeproppred/mag", "time", Typed),
    set("ogbn-papers100M", "nodeproppred/papers100M-bin", "time", AsListed),
    set("ogbn-products", "nodeproppred/products", "sales_ranking", OneDirection),
    set("ogbn-proteins", "nodeproppred/proteins", "species", OneDirection),
    set("ogbl-biokg", "linkproppred/biokg", "random", Typed),
    set("ogbl-citation2", "linkproppred/citation-v2", "time", AsListed),
    set("ogbl-collab", "linkproppred/collab", "time", OneDirection),
    set("ogbl-ddi", "linkproppred/ddi", "target", OneDirection),
    set("ogbl-ppa", "linkproppred/ppassoc", "throughput", OneDirection),
    set("ogbl-vessel", "linkproppred/vessel", "spatial", AsListed),
    set("ogbl-wikikg2", "linkproppred/wikikg-v2", "time", AsListed),
    set("ogbg-code2", "graphproppred/code2", "project", AsListed),
    set("ogbg-ppa", "graphproppred/ogbg_ppi_medium", "species", OneDirection),
    set("ogbg-molbace", "graphproppred/csv_mol_download/bace", "scaffold", OneDirection),
    set("ogbg-molbbbp", "graphproppred/csv_mol_download/bbbp", "scaffold", OneDirection),
    set("ogbg-molchembl", "graphproppred/csv_mol_download/chembl", "scaffold", OneDirection),
    set("ogbg-molclintox", "graphproppred/csv_mol_download/clintox", "scaffold", OneDirection),
    set("ogbg-molesol", "graphproppred/csv_mol_download/esol", "scaffold", OneDirection),
    set("ogbg-molfreesolv", "graphproppred/csv_mol_download/freesolv", "scaffold", OneDirection),
    set("ogbg-molhiv", "graphproppred/csv_mol_download/hiv", "scaffold", OneDirection),
    set("ogbg-mollipo", "graphproppred/csv_mol_download/lipophilicity", "scaffold", OneDirection),
    set("ogbg-molmuv", "graphproppred/csv_mol_download/muv", "scaffold", OneDirection),
    set("ogbg-molpcba", "graphproppred/csv_mol_download/pcba", "scaffold", OneDirection),
    set("ogbg-molsider", "graphproppred/csv_mol_download/sider", "scaffold", OneDirection),
    set("ogbg-moltox21", "graphproppred/csv_mol_download/tox21", "scaffold", OneDirection),
    set("ogbg-moltoxcast", "graphproppred/csv_mol_download/toxcast", "scaffold", OneDirection),
];

/// The nodes of the single graphs that list each edge once: products, proteins, collab, ddi and ppa.
pub const ONE_DIRECTION_NODE_COUNTS: [usize; 5] = [2_449_029, 132_534, 235_868, 4_267, 576_289];

/// The number of features of an atom, and of a bond, in every set of molecules.
pub const MOLECULE_FEATURES: [usize; 2] = [9, 3];

const fn set(
    name: &'static str,
    archive: &'static str,
    split: &'static str,
    edges: Edges,
) -> OgbSet {
    OgbSet {
        name,
        archive,
        split,
        edges,
    }
}

impl OgbSet {
    /// The archive's file name without `.zip`, which is also the folder that it unpacks to.
    pub fn archive_stem(&self) -> &'static str {
        self.archive.rsplit('/').next().unwrap_or(self.archive)
    }

    /// The sets that `name` may mean: `ogbg-molbace`, `ogbg_molbace`, `molbace` or `bace`, in any
    /// letter case. Only `ppa` means two.
    pub fn named(name: &str) -> Vec<&'static Self> {
        let normalise = |name: &str| name.to_ascii_lowercase().replace('_', "-");
        let wanted = normalise(name);
        let matches = |set: &&Self| {
            let short = &set.name["ogbn-".len()..];
            let spellings = [
                set.name,
                short,
                short.trim_start_matches("mol"),
                set.archive_stem(),
            ];
            spellings
                .into_iter()
                .any(|spelling| normalise(spelling) == wanted)
        };
        SETS.iter().filter(matches).collect()
    }
}
