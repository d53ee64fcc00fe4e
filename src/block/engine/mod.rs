//! The tuned engine.
//!
//! A load that is wholly inside a legal surface and needs no padding goes from memory to registers in
//! one routine, chosen for its shape. Any other is first copied into a zeroed tile, and the same
//! routine reads that.

mod arrange;
mod copy;
pub mod reference;
mod vector;

use std::ops::Range;

use arrange::Arranger;
use copy::Rows;

use super::message::MAX_STATED_REGISTERS;
use super::window::Window;
use super::{
    Descriptor, Element, Faults, Footprint, Layout, Message, Operation, Payload, ShapeBits, Span,
};
use crate::Arch;
use crate::arch::REGISTER_BYTES;
use crate::host::{SharedBytes, SharedBytesMut, Simd};

/// The most data registers that a message can have.
const MAX_REGISTERS: usize = 32;
/// The most bytes in a row of a load or store, padding included.
const TILE_PITCH: usize = 64;

/// Room for the largest load, as rows of [`TILE_PITCH`] bytes or as registers.
#[repr(align(64))]
struct Tile([u8; MAX_REGISTERS * REGISTER_BYTES]);

impl Tile {
    const ZERO: Self = Self([0; _]);

    fn starting_with(bytes: &[u8]) -> Self {
        let mut tile = Self::ZERO;
        tile.0[..bytes.len()].copy_from_slice(bytes);
        tile
    }
}

impl Descriptor {
    /// The registers that a load writes or a store reads. For an impossible shape, those stated.
    pub fn data_registers(&self, arch: Arch) -> usize {
        match self.encoding.registers {
            Some(stated) if stated < MAX_STATED_REGISTERS && !self.is_possible(arch) => {
                stated.into()
            }
            _ => Layout::of(self).registers().min(MAX_REGISTERS),
        }
    }
}

/// All that follows from a message and its shape, worked out once for an instruction that sends it.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    message: Message,
    shape: ShapeBits,
    arch: Arch,
    simd: Simd,
    faults: Faults,
    layout: Layout,
    register_bytes: usize,
    /// A block's row in memory, without padding.
    block_row_bytes: usize,
    /// A row of all the blocks.
    row_bytes: i64,
    possible: bool,
    /// The routine of a possible load.
    arranger: Option<Arranger>,
}

impl Site {
    /// Prepares for messages that have `payload`'s shape.
    pub fn new(message: Message, payload: &Payload, arch: Arch, simd: Simd) -> Self {
        let d = Descriptor::new(&message, payload);
        let (layout, possible) = (Layout::of(&d), d.is_possible(arch));
        Self {
            message,
            shape: payload.shape,
            arch,
            simd,
            faults: d.shape_faults(arch),
            layout,
            register_bytes: d.data_registers(arch) * REGISTER_BYTES,
            block_row_bytes: (d.block_width * d.element.bytes()) as usize,
            row_bytes: (d.array_len * d.block_width * d.element.bytes()).into(),
            possible,
            arranger: (possible && d.op == Operation::Load).then(|| Arranger::new(&d, arch, simd)),
        }
    }

    /// Whether this was prepared for that message and that payload's shape.
    #[inline(always)]
    pub fn fits(&self, message: &Message, payload: &Payload) -> bool {
        self.fits_shape(payload) && self.message == *message
    }

    /// [`Site::fits`], for an instruction whose message cannot change.
    #[inline(always)]
    pub fn fits_shape(&self, payload: &Payload) -> bool {
        self.shape == payload.shape
    }

    /// The message that it was prepared for.
    #[inline(always)]
    pub const fn message(&self) -> &Message {
        &self.message
    }

    /// The bytes of whole registers that a load writes or a store reads: at most 2048.
    #[inline(always)]
    pub const fn register_bytes(&self) -> usize {
        self.register_bytes
    }

    /// One bit for each byte of a load's `register`th register that the load leaves as it was.
    #[inline]
    pub const fn untouched(&self, register: usize) -> u64 {
        if self.possible { self.layout.untouched(register, self.arch) } else { 0 }
    }

    /// One message from this site. The shape is the site's, whatever dword 7 says.
    #[inline(always)]
    pub fn access(&self, payload: &Payload) -> Access<'_> {
        let payload = Payload { shape: self.shape, ..*payload };
        let d = Descriptor::new(&self.message, &payload);
        if d.surface_is_portable()
            && let footprint @ Some(_) = Footprint::unclipped(&d, self.row_bytes)
        {
            return Access { site: self, payload, footprint, is_usual: true };
        }
        Access { site: self, payload, footprint: d.footprint(), is_usual: false }
    }
}

/// One message, ready to check and to run. No payload makes any of this panic.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    site: &'a Site,
    payload: Payload,
    footprint: Option<Footprint>,
    /// Whether its surface suits every chip, and holds all of it.
    is_usual: bool,
}

