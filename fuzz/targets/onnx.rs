//! ONNX models: described, imported, compiled and called.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(model) = sinew::onnx::OnnxModel::from_bytes(input) else {
        return;
    };
    drop((model.outputs(), model.num_parameters()));
    model
        .to_function()
        .iter()
        .for_each(sinew_fuzz::functions::check);
});
