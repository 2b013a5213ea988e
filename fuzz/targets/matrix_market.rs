//! Matrix Market.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sinew_fuzz::graphs::read_file("g.mtx", input));
