//! Safetensors.

#![no_main]

use sinew::io::{read_safetensors, write_safetensors};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The header ends at the first line break, so that changing it need not change a length too.
    let header = memchr::memchr(b'\n', input).map_or(input.len(), |end| end + 1);
    let file = [&(header as u64).to_le_bytes(), input].concat();
    let folder = sinew_fuzz::Folder::new(&[("a", &file)]);
    let path = folder.join("a");
    if let Ok(tensors) = read_safetensors(&path) {
        write_safetensors(&path, &tensors).unwrap();
        assert!(read_safetensors(&path).unwrap().keys().eq(tensors.keys()));
    }
});
