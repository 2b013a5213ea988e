//! Advice that an error carries as data, so that each front end can word it for its own users.

use std::fmt::Display;

/// A way out of an [`Error`](crate::Error): an option to set, and perhaps the value to give it.
///
/// The option has its name in the library, such as `batch_size`. The program shows it as a flag.
///
/// ```
/// # use sinew_storage::{Error, ErrorKind, Remedy};
/// let error = Error::new(ErrorKind::Format, "\"1,250\" can be read in two ways")
///     .with_remedy(Remedy::set("decimal").to("comma").purpose("if it is 1.25"))
///     .with_remedy(Remedy::set("decimal").to("point").purpose("if it is 1250"));
/// assert_eq!(error.remedies()[0].value(), Some("comma"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    option: &'static str,
    value: Option<String>,
    purpose: Option<String>,
}

impl Remedy {
    /// Advises setting `option`, to a value that the user must choose.
    pub fn set(option: &'static str) -> Self {
        Self {
            option,
            value: None,
            purpose: None,
        }
    }

    /// Gives the value. That of a switch is `true` or `false`, and a list has commas between its items.
    #[must_use]
    pub fn to(mut self, value: impl Display) -> Self {
        self.value = Some(value.to_string());
        self
    }

    /// Says when or why, in words that follow the advice: "if the first row is a header".
    #[must_use]
    pub fn purpose(mut self, purpose: impl Display) -> Self {
        self.purpose = Some(purpose.to_string());
        self
    }

    /// The name of the option.
    pub fn option(&self) -> &'static str {
        self.option
    }

    /// The value to give it, if one is known.
    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }

    pub(crate) fn describe(&self, spell: &impl Fn(&str, Option<&str>) -> String) -> String {
        let setting = spell(self.option, self.value());
        match &self.purpose {
            Some(purpose) => format!("{setting} {purpose}"),
            None => setting,
        }
    }
}

/// How the library itself writes an option and its value.
pub(crate) fn spell_option(option: &str, value: Option<&str>) -> String {
    match value {
        Some(value) => format!("the option `{option} = {value}`"),
        None => format!("the option `{option}`"),
    }
}
