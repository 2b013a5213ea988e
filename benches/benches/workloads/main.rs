//! The workloads that Sinew is compared with its peers on.

mod closures;
mod functions;
mod kernels;
mod structure;
mod training;
mod trees;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .nresamples(1001)
        .configure_from_args();
    kernels::register(&mut criterion);
    structure::register(&mut criterion);
    closures::register(&mut criterion);
    training::register(&mut criterion);
    functions::register(&mut criterion);
    trees::register(&mut criterion);
    criterion.final_summary();
}
