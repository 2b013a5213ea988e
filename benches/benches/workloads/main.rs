//! The workloads that Sinew is compared with its peers on.

mod closures;
mod functions;
mod kernels;
mod products;
mod structure;
mod training;
mod trees;

fn main() {
    let mut criterion = sinew_benches::criterion();
    kernels::register(&mut criterion);
    structure::register(&mut criterion);
    products::register(&mut criterion);
    closures::register(&mut criterion);
    training::register(&mut criterion);
    functions::register(&mut criterion);
    trees::register(&mut criterion);
    criterion.final_summary();
}
