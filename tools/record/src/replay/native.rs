//! The inline vISA that sends a record's instruction as it is. `%0` is the job's registers, and
//! `%1` its payload.

use std::fmt::Write;

use xesim::Arch;
use xesim::block::{Descriptor, DoesNotFit, Layout, Message, Operation};
use xesim::trace::Dpas;

use super::job::{OPERAND_BYTES, REGISTER_BYTES, SCALES_OFFSET};

/// The untyped global memory unit.
const UGM: u32 = 15;
const KEEP_DENORMALS: u32 = 1 << 30;

pub fn send(message: &Message) -> Result<String, DoesNotFit> {
    let (desc, exdesc) = message.to_send()?;
    let data = (message.registers.unwrap_or(0), "%0");
    let [(stored, source), (loaded, destination)] = match message.op {
        Operation::Load => [(0, "V0"), data],
        Operation::Store => [data, (0, "V0")],
        Operation::Prefetch => [(0, "V0"); 2],
    };
    Ok(format!(
        "raw_sends.{UGM}.1.{stored}.{loaded} (M1, 1) {exdesc:#x}:ud {desc:#x}:ud \
         %1.0 {source}.0 {destination}.0"
    ))
}

/// Xe3p's form, whose operands state their sizes in bytes. `descriptor` is that of `message`.
pub fn sendg(message: &Message, descriptor: &Descriptor) -> Result<String, DoesNotFit> {
    let count = message.registers.map_or(Layout::of(descriptor).registers(), usize::from);
    let (data, null) = (format!("%0.0/{}", count * REGISTER_BYTES), "%%null.0/0");
    let [source, destination] = match message.op {
        Operation::Load => [null, &data],
        Operation::Store => [&data, null],
        Operation::Prefetch => [null; 2],
    };
    let (bits, absent) = (message.to_sendg()?, "%%null(0,0)<0;1,0>");
    Ok(format!(
        "raw_sendg.{UGM:#x} (M1, 1) {destination} %1.0/{REGISTER_BYTES} {source} {absent} {absent} {bits:#x}"
    ))
}

pub fn dpas(dpas: &Dpas, chip: Arch) -> String {
    let form = dpas.form;
    let mut visa = String::from("{\\n");
    let word = xesim::isa::Type::Ud;
    let operands = [("A", word), ("B", word), ("C", form.c), ("D", form.d)];
    for (slot, (name, ty)) in operands.into_iter().enumerate() {
        let (count, at) = (OPERAND_BYTES / ty.bytes(), slot * OPERAND_BYTES);
        let _ = write!(visa, ".decl {name} v_type=G type={ty} num_elts={count} alias=<%0,{at}>\\n");
    }
    // The compiler sets the bit, on the chips that have it.
    if !form.keeps_denormals && chip != Arch::Pvc {
        let mask = !KEEP_DENORMALS;
        let _ = write!(visa, "and (M1_NM, 1) %%cr0(0,0)<1> %%cr0(0,0)<0;1,0> {mask:#x}:ud\\n");
    }
    let c = if dpas.c.is_empty() { "V0" } else { "C" };
    let operands = format!("{}.{}.8.{} (M1, 16) D.0 {c}.0 B.0", form.b, form.a, form.rows);
    if form.is_scaled {
        let scales = format!(".decl S v_type=G type=ub num_elts=128 alias=<%0,{SCALES_OFFSET}>");
        return format!("{visa}{scales}\\nbdpas.{operands} A.0 S(1,0) S(0,0)\\n}}");
    }
    format!("{visa}dpas.{operands} A(0,0)\\n}}")
}

/// The kernel that has these instructions, numbered in order.
pub fn source(forms: &[String]) -> String {
    let forms = forms.iter().enumerate().map(|(n, visa)| format!(" \\\n    FORM({n}, \"{visa}\")"));
    format!("#define FORMS{}\n{}", forms.collect::<String>(), include_str!("native.cl"))
}
