//! The state of a launch, its workers, its work-groups and their threads.

mod group;
mod launch;
mod livelock;
mod payload;
mod thread;

pub use group::{AccessSegment, WorkGroupState};
pub use launch::{Launch, Worker};
pub use livelock::LivelockDetector;
pub use thread::Thread;
