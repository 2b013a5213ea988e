//! The random numbers of a run.

use sinew_storage::Rng;

/// The generators of one run. They are apart, so that no draw of one depends on how many another made.
pub struct Generators {
    pub split: Rng,
    pub training: Rng,
    pub report: Rng,
    pub trees: Rng,
    /// For the second training of a network, which shows what the seed does.
    pub retraining: Rng,
}

impl Generators {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        Self {
            split: rng.fork(),
            training: rng.fork(),
            report: rng.fork(),
            trees: rng.fork(),
            retraining: rng.fork(),
        }
    }
}
