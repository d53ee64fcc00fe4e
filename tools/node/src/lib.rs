//! The simulated render node that `xesim exec` preloads beneath Intel's user-mode drivers.
//!
//! `interpose` takes the driver's system calls, and `ioctl` handles them as Linux's xe driver would.
//! An `engine` decodes each batch into [`command`]s and passes its kernels to `launch`. System calls
//! show only pages and machine code, so a `layer` on each API supplies names and exact sizes.

// A module imports only modules of the groups above it.

mod api;
mod caller;
mod chip;
pub mod command;
mod handles;

mod error;
mod sync;

mod memory;
mod reporter;

mod launch;

mod engine;

mod device;

mod host_access;
mod leaks;

mod layer;
mod shutdown;

mod ioctl;

mod interpose;

/// Lets `xesim exec` check this library's version without loading it.
#[used]
#[unsafe(link_section = ".xesim.version")]
static VERSION: [u8; env!("CARGO_PKG_VERSION").len()] =
    *env!("CARGO_PKG_VERSION").as_bytes().first_chunk().unwrap();
