//! The one error type.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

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
        }))
    }

    /// An error for your own closures and layers to return.
    pub fn custom(message: impl Display) -> Self {
        Self::new(ErrorKind::Custom, message)
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The description, without file and line.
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
        f.write_str(self.message())
    }
}

// `main` and `unwrap` print with `Debug`, and their readers want the sentence.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| Self::new(ErrorKind::Io, error))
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
    fn an_error_keeps_its_kind_through_a_reader() {
        let wrapped = std::io::Error::other(Error::new(ErrorKind::Limit, "too long"));
        assert_eq!(Error::from(wrapped).kind(), ErrorKind::Limit);
    }
}
