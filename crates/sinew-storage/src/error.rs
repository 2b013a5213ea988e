//! The one error type.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::remedy::{Remedy, spell_option};

/// The result of anything in Sinew that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad cause of an [`Error`], for programs that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or an option makes no sense for the call.
    Input,
    /// Shapes do not fit together.
    Shape,
    /// An element type does not fit the operation.
    DType,
    /// An id, an index or an axis is past its bound.
    OutOfRange,
    /// Nothing has that name: a field, a column, a key.
    NotFound,
    /// Data is damaged, or breaks the rules of its format.
    Format,
    /// The input is valid, but uses something that Sinew does not do.
    Unsupported,
    /// The input is past a documented limit of size or nesting.
    Limit,
    /// The memory that the call needs cannot be had.
    OutOfMemory,
    /// The operating system or the network refused.
    Io,
    /// The caller asked for the work to stop.
    Interrupted,
    /// Raised by a user's own code, through [`Error::custom`].
    Custom,
}

/// What went wrong, in words that name the cause.
///
/// ```
/// # use sinew_storage::{Error, ErrorKind};
/// let error = Error::new(ErrorKind::Format, "expected two ids").in_file("edges.csv").at_line(7);
/// assert_eq!(error.to_string(), "edges.csv, line 7: expected two ids");
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<PathBuf>,
    line: Option<u64>,
    option: Option<&'static str>,
    remedies: Vec<Remedy>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.to_string(),
            file: None,
            line: None,
            option: None,
            remedies: Vec::new(),
            source: None,
        }))
    }

    /// An error of the given kind that says what `source` says, and keeps it as its source.
    #[cold]
    pub fn caused_by(
        kind: ErrorKind,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::new(kind, &source).with_source(source)
    }

    /// An error for your own closures and layers to return.
    pub fn custom(message: impl Display) -> Self {
        Self::new(ErrorKind::Custom, message)
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause in words, without the file, the line, the option and the remedies.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file that was being read or written, if any.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// The line of that file, counted from 1, if known.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The option whose value is at fault, if any, by its name in the library.
    pub fn option(&self) -> Option<&'static str> {
        self.0.option
    }

    /// The ways out, of which the user needs one.
    pub fn remedies(&self) -> &[Remedy] {
        &self.0.remedies
    }

    /// The cause with its option and remedies, for a front end that has its own way to write options.
    ///
    /// `spell` is given the name of an option, and its value if there is one.
    pub fn describe(&self, spell: impl Fn(&str, Option<&str>) -> String) -> String {
        let mut text = match self.option() {
            Some(option) => format!("{}: {}", spell(option, None), self.message()),
            None => self.message().to_owned(),
        };
        for (position, remedy) in self.remedies().iter().enumerate() {
            text += if position == 0 { "; pass " } else { ", or " };
            text += &remedy.describe(&spell);
        }
        text
    }

    /// Names the option whose value is at fault, unless one is named already.
    #[must_use]
    pub fn in_option(mut self, option: &'static str) -> Self {
        self.0.option.get_or_insert(option);
        self
    }

    /// Adds a way out.
    #[must_use]
    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedies.push(remedy);
        self
    }

    /// Keeps the error of another library that led to this one.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// Names the file, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, path: impl AsRef<Path>) -> Self {
        self.0.file.get_or_insert_with(|| path.as_ref().to_owned());
        self
    }

    /// Names the line, unless one is named already.
    #[must_use]
    pub fn at_line(mut self, line: u64) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    /// Puts `context: ` before the description.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file(), self.line()) {
            (Some(file), Some(line)) => write!(f, "{}, line {line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.describe(spell_option))
    }
}

// `main` and `unwrap` print with `Debug`, and their readers want the sentence.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

// An error never changes once it is returned, so a panic cannot leave it half written. The source's
// type is erased, which hides that from the compiler.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| Self::caused_by(ErrorKind::Io, error))
    }
}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

/// The error for an id past its bound; `what` is a singular noun such as "node".
#[cold]
pub fn out_of_range(what: &str, id: impl Display, bound: usize) -> Error {
    crate::error!(
        OutOfRange,
        "{what} {id} is out of range: the count is {bound}"
    )
}

/// Builds an [`Error`] from a kind and a format string.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`] from a kind and a format string.
#[doc(hidden)]
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}

/// Returns an [`Error`] unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($error)+);
        }
    }};
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_file_and_line_are_kept() {
        let error = Error::custom("bad")
            .in_file("a")
            .at_line(1)
            .context("cell")
            .in_file("b")
            .at_line(2);
        assert_eq!(error.to_string(), "a, line 1: cell: bad");
    }

    #[test]
    fn a_front_end_spells_the_option_and_the_remedies() {
        let error = Error::custom("too few")
            .in_option("fanout")
            .with_remedy(Remedy::set("layers").to(2).purpose("to match"))
            .with_remedy(Remedy::set("batch_size"));
        let flag = |option: &str, value: Option<&str>| format!("-{option}{}", value.unwrap_or(""));
        assert_eq!(
            error.describe(flag),
            "-fanout: too few; pass -layers2 to match, or -batch_size"
        );
        assert!(
            error
                .to_string()
                .contains("the option `layers = 2` to match")
        );
    }

    #[test]
    fn an_error_keeps_its_source() {
        let error = Error::from(std::io::Error::from(std::io::ErrorKind::StorageFull)).in_file("a");
        let source = std::error::Error::source(&error).unwrap();
        let kind = source.downcast_ref::<std::io::Error>().unwrap().kind();
        assert_eq!(kind, std::io::ErrorKind::StorageFull);
    }

    #[test]
    fn an_error_keeps_its_kind_through_a_reader() {
        let wrapped = std::io::Error::other(Error::new(ErrorKind::Limit, "too long"));
        assert_eq!(Error::from(wrapped).kind(), ErrorKind::Limit);
    }
}
