//! Random expressions over random graphs.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sinew_storage::DType;
use sinew_tensor::Device;

use crate::problem::{Problem, problems};
use crate::{assert_close, bits, on_device};

fn check(cases: u32, problems: impl Strategy<Value = Problem>) {
    let mut runner = TestRunner::new(Config {
        // Each case compiles shaders, so far fewer are tried than on the CPU, unless `PROPTEST_CASES` asks for more.
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |_| Config::default().cases),
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        max_shrink_iters: 30,
        ..Config::default()
    });
    on_device(|device| {
        let agrees = |problem: Problem| {
            let solve = |device| {
                problem
                    .solve(&problem.fused().unwrap(), DType::F32, device)
                    .unwrap()
            };
            let got = solve(device);
            for (number, (got, want)) in got.iter().zip(&solve(Device::CPU)).enumerate() {
                assert_close(&format!("result {number}"), got, want, 2e-4);
            }
            prop_assert!(
                bits(&got) == bits(&solve(device)),
                "a second run gave other bits"
            );
            Ok(())
        };
        runner.run(&problems, agrees).unwrap();
        Ok(())
    });
}

#[test]
fn values_and_gradients_are_the_cpus_and_repeat_on_small_graphs() {
    check(
        60,
        problems(40, prop_oneof![1 => 0..3usize, 5 => 3..150usize]),
    );
}

#[test]
fn values_and_gradients_are_the_cpus_and_repeat_on_graphs_with_hubs() {
    check(12, problems(40, 1000..3000usize));
}
