//! Bringing numbers to a mean of 0 and a variance of 1.

use serde::{Deserialize, Serialize};

use super::tally::ValueRange;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    /// What a blank stands for.
    pub mean: f64,
    pub offset: f64,
    pub unit: f64,
}

impl Scale {
    pub const NONE: Self = Self {
        mean: 0.0,
        offset: 0.0,
        unit: 1.0,
    };

    pub fn standard(values: impl IntoIterator<Item = f64>) -> Self {
        let mut moments = Moments::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments.standard()
    }

    pub fn apply(&self, value: f64) -> f32 {
        ((if value.is_nan() { self.mean } else { value } - self.offset) / self.unit) as f32
    }

    /// About what share of the scaled values is not 0. Only a column that is not centred keeps its zeros.
    pub fn nonzero_share(&self) -> f64 {
        if self.offset == 0.0 {
            self.mean.abs().min(1.0)
        } else {
            1.0
        }
    }

    pub fn undo(&self, scaled: f32) -> f64 {
        f64::from(scaled) * self.unit + self.offset
    }
}

/// Welford's running mean and variance, which survive large offsets such as timestamps. Blanks are passed over.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
    beyond_binary: bool,
    has_blanks: bool,
    range: ValueRange,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        self.has_blanks |= value.is_nan();
        if !value.is_nan() {
            self.range.add(value);
            let step = value - self.mean;
            self.count += 1.0;
            self.mean += step / self.count;
            self.squares += step * (value - self.mean);
            self.beyond_binary |= value != 0.0 && value != 1.0;
        }
    }

    pub fn count(&self) -> f64 {
        self.count
    }

    pub fn has_blanks(&self) -> bool {
        self.has_blanks
    }

    pub fn is_binary(&self) -> bool {
        !self.beyond_binary
    }

    pub fn range(&self) -> ValueRange {
        self.range
    }

    fn standard(&self) -> Scale {
        let deviation = (self.squares / self.count).sqrt();
        Scale {
            mean: self.mean,
            offset: self.mean,
            unit: if deviation > 0.0 { deviation } else { 1.0 },
        }
    }

    /// As for a feature: one of only 0 and 1 is left alone.
    pub fn scale(&self) -> Scale {
        if self.beyond_binary {
            self.standard()
        } else {
            Scale {
                mean: self.mean,
                ..Scale::NONE
            }
        }
    }

    /// The root of the mean square, or 1 if that is 0.
    pub fn magnitude(&self) -> f64 {
        let magnitude = (self.squares / self.count + self.mean * self.mean).sqrt();
        if magnitude > 0.0 { magnitude } else { 1.0 }
    }
}
