//! Native files: getting past their checksum, and the data that the stored models were trained on.

use sinew::io::{GraphData, load};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored");
/// The magic, the version and the length of the name.
const NAME_START: usize = 14;

/// What the input says that it holds, and the input with a true length and checksum.
pub fn mended(input: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let name_end = name_end(input)?;
    let body = body(input)?;
    let mut file = [&input[..name_end], &(body.len() as u64).to_le_bytes(), body].concat();
    file.extend(crc32fast::hash(&file).to_le_bytes());
    Some((&input[NAME_START..name_end], file))
}

/// What stands between the header and the checksum.
pub fn body(file: &[u8]) -> Option<&[u8]> {
    file.get(name_end(file)? + 8..file.len() - 4)
}

fn name_end(file: &[u8]) -> Option<usize> {
    Some(NAME_START + usize::from(*file.get(NAME_START - 2)?))
}

pub fn data(name: &str) -> GraphData {
    load(format!("{FOLDER}/data-{name}.sinew")).unwrap()
}
