//! The folders of TU, OGB and DGL, of trees, and of a database's tables.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sinew_fuzz::graphs::read_files(input));
