//! One record on its way to a device, and back.

use std::ops::Range;

use xesim::Arch;
use xesim::block::{Layout, Operation};
use xesim::isa::Precision;
use xesim::trace::{Block, Body, Dpas, Record};

use super::job::{Job, OPERAND_BYTES, REGISTER_BYTES, Registers, SCALES_OFFSET};
use super::method::Method;
use super::native;
use super::scene::Scene;

/// What the registers hold beforehand, so that the bytes which a load leaves alone show.
pub const UNTOUCHED: u8 = 0xcd;
/// The room on each side of all that an illegal message could reach.
const PADDING: i64 = 64 << 10;
const MAX_EXTENT: i64 = 1 << 30;
const TOO_FAR: &str = "its rows lie too far apart";

pub struct Task {
    pub job: Job,
    /// Its instruction, for a native replay.
    pub visa: String,
    pub registers: Registers,
    pub memory: Option<Memory>,
    chip: Arch,
}

pub struct Memory {
    pub base: u64,
    pub scene: Scene,
    /// The offsets from the base that must be its alone.
    pub extent: Range<i64>,
    /// Where the scene holds the rows that should move.
    rows: Vec<Range<usize>>,
}

impl Task {
    /// Prepares a record, or says why it is left out.
    pub fn new(record: &Record, method: Method) -> Result<Self, String> {
        let arch = record.launch.arch;
        let chip = method.chip().unwrap_or(arch);
        match &record.body {
            Body::Block(block) => Self::message(block, [arch, chip], method),
            Body::Dpas(dpas) => Self::dpas(dpas, chip, method),
            Body::LeftOut(why) => Err(why.clone()),
        }
    }

    fn message(block: &Block, [arch, chip]: [Arch; 2], method: Method) -> Result<Self, String> {
        let d = block.descriptor();
        let broken = (d.faults(arch, None) | d.faults(chip, None)).errors.iter().next();
        match (broken, method) {
            (None, _) | (_, Method::Native { sends_illegal: true, .. }) => {}
            (Some(rule), _) => return Err(format!("it breaks the rule {}", rule.name())),
        }
        let mut registers = [UNTOUCHED; _];
        if d.op != Operation::Prefetch
            && Layout::of(&d).registers() * REGISTER_BYTES > registers.len()
        {
            return Err("its blocks need more than 32 registers".into());
        }

        let mut scene = Scene::around(&d).ok_or(TOO_FAR)?;
        let mut extent = scene.extent();
        if broken.is_some() {
            // Hardware may misjudge the bounds, so take in the base and the block wherever it is.
            let corner = d.y * d.pitch_bytes + d.x * i64::from(d.element.bytes());
            let room = extent.end - extent.start + PADDING;
            extent = corner.min(0) - room..corner.max(0) + room;
        }
        if extent.end - extent.start > MAX_EXTENT {
            return Err(TOO_FAR.into());
        }

        let rows: Option<Vec<_>> = block.spans(arch).map(|row| scene.find(row)).collect();
        let rows = rows.ok_or(TOO_FAR)?;
        let mut given = &block.memory.bytes[..];
        if rows.iter().map(Range::len).sum::<usize>() != given.len() {
            return Err("its memory is not the size of its rows".into());
        }
        // A store finds the opposite of what it should leave.
        let flip = if d.op == Operation::Store { !0 } else { 0 };
        for row in &rows {
            let bytes = given.split_off(..row.len()).unwrap_or_default();
            scene.bytes[row.clone()].iter_mut().zip(bytes).for_each(|(to, from)| *to = from ^ flip);
        }
        if d.op == Operation::Store {
            registers.iter_mut().zip(&*block.registers.bytes).for_each(|(to, from)| *to = *from);
        }

        let visa = match method {
            Method::Native { .. } if chip.is_xe3p() => {
                native::sendg(&block.message, &d).map_err(|why| why.to_string())?
            }
            Method::Native { .. } => native::send(&block.message).map_err(|why| why.to_string())?,
            Method::Emulation => String::new(),
        };
        let memory = Some(Memory { base: d.base, scene, extent, rows });
        Ok(Self { job: Job::message(block, chip), visa, registers, memory, chip })
    }

