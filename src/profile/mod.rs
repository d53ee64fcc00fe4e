//! The profiler: exact counts by kernel, source line and buffer, and what follows from them.
//!
//! The `collector` observes a launch, `summary` groups its counts into a [`KernelProfile`], and a
//! [`Profile`] merges launches. No count depends on the host or on its number of threads.

mod advice;
mod bank_model;
mod budget;
mod code_map;
mod collector;
mod comparison;
mod counters;
mod error;
mod file;
mod line_set;
mod model;
mod occupancy;
mod options;
mod padding;
mod pattern;
mod roofline;
mod summary;
mod text;

pub use bank_model::BankModel;
pub use budget::Budget;
pub(crate) use code_map::CodeMapCache;
pub use comparison::{Change, Comparison, KernelComparison};
pub use counters::{Counter, Counters};
pub use error::Error;
pub use file::Profile;
pub use model::{Advice, BufferProfile, KernelProfile, LineProfile, Location};
pub use occupancy::{Occupancy, OccupancyLimit};
pub use options::ProfileOptions;
pub use roofline::{Product, Roofline};
pub(crate) use summary::LaunchProfiler;
