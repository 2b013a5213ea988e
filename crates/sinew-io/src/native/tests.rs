use std::collections::BTreeMap;

use serde::{Deserialize, Serializer};
use sinew_storage::internal::Array;

use super::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf,
    One(Box<Tree>),
    Pair(i16, char),
    Named { weight: f64 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Meters(u128);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Sample {
    trees: Vec<Tree>,
    names: BTreeMap<String, Option<Meters>>,
    rest: (bool, (), [i64; 2], f32),
}

fn sample() -> Sample {
    Sample {
        trees: vec![
            Tree::One(Box::new(Tree::Leaf)),
            Tree::Pair(-300, 'é'),
            Tree::Named { weight: 0.1 },
        ],
        names: [("a".into(), None), ("b".into(), Some(Meters(u128::MAX)))].into(),
        rest: (true, (), [i64::MIN, 7], 1.5),
    }
}

fn stored<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    save_to(&mut bytes, value).unwrap();
    bytes
}

fn forged(holds: &str, body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Container {
        holds: holds.into(),
        body: body.into(),
    }
    .write(&mut bytes)
    .unwrap();
    bytes
}

fn refusal<T: DeserializeOwned + fmt::Debug>(bytes: &[u8]) -> Error {
    load_from::<T>(bytes).unwrap_err()
}

#[test]
fn the_layout_of_version_1_is_fixed() {
    let header = b"\x89SINEW\r\n\x01\0\0\0\x0a\0list of u8\x03\0\0\0\0\0\0\0";
    let checked = [&header[..], &[2, 7, 9]].concat();
    assert_eq!(
        stored(&vec![7u8, 9]),
        [&checked[..], &crc32fast::hash(&checked).to_le_bytes()].concat()
    );
}

#[test]
fn the_body_is_what_postcard_writes_with_a_count_before_the_fields_of_a_struct() {
    let Sample { names, rest, .. } = sample();
    let plain = (names, rest, Tree::Pair(-300, 'é'));
    assert_eq!(
        encode::encode(&plain).unwrap().body,
        postcard::to_stdvec(&plain).unwrap()
    );
    let tensor = Array::from_slice(&[7u8, 9], &[2]).unwrap();
    assert_eq!(
        encode::encode(&tensor).unwrap().body,
        b"\x03\x02u8\x01\x02\x02\x07\x09"
    );
    assert_eq!(
        encode::encode(&Tree::Named { weight: 0.0 }).unwrap().body,
        [3, 1, 0, 0, 0, 0, 0, 0, 0, 0]
    );
}

#[test]
fn a_struct_may_gain_fields_and_an_enum_variants_at_the_end() {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(rename = "Step")]
    enum Before {
        Train { epochs: u8 },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename = "Step")]
    enum After {
        Train {
            epochs: u8,
            #[serde(default)]
            seed: u8,
        },
        Rest,
    }
    let old = stored(&vec![
        Before::Train { epochs: 4 },
        Before::Train { epochs: 5 },
    ]);
    let expected = [
        After::Train { epochs: 4, seed: 0 },
        After::Train { epochs: 5, seed: 0 },
    ];
    assert_eq!(load_from::<Vec<After>>(&old[..]).unwrap(), expected);
    for newer in [After::Train { epochs: 4, seed: 1 }, After::Rest] {
        let error = refusal::<Before>(&stored(&newer));
        assert!(
            error.kind() == ErrorKind::Unsupported && error.message().contains("newer release"),
            "{error}"
        );
    }
}

#[test]
fn values_follow_each_other_in_one_stream() {
    let bytes = [stored(&sample()), stored("next")].concat();
    let mut reader = &bytes[..];
    assert_eq!(load_from::<Sample>(&mut reader).unwrap(), sample());
    assert_eq!(load_from::<String>(&mut reader).unwrap(), "next");
}

