//! One Adam step of each model of the zoo, written naturally and with plain `gather` and `scatter`.
//!
//! peers/zoo_table.py compares the two forms.

use criterion::SamplingMode;
use sinew::Rng;
use sinew::index::generate;
use sinew_benches::zoo::{Form, MODELS};
use sinew_benches::{criterion, molecules};

fn main() {
    let mut criterion = criterion();
    let mut group = criterion.benchmark_group("zoo");
    group.sampling_mode(SamplingMode::Flat);
    // 200,000 edges: with more, the 16 layers of edge state would not fit a laptop's memory.
    let large = generate::power_law(20_000, 90_000, &mut Rng::new(0)).unwrap();
    for (graph, index) in [("molecules", molecules(128)), ("large", large)] {
        for model in MODELS {
            for (name, form) in [("natural", Form::Natural), ("plain", Form::Plain)] {
                let mut step = None;
                group.bench_function(format!("{}/{graph}/{name}", model.name), |bencher| {
                    let step =
                        step.get_or_insert_with(|| model.training_step(&index, form).unwrap());
                    bencher.iter(|| step().unwrap());
                });
            }
        }
    }
    group.finish();
    criterion.final_summary();
}
