//! The stored forms of id lists and indexes. Loading checks them, and allocates only for the ids it reads.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ids::{Ids, IdsRepr};
use crate::index::{End, GraphIndex, ends, from_parts};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Ids", rename_all = "snake_case")]
enum IdsWire {
    Range(usize, usize),
    List(Vec<usize>),
}

impl Serialize for Ids {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            IdsRepr::Range(range) => IdsWire::Range(range.start, range.end),
            _ => IdsWire::List(self.iter().collect()),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Ids {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match IdsWire::deserialize(deserializer)? {
            IdsWire::Range(start, end) if start > end => Err(D::Error::custom(format_args!(
                "the range of ids {start}..{end} ends before it starts"
            ))),
            IdsWire::Range(start, end) => Ok((start..end).into()),
            IdsWire::List(ids) => Ok(ids.into()),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "GraphIndex")]
struct IndexWire<'a> {
    num_src: usize,
    num_dst: usize,
    bipartite: bool,
    src: Cow<'a, [u32]>,
    dst: Cow<'a, [u32]>,
    #[serde(default)]
    block: bool,
}

impl Serialize for GraphIndex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        IndexWire {
            num_src: self.num_src(),
            num_dst: self.num_dst(),
            bipartite: self.is_bipartite(),
            src: Cow::Borrowed(ends(self, End::Src)),
            dst: Cow::Borrowed(ends(self, End::Dst)),
            block: self.is_block(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for GraphIndex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = IndexWire::deserialize(deserializer)?;
        from_parts(
            wire.num_src,
            wire.num_dst,
            wire.bipartite,
            wire.src.into_owned(),
            wire.dst.into_owned(),
        )
        .and_then(|index| {
            if wire.block {
                index.into_block()
            } else {
                Ok(index)
            }
        })
        .map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reload<T: for<'de> Deserialize<'de>>(value: &impl Serialize) -> postcard::Result<T> {
        postcard::from_bytes(&postcard::to_stdvec(value).unwrap())
    }

    #[test]
    fn id_lists_and_indexes_survive_a_round_trip() {
        for ids in [
            Ids::default(),
            (5..1 << 40).into(),
            [3, 1, 3].into(),
            [1 << 40].into(),
        ] {
            assert_eq!(reload::<Ids>(&ids).unwrap(), ids);
        }
        let huge = GraphIndex::from_edges(4_000_000_000, [7, 3_999_999_999], 0).unwrap();
        for graph in [
            GraphIndex::new(),
            huge,
            GraphIndex::bipartite(2, 2, [1, 0], 1).unwrap(),
        ] {
            assert_eq!(reload::<GraphIndex>(&graph).unwrap(), graph);
        }
    }

    #[test]
    fn a_block_is_still_one_when_it_is_loaded() {
        let block = GraphIndex::block(3, 2, [2, 0], 1).unwrap();
        assert!(reload::<GraphIndex>(&block).unwrap().is_block());
        let no_edges: &[u32] = &[];
        assert!(reload::<GraphIndex>(&(2u64, 3u64, true, no_edges, no_edges, true)).is_err());
    }

    #[test]
    fn caches_are_not_part_of_equality() {
        let graph = GraphIndex::from_edges(3, [2, 0], [1, 1]).unwrap();
        graph.prepare().unwrap();
        assert_eq!(reload::<GraphIndex>(&graph).unwrap(), graph);
    }

    #[test]
    fn the_stored_form_is_pinned() {
        let graph = GraphIndex::bipartite(3, 200, [2, 0], [1, 130]).unwrap();
        assert_eq!(
            postcard::to_stdvec(&graph).unwrap(),
            [3, 200, 1, 1, 2, 2, 0, 2, 1, 130, 1, 0]
        );
        assert_eq!(
            postcard::to_stdvec(&[Ids::from(2..4), [5].into()]).unwrap(),
            [0, 2, 4, 1, 1, 5]
        );
    }

    #[test]
    fn a_stored_index_that_breaks_a_rule_is_refused() {
        let load = |counts: (u64, u64), src: &[u32], dst: &[u32]| {
            reload::<GraphIndex>(&(counts, false, src, dst, false))
        };
        assert!(load((2, 2), &[0], &[1]).is_ok());
        assert!(load((2, 2), &[0], &[2]).is_err() && load((2, 2), &[0], &[1, 1]).is_err());
        assert!(load((2, 3), &[], &[]).is_err() && load((1 << 40, 1 << 40), &[], &[]).is_err());
        assert!(reload::<GraphIndex>(&(2u64, 2u64, false, u64::MAX >> 4)).is_err());
        assert!(reload::<Ids>(&IdsWire::Range(3, 2)).is_err());
    }
}
