//! The scoreboard check: an observer that finds the register dependencies that no wait covers.
//!
//! The hardware does not track dependencies between general registers. Each instruction states
//! what it waits for, as a distance in an in-order pipe or as the token of a `send` or a `dpas`.
//! The rules are from the sources of IGC, nGEN and Mesa, and have not been compared with a device.

mod checker;
mod dependencies;
mod footprint;
mod hazard;
mod state;

pub use checker::ScoreboardChecker;
pub use dependencies::select_pipe;
