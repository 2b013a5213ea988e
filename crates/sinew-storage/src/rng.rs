//! Seeded random numbers whose streams never change between releases.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng as _, SeedableRng};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A seeded random number generator. The same seed gives the same numbers on every machine.
///
/// ```
/// # use sinew_storage::Rng;
/// let mut rng = Rng::new(7);
/// let mut for_sampling = rng.fork();
/// assert!(for_sampling.below(10) < 10);
/// assert!((0.0..1.0).contains(&rng.uniform()));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Rng(ChaCha8Rng);

impl Rng {
    /// The generator for `seed`.
    pub fn new(seed: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        Self(ChaCha8Rng::from_seed(key))
    }

    /// An independent generator. However much is drawn from it, this one goes on the same.
    #[must_use]
    pub fn fork(&mut self) -> Self {
        Self(ChaCha8Rng::from_rng(&mut self.0))
    }

    /// 64 random bits.
    pub fn next_u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number from 0 up to but not including 1.
    pub fn uniform(&mut self) -> f64 {
        to_unit(self.next_u64())
    }

    /// A number from the standard normal distribution.
    pub fn normal(&mut self) -> f64 {
        Stream::new(self.next_u64(), 0).normal()
    }

    /// A whole number below `bound`; 0 if `bound` is 0.
    pub fn below(&mut self, bound: usize) -> usize {
        to_below(self.next_u64(), bound)
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

#[inline]
fn to_unit(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

/// The bias is at most `bound / 2^64`, far below what any run could observe.
#[inline]
fn to_below(bits: u64, bound: usize) -> usize {
    ((u128::from(bits) * bound as u128) >> 64) as usize
}

/// Random numbers addressed by a key and a counter, so that parallel work does not depend on its order:
/// draw one key from an [`Rng`] for the call, and make a stream for each row or piece.
#[derive(Clone, Debug)]
pub struct Stream(u64);

impl Stream {
    /// The stream at `counter` under `key`.
    #[inline]
    pub fn new(key: u64, counter: u64) -> Self {
        Self(Self(key ^ Self(counter).next_u64()).next_u64())
    }

    /// 64 random bits, by SplitMix64.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    /// A number from 0 up to but not including 1.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        to_unit(self.next_u64())
    }

    /// A whole number below `bound`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        to_below(self.next_u64(), bound)
    }

    /// A number from the standard normal distribution, by Box and Muller's method.
    #[inline]
    pub fn normal(&mut self) -> f64 {
        // The system's own functions round differently from one system to the next.
        let radius = (-2.0 * libm::log(1.0 - self.uniform())).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.uniform())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Rng")]
struct Wire {
    key: [u8; 32],
    position: u64,
}

impl Serialize for Rng {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Wire {
            key: self.0.get_seed(),
            position: self.0.get_word_pos() as u64,
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rng {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = Wire::deserialize(deserializer)?;
        let mut generator = ChaCha8Rng::from_seed(wire.key);
        generator.set_word_pos(wire.position.into());
        Ok(Self(generator))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_streams_are_pinned() {
        // The published first bytes of ChaCha8 under a key of zeros, and of SplitMix64 from 0.
        assert_eq!(
            Rng::new(0).next_u64().to_le_bytes(),
            [0x3e, 0x00, 0xef, 0x2f, 0x89, 0x5f, 0x40, 0xd6]
        );
        assert_eq!(Stream(0).next_u64(), 0xe220_a839_7b1d_cdaf);
    }

    #[test]
    fn drawing_from_a_fork_leaves_the_parent_alone() {
        let mut busy = Rng::new(1);
        let mut idle = Rng::new(1);
        let first = busy.fork().next_u64();
        drop(idle.fork());
        assert_eq!(busy, idle);
        assert_ne!(first, busy.fork().next_u64());
    }

    #[test]
    fn a_stored_generator_goes_on_where_it_stopped() {
        let mut rng = Rng::new(3);
        rng.shuffle(&mut [0; 50]);
        let mut loaded: Rng = postcard::from_bytes(&postcard::to_stdvec(&rng).unwrap()).unwrap();
        assert_eq!(loaded.next_u64(), rng.next_u64());
    }

    #[test]
    fn normal_numbers_have_mean_zero_and_variance_one() {
        let values: Vec<f64> = (0..40_000)
            .map(|counter| Stream::new(5, counter).normal())
            .collect();
        let moment = |power| values.iter().map(|value| value.powi(power)).sum::<f64>() / 40_000.0;
        assert!(moment(1).abs() < 0.02 && (moment(2) - 1.0).abs() < 0.03);
    }
}
