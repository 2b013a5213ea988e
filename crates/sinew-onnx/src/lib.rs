//! ONNX import for Sinew.
