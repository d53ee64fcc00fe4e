//! The compiler from IR to host code. It compiles one segment at a time, once that has run often
//! enough to have a profile: `translate` builds a `graph`, and a back end emits it.

#[cfg_attr(not(target_arch = "x86_64"), path = "absent.rs")]
mod cache;
mod frame;
#[cfg(target_arch = "x86_64")]
mod graph;
mod instrumentation;
mod log_buffer;
mod profile;
#[cfg(target_arch = "x86_64")]
mod translate;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use cache::{CodeCache, SharedCode, prepare_compiler};
pub use frame::{Exit, ExitReason, Frame, Workspace, get_flat_tag};
pub use instrumentation::{Instrumentation, TermSets};
pub use log_buffer::LogBuffer;
pub use profile::Profile;
