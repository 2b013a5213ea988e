//! The value of an option, apart from its Rust type.

use std::fmt::{self, Display};
use std::path::PathBuf;

/// The value of an option, as front ends and stored files see it. It prints as users type it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum OptionValue {
    /// No value, or an empty list.
    Unset,
    /// On or off.
    Switch(bool),
    /// A whole number.
    Whole(u64),
    /// Any number.
    Number(f64),
    /// Text, or the name of a choice.
    Text(String),
    /// A file or folder.
    Path(PathBuf),
    /// Values of one kind.
    List(Vec<OptionValue>),
}

impl Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => Ok(()),
            Self::Switch(value) => value.fmt(f),
            Self::Whole(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Path(value) => value.display().fmt(f),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                f.write_str(&items.join(","))
            }
        }
    }
}

/// A Rust type that an option can have.
pub trait OptionType: Sized {
    /// The same value, apart from its type.
    fn to_value(&self) -> OptionValue;

    /// `None` if the value is of another kind.
    fn from_value(value: OptionValue) -> Option<Self>;
}

macro_rules! option_types {
    ($($type:ty => $variant:ident,)+) => {$(
        impl OptionType for $type {
            fn to_value(&self) -> OptionValue {
                OptionValue::$variant(self.clone())
            }

            fn from_value(value: OptionValue) -> Option<Self> {
                match value {
                    OptionValue::$variant(value) => Some(value),
                    _ => None,
                }
            }
        }
    )+};
}

option_types! {
    bool => Switch,
    u64 => Whole,
    f64 => Number,
    String => Text,
    PathBuf => Path,
}

impl OptionType for usize {
    fn to_value(&self) -> OptionValue {
        OptionValue::Whole(*self as u64)
    }

    fn from_value(value: OptionValue) -> Option<Self> {
        u64::from_value(value)?.try_into().ok()
    }
}

impl<T: OptionType> OptionType for Option<T> {
    fn to_value(&self) -> OptionValue {
        self.as_ref().map_or(OptionValue::Unset, T::to_value)
    }

    fn from_value(value: OptionValue) -> Option<Self> {
        match value {
            OptionValue::Unset => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

impl<T: OptionType> OptionType for Vec<T> {
    fn to_value(&self) -> OptionValue {
        if self.is_empty() {
            return OptionValue::Unset;
        }
        OptionValue::List(self.iter().map(T::to_value).collect())
    }

    fn from_value(value: OptionValue) -> Option<Self> {
        match value {
            OptionValue::Unset => Some(Vec::new()),
            OptionValue::List(items) => items.into_iter().map(T::from_value).collect(),
            _ => None,
        }
    }
}
