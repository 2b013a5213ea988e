//! One NumPy array.

#![no_main]

use sinew::io::{read_npy, write_npy};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = sinew_fuzz::Folder::new(&[("a.npy", input)]);
    let path = folder.join("a.npy");
    if let Ok(tensor) = read_npy(&path) {
        write_npy(&path, &tensor).unwrap();
        assert_eq!(read_npy(&path).unwrap().shape(), tensor.shape());
    }
});
