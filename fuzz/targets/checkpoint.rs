//! A training's checkpoint: resumed for one more epoch, with the data and the options of the stored ones.

#![no_main]

use std::ops::ControlFlow::Continue;
use std::sync::LazyLock;

use sinew::io::GraphData;
use sinew::tasks::{Roles, TrainOptions, train};
use sinew_fuzz::Folder;
use sinew_fuzz::stored::{data, mended};

static JOBS: LazyLock<[(GraphData, Roles); 2]> = LazyLock::new(|| {
    let churn = Roles::new().label("churned").numeric("age");
    let closing = Roles::new()
        .label("closed")
        .numeric("balance,history,sparse");
    [(data("customers"), churn), (data("balances"), closing)]
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((_, file)) = mended(input) else {
        return;
    };
    let folder = Folder::new(&[("c", &file)]);
    let options = TrainOptions::new().hidden(4).layers(2).epochs(3).seed(3);
    let options = options
        .baselines(false)
        .checkpoint(folder.join("c"))
        .resume(true);
    for (data, roles) in &*JOBS {
        drop(train(data, roles, &options, |_| Continue(())));
    }
});
