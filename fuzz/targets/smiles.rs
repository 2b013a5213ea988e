//! A table of molecules, with a SMILES in each line.

#![no_main]

use sinew::io::ReadOptions;
use sinew_fuzz::{Folder, graphs};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = Folder::new(&[("m.csv", &[b"smiles\n", input].concat())]);
    graphs::read(&folder.join("m.csv"), &ReadOptions::new().smiles("smiles"));
});
