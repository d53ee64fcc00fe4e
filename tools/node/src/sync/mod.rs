//! Synchronization between the program's threads and the engines.

mod activity;
mod host_wait;
mod order;

pub use activity::Activity;
pub use host_wait::{HostWait, set_blocking_call};
pub use order::{ApiCommand, CommandGraph, CommandKind, LAUNCH_COMMANDS};
