//! What the IR means. Each opcode has one scalar definition, from which the compiler derives the
//! interpreter's handlers for each vector unit.

#[macro_use]
mod kernel;
mod approximate;
mod atomic;
mod branch;
mod convert;
mod float;
mod integer;
mod math_macro;
mod operand;
mod region;
mod rounding;
mod table;

pub use approximate::SingleLanes;
pub use branch::{MaskLogic, disable_lanes, reconverge_lanes, take_local_branch, widen_predicate};
pub use kernel::{Handler, Kernel, Role, ShadowRule};
pub use math_macro::{DROPPED_BITS, Extensions};
pub use operand::{Bits, lanes};
pub use rounding::{DOUBLE_DENORMALS, HALF_DENORMALS, Mode, Real, Rounding, SINGLE_DENORMALS};
pub use table::{get_kernel, run_handlers};
