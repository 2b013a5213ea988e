//! Saving, loading and foreign formats.
