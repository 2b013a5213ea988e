//! Where the named data sets are published.

use sinew_storage::Result;
use sinew_storage::internal::ensure;

const PLANETOID_PARTS: [&str; 8] = ["x", "y", "tx", "ty", "allx", "ally", "graph", "test.index"];
const OGB_MOLECULES: [&str; 12] = [
    "bace",
    "bbbp",
    "clintox",
    "esol",
    "freesolv",
    "hiv",
    "lipophilicity",
    "muv",
    "pcba",
    "sider",
    "tox21",
    "toxcast",
];
const OGB_LINKS: [&str; 2] = ["collab", "ddi"];

/// In the format of `sha256sum`.
const CHECKSUMS: &str = include_str!("checksums.txt");

pub struct Remote {
    /// With its scheme.
    pub host: &'static str,
    /// The folder on the host.
    pub folder: &'static str,
    pub files: Vec<String>,
    /// What to read in the cache: the prefix of the files, or the folder that the one archive unpacks to.
    pub local: String,
    pub is_archive: bool,
}

impl Remote {
    pub fn of(family: &str, name: &str) -> Result<Self> {
        let is_plain = !name.is_empty()
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(
            is_plain,
            Input,
            "{name:?} is no name of a data set; try tu:MUTAG or ogb:molbace"
        );
        let archive = |host, folder, name: &str| Self {
            host,
            folder,
            files: vec![format!("{name}.zip")],
            local: name.to_owned(),
            is_archive: true,
        };
        Ok(match family {
            "tu" => archive("https://www.chrsmrrs.com", "graphkerneldatasets", name),
            "ogb" => {
                let (folder, name) = ogb(name);
                archive("http://snap.stanford.edu", folder, name)
            }
            _ => Self {
                host: "https://github.com",
                folder: "kimiyoung/planetoid/raw/master/data",
                files: PLANETOID_PARTS
                    .iter()
                    .map(|part| format!("ind.{name}.{part}"))
                    .collect(),
                local: format!("ind.{name}"),
                is_archive: false,
            },
        })
    }
}

/// The folder and the archive of a set, which may be written `ogbg-molbace`, `molbace` or `bace`.
fn ogb(name: &str) -> (&'static str, &str) {
    let short = name
        .split_once(['-', '_'])
        .filter(|(kind, _)| kind.starts_with("ogb"))
        .map_or(name, |parts| parts.1);
    let molecules = match short.strip_prefix("mol").unwrap_or(short) {
        "lipo" => "lipophilicity",
        other => other,
    };
    match () {
        () if OGB_MOLECULES.contains(&molecules) => {
            ("ogb/data/graphproppred/csv_mol_download", molecules)
        }
        () if OGB_LINKS.contains(&short) || name.starts_with("ogbl") => {
            ("ogb/data/linkproppred", short)
        }
        () => ("ogb/data/nodeproppred", short),
    }
}

/// The SHA-256 of a file in hexadecimal, if it is pinned.
pub fn checksum(file: &str) -> Option<&'static str> {
    CHECKSUMS
        .lines()
        .filter_map(|line| line.split_once("  "))
        .find(|&(_, name)| name == file)
        .map(|pinned| pinned.0)
}
