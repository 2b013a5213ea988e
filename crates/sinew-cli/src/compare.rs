//! Comparing a model's outputs with the expected ones.

use sinew::{DType, Result, Tensor};

/// One result of an ONNX model.
pub struct Output {
    pub name: String,
    pub value: Tensor,
    /// With the expected tensor, if there is one.
    pub comparison: Option<Agreement>,
}

#[derive(Debug, PartialEq)]
pub enum Agreement {
    /// The element types or the shapes differ. It holds the expected ones.
    Unlike(String),
    /// `differing` of `count` elements are past the tolerance, and none is further off than `largest`.
    Alike {
        count: usize,
        differing: usize,
        largest: f64,
    },
}

impl Agreement {
    pub fn matches(&self) -> bool {
        matches!(self, Self::Alike { differing: 0, .. })
    }
}

/// Such as `f32 [34, 2]`.
pub fn signature(tensor: &Tensor) -> String {
    format!("{} {}", tensor.dtype(), tensor.shape())
}

#[derive(Clone, Copy)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

impl Tolerance {
    /// Floats may be within the tolerance, and NaN matches only NaN. Other types must be equal.
    pub fn compare(self, got: &Tensor, expected: &Tensor) -> Result<Agreement> {
        if got.dtype() != expected.dtype() || got.shape() != expected.shape() {
            return Ok(Agreement::Unlike(signature(expected)));
        }
        Ok(if got.dtype().is_float() {
            tally(
                floats(got)?
                    .into_iter()
                    .zip(floats(expected)?)
                    .map(|pair| self.distance(pair)),
            )
        } else {
            let pairs = integers(got)?.into_iter().zip(integers(expected)?);
            tally(pairs.map(|(got, expected)| (got.abs_diff(expected) as f64, 0.0)))
        })
    }

    /// How far apart two floats are, and how far they may be.
    fn distance(self, (got, expected): (f64, f64)) -> (f64, f64) {
        if got.is_finite() && expected.is_finite() {
            return (
                (got - expected).abs(),
                self.absolute + self.relative * expected.abs(),
            );
        }
        let is_same = got == expected || got.is_nan() && expected.is_nan();
        (if is_same { 0.0 } else { f64::INFINITY }, 0.0)
    }
}

fn tally(distances: impl ExactSizeIterator<Item = (f64, f64)>) -> Agreement {
    let count = distances.len();
    let mut differing = 0;
    let mut largest = 0.0f64;
    for (distance, allowed) in distances {
        differing += usize::from(distance > allowed);
        largest = largest.max(distance);
    }
    Agreement::Alike {
        count,
        differing,
        largest,
    }
}

pub fn floats(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.convert(DType::F64)?.to_vec()
}

/// Exactly, where `f64` would round those past 2^53.
pub fn integers(tensor: &Tensor) -> Result<Vec<i128>> {
    Ok(match tensor.dtype() {
        DType::U64 => tensor
            .to_vec::<u64>()?
            .into_iter()
            .map(i128::from)
            .collect(),
        _ => tensor
            .convert(DType::I64)?
            .to_vec::<i64>()?
            .into_iter()
            .map(i128::from)
            .collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches<T: sinew::Element>(got: T, expected: T) -> bool {
        let [got, expected] =
            [got, expected].map(|value| Tensor::from_slice(&[value], [1]).unwrap());
        Tolerance {
            absolute: 0.1,
            relative: 0.01,
        }
        .compare(&got, &expected)
        .unwrap()
        .matches()
    }

    #[test]
    fn floats_match_within_both_tolerances_added() {
        assert!(matches(101.05, 100.0) && !matches(101.15, 100.0));
    }

    #[test]
    fn what_is_not_finite_matches_only_itself() {
        let nan = f32::NAN;
        let infinity = f32::INFINITY;
        assert!(matches(nan, nan) && matches(infinity, infinity));
        assert!(!matches(nan, 1.0) && !matches(1.0, nan) && !matches(1.0, infinity));
        assert!(!matches(-infinity, infinity));
    }

    #[test]
    fn integers_must_be_equal_however_large() {
        assert!(matches(u64::MAX, u64::MAX) && !matches(u64::MAX, u64::MAX - 1));
        assert!(!matches(i64::MIN, i64::MIN + 1) && !matches(true, false));
    }
}
