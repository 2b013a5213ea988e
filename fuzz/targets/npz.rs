//! A graph in a NumPy archive: the archive itself, or its arrays as files, which are packed here with true checksums.

#![no_main]

use std::io::{Cursor, Write};

use sinew_fuzz::graphs::read_file;
use zip::write::SimpleFileOptions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.starts_with(b"PK") {
        return read_file("g.npz", input);
    }
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in sinew_fuzz::split_files(input).1 {
        if archive.start_file(format!("{name}.npy"), stored).is_ok() {
            archive.write_all(bytes).unwrap();
        }
    }
    read_file("g.npz", archive.finish().unwrap().get_ref());
});
