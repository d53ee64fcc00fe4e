//! Runs a launch: work-groups, their scheduling on host threads, and the detection of hangs.

mod arguments;
mod contention;
mod group;
mod launch;
mod lockstep;
mod scheduler;
#[cfg(test)]
mod tests;

pub use launch::run;
