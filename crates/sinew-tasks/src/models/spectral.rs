//! Where a recommender's item vectors start: the leading singular vectors of the matrix of users and items.
//!
//! Their products are a ridge regression of each item on all others, of low rank. Gradient descent from noise does not
//! get there: it fits the rare items by heart first.

use sinew_index::GraphIndex;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{Tensor, Topology};

/// Orthogonalising costs the cube of the rank. Any further columns start as noise.
const MAX_RANK: usize = 256;
/// The weaker directions need not converge, since they count for little.
const ITERATIONS: usize = 8;
/// The ridge is the eigenvalue this far down the list, so that the directions after it fade out.
const RIDGE_SHARE: usize = 14;
/// The mean logit of a known link. The softmax then starts neither flat nor sure.
const MEAN_LOGIT: f64 = 4.0;
/// A column is dependent on those before it if less than this share of its square is left.
const MIN_REMAINDER: f64 = 1e-6;

/// `[items, width]`, such that the mean of a user's items has a large product with those that it will like.
pub fn item_vectors(links: &GraphIndex, width: usize, rng: &mut Rng) -> Result<Tensor> {
    let to_items = Topology::from(links);
    let to_users = to_items.reversed()?;
    let sum_of_items = |items: &Tensor| to_users.sum(&to_users.src(items)?)?.store();
    let degrees = to_users.in_degrees(DType::F32)?.maximum(1)?.unsqueeze(1)?;
    // A user with very many items would otherwise decide which items are alike.
    let damping = degrees.sqrt()?;
    let multiply = |items: &Tensor| {
        let users = (sum_of_items(items)? / &damping)?.store()?;
        to_items.sum(&to_items.src(&users)?)?.store()
    };

    let rank = width.min(MAX_RANK);
    let mut basis = orthonormal(&Tensor::randn([links.num_dst(), rank], rng)?)?;
    for _ in 0..ITERATIONS {
        basis = orthonormal(&multiply(&basis)?)?;
    }
    let eigenvalues = (multiply(&basis)? * &basis)?.sum(0)?.maximum(0)?.store()?;
    let mut sorted = eigenvalues.to_vec::<f32>()?;
    sorted.retain(|&value| value > 0.0);
    sorted.sort_by(|a, b| b.total_cmp(a));
    let ridge = sorted
        .get(sorted.len() / RIDGE_SHARE)
        .map_or(1.0, |&value| f64::from(value));
    let vectors = (basis * (&eigenvalues / (&eigenvalues + ridge)?)?.sqrt()?)?.store()?;

    let logits = (sum_of_items(&vectors)?.square()? / degrees)?.sum(..)?;
    let mean_logit = f64::from(logits.to_scalar::<f32>()?) / links.num_edges() as f64;
    let vectors = (vectors * (MEAN_LOGIT / mean_logit.max(1e-30)).sqrt())?;
    let rest = Tensor::zeros([links.num_dst(), width - rank], DType::F32)?;
    Tensor::concat(&[vectors, rest], 1)
}

/// Gram-Schmidt, done on the small matrix of the columns' products. A dependent column becomes 0.
fn orthonormal(columns: &Tensor) -> Result<Tensor> {
    let rank = columns.size(1)?;
    let exact = columns.convert(DType::F64)?.store()?;
    let products = exact.transposed_matmul(&exact)?.to_vec::<f64>()?;
    // Row `n` says how to mix the old columns into the new column `n`.
    let mut mixes = vec![0.0; rank * rank];
    for (column, products) in products.chunks(rank).enumerate() {
        let (earlier, rest) = mixes.split_at_mut(column * rank);
        let mix = &mut rest[..=column];
        mix[column] = 1.0;
        let mut remainder = products[column];
        for other in earlier.chunks(rank) {
            let overlap: f64 = other[..column]
                .iter()
                .zip(products)
                .map(|(a, b)| a * b)
                .sum();
            remainder -= overlap * overlap;
            mix.iter_mut()
                .zip(other)
                .for_each(|(own, other)| *own -= overlap * other);
        }
        let is_independent = remainder > MIN_REMAINDER * products[column];
        let scale = if is_independent {
            remainder.sqrt().recip()
        } else {
            0.0
        };
        mix.iter_mut().for_each(|value| *value *= scale);
    }
    let mixes = Tensor::from_slice(&mixes, [rank, rank])?;
    exact
        .matmul_transposed(&mixes)?
        .convert(DType::F32)?
        .store()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_become_orthonormal_and_those_past_the_rank_become_zero() -> Result<()> {
        let basis = orthonormal(&Tensor::randn([3, 5], &mut Rng::new(0))?)?;
        let products = basis.transposed_matmul(&basis)?.to_vec::<f32>()?;
        for (at, product) in products.into_iter().enumerate() {
            let expected = f32::from(at / 5 == at % 5 && at / 5 < 3);
            assert!((product - expected).abs() < 1e-5, "{at}: {product}");
        }
        Ok(())
    }
}
