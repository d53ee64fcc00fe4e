//! Fuzzing: of the block engine with random messages, and of a kernel with random launches.

pub mod kernel;
pub mod message;
