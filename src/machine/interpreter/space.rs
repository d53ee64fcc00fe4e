//! Address spaces: what the addresses of an untyped message count from.

use crate::host::SharedBytesMut;
use crate::machine::bounds::Bounds;
use crate::machine::ir::{LOCAL_TAG, STATELESS_INDEX, Space, Surface};
use crate::machine::local_arguments::{LocalArgument, OFFSET_MASK, TAG_SHIFT, get_tag};
use crate::machine::memory::{Allocation, Buffer, Hint, Memory};
use crate::machine::registers::Registers;
use crate::machine::state::{Launch, WorkGroupState};

/// An address space, once its surface is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Region {
    /// Guest memory from `base`, for at most `size` bytes.
    Global {
        base: u64,
        size: u64,
    },
    Local,
    Scratch,
}

impl Surface {
    #[inline(always)]
    fn get_value(self, registers: &Registers) -> u32 {
        match self {
            Self::Constant(value) => value,
            Self::Register { offset, shift } => registers.read::<u32>(offset) >> shift,
        }
    }
}

impl Space {
    #[inline(always)]
    pub fn resolve(self, launch: &Launch, registers: &Registers) -> Region {
        self.resolve_with(launch, |surface| surface.get_value(registers))
    }

    /// The same, where `get_value` gives the extended descriptor of a surface.
    #[inline(always)]
    pub fn resolve_with(self, launch: &Launch, get_value: impl Fn(Surface) -> u32) -> Region {
        let Launch { dispatch, memory, .. } = launch;
        match self {
            Self::Flat => Region::Global { base: 0, size: u64::MAX },
            Self::Local => Region::Local,
            Self::Scratch => Region::Scratch,
            Self::Table(surface) if get_value(surface) >> 24 == STATELESS_INDEX => {
                Region::Global { base: dispatch.bases.general, size: u64::MAX }
            }
            Self::Stateful(surface) if get_value(surface) & !63 == dispatch.scratch_surface => {
                Region::Scratch
            }
            _ => self
                .find_state_with(launch, get_value)
                .map_or(NULL_SURFACE, |state| surface_state(memory, state)),
        }
    }

    /// The address of its surface state, if it has one.
    #[inline(always)]
    pub fn find_state(self, launch: &Launch, registers: &Registers) -> Option<u64> {
        self.find_state_with(launch, |surface| surface.get_value(registers))
    }

    #[inline(always)]
    fn find_state_with(self, launch: &Launch, get_value: impl Fn(Surface) -> u32) -> Option<u64> {
        let (Launch { dispatch, memory, .. }, value) = (launch, get_value(self.get_surface()?));
        let (heap, offset) = match self {
            Self::Table(_) => {
                let entry = dispatch.binding_table.wrapping_add(4 * u64::from(value >> 24));
                (dispatch.bases.surface, memory.read(entry)?)
            }
            Self::Bindless(_) => (dispatch.bases.bindless, value),
            _ => (dispatch.bases.surface, value),
        };
        Some(heap.wrapping_add((offset & !63).into()))
    }
}

const NULL_SURFACE: Region = Region::Global { base: 0, size: 0 };

/// The buffer that the surface state at `address` describes.
#[inline(never)]
fn surface_state(memory: &Memory, address: u64) -> Region {
    const BUFFER: u32 = 4;
    match memory.read::<[u32; 10]>(address) {
        Some([kind, _, size, depth, .., low, high]) if kind >> 29 == BUFFER => {
            let last = size & 0x7f | (size >> 16 & 0x3fff) << 7 | depth >> 21 << 21;
            Region::Global {
                base: u64::from(high) << 32 | u64::from(low),
                size: u64::from(last) + 1,
            }
        }
        _ => NULL_SURFACE,
    }
}

/// The bytes that a message can reach around one of its addresses.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The message's address for the first byte.
    pub start: u64,
    pub bytes: SharedBytesMut<'a>,
    pub allocation: Option<&'a Allocation<'a>>,
    pub local_argument: Option<&'a LocalArgument>,
}

/// Finds the allocations for one message.
#[derive(Clone, Copy)]
pub struct Lookup<'a, 'b> {
    pub memory: &'a Memory<'a>,
    pub bounds: Option<&'a Bounds<'a>>,
    pub local_arguments: &'a [LocalArgument],
    pub hint: &'b Hint,
}

impl<'a> Lookup<'a, '_> {
    /// The buffer that the message is held to, wherever `address` is; or else the one that holds it.
    #[inline(always)]
    pub fn find(self, address: u64) -> Option<&'a Allocation<'a>> {
        match self.bounds {
            Some(bounds) => Some(bounds.select_buffer(address)),
            None => self.memory.find_near(address, self.hint),
        }
    }
}

