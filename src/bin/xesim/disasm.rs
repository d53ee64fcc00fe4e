//! `xesim disasm`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use xesim::Arch;
use xesim::block::Message;
use xesim::container::{self, Container};
use xesim::isa::{self, Instruction, Operation, Register, SendDescriptor, Unit};
use xesim::zebin::{self, Kernel, Module, ParameterKind};

use crate::binary::Binary;
use crate::console;
use crate::verdict::{CommandResult, Verdict};

/// Wide enough for most instructions.
const NOTES_COLUMN: usize = 104;

/// List a binary's kernels, their arguments and their code.
///
/// For a SYCL executable or library, list the kernels' names, or the code of one.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  xesim disasm kernel.zebin --kernel gemm
  xesim disasm libkernels.so")]
pub struct Args {
    #[command(flatten)]
    binary: Binary,
    /// List only this kernel. A C++ kernel also matches its id, or a unique part of its name.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
}

pub fn main(Args { binary, kernel }: Args) -> CommandResult {
    let bytes = binary.read_file()?;
    if kernel.is_none() && container::is_host_binary(&bytes) {
        let container = Container::parse(bytes).map_err(|error| binary.blame(error))?;
        console::out(&format_kernel_table(&container)?)?;
        return Ok(Verdict::Clean);
    }
    let module = binary.parse_module(&binary.build_zebin(bytes)?)?;
    let sections: Vec<_> = match kernel.as_deref() {
        Some(name) => vec![module.kernel(name).map_err(|error| binary.blame(error))?.section],
        None => (0..module.sections.len()).filter(|&i| module.sections[i].is_code()).collect(),
    };
    if sections.is_empty() {
        return Err(binary.blame("it has no kernel"));
    }
    let mut undecoded = 0;
    for section in sections {
        let mut text = String::new();
        undecoded += write_section(&mut text, &module, section)?;
        console::out(&text)?;
    }
    match undecoded {
        0 => Ok(Verdict::Clean),
        count => Err(binary.blame(format_args!("{count} of its instructions did not decode"))),
    }
}

/// A line for each kernel, with its id, its targets and its demangled name.
fn format_kernel_table(container: &Container) -> Result<String, fmt::Error> {
    let mut rows: Vec<_> = (container.list_kernels())
        .map(|(symbol, targets)| {
            let targets: Vec<_> = targets.iter().map(ToString::to_string).collect();
            (zebin::demangle(symbol), zebin::get_kernel_id(symbol), targets.join(","))
        })
        .collect();
    rows.sort();
    let width = rows.iter().map(|(_, _, targets)| targets.len()).max().unwrap_or(0);
    let mut table = String::new();
    for (name, id, targets) in rows {
        writeln!(table, "{id}  {targets:width$}  {}", name.escape_debug())?;
    }
    Ok(table)
}

/// Lists a section, and counts the instructions that do not decode.
fn write_section(
    out: &mut impl Write,
    module: &Module,
    section: usize,
) -> Result<usize, fmt::Error> {
    match module.kernels.iter().find(|kernel| kernel.section == section) {
        Some(kernel) => write_heading(out, module.arch, kernel)?,
        None => writeln!(out, "// section {}", module.sections[section].name.escape_debug())?,
    }
    let undecoded = write_code(out, module, section)?;
    writeln!(out).map(|()| undecoded)
}

fn write_heading(out: &mut impl Write, arch: Arch, kernel: &Kernel) -> fmt::Result {
    let Kernel { name, simd, registers, local_bytes, .. } = kernel;
    let name = zebin::demangle(name);
    write!(out, "// kernel {}: {arch}, SIMD {simd}, {registers} registers", name.escape_debug())?;
    if *local_bytes > 0 {
        write!(out, ", {local_bytes} bytes of local memory")?;
    }
    if let Some([x, y, z]) = kernel.required_group_size {
        write!(out, ", work-groups of {x},{y},{z}")?;
    }
    writeln!(out)?;
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let kind = match &parameter.kind {
            ParameterKind::Buffer => "buffer".into(),
            ParameterKind::Local => "local memory".into(),
            ParameterKind::Value(sizes) => format!("{}-byte value", sizes.start()),
            ParameterKind::Image => "image".into(),
            ParameterKind::Sampler => "sampler".into(),
            ParameterKind::Unused => "unused".into(),
        };
        let declaration = format!("{} {} ({kind})", parameter.type_name, parameter.name);
        writeln!(out, "//   argument {index}: {}", declaration.trim_start().escape_debug())?;
    }
    Ok(())
}

