//! A database's schema file. What Sinew writes for the result must read again.

#![no_main]

use sinew::database::read_schema;
use sinew_fuzz::Folder;
use sinew_fuzz::databases::library;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let open = |bytes: &[u8]| library(&read_schema(Folder::new(&[("s", bytes)]).join("s"))?);
    if let Ok(database) = open(input) {
        drop(database.before(database.now() - 1).unwrap().index());
        let again = open(database.schema_file().as_bytes()).unwrap();
        assert_eq!(again.tables().len(), database.tables().len());
    }
});
