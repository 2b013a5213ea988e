//! What the tests share.

use proptest::test_runner::{Config, RngSeed};

pub(crate) fn config() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
