//! Tests of `onnx`.
