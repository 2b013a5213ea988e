//! A function's JSON: read, compiled and called.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    sinew::function::Function::from_json(text)
        .iter()
        .for_each(sinew_fuzz::functions::check);
});
