//! The exit status.

/// How the program ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Success = 0,
    Failure = 1,
    Usage = 2,
    Mismatch = 3,
    Interrupted = 130,
}
