//! Trained models: loaded, and used on data that they may fit.

#![no_main]

use std::sync::LazyLock;

use sinew::Result;
use sinew::io::{GraphData, load_from};
use sinew::tasks::Model;
use sinew_fuzz::databases::library;
use sinew_fuzz::stored::{data, mended};

static DATA: LazyLock<[GraphData; 6]> = LazyLock::new(|| {
    [
        "customers",
        "molecules",
        "sentences",
        "payments",
        "balances",
        "ratings",
    ]
    .map(data)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((_, file)) = mended(input) {
        drop(predict(&file));
    }
});

fn predict(file: &[u8]) -> Result<()> {
    let model: Model = load_from(file)?;
    drop((model.features(), model.labels(), model.read_options()));
    if let Some(schema) = model.schema() {
        let query = model.query(&library(schema)?)?;
        drop((query.predict(), query.recommend()));
        return Ok(());
    }
    if let Some(data) = DATA.iter().find(|data| model.embed(data).is_ok()) {
        drop((model.predict(data), model.links(data)));
    }
    Ok(())
}
