//! Parsers for the values of flags. What is wrong whatever the data is bad usage, so it is refused here.

use std::ffi::OsStr;
use std::ops::RangeBounds;
use std::str::FromStr;

use clap::builder::{PossibleValue, TypedValueParser};

/// Lists one of the library's named choices in help and completions, and takes every spelling that the library does.
pub fn one_of<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> OneOf<T> {
    OneOf {
        all: all.to_vec(),
        name,
    }
}

#[derive(Clone)]
pub struct OneOf<T> {
    all: Vec<T>,
    name: fn(T) -> &'static str,
}

impl<T: Copy + FromStr<Err = sinew::Error> + Send + Sync + 'static> TypedValueParser for OneOf<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<T, clap::Error> {
        T::from_str.parse_ref(command, flag, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(
            self.all.iter().map(|&choice| (self.name)(choice).into()),
        ))
    }
}

fn within<T: FromStr + PartialOrd>(
    text: &str,
    range: impl RangeBounds<T>,
    expected: &str,
) -> Result<T, String> {
    let value = text
        .trim()
        .parse()
        .ok()
        .filter(|value| range.contains(value));
    value.ok_or_else(|| format!("expected {expected}"))
}

pub fn count(text: &str) -> Result<usize, String> {
    within(text, 1.., "a whole number from 1 up")
}

pub fn count_up_to(max: usize) -> impl Fn(&str) -> Result<usize, String> + Clone {
    move |text| within(text, 1..=max, &format!("a whole number from 1 to {max}"))
}

pub fn not_negative(text: &str) -> Result<f64, String> {
    within(
        text,
        0.0..f64::INFINITY,
        "a number from 0 up, such as 0.0005 or 5e-4",
    )
}
