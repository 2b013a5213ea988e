//! Native files: getting past their checksum, and the data that the stored models were trained on.

use sinew::io::{GraphData, load};

/// The magic, the version and the length of the name.
const NAME_START: usize = 14;

/// What the input says that it holds, and the input with a true length and checksum.
pub fn mended(input: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let name_end = NAME_START + usize::from(*input.get(NAME_START - 2)?);
    let body = input.get(name_end + 8..input.len() - 4)?;
    let mut file = [&input[..name_end], &(body.len() as u64).to_le_bytes(), body].concat();
    file.extend(crc32fast::hash(&file).to_le_bytes());
    Some((&input[NAME_START..name_end], file))
}

pub fn data(name: &str) -> GraphData {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored");
    load(format!("{folder}/data-{name}.sinew")).unwrap()
}
