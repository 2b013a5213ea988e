//! Embeddings in two dimensions.

use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::MapPoint;
use crate::examples::Examples;
use crate::names::Task;
use crate::objective::Predictor;

/// More points would only hide each other, and swell the page that shows them.
pub const MAX_POINTS: usize = 2000;
/// The map is a picture, so its directions need not be exact.
const ITERATIONS: usize = 50;

/// `truth` is of every node or graph. It is empty unless there is one label.
pub fn map(predictor: Predictor, truth: &[f64], rng: &mut Rng) -> Result<Vec<MapPoint>> {
    let settings = predictor.settings;
    let count = settings
        .level
        .objective()
        .ids(predictor.inputs.data)
        .num_rows();
    let mut rows: Vec<u32> = (0..count as u32).collect();
    rng.shuffle(&mut rows);
    rows.truncate(MAX_POINTS);
    rows.sort_unstable();
    let truth_of = |&row: &u32| truth.get(row as usize).copied().unwrap_or(f64::NAN);
    let drawn = Examples {
        truth: rows.iter().map(truth_of).collect(),
        rows,
        ..Examples::default()
    };
    points(
        &predictor.embeddings(Some(&drawn))?,
        &drawn,
        settings.task,
        rng,
    )
}

/// The point of each of `examples`, given their embeddings.
pub fn points(
    embeddings: &Tensor,
    examples: &Examples,
    task: Task,
    rng: &mut Rng,
) -> Result<Vec<MapPoint>> {
    let [across, up] = principal_components(embeddings, rng)?;
    let point = |(at, (&row, &truth)): (usize, (&u32, &f64))| {
        let of_task = |wanted| Some(truth).filter(|_| task == wanted && !truth.is_nan());
        MapPoint {
            row: row as usize,
            position: (across[at], up[at]),
            class: of_task(Task::Classify).map(|class| class as usize),
            value: of_task(Task::Regress),
        }
    };
    let labelled = examples.rows.iter().zip(&examples.truth);
    Ok(labelled.enumerate().map(point).collect())
}

/// Each row's place along the two directions of most variance, by power iteration.
fn principal_components(x: &Tensor, rng: &mut Rng) -> Result<[Vec<f32>; 2]> {
    let mut rest = (x - x.mean_keepdim(0)?)?;
    let mut next = || {
        let mut direction = Tensor::randn([rest.size(1)?, 1], rng)?;
        for _ in 0..ITERATIONS {
            direction = rest.transposed_matmul(&rest.matmul(&direction)?)?;
            let length = (&direction * &direction)?.sum_keepdim(0)?.sqrt()?;
            direction = (&direction / length.maximum(1e-30)?)?;
        }
        let places = rest.matmul(&direction)?;
        rest = (&rest - places.matmul_transposed(&direction)?)?;
        places.to_vec()
    };
    Ok([next()?, next()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_map_keeps_the_two_widest_directions() {
        let x = Tensor::new([
            [1.0f32, 15.0, 0.1],
            [-1.0, 15.0, -0.1],
            [1.0, 5.0, -0.1],
            [-1.0, 5.0, 0.1],
        ])
        .unwrap();
        let [across, up] = principal_components(&x, &mut Rng::new(0)).unwrap();
        assert!(across.iter().all(|place| (place.abs() - 5.0).abs() < 1e-4));
        assert!(up.iter().all(|place| (place.abs() - 1.0).abs() < 1e-4));
        let alike = Tensor::new([[2.0f32, 2.0]; 3]).unwrap();
        assert_eq!(
            principal_components(&alike, &mut Rng::new(0)).unwrap(),
            [[0.0; 3]; 2]
        );
    }
}
