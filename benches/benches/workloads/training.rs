//! Benchmarks of training.

use criterion::{Criterion, SamplingMode};
use sinew::{Device, Rng};
use sinew_benches::data_file;
use sinew_benches::training::{STEPS, STEPS_ON_DATA, Site};

pub fn register(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("train");
    group.sampling_mode(SamplingMode::Flat);
    let site = Site {
        device: Device::CPU,
        is_small: false,
    };
    let mut steps = STEPS.to_vec();
    match data_file("") {
        Ok(_) => steps.extend(STEPS_ON_DATA),
        Err(error) => eprintln!("train/cora and train/typed are left out: {error}"),
    }
    for (name, prepare) in steps {
        let mut step = None;
        group.bench_function(name, |bencher| {
            let step = step.get_or_insert_with(|| prepare(site, Rng::new(0)).unwrap());
            bencher.iter(|| step().unwrap());
        });
    }
    group.finish();
}
