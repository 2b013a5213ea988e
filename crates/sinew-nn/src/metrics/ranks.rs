//! Measures of where true links rank among false ones.

use sinew_storage::Result;
use sinew_storage::internal::bail;
use sinew_tensor::Tensor;

use super::{check_score, mean, numbers};

/// The rank of each positive score among its negatives, for MRR and Hits@K. The best rank is 1, and tied
/// scores share their mean rank.
///
/// ```
/// # use sinew_nn::metrics::Ranks;
/// # use sinew_tensor::Tensor;
/// let mut ranks = Ranks::new();
/// ranks.add(&Tensor::new([0.9f32, 0.5])?, &Tensor::new([0.1f32, 0.7])?)?;
/// assert_eq!((ranks.mrr()?, ranks.hits(1)?), (0.75, 0.5));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Ranks {
    ranks: Vec<f64>,
}

fn rank(higher: usize, tied: usize) -> f64 {
    1.0 + higher as f64 + tied as f64 / 2.0
}

impl Ranks {
    /// No rows yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `positives` `[rows]`. `negatives` is `[rows, count]`, with a row for each, or `[count]`, for all.
    pub fn add(&mut self, positives: &Tensor, negatives: &Tensor) -> Result<()> {
        let scores = numbers(positives)?;
        let mut others = numbers(negatives)?;
        scores
            .iter()
            .chain(&others)
            .copied()
            .try_for_each(check_score)?;
        match (positives.sizes()?, negatives.sizes()?) {
            ([_], [_]) => {
                others.sort_unstable_by(|a, b| b.total_cmp(a));
                for score in &scores {
                    let higher = others.partition_point(|other| other > score);
                    let tied = others.partition_point(|other| other >= score) - higher;
                    self.ranks.push(rank(higher, tied));
                }
            }
            ([rows], &[own_rows, count]) if *rows == own_rows => {
                for (row, score) in scores.iter().enumerate() {
                    let own = &others[row * count..][..count];
                    let higher = own.iter().filter(|&other| other > score).count();
                    let tied = own.iter().filter(|&other| other == score).count();
                    self.ranks.push(rank(higher, tied));
                }
            }
            (own, given) => bail!(
                Shape,
                "the positives {own:?} and negatives {given:?} do not fit together"
            ),
        }
        Ok(())
    }

    /// The mean reciprocal rank.
    pub fn mrr(&self) -> Result<f64> {
        mean(
            self.ranks.iter().map(|rank| rank.recip()).sum(),
            self.ranks.len(),
        )
    }

    /// The share of positives whose rank is at most `k`.
    pub fn hits(&self, k: usize) -> Result<f64> {
        mean(
            self.ranks.iter().filter(|&&rank| rank <= k as f64).count() as f64,
            self.ranks.len(),
        )
    }
}
