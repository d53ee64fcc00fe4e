//! Describes a launch for its findings.

use std::{env, thread};

use super::grid::Shape;
use super::{Argument, Pointer};
use crate::report::{LaunchArgument, LaunchContext, get_current_test};
use crate::zebin::Kernel;

pub(super) fn describe_launch(
    kernel: &Kernel,
    shape: &Shape,
    arguments: &[Argument<'_>],
) -> LaunchContext {
    let arguments = kernel.parameters.iter().zip(arguments).map(|(parameter, argument)| {
        let value = match argument {
            Argument::Value { bytes, .. } => return LaunchArgument::from_bytes(parameter, bytes),
            Argument::Buffer(Pointer { buffer, offset: 0 }) => {
                format!("buffer of {} bytes", buffer.len())
            }
            Argument::Buffer(Pointer { buffer, offset }) => {
                format!("offset {offset} in a buffer of {} bytes", buffer.len())
            }
            Argument::Image(image) => format!("{} image of shape {:?}", image.numeric, image.shape),
            Argument::Sampler(_) => "sampler".into(),
            Argument::Null => "null".into(),
            Argument::Local(size) => format!("{size} bytes of local memory"),
        };
        LaunchArgument { name: parameter.name.clone(), value }
    });
    LaunchContext {
        test: get_current_test().or_else(get_cargo_test),
        global_size: shape.global.map(u64::from),
        local_size: shape.local,
        arguments: arguments.collect(),
        backtrace: Vec::new(),
    }
}

/// Rust's test harness runs each test on a thread that has the test's name.
fn get_cargo_test() -> Option<String> {
    env::var_os("CARGO_MANIFEST_DIR")?;
    thread::current().name().filter(|&name| name != "main").map(String::from)
}
