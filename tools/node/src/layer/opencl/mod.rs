//! An OpenCL layer, which the loader puts between the program and the driver.

mod arguments;
mod buffer;
mod device_loss;
mod dispatch;
mod entry_points;
mod image;
mod launch;
mod order;
mod program;
mod program_source;
mod transfer;
mod unified_memory;
