//! Telling data apart. Digests are stored, so they follow from the content alone, the same way in every release.

use sinew_index::GraphIndex;

/// FNV-1a, a word at a time.
#[derive(Clone, Copy, Debug)]
pub struct Digest(u64);

impl Default for Digest {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Digest {
    /// Goes on from a finished one.
    pub fn after(earlier: u64) -> Self {
        Self(earlier)
    }

    /// Of the number of nodes and the ends of the edges.
    pub fn of_structure(index: &GraphIndex) -> u64 {
        let mut digest = Self::default();
        digest.add(index.num_nodes() as u64);
        let ends = index.edges().flat_map(|(a, b)| [a, b]);
        ends.for_each(|node| digest.add(node as u64));
        digest.finish()
    }

    /// The digest of all that was added.
    pub fn finish(self) -> u64 {
        self.0
    }

    /// Adds a small whole number.
    #[inline]
    pub fn add(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x0100_0000_01b3);
    }

    /// Bytes are added one by one, since a product carries the high bits of a word nowhere.
    #[inline]
    pub fn add_number(&mut self, number: f64) {
        let bits = if number.is_nan() {
            u64::MAX
        } else {
            number.to_bits()
        };
        for byte in bits.to_le_bytes() {
            self.add(byte.into());
        }
    }

    /// Adds a text and its length.
    pub fn add_text(&mut self, text: &str) {
        self.add(text.len() as u64);
        text.bytes().for_each(|byte| self.add(byte.into()));
    }
}