#[test]
fn every_truncation_and_every_changed_byte_is_refused() {
    let bytes = stored(&sample());
    for at in 0..bytes.len() {
        let cause = refusal::<Sample>(&bytes[..at]).to_string();
        assert!(
            cause.contains(if at == 0 { "empty" } else { "cut short" }),
            "{at}: {cause}"
        );
        for flip in [0x01, 0x10, 0x80, 0xff] {
            let mut changed = bytes.clone();
            changed[at] ^= flip;
            let cause = refusal::<Sample>(&changed).to_string();
            assert!(
                ["damaged", "native format", "version"]
                    .iter()
                    .any(|word| cause.contains(word)),
                "{cause}"
            );
        }
    }
}

#[test]
fn a_file_with_bytes_after_its_end_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [stored(&1u8), vec![0]].concat()).unwrap();
    assert!(
        load::<u8>(&file)
            .unwrap_err()
            .to_string()
            .contains("after its end")
    );
}

#[test]
fn a_newer_version_is_refused_with_the_reason() {
    let mut bytes = stored(&sample());
    bytes[8] = 2;
    let error = refusal::<Sample>(&bytes);
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.message().contains("version 2"));
}

#[test]
fn loading_the_wrong_type_says_what_the_file_holds() {
    let one = stored(&sample());
    let many = stored(&[sample()][..]);
    assert_eq!(
        refusal::<Tree>(&one).message(),
        "the file holds `Sample`, not `Tree`"
    );
    assert_eq!(
        refusal::<Vec<Sample>>(&one).message(),
        "the file holds `Sample`, not `list`"
    );
    assert_eq!(
        refusal::<Sample>(&many).message(),
        "the file holds `list of Sample`, not `Sample`"
    );
    assert_eq!(
        refusal::<Vec<Tree>>(&many).message(),
        "the file holds `list of Sample`, not `list of Tree`"
    );
}

#[test]
fn empty_lists_and_options_round_trip() {
    for value in [
        vec![],
        vec![None],
        vec![Some(vec![]), Some(vec![1u8])],
        vec![Some(vec![2]), None],
    ] {
        assert_eq!(
            load_from::<Vec<Option<Vec<u8>>>>(&stored(&value)[..]).unwrap(),
            value
        );
    }
}

#[test]
fn the_messages_of_serde_impls_reach_the_user() {
    struct Nameless;
    impl Serialize for Nameless {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("give the closure a name"))
        }
    }
    assert_eq!(
        save_to(Vec::new(), &vec![(1, Nameless)])
            .unwrap_err()
            .message(),
        "give the closure a name"
    );

    let body = postcard::to_stdvec(&vec![(3u8, "f32", vec![1usize << 40], vec![0u8; 4])]).unwrap();
    assert!(
        refusal::<Vec<Array>>(&forged("list of Tensor", &body))
            .message()
            .contains("1099511627776 values")
    );
}

#[test]
fn a_skipped_field_is_refused_when_saving() {
    #[derive(Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
    }
    assert!(
        save_to(Vec::new(), &Sparse { note: None })
            .unwrap_err()
            .message()
            .contains("`note`")
    );
}

#[test]
fn absurd_lengths_under_a_valid_checksum_are_refused() {
    let length = postcard::to_stdvec(&(u64::MAX >> 1)).unwrap();
    assert_eq!(
        refusal::<Vec<u64>>(&forged("list of u64", &length)).kind(),
        ErrorKind::Format
    );
    assert_eq!(
        refusal::<String>(&forged("text", &length)).kind(),
        ErrorKind::Format
    );
    assert_eq!(
        refusal::<BTreeMap<u8, u8>>(&forged("map", &length)).kind(),
        ErrorKind::Format
    );
}

#[test]
fn nesting_has_the_same_limit_in_both_directions() {
    let chain = |depth| (0..depth).fold(Tree::Leaf, |tree, _| Tree::One(Box::new(tree)));
    assert_eq!(
        load_from::<Tree>(&stored(&chain(MAX_DEPTH))[..]).unwrap(),
        chain(MAX_DEPTH)
    );
    assert_eq!(
        save_to(Vec::new(), &chain(MAX_DEPTH + 1))
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
    assert_eq!(
        refusal::<Tree>(&forged("Tree", &vec![1; 1 << 20])).kind(),
        ErrorKind::Limit
    );
}
