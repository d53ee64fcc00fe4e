//! Runs a walker's kernel on the machine, and reports its findings.

mod arguments;
mod arrays;
mod command_races;
mod footprint;
mod kernels;
mod launcher;
mod origin;
mod source_texts;
mod trace;
mod watchdog;

pub use arguments::{BufferAccess, KernelArgument, KernelArguments};
pub use footprint::BufferUse;
pub use launcher::Launcher;
pub use origin::{BatchOrigins, CallOrigins, LaunchOrigin};
pub use source_texts::SourceTexts;
