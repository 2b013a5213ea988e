//! Options that are declared once. A builder method, a stored form, a flag with its help and a JSON key all follow
//! from the declaration.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod declaration;
mod named;
mod options;
mod stored;
mod value;

pub use declaration::{Declaration, Domain};
pub use options::Options;
pub use value::OptionValue;

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use sinew_storage::{Error, Result};

    pub use crate::named::{normalise_name, unknown_name};
    pub use crate::options::{convert, unknown_option};
    pub use crate::stored::{StoredOptions, restore, store};
    pub use crate::value::OptionType;
    pub use crate::{named, options};
}
