//! One descriptor, field by field.

use std::io::{self, Write};

use xesim::block::{Descriptor, Layout, Message, Operation};

use super::case::Case;
use super::picture;

pub fn write(out: &mut impl Write, case: &Case, lanes: usize) -> io::Result<()> {
    let (d, arch) = (&case.descriptor, case.arch.unwrap_or(case.chips()[0]));
    writeln!(out, "{d}\n")?;
    for (field, value, meaning) in fields(d) {
        writeln!(out, "  {field:13} {value:>18}  {meaning}")?;
    }
    writeln!(out)?;
    match d.encode() {
        Ok((message, payload)) => {
            let dwords = payload.dwords().map(|dword| format!("{dword:08x}"));
            writeln!(out, "  payload  {}", dwords.join(" "))?;
            write_message(out, &message)?;
        }
        Err(error) => writeln!(out, "  payload  none: {error}")?,
    }
    match d.footprint() {
        Some(bytes) => writeln!(out, "  memory   from {:#x} to {:#x}", bytes.first, bytes.last)?,
        None => writeln!(out, "  memory   none: the block lies outside the surface")?,
    }
    writeln!(out)?;
    if d.op != Operation::Prefetch && d.is_possible(arch) {
        picture::write(out, case, arch, lanes)?;
    }
    Ok(())
}

/// Each field's name, its true value and its meaning.
fn fields(d: &Descriptor) -> [(&'static str, String, String); 9] {
    let size = i64::from(d.element.bytes());
    let in_bytes = |dword: u8, bytes: i64| match bytes % size {
        0 => format!("dword {dword}, stored minus one; {} elements", bytes / size),
        _ => format!("dword {dword}, stored minus one; not a whole number of elements"),
    };
    let origin = |dword: u8, unit: &str, immediate: i16| match immediate {
        0 => format!("dword {dword}, in {unit}"),
        _ => format!("dword {dword}, in {unit}, with {immediate:+} from the message"),
    };
    let shape = |bits: &str, unit: &str| format!("dword 7 bits {bits}, stored minus one; {unit}");
    let row_bytes = i64::from(d.block_width) * size;
    let blocks = match Layout::of(d).registers() {
        0 => "no registers".into(),
        1 => "1 register in all".into(),
        registers => format!("{registers} registers in all"),
    };
    [
        ("base", format!("{:#x}", d.base), "dwords 0 and 1".into()),
        ("width_bytes", d.width_bytes.to_string(), in_bytes(2, d.width_bytes)),
        ("height", d.height.to_string(), "dword 3, stored minus one".into()),
        ("pitch_bytes", d.pitch_bytes.to_string(), in_bytes(4, d.pitch_bytes)),
        ("x", d.x.to_string(), origin(5, "elements", d.encoding.immediate_x)),
        ("y", d.y.to_string(), origin(6, "rows", d.encoding.immediate_y)),
        ("block_width", d.block_width.to_string(), shape("7:0", &format!("{row_bytes} bytes"))),
        ("block_height", d.block_height.to_string(), shape("15:8", "rows in memory")),
        ("array_len", d.array_len.to_string(), shape("19:16", &blocks)),
    ]
}

fn write_message(out: &mut impl Write, message: &Message) -> io::Result<()> {
    if let Ok((desc, exdesc)) = message.to_send() {
        writeln!(out, "  send     desc {desc:#010x}, exdesc {exdesc:#010x}")?;
    }
    if let Ok(desc) = message.to_sendg() {
        writeln!(out, "  sendg    desc {desc:#x}")?;
    }
    Ok(())
}
