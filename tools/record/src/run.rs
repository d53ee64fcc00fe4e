//! Launches a whole kernel on a device.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use xesim::data::{Inputs, Position};
use xesim::host::{SharedBytesMut, output};
use xesim::runtime::{self, Executable, Options, Watch};
use xesim::zebin::{Kernel, Module};

use crate::binary::Binary;
use crate::console;
use crate::device::{Argument, Code, Device, Grid, Target};
use crate::launch::Launch;
use crate::replay::EMULATION;

const BUILTINS: &str = include_str!("../../../opencl/emulation_builtins.h");

fn plain(error: Box<dyn std::error::Error>) -> anyhow::Error {
    anyhow!("{error}")
}

/// Whether the kernel was fit to launch. Unless `illegal`, the simulator decides that first.
pub fn main<D: Device>(mut launch: Launch, target: &Target<D>, illegal: bool) -> Result<bool> {
    let (inputs, outputs) = (launch.list_inputs(), launch.list_outputs());
    output::check_paths(inputs.iter().map(PathBuf::as_path), outputs.iter().map(PathBuf::as_path))?;
    let binary = &mut launch.binary;
    binary.arch = Some(target.arch(binary.arch)?);
    ensure!(
        target.chip.is_some() || binary.is_opencl(),
        "{} is no Xe GPU, so it can run only OpenCL C (.cl)",
        target.listing.name
    );
    let zebin = binary.zebin().map_err(plain)?;
    let module = Module::parse_for(&zebin, binary.arch).map_err(|why| plain(binary.blame(why)))?;
    let executable = Executable::new(module)?;
    let kernel = launch.kernel(&executable).map_err(plain)?;
    let mut inputs = launch.inputs(kernel.info()).map_err(plain)?;

    let mut simulated = None;
    if !illegal {
        let inputs = simulated.insert(launch.inputs(kernel.info()).map_err(plain)?);
        let (grid, options) = (launch.grid(), Options::default());
        let report = kernel.launch_watched(&grid, &inputs.arguments(), &options, Watch::default());
        let report =
            report.context("cannot check the kernel first (--illegal launches it anyway)")?;
        console::err(&report.render(&launch.binary.sources(), console::style()));
        if report.has_errors() {
            console::err("the kernel was not launched; --illegal launches it anyway\n");
            return Ok(false);
        }
    }

    let device = &target.device;
    let program = match target.chip {
        Some(_) => device.build(Code::Zebin(&zebin))?,
        None => emulate(device, &launch.binary)?,
    };
    let required =
        kernel.info().required_group_size.map(|size| size[..launch.global.len().min(3)].into());
    let (local, offset) = (launch.local.take().or(required), launch.offset.take());
    let (local, offset) = (&local.unwrap_or_default(), &offset.unwrap_or_default());
    let grid = Grid { global: &launch.global, local, offset };
    run(device, &program, &kernel.info().name, &grid, inputs.arguments())?;
    launch.save(&inputs)?;

    let compared = simulated.map(|simulated| compare(kernel.info(), &inputs, &simulated));
    console::out(&format!("source    {}\n{}", target.source(), compared.unwrap_or_default()))?;
    Ok(true)
}

/// Builds OpenCL C with the emulation in place of the builtins.
fn emulate<D: Device>(device: &D, Binary { file, options, .. }: &Binary) -> Result<D::Program> {
    let text = fs::read(file)?;
    let text = String::from_utf8_lossy(&text);
    let source = [EMULATION, BUILTINS, "#line 1", text.trim_start_matches('\u{feff}')].join("\n");
    // Only Intel's GPU compiler knows the options that have its name in them.
    let options = options.iter().flat_map(|options| options.split(' '));
    let options: Vec<_> = options.filter(|option| !option.starts_with("-cl-intel-")).collect();
    let folder = std::path::absolute(file)?.with_file_name("");
    device
        .build(Code::Source(&source, &format!("{} -I \"{}\"", options.join(" "), folder.display())))
}

/// Launches the kernel on copies of its buffers, and copies them back.
fn run<D: Device>(
    device: &D,
    program: &D::Program,
    kernel: &str,
    grid: &Grid,
    mut arguments: Vec<runtime::Argument>,
) -> Result<()> {
    let key = |buffer: SharedBytesMut| (buffer.pointer(0, 0), buffer.len());
    let pointers = arguments.iter().flat_map(|argument| match argument {
        runtime::Argument::Buffer(pointer) => vec![*pointer],
        runtime::Argument::Value { pointers, .. } => pointers.iter().map(|field| field.1).collect(),
        _ => Vec::new(),
    });
    let mut copies = std::collections::BTreeMap::new();
    for runtime::Pointer { buffer, offset } in pointers {
        ensure!(offset <= buffer.len(), "a pointer is {offset} bytes into {}", buffer.len());
        if let std::collections::btree_map::Entry::Vacant(entry) = copies.entry(key(buffer)) {
            let mut bytes = vec![0; buffer.len()];
            buffer.read_into(0, &mut bytes);
            entry.insert((buffer, device.upload(&bytes)?));
        }
    }
    let copy = |pointer: &runtime::Pointer| &copies[&key(pointer.buffer)].1;

    let mut bound = Vec::new();
    for argument in &mut arguments {
        bound.push(match argument {
            runtime::Argument::Buffer(pointer) => Argument::Pointer(copy(pointer), pointer.offset),
            runtime::Argument::Null => Argument::Null,
            runtime::Argument::Image(_) | runtime::Argument::Sampler(_) => {
                anyhow::bail!("xesim-record passes no images or samplers to a device")
            }
            runtime::Argument::Local(len) => Argument::Local(*len as usize),
            runtime::Argument::Value { bytes, pointers } => {
                for (at, pointer) in pointers {
                    let address = device.address(copy(pointer));
                    let address =
                        address.context("a pointer in a structure needs --api level-zero")?;
                    bytes[*at..][..8]
                        .copy_from_slice(&(address + pointer.offset as u64).to_le_bytes());
                }
                Argument::Value(bytes)
            }
        });
    }
    device.launch(program, kernel, grid, &bound)?;

    for (buffer, copy) in copies.values() {
        let mut bytes = vec![0; buffer.len()];
        device.download(copy, &mut bytes)?;
        buffer.write(0, &bytes[..]);
    }
    Ok(())
}

/// A line for each buffer argument. A difference is no fault: floats may round in other ways.
fn compare(kernel: &Kernel, device: &Inputs, simulated: &Inputs) -> String {
    let line = |argument: usize| {
        let position = Position { argument, field: None };
        let (ours, theirs) = (simulated.array(position).ok()?, device.array(position).ok()?);
        let size = ours.element().size();
        let pairs = || ours.bytes().chunks(size).zip(theirs.bytes().chunks(size));
        let (same, all) = (pairs().filter(|(a, b)| a == b).count(), pairs().len());
        let first = pairs().position(|(a, b)| a != b);
        let first = first.map(|at| format!("; the first that differs is {at}")).unwrap_or_default();
        let name = &kernel.parameters[argument].name;
        Some(format!(
            "buffer    {argument} ({name}): {same} of {all} elements as simulated{first}\n"
        ))
    };
    (0..kernel.parameters.len()).filter_map(line).collect()
}