impl Access<'_> {
    /// The message in true values.
    #[inline(always)]
    pub fn descriptor(&self) -> Descriptor {
        Descriptor::new(&self.site.message, &self.payload)
    }

    /// The rules that it breaks, but for the allocation rule: see [`Footprint::is_within`].
    #[inline(always)]
    pub fn faults(&self) -> Faults {
        #[cold]
        fn with_surface_faults(site: &Site, payload: &Payload) -> Faults {
            site.faults | Descriptor::new(&site.message, payload).surface_faults(site.arch)
        }
        if self.is_usual || self.descriptor().surface_is_portable() {
            self.site.faults
        } else {
            with_surface_faults(self.site, &self.payload)
        }
    }

    /// As [`Descriptor::footprint`].
    #[inline(always)]
    pub fn footprint(&self) -> Option<Footprint> {
        self.footprint
    }

    /// The rows that it moves, clipped to the surface, top first. An impossible shape has none.
    #[inline]
    pub fn spans(&self) -> impl Iterator<Item = Span> + use<> {
        self.window().filter(|_| self.site.possible).into_iter().flat_map(Window::spans)
    }

    /// As [`Descriptor::elements`].
    pub fn elements(&self) -> impl Iterator<Item = Element> + use<> {
        self.descriptor().elements(self.site.arch)
    }

    /// Runs a load against the allocation `memory`, whose first byte is at guest `address`.
    /// `registers` starts at the destination; what does not fit in it is dropped.
    #[inline(always)]
    pub fn load(&self, address: u64, memory: SharedBytes, registers: &mut [u8]) {
        if let (true, Some(arranger), Some(footprint)) =
            (self.is_usual, &self.site.arranger, self.footprint)
            && arranger.is_unpadded
            && let Some(offset) = footprint.offset_in(address, memory.len())
            && let Some(registers) = registers.get_mut(..self.site.register_bytes)
        {
            let pitch = self.descriptor().pitch_bytes as usize;
            arranger.run(memory, Rows { offset, pitch }, registers);
        } else {
            self.site.load_padded(self.window(), address, memory, registers);
        }
    }

    /// Runs a store against the allocation `memory`, whose first byte is at guest `address`.
    /// `registers` starts at the source; what it lacks is zero.
    #[inline(always)]
    pub fn store(&self, address: u64, memory: SharedBytesMut, registers: &[u8]) {
        if self.site.possible
            && self.site.message.op == Operation::Store
            && let Some(window) = self.window()
        {
            self.site.store(&window, address, memory, registers);
        }
    }

    #[inline(always)]
    fn window(&self) -> Option<Window> {
        Window::of(&self.descriptor())
    }
}

impl Site {
    fn store(&self, window: &Window, address: u64, memory: SharedBytesMut, registers: &[u8]) {
        if registers.len() < self.register_bytes {
            return self.store(window, address, memory, &Tile::starting_with(registers).0);
        }
        let pitch = self.layout.row_bytes();
        for_each_piece(window, address, memory.len(), |piece, to| {
            let from = Rows { offset: piece.top * pitch + piece.left, pitch };
            copy::rectangle(
                self.simd,
                (registers.into(), from),
                (memory, to),
                piece.rows,
                piece.row_bytes,
            );
        });
    }

    /// A load with anything unusual about it.
    #[inline(never)]
    fn load_padded(
        &self,
        window: Option<Window>,
        address: u64,
        memory: SharedBytes,
        registers: &mut [u8],
    ) {
        let len = registers.len().min(self.register_bytes);
        let registers = &mut registers[..len];
        let Some(arranger) = &self.arranger else { return registers.fill(0) };
        if len < self.register_bytes {
            let mut whole = Tile::starting_with(registers);
            self.load_padded(window, address, memory, &mut whole.0);
            return registers.copy_from_slice(&whole.0[..len]);
        }
        let Some(window) = &window else {
            return arranger.run(
                [0; TILE_PITCH][..].into(),
                Rows { offset: 0, pitch: 0 },
                registers,
            );
        };
        let mut tile = Tile::ZERO;
        let padded = SharedBytesMut::from(&mut tile.0[..]);
        // Blocks with no padding between them are copied as one.
        let (runs, run_bytes, run_stride) = match self.layout.row_bytes() {
            stride if stride == self.block_row_bytes => (1, TILE_PITCH, 0),
            stride => (self.layout.blocks, self.block_row_bytes, stride),
        };
        for_each_piece(window, address, memory.len(), |piece, from| {
            for run in 0..runs {
                let start = run * run_bytes;
                let bytes =
                    overlap(start..start + run_bytes, piece.left..piece.left + piece.row_bytes);
                if !bytes.is_empty() {
                    let from = Rows { offset: from.offset + bytes.start - piece.left, ..from };
                    let offset = piece.top * TILE_PITCH + run * run_stride + bytes.start - start;
                    let to = Rows { offset, pitch: TILE_PITCH };
                    copy::rectangle(
                        self.simd,
                        (memory, from),
                        (padded, to),
                        piece.rows,
                        bytes.len(),
                    );
                }
            }
        });
        arranger.run(*padded, Rows { offset: 0, pitch: TILE_PITCH }, registers);
    }
}

/// Visits the parts of a window that lie in an allocation: usually all of it at once, but row by
/// row if it strays.
#[inline(always)]
fn for_each_piece(window: &Window, address: u64, len: usize, mut visit: impl FnMut(&Window, Rows)) {
    if let Some(offset) = window.footprint().offset_in(address, len) {
        return visit(window, Rows { offset, pitch: window.pitch as usize });
    }
    let extent = |start: u64, len: usize| start..start.saturating_add(len as u64);
    for (row, span) in window.spans().enumerate() {
        let Range { start, end } = overlap(extent(span.address, span.len), extent(address, len));
        if start < end {
            let piece = Window {
                address: start,
                top: window.top + row,
                rows: 1,
                left: window.left + (start - span.address) as usize,
                row_bytes: (end - start) as usize,
                ..*window
            };
            visit(&piece, Rows { offset: (start - address) as usize, pitch: 0 });
        }
    }
}

#[inline(always)]
fn overlap<T: Ord>(a: Range<T>, b: Range<T>) -> Range<T> {
    a.start.max(b.start)..a.end.min(b.end)
}
