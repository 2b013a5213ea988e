//! Models trained elsewhere: an ONNX file becomes a function, to compile and call like any other.
//!
//! [`load`] is all that serving needs. [`OnnxModel`] also describes a file, even one that cannot be run.

pub use sinew_onnx::{OnnxModel, Port, load, supported_ops};
