//! The files of DGL's `save_graphs`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sinew_fuzz::graphs::read_file("g.dgl", input));