fn write_code(out: &mut impl Write, module: &Module, section: usize) -> Result<usize, fmt::Error> {
    let bytes = &module.sections[section].bytes;
    let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    // The zeros that pad the code are left out.
    let instructions = || isa::instructions(module.arch, bytes).take_while(|(at, _)| *at < end);
    let labels: BTreeSet<_> = (instructions())
        .flat_map(|(offset, decoded)| decoded.into_iter().flat_map(move |i| i.targets(offset)))
        .collect();
    let functions: BTreeMap<_, _> = (module.symbols.iter())
        .filter(|symbol| symbol.section == Some(section) && symbol.offset > 0)
        .map(|symbol| (symbol.offset, &symbol.name))
        .collect();
    let mut undecoded = 0;
    for (offset, decoded) in instructions() {
        if let Some(name) = functions.get(&(offset as u64)) {
            writeln!(out, "// {}:", name.escape_debug())?;
        }
        if labels.contains(&(offset as i64)) {
            writeln!(out, "L{offset}:")?;
        }
        write!(out, "/* {offset:#06x} */ ")?;
        match decoded {
            Ok(instruction) => {
                let text = format!("{:#}", instruction.listing(offset));
                let source = (module.source_line(section, offset as u64))
                    .map(|at| format!("{}:{}", at.file.to_string_lossy().escape_debug(), at.line));
                let notes = [source, decode_block_message(&instruction).map(describe_message)];
                match notes.into_iter().flatten().collect::<Vec<_>>().join(": ").as_str() {
                    "" => writeln!(out, "{text}")?,
                    notes => writeln!(out, "{text:<NOTES_COLUMN$} // {notes}")?,
                }
            }
            Err(error) => {
                writeln!(out, "// not an instruction: {error}")?;
                undecoded += 1;
            }
        }
    }
    Ok(undecoded)
}

/// The 2D message that an instruction sends, if its descriptor is a constant.
fn decode_block_message(instruction: &Instruction) -> Option<Message> {
    let Operation::Send(send) = instruction.operation else { return None };
    let descriptor = match (send.unit, send.descriptor) {
        (Unit::Ugm, SendDescriptor::Immediate(descriptor)) => descriptor,
        (Unit::Ugm, SendDescriptor::Sendg(sendg)) => {
            return Message::from_sendg(
                sendg.bits,
                send.destination == Register::Null,
                send.data_length?,
            );
        }
        _ => return None,
    };
    let extended = match send.extended {
        SendDescriptor::Immediate(bits) => bits,
        _ => send.extended_offset,
    };
    Message::from_send(descriptor, extended, send.data_length?)
}

fn describe_message(message: Message) -> String {
    let Message { op, element, cache, immediate_x: x, immediate_y: y, .. } = message;
    let details = [
        message.transpose.then(|| "transposed".into()),
        message.vnni.then(|| "VNNI".into()),
        message.registers.and_then(|count| match count {
            0 => None,
            1 => Some("1 register".into()),
            31 => Some("31 or 32 registers".into()),
            _ => Some(format!("{count} registers")),
        }),
        (x != 0).then(|| format!("x{x:+}")),
        (y != 0).then(|| format!("y{y:+}")),
        (cache != 0).then(|| format!("cache control {cache}")),
    ];
    let details = details.into_iter().flatten();
    details.fold(format!("2D {op}, {element}"), |text, detail: String| text + ", " + &detail)
}
