//! The data race detector, which is an observer of a launch.

mod backlog;
mod claims;
mod clock;
mod detector;
mod history;
mod order;
mod pages;
mod phase;
mod replay;
mod report;

pub use detector::RaceDetector;
