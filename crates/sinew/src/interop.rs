//! Conversion to and from other crates.
