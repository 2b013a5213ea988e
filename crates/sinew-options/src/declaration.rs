//! What is known of one option: its names, its help and the values that it takes.

use std::fmt::Display;
use std::str::FromStr;

use sinew_storage::internal::error;
use sinew_storage::{Error, Result};

use crate::value::{OptionType, OptionValue};

/// The values that an option takes; for a list, those of each item.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Domain {
    /// On or off.
    Switch {
        /// What it is unless it is set.
        default: bool,
    },
    /// On or off; unless it is set, the data decides.
    Toggle,
    /// A whole number in a range that includes both ends.
    Whole {
        /// The least.
        min: u64,
        /// The greatest.
        max: u64,
    },
    /// A number that passes a test.
    Number {
        /// The test.
        accepts: fn(f64) -> bool,
        /// The test in words, such as "a number above 0".
        expected: &'static str,
    },
    /// One of a few names.
    Choice {
        /// The names.
        names: Vec<String>,
        /// The name that a spelling stands for.
        find: fn(&str) -> Result<String>,
    },
    /// Any text.
    Text,
    /// A file or folder.
    Path,
}

/// One option, described so that a front end can offer it without knowing it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// The name of its builder method, which errors and remedies use too.
    pub name: &'static str,
    /// Its name outside Rust, such as `lr`: in stored files and JSON, and as a flag or a keyword.
    pub key: &'static str,
    /// One line on what it does, with its default.
    pub help: String,
    /// What stands for the value in help, such as `FILE`.
    pub placeholder: Option<&'static str>,
    /// The values that it takes.
    pub domain: Domain,
    /// Whether it takes a list, with commas between the items.
    pub is_list: bool,
    /// Whether a comma belongs to an item of the list, so that each item is given on its own.
    keeps_commas: bool,
    /// The name of an option without which it makes no sense.
    pub requires: Option<&'static str>,
    /// What was in effect before the option existed.
    pub(crate) earlier: Option<OptionValue>,
}

impl Declaration {
    /// Reads a value as users type it.
    ///
    /// # Errors
    /// If it is not in the option's domain. The error says what is.
    pub fn parse(&self, text: &str) -> Result<OptionValue> {
        let value = if self.is_list && self.keeps_commas {
            self.domain
                .parse(text)
                .map(|item| OptionValue::List(vec![item]))
        } else if self.is_list {
            let items = text.split(',').map(|item| self.domain.parse(item.trim()));
            items.collect::<Result<_>>().map(OptionValue::List)
        } else {
            self.domain.parse(text)
        };
        value.map_err(|error| error.in_option(self.name))
    }

    /// Checks that a value is in the option's domain.
    ///
    /// # Errors
    /// As [`parse`](Self::parse).
    pub fn check(&self, value: &OptionValue) -> Result<()> {
        match value {
            OptionValue::List(items) => items.iter().try_for_each(|item| self.check(item)),
            value if self.domain.contains(value) => Ok(()),
            value => {
                let expected = self.domain.expected();
                Err(error!(Input, "expected {expected}, not {value}").in_option(self.name))
            }
        }
    }
}

/// The words in which Sinew's crates declare their options.
#[doc(hidden)]
impl Declaration {
    fn new(domain: Domain, placeholder: Option<&'static str>) -> Self {
        Self {
            name: "",
            key: "",
            help: String::new(),
            placeholder,
            domain,
            is_list: false,
            keeps_commas: false,
            requires: None,
            earlier: None,
        }
    }

    pub fn switch(default: bool) -> Self {
        Self::new(Domain::Switch { default }, None)
    }

    pub fn toggle() -> Self {
        Self::new(Domain::Toggle, None)
    }

    pub fn whole(min: u64, max: u64) -> Self {
        Self::new(Domain::Whole { min, max }, Some("N"))
    }

    pub fn count() -> Self {
        Self::count_up_to(usize::MAX)
    }

    pub fn count_up_to(max: usize) -> Self {
        Self::whole(1, max as u64)
    }

    pub fn number(accepts: fn(f64) -> bool, expected: &'static str) -> Self {
        Self::new(Domain::Number { accepts, expected }, None)
    }

    pub fn choice<T: Display + FromStr<Err = Error>>(all: &[T]) -> Self {
        let names = all.iter().map(T::to_string).collect();
        let find = |text: &str| Ok(text.parse::<T>()?.to_string());
        Self::new(Domain::Choice { names, find }, None)
    }

    pub fn text() -> Self {
        Self::new(Domain::Text, None)
    }

    pub fn path() -> Self {
        Self::new(Domain::Path, Some("FILE"))
    }

    pub fn repeated(mut self) -> Self {
        self.keeps_commas = true;
        self.list()
    }

    pub fn list(mut self) -> Self {
        self.is_list = true;
        self
    }

    /// For an option whose name outside Rust is not that of its method.
    pub fn key(mut self, key: &'static str) -> Self {
        self.key = key;
        self
    }

    pub fn placeholder(mut self, placeholder: &'static str) -> Self {
        self.placeholder = Some(placeholder);
        self
    }

    pub fn requires(mut self, option: &'static str) -> Self {
        self.requires = Some(option);
        self
    }

    /// For an option that is added after a release: the value that files without it stand for.
    pub fn earlier(mut self, value: impl OptionType) -> Self {
        self.earlier = Some(value.to_value());
        self
    }

    /// Adds the name, and the help, which is the first paragraph of the documentation.
    pub fn named(mut self, name: &'static str, documentation: &[&str]) -> Self {
        let lines = documentation.iter().map(|line| line.trim());
        let paragraph: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        self.help = paragraph.join(" ").trim_end_matches('.').to_owned();
        self.name = name;
        if self.key.is_empty() {
            self.key = name;
        }
        self
    }
}

impl Domain {
    fn parse(&self, text: &str) -> Result<OptionValue> {
        let value = match self {
            Self::Switch { .. } | Self::Toggle => text.trim().parse().ok().map(OptionValue::Switch),
            Self::Whole { .. } => text.trim().parse().ok().map(OptionValue::Whole),
            Self::Number { .. } => text.trim().parse().ok().map(OptionValue::Number),
            Self::Choice { find, .. } => Some(OptionValue::Text(find(text)?)),
            Self::Text => Some(OptionValue::Text(text.to_owned())),
            Self::Path => Some(OptionValue::Path(text.into())),
        };
        value
            .filter(|value| self.contains(value))
            .ok_or_else(|| error!(Input, "expected {}", self.expected()))
    }

    fn contains(&self, value: &OptionValue) -> bool {
        match (self, value) {
            (Self::Whole { min, max }, OptionValue::Whole(value)) => (min..=max).contains(&value),
            (Self::Number { accepts, .. }, OptionValue::Number(value)) => accepts(*value),
            (Self::Choice { find, .. }, OptionValue::Text(name)) => find(name).is_ok(),
            (Self::Switch { .. } | Self::Toggle, OptionValue::Switch(_))
            | (Self::Text, OptionValue::Text(_))
            | (Self::Path, OptionValue::Path(_))
            | (_, OptionValue::Unset) => true,
            _ => false,
        }
    }

    fn expected(&self) -> String {
        match self {
            Self::Switch { .. } | Self::Toggle => "true or false".into(),
            Self::Whole { min, max: u64::MAX } => {
                format!("a whole number from {min} up, below 2^64")
            }
            Self::Whole { min, max } => format!("a whole number from {min} to {max}"),
            Self::Number { expected, .. } => (*expected).into(),
            Self::Choice { names, .. } => format!("one of {}", names.join(", ")),
            Self::Text => "text".into(),
            Self::Path => "a path".into(),
        }
    }
}
