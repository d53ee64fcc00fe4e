//! Errors of the simulated device.

use std::io;

use crate::command;

#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    #[error("xesim does not model {0}")]
    UnsupportedCommand(#[from] command::Error),
    #[error("xesim does not model the MI_MATH instruction {0:#x}")]
    UnsupportedMath(u32),
    #[error("xesim does not model the DRM ioctl {0:#x}")]
    UnsupportedIoctl(u32),
    #[error("xesim does not model batches nested over {0} deep")]
    CallDepth(usize),
    #[error("a command accesses {length} bytes at {address:#x}, which are not in one allocation")]
    Unmapped { address: u64, length: usize },
    #[error("cannot map device memory: {0}")]
    Mapping(io::Error),
    #[error("cannot record the running kernel: {0}")]
    Status(io::Error),
    #[error("cannot trace: {0}")]
    Trace(#[from] xesim::trace::Error),
    #[error("Level Zero's tracing layer (libze_tracing_layer.so.1) does not load")]
    NoTracingLayer,
    #[error("a forked process uses its parent's device, which it cannot share")]
    Forked,
    #[error("the simulator panicked, which is a bug in xesim")]
    Panic,
    /// The cause has already been reported, or the work was cancelled.
    #[error("the work was aborted")]
    Aborted,
}
