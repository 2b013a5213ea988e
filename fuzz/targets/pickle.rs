//! Planetoid's pickles.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sinew_fuzz::graphs::read_files(input));