/// A group's local memory and a thread's scratch memory.
#[derive(Clone, Copy)]
pub struct OnChip<'a> {
    pub local: SharedBytesMut<'a>,
    pub scratch: SharedBytesMut<'a>,
}

impl<'a> OnChip<'a> {
    #[inline(always)]
    pub fn of(group: &'a mut WorkGroupState, scratch: &'a mut [u8]) -> Self {
        Self { local: group.local.as_mut_slice().into(), scratch: scratch.into() }
    }
}

impl Region {
    /// The window for `address`, which the caller must check against it.
    #[inline(always)]
    pub fn window<'a>(
        self,
        address: u64,
        lookup: Lookup<'a, '_>,
        on_chip: OnChip<'a>,
    ) -> Option<Window<'a>> {
        match self {
            Self::Global { .. } => self.find_global_window(address, lookup),
            Self::Local => Some(find_local_window(address, lookup.local_arguments, on_chip.local)),
            Self::Scratch => Some(Window {
                start: 0,
                bytes: on_chip.scratch,
                allocation: None,
                local_argument: None,
            }),
        }
    }

    /// The same, if this is global memory.
    #[inline(always)]
    pub fn find_global_window<'a>(
        self,
        address: u64,
        lookup: Lookup<'a, '_>,
    ) -> Option<Window<'a>> {
        let Self::Global { base, size } = self else { return None };
        Some(Self::clip(base, size, lookup.find(base.wrapping_add(address))?))
    }

    /// The window that holds `address`, or that it was probably meant for.
    pub fn nearest<'a>(
        self,
        address: u64,
        lookup: Lookup<'a, '_>,
        on_chip: OnChip<'a>,
    ) -> Option<Window<'a>> {
        self.window(address, lookup, on_chip).or_else(|| match self {
            Self::Global { base, size } => {
                Some(Self::clip(base, size, lookup.memory.nearest(base.wrapping_add(address))?))
            }
            _ => None,
        })
    }

    #[inline(always)]
    fn clip<'a>(base: u64, size: u64, allocation: &'a Allocation<'a>) -> Window<'a> {
        let within_surface = base.saturating_add(size).saturating_sub(allocation.address);
        let bytes =
            allocation.bytes.slice(0, within_surface.min(allocation.bytes.len() as u64) as usize);
        Window {
            start: allocation.address.wrapping_sub(base),
            bytes,
            allocation: Some(allocation),
            local_argument: None,
        }
    }

    /// What a finding calls a window of this region.
    pub fn describe(self, window: &Window) -> Buffer {
        let size = window.bytes.len() as u64;
        match (window.allocation, window.local_argument) {
            (Some(allocation), _) => Buffer { size, ..allocation.into() },
            (_, Some(LocalArgument { name, extent })) => {
                Buffer { name: name.clone(), address: extent.start as u64, size }
            }
            _ => Buffer {
                name: if self == Self::Local { "local memory" } else { "scratch memory" }.into(),
                address: 0,
                size,
            },
        }
    }

    /// The address that a finding gives for the message's `address`, which `window` is for.
    pub fn get_address_in(self, window: Option<&Window>, address: u64) -> u64 {
        match window.filter(|window| window.local_argument.is_some()) {
            Some(window) => address.wrapping_sub(window.start & !OFFSET_MASK),
            None => self.guest_address(address),
        }
    }

    /// The same, but for the tag of a local argument.
    pub fn guest_address(self, address: u64) -> u64 {
        match self {
            Self::Global { base, .. } => base.wrapping_add(address),
            Self::Local if address >> 20 == LOCAL_TAG >> 20 => address - LOCAL_TAG,
            _ => address,
        }
    }
}

/// The part of a group's `local` memory that the tag of `address` names; with no such tag, the first.
#[inline(always)]
fn find_local_window<'a>(
    address: u64,
    arguments: &'a [LocalArgument],
    local: SharedBytesMut<'a>,
) -> Window<'a> {
    let tag = Some(get_tag(address)).filter(|&tag| tag < arguments.len()).unwrap_or(0);
    let local_argument = arguments.get(tag);
    let extent = local_argument.map_or(0..local.len(), |argument| argument.extent.clone());
    let start = address & LOCAL_TAG | (tag << TAG_SHIFT | extent.start) as u64;
    Window {
        start,
        bytes: local.slice(extent.start, extent.len()),
        allocation: None,
        local_argument,
    }
}

/// The end of what a load may read of `len` bytes at `address`: correct code over-reads a little,
/// so the aligned 8 bytes that hold the last byte count as readable, though undefined.
pub fn readable_len(address: u64, len: usize) -> usize {
    if len == 0 { 0 } else { len + (address.wrapping_add(len as u64).wrapping_neg() % 8) as usize }
}
