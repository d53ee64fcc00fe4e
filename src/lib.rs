//! A model of Intel Xe's 2D block messages, and a simulator that runs Xe kernel binaries on a CPU.
//!
//! | To | Use |
//! |---|---|
//! | Encode, decode, check and run a descriptor | [`block`] |
//! | Assert on descriptors, and generate them | [`testing`] |
//! | Compile a kernel, and launch it | [`toolchain`], [`runtime`] |
//! | Suppress findings, and write reports for CI | [`suppression`], [`report`] |
//! | Profile a kernel, and explain its values | [`inspection`], [`profile`], [`debug`] |
//! | Record, read and compare traces | [`trace`] |
//! | Plan and run contractions | [`tensor`] |
//!
//! The other modules hold the types that these take and give. Beyond that they are public only
//! for xesim's own command and tools, and may change in any release.

mod arch;
pub mod block;
mod checks;
pub mod container;
pub mod data;
pub mod debug;
#[doc(hidden)]
pub mod fuzz;
pub mod host;
pub mod image;
pub mod inspection;
#[doc(hidden)]
pub mod isa;
mod kernel_name;
mod launch_view;
pub mod machine;
mod number;
pub mod profile;
mod race;
pub mod report;
mod rule_name;
pub mod runtime;
mod scoreboard;
mod severity;
#[doc(hidden)]
pub mod simulator;
pub mod suppression;
mod table;
pub mod tensor;
pub mod testing;
pub mod toolchain;
pub mod trace;
mod type_name;
mod value_type;
pub mod zebin;

pub use arch::{Arch, ArchInfo};
pub use checks::{Checks, UnknownCheck};
pub use launch_view::{ArrayLayout, GuestArray, LaunchView};
pub use number::{NumberError, parse_number, parse_numbers};
pub use rule_name::{RuleName, UnknownRuleName};
pub use severity::Severity;
pub use value_type::{Number, ValueType};

/// The manual's Rust examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/ci.md")]
#[doc = include_str!("../docs/descriptors.md")]
#[doc = include_str!("../docs/disasm.md")]
#[doc = include_str!("../docs/gemm.md")]
#[doc = include_str!("../docs/profile.md")]
#[doc = include_str!("../docs/run.md")]
#[doc = include_str!("../docs/rust.md")]
#[doc = include_str!("../docs/tensors.md")]
#[doc = include_str!("../docs/traces.md")]
struct Manual;
