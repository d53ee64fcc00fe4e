//! The NaN check: an observer that follows each NaN from its origin to a store to global memory.
//!
//! A load does not say whether its data are floats. But in every float format, the top byte of a
//! NaN or an infinity has the bits `0x7c` set. So each such byte gets a tag when it is written,
//! integer instructions pass tags along, and float instructions confirm them. No other byte's tag is read.

mod checker;
mod propagation;
mod report;
mod tags;

pub use checker::NanChecker;
