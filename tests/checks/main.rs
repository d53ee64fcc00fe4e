//! Each check against a faulty kernel and its correct twin, on three chips.

mod faults;
mod hot;
mod races;
mod scoreboard;
mod twins;
mod undefined;
mod variables;
mod waits;
