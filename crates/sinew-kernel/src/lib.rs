//! What Sinew asks of a processor: kernel programs, primitives, and the [`Backend`] that runs both.
//!
//! All of this crate but [`Device`] is for Sinew's other crates, and may change in any release.

#![forbid(unsafe_code)]

mod backend;
mod costs;
mod device;
mod functions;
mod operation;
mod primitive;
mod program;
pub mod segments;
mod view;

pub use backend::{Arguments, Backend, Resident, RowMap};
pub use costs::Costs;
pub use device::{Counters, Device, Placement};
pub use functions::{AxisReduction, Binary, Dropout, Reduction, Unary};
pub use operation::{MatrixShape, Operation};
pub use primitive::{Number, Primitive};
pub use program::{Instruction, Opcode, Program, Read, Sink, Slot};
pub use view::{Axis, View};