    fn dpas(dpas: &Dpas, chip: Arch, method: Method) -> Result<Self, String> {
        if let Method::Native { has_dpas: false, .. } = method {
            return Err("the device has no dpas".into());
        }
        // The model knows which forms exist, and the sizes of their operands.
        Dpas::simulate(dpas.form, &dpas.a, &dpas.b, &dpas.c)?;
        let is_narrow = matches!(dpas.form.a, Precision::Bf8 | Precision::Hf8 | Precision::E2m1);
        if (is_narrow || dpas.form.is_scaled) && !method.chip().is_some_and(Arch::is_xe3p) {
            return Err("only an Xe3p device has this form of dpas".into());
        }
        let mut registers = [0; _];
        let (inputs, d) = registers.split_at_mut(3 * OPERAND_BYTES);
        let [(a, a_scales), (b, b_scales)] = [(&dpas.a, SCALES_OFFSET), (&dpas.b, OPERAND_BYTES)]
            .map(|(bytes, len)| {
                bytes.split_at(if dpas.form.is_scaled { len } else { bytes.len() })
            });
        for (slot, bytes) in inputs.chunks_mut(OPERAND_BYTES).zip([a, b, &dpas.c]) {
            slot[..bytes.len()].copy_from_slice(bytes);
        }
        // Each half of a register holds the scales of one group of k.
        let groups = [a_scales.chunks(8), b_scales.chunks(16)];
        for (register, groups) in inputs[SCALES_OFFSET..].chunks_mut(REGISTER_BYTES).zip(groups) {
            for (half, scales) in register.chunks_mut(REGISTER_BYTES / 2).zip(groups) {
                half[..scales.len()].copy_from_slice(scales);
            }
        }
        d.fill(UNTOUCHED);
        let visa = method.chip().map(|chip| native::dpas(dpas, chip)).unwrap_or_default();
        Ok(Self { job: Job::dpas(dpas), visa, registers, memory: None, chip })
    }

    /// What the device made of `sent`, given the registers and the scene's bytes that it left.
    pub fn outcome(&self, sent: &Body, registers: &Registers, lines: &[u8]) -> Body {
        match (sent, &self.memory) {
            (Body::Block(block), Some(memory)) => {
                Body::Block(self.received(block, memory, registers, lines))
            }
            (Body::Dpas(dpas), _) => {
                let len = usize::from(dpas.form.rows) * 16 * dpas.form.d.bytes();
                Body::Dpas(Dpas { d: registers[3 * OPERAND_BYTES..][..len].into(), ..dpas.clone() })
            }
            _ => sent.clone(),
        }
    }

    fn received(
        &self,
        sent: &Block,
        memory: &Memory,
        registers: &Registers,
        lines: &[u8],
    ) -> Block {
        let Memory { scene, rows, .. } = memory;
        let moved = rows.iter().map(|row| &lines[row.clone()]).collect::<Vec<_>>().concat();
        let mut expected = scene.bytes.clone();
        rows.iter().for_each(|row| expected[row.clone()].copy_from_slice(&lines[row.clone()]));
        let changed =
            (expected != lines).then(|| (0..lines.len()).filter(|&i| lines[i] != expected[i]));
        let strays = changed.into_iter().flatten().map(|index| scene.offset(index)).collect();

        // Registers that the message should have left alone are kept too, if it did not.
        let [before, after] = [&self.registers, registers].map(|all| all.chunks(REGISTER_BYTES));
        let written = before.zip(after).rposition(|(before, after)| before != after);
        let len = written.map_or(0, |last| (last + 1) * REGISTER_BYTES);
        let registers = &registers[..len.max(sent.registers.bytes.len()).min(registers.len())];
        let bits = (sent.message, sent.payload);
        let mut block = Block::new(bits, self.chip, sent.buffer.clone(), &moved, registers);
        // What the device leaves in undefined bytes is itself an observation.
        block.registers.bytes = registers.into();
        Block { strays, ..block }
    }
}
