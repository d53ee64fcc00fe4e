//! One message, with the memory and registers that it runs on.

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use zerocopy::IntoBytes;

use crate::Arch;
use crate::block::{Descriptor, Footprint, Operation, Payload, Rule, Site, reference};
use crate::host::Simd;
use crate::testing::{Sample, pick};

/// The most memory that a case has. A message that reaches further strays from its allocation.
const MAX_MEMORY_BYTES: u64 = 1 << 15;
/// The bytes after a footprint, and after the largest load, that show an overrun.
const GUARD_BYTES: u64 = 64;
const REGISTER_FILE_BYTES: usize = 2048 + GUARD_BYTES as usize;

/// What memory and registers start as. No byte is zero, so none passes for padding.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(0);
    (0..2 * MAX_MEMORY_BYTES).map(|_| rng.u8(1..)).collect()
});

/// A message to run, which need not be legal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    /// The chip.
    pub arch: Arch,
    /// The message as it was drawn. A value that its field cannot hold wraps when it is sent.
    pub drawn: Descriptor,
    /// The guest addresses that have memory behind them.
    pub(super) allocation: Range<u64>,
    register_bytes: usize,
    /// Where its data starts in the noise.
    data: usize,
}

impl Case {
    /// A seed's `index`th case for a chip: the same on every host.
    pub fn draw(seed: u64, index: u64, arch: Arch) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_64([seed, index].map(u64::to_le_bytes).as_bytes());
        let rng = &mut Rng::with_seed(hash);
        let kind = rng.u8(..16);
        let rule = (kind < 2).then(|| pick(rng, breakable(arch)));
        let sample = rule.and_then(|rule| Sample::breaking(rng, rule, arch));
        let mut drawn = sample.unwrap_or_else(|| Sample::legal(rng, arch)).descriptor;
        if kind == 2 {
            drawn = garbled(rng, &drawn);
        }
        Self::around(drawn, arch, rng.u64(..))
    }

    /// A case for any descriptor. `seed` picks its data, and now and then cuts memory or registers
    /// short.
    pub fn around(drawn: Descriptor, arch: Arch, seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let sent = Descriptor::new(&drawn.message(), &pack(&drawn));
        let Footprint { first, last } =
            sent.footprint().unwrap_or(Footprint { first: sent.base, last: sent.base });
        let end = last.saturating_add(1 + GUARD_BYTES * rng.u64(..2));
        let start = if end - sent.base <= MAX_MEMORY_BYTES { sent.base } else { first };
        let mut allocation = start..end.min(start.saturating_add(MAX_MEMORY_BYTES));
        let mut register_bytes = REGISTER_FILE_BYTES;
        match rng.u8(..32) {
            0 => allocation.start = rng.u64(first..=allocation.end),
            1 => allocation.end = rng.u64(first..=allocation.end),
            2 => allocation.end = allocation.end.min(last),
            3 => register_bytes = (rng.u32(..2048) >> rng.u32(..4)) as usize,
            _ => {}
        }
        Self { arch, drawn, allocation, register_bytes, data: rng.u16(..1 << 14).into() }
    }

    /// The payload that is sent.
    pub fn payload(&self) -> Payload {
        pack(&self.drawn)
    }

    /// The message as the engine sees it.
    pub fn sent(&self) -> Descriptor {
        Descriptor::new(&self.drawn.message(), &self.payload())
    }

    /// Whether it is legal, and has all the memory and registers that it needs.
    pub fn is_sound(&self) -> bool {
        self.register_bytes == REGISTER_FILE_BYTES
            && self.drawn.faults(self.arch, Some(self.allocation.clone())).errors.is_empty()
    }

    /// What the tuned engine leaves: all of memory after a store, and else all the registers.
    pub fn run(&self, simd: Simd) -> Vec<u8> {
        let (mut written, payload) = (self.before().to_vec(), self.payload());
        let site = Site::new(self.drawn.message(), &payload, self.arch, simd);
        let (access, address) = (site.access(&payload), self.allocation.start);
        match self.drawn.op {
            Operation::Store => access.store(address, (&mut written[..]).into(), self.registers()),
            _ => access.load(address, self.memory().into(), &mut written),
        }
        written
    }

    /// [`Case::run`], by the reference engine.
    pub(super) fn run_reference(&self) -> Vec<u8> {
        let (mut written, d, address) =
            (self.before().to_vec(), self.sent(), self.allocation.start);
        match d.op {
            Operation::Load => reference::load(&d, self.arch, address, self.memory(), &mut written),
            Operation::Store => {
                reference::store(&d, self.arch, address, &mut written, self.registers());
            }
            Operation::Prefetch => {}
        }
        written
    }

    /// What the message writes to, as it starts.
    pub(super) fn before(&self) -> &'static [u8] {
        if self.drawn.op == Operation::Store { self.memory() } else { self.registers() }
    }

    pub(super) fn memory(&self) -> &'static [u8] {
        &NOISE[self.data..][..(self.allocation.end - self.allocation.start) as usize]
    }

    pub(super) fn registers(&self) -> &'static [u8] {
        &NOISE[NOISE.len() - REGISTER_FILE_BYTES - self.data % 4096..][..self.register_bytes]
    }
}

/// The rules that can be broken alone on a chip.
pub(super) fn breakable(arch: Arch) -> &'static [Rule] {
    static RULES: LazyLock<[Vec<Rule>; Arch::ALL.len()]> = LazyLock::new(|| {
        let can_break = |rule, arch| Sample::breaking(&mut Rng::with_seed(0), rule, arch).is_some();
        Arch::ALL.map(|arch| Rule::ALL.iter().copied().filter(|&r| can_break(r, arch)).collect())
    });
    &RULES[arch.get_representative() as usize]
}

/// Encodes as a kernel does, with no regard for what fits.
fn pack(d: &Descriptor) -> Payload {
    let [width, height, blocks] =
        [d.block_width, d.block_height, d.array_len].map(|size| size.wrapping_sub(1) & 0xff);
    Payload::from_dwords([
        d.base as u32,
        (d.base >> 32) as u32,
        d.width_bytes.wrapping_sub(1) as u32,
        d.height.wrapping_sub(1) as u32,
        d.pitch_bytes.wrapping_sub(1) as u32,
        d.x.wrapping_sub(d.encoding.immediate_x.into()) as u32,
        d.y.wrapping_sub(d.encoding.immediate_y.into()) as u32,
        width | height << 8 | (blocks & 0xf) << 16 | u32::from(d.encoding.reserved) << 20,
    ])
}

/// With a few dwords of its payload spoilt, or its surface at the very end of the address space.
fn garbled(rng: &mut Rng, d: &Descriptor) -> Descriptor {
    let mut dwords = pack(d).dwords();
    for dword in &mut dwords {
        match rng.u8(..16) {
            0 => *dword = rng.u32(..),
            1 => *dword ^= 1 << rng.u32(..32),
            2 => *dword = rng.u32(..64).wrapping_sub(2),
            _ => {}
        }
    }
    if rng.u8(..8) == 0 {
        (dwords[0], dwords[1]) = (!rng.u32(..4096), !0);
    }
    Descriptor::new(&d.message(), &dwords.into())
}
