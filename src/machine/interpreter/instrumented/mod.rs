//! Runs a thread that has undefined data, an observer or a livelock detector.

mod event;
mod image;
mod increment;
mod message;
mod replay;
mod run;
mod segment;
mod spans;
