//! Where the named data sets are published.

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use crate::ogb::catalogue::{Edges, OgbSet, SETS};

const PLANETOID_PARTS: [&str; 8] = ["x", "y", "tx", "ty", "allx", "ally", "graph", "test.index"];

/// In the format of `sha256sum`.
const CHECKSUMS: &str = include_str!("checksums.txt");

/// The files of one data set on its publisher's server.
pub struct Remote {
    /// With its scheme, which is always `https`: most archives have no pinned checksum, and proxies
    /// commonly refuse to tunnel plain HTTP.
    pub host: &'static str,
    /// The folder on the host.
    pub folder: String,
    pub files: Vec<String>,
    /// What to read in the cache: the prefix of the files, or the folder that the one archive unpacks to.
    pub local: String,
    pub is_archive: bool,
}

impl Remote {
    pub fn of(family: &str, name: &str) -> Result<Self> {
        // The name becomes part of a URL and of a path in the cache.
        let is_plain = !name.is_empty()
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(
            is_plain,
            Input,
            "{name:?} is no name of a data set; try tu:MUTAG or ogb:molbace"
        );
        Ok(match family {
            "tu" => Self::archive(
                "https://www.chrsmrrs.com",
                &format!("graphkerneldatasets/{name}"),
            ),
            "ogb" => Self::archive(
                "https://snap.stanford.edu",
                &format!("ogb/data/{}", ogb_set(name)?.archive),
            ),
            _ => Self {
                host: "https://github.com",
                folder: "kimiyoung/planetoid/raw/master/data".into(),
                files: PLANETOID_PARTS
                    .map(|part| format!("ind.{name}.{part}"))
                    .into(),
                local: format!("ind.{name}"),
                is_archive: false,
            },
        })
    }

    /// `path` is the archive's on the host, without `.zip`.
    fn archive(host: &'static str, path: &str) -> Self {
        let (folder, stem) = path.rsplit_once('/').unwrap_or(("", path));
        Self {
            host,
            folder: folder.into(),
            files: vec![format!("{stem}.zip")],
            local: stem.into(),
            is_archive: true,
        }
    }
}

fn ogb_set(name: &str) -> Result<&'static OgbSet> {
    match OgbSet::named(name)[..] {
        [] => {
            let readable = SETS.iter().filter(|set| set.edges != Edges::Typed);
            let names: Vec<_> = readable.map(|set| set.name).collect();
            bail!(
                NotFound,
                "OGB has no set {name:?}; its sets are {}",
                names.join(", ")
            )
        }
        [set] if set.edges == Edges::Typed => bail!(
            Unsupported,
            "{} has several node types, so it is not fetched by name; download it, and open its folder",
            set.name
        ),
        [set] => Ok(set),
        [first, second, ..] => bail!(
            Input,
            "{name:?} may be ogb:{} or ogb:{}; name one",
            first.name,
            second.name
        ),
    }
}

/// The SHA-256 of a file in hexadecimal, if it is pinned.
pub fn checksum(file: &str) -> Option<&'static str> {
    let mut pinned = CHECKSUMS.lines().filter_map(|line| line.split_once("  "));
    pinned.find(|&(_, name)| name == file).map(|(sum, _)| sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_publisher_is_reached_by_https() {
        for (family, name) in [("planetoid", "cora"), ("tu", "MUTAG"), ("ogb", "arxiv")] {
            assert!(
                Remote::of(family, name)
                    .unwrap()
                    .host
                    .starts_with("https://")
            );
        }
    }
}
