//! Numbers as people read them.

use std::fmt::Debug;

use indicatif::HumanCount;

/// From here on, an `f64` cannot tell a whole number from its neighbours.
pub const MAX_EXACT_FLOAT: f64 = (1u64 << 53) as f64;

/// Such as `22,470`.
pub fn count(count: usize) -> String {
    HumanCount(count as u64).to_string()
}

/// Such as `1 node` or `34 nodes`.
pub fn counted(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// A score or an error, of any size, to about three places.
pub fn measure(value: f64) -> String {
    match value.abs() {
        0.0 => "0.000".into(),
        0.0005..100.0 => format!("{value:.3}"),
        100.0..1e7 => format!("{value:.1}"),
        _ => format!("{value:.2e}"),
    }
}

/// As [`measure`], without zeros at the end.
pub fn brief(value: f64) -> String {
    let text = measure(value);
    if text.contains('e') {
        text
    } else {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

/// As [`brief`], but a whole number keeps all its digits, since it may be an id or a time.
pub fn whole_or_brief(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < MAX_EXACT_FLOAT {
        (value as i64).to_string()
    } else {
        brief(value)
    }
}

/// The shortest text that reads back as the same float.
pub fn exact(value: impl Debug) -> String {
    format!("{value:?}")
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.1} ms", seconds * 1e3),
        ..600.0 => format!("{seconds:.1} s"),
        _ => format!("{:.0} min", seconds / 60.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_any_size_stay_readable() {
        let values = [0.0, 0.9516, -0.25, 1200.0, 3e-7, 4.5e12];
        assert_eq!(
            values.map(measure),
            ["0.000", "0.952", "-0.250", "1200.0", "3.00e-7", "4.50e12"]
        );
        assert_eq!(
            values.map(brief),
            ["0", "0.952", "-0.25", "1200", "3.00e-7", "4.50e12"]
        );
        assert_eq!(
            [counted(1, "class"), counted(2_000, "class")],
            ["1 class", "2,000 classes"]
        );
    }
}
