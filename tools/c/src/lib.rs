//! xesim's C interface. The comments on its items become those of `include/xesim.h`.

#![expect(clippy::missing_safety_doc, reason = "each pointer's duty is stated in C's terms")]

mod flat;
mod status;

use std::ffi::{CString, c_char, c_void};
use std::ops::Range;
use std::sync::LazyLock;
use std::{ptr, slice};

pub use flat::*;
pub use status::*;
use xesim::Arch;
use xesim::block::xetla::{Tensor, TensorDescriptor};
use xesim::block::{Access, Descriptor, ElementSize, Message, Operation, Payload, Rule, Site};
use xesim::host::{SharedBytesMut, Simd};
use xesim::testing::differences;

/// A chip.
pub type Chip = u32;
/// Ponte Vecchio.
pub const XESIM_PVC: Chip = 0;
/// Battlemage.
pub const XESIM_BMG: Chip = 1;
/// Lunar Lake.
pub const XESIM_LNL: Chip = 2;
/// Panther Lake.
pub const XESIM_PTL: Chip = 3;
/// Crescent Island.
pub const XESIM_CRI: Chip = 4;
/// Nova Lake P. The other Nova Lake parts and Wildcat Lake have the rules of `XESIM_PTL`.
pub const XESIM_NVL_P: Chip = 5;

/// The most bytes of registers that a message moves.
pub const XESIM_MAX_REGISTER_BYTES: usize = 2048;

/// The allocation that holds a surface.
#[repr(C)]
pub struct Memory {
    /// The address by which descriptors know its first byte.
    pub address: u64,
    /// Its size in bytes.
    pub size: usize,
    /// Its contents. A check does not read them, and a load does not write them.
    pub bytes: *mut c_void,
}

/// The rules that a descriptor breaks. Bit `i` stands for the rule `xesim_rule_name(i)`.
#[repr(C)]
pub struct Faults {
    /// Those that make it illegal on this chip.
    pub errors: u64,
    /// Those that make it illegal only on another chip, and those that are only advice.
    pub warnings: u64,
}

impl From<xesim::block::Faults> for Faults {
    #[inline(always)]
    fn from(faults: xesim::block::Faults) -> Self {
        Self { errors: faults.errors.bits(), warnings: faults.warnings.bits() }
    }
}

/// Decodes a payload: 8 dwords, or XeTLA's 16, of which a message reads the first 8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_decode(
    dwords: *const u32,
    message: FlatMessage,
    descriptor: *mut FlatDescriptor,
) -> Status {
    guard(|| {
        // SAFETY: the caller gives 8 dwords, and room for the result.
        unsafe {
            let payload = Payload::from_dwords(read(dwords.cast(), "dwords")?);
            write(descriptor, "descriptor", Descriptor::new(&message.try_into()?, &payload).into())
        }
    })
}

/// Decodes the message descriptor of a `send` instruction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_decode_send(
    desc: u32,
    exdesc: u32,
    message: *mut FlatMessage,
) -> Status {
    guard(|| {
        let decoded = Message::from_send(desc, exdesc, 0);
        let decoded = decoded.ok_or_else(|| format!("{desc:#x} is not a 2D block message"))?;
        // SAFETY: the caller gives room for the result.
        unsafe { write(message, "message", decoded.into()) }
    })
}

/// Writes a payload's 8 dwords. A value that its field cannot hold is unusable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_encode(
    descriptor: *const FlatDescriptor,
    dwords: *mut u32,
) -> Status {
    // SAFETY: the caller gives a descriptor, and room for 8 dwords.
    guard(|| unsafe {
        write(dwords.cast(), "dwords", Payload::try_from(&given(descriptor)?)?.dwords())
    })
}

/// Writes XeTLA's 16 dwords for global memory: the payload's 8, and then 8 zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_encode_xetla(
    descriptor: *const FlatDescriptor,
    dwords: *mut u32,
) -> Status {
    // SAFETY: the caller gives a descriptor, and room for 16 dwords.
    guard(|| unsafe {
        let payload = Payload::try_from(&given(descriptor)?)?;
        write(dwords.cast(), "dwords", TensorDescriptor { payload, ..<_>::default() }.dwords())
    })
}

/// Writes XeTLA's 16 dwords for a 32-bit base in shared local memory. The width, height and pitch
/// have no minus-one, and dwords 1 and 7 to 15 are zero. This form is not a message's payload.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_encode_xetla_local(
    descriptor: *const FlatDescriptor,
    dwords: *mut u32,
) -> Status {
    guard(|| {
        // SAFETY: the pointer is null or valid.
        let d = unsafe { flat(descriptor) }?;
        let narrow = |name, value: i64| {
            i32::try_from(value).map_err(|_| format!("{name} is {value}, which overflows int32_t"))
        };
        let tensor = Tensor {
            element: ElementSize::D8,
            width: narrow("width_bytes", d.width_bytes)?,
            height: narrow("height", d.height)?,
            pitch: narrow("pitch_bytes", d.pitch_bytes)?,
            offset_x: narrow("x", d.x)?,
            offset_y: narrow("y", d.y)?,
        };
        let base = u32::try_from(d.base)
            .map_err(|_| format!("base is {:#x}, which overflows uint32_t", d.base))?;
        let mut encoded = TensorDescriptor::default();
        encoded.fill_local(base, tensor);
        // SAFETY: the caller gives room for 16 dwords.
        unsafe { write(dwords.cast(), "dwords", encoded.dwords()) }
    })
}

/// XESIM_FAULTY if the descriptor has a warning on `arch`, such as a pitch that another chip
/// rejects, or an error. `xesim_last_error` then explains each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_check_portable(
    descriptor: *const FlatDescriptor,
    arch: Chip,
) -> Status {
    guard(|| {
        // SAFETY: the pointer is null or valid.
        let (flat, arch) = (unsafe { flat(descriptor) }?, chip(arch)?);
        check(flat, arch, None, None)?;
        let warnings = Descriptor::try_from(flat)?.violations(arch, None);
        let lines = Vec::from_iter(warnings.iter().map(explain));
        if lines.is_empty() { Ok(()) } else { Err(Failed::faulty(lines.join("\n"))) }
    })
}

/// XESIM_FAULTY if the descriptor is illegal on `arch`. `memory` may be NULL, to leave the
/// allocation unchecked. `faults` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_check(
    descriptor: *const FlatDescriptor,
    arch: Chip,
    memory: *const Memory,
    faults: *mut Faults,
) -> Status {
    guard(|| {
        // SAFETY: each pointer is null or valid.
        let (d, memory, faults) = unsafe { (flat(descriptor)?, memory.as_ref(), faults.as_mut()) };
        check(d, chip(arch)?, memory.map(Memory::addresses), faults)
    })
}

/// XESIM_FAULTY if two descriptors differ in any field.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_compare(
    actual: *const FlatDescriptor,
    expected: *const FlatDescriptor,
) -> Status {
    guard(|| {
        // SAFETY: each pointer is null or valid.
        let differences = unsafe { differences(&given(actual)?, &given(expected)?) };
        let lines: Vec<_> = differences.iter().map(ToString::to_string).collect();
        if lines.is_empty() { Ok(()) } else { Err(Failed::faulty(lines.join("\n"))) }
    })
}

/// The bytes of whole registers that a load writes or a store reads, or 0 if it is unusable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_register_bytes(
    descriptor: *const FlatDescriptor,
    arch: Chip,
) -> usize {
    let mut bytes = 0;
    guard(|| {
        // SAFETY: the pointer is null or valid.
        bytes = 64 * unsafe { given(descriptor) }?.data_registers(chip(arch)?);
        Ok(())
    });
    bytes
}

/// Checks a load and, if it is legal, writes its register image. `registers` has `size` bytes, at
/// least `xesim_register_bytes`, and lies outside `memory`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_load(
    descriptor: *const FlatDescriptor,
    arch: Chip,
    memory: *const Memory,
    registers: *mut c_void,
    size: usize,
) -> Status {
    // SAFETY: the caller gives valid pointers, and registers that nothing else reaches.
    guard(|| unsafe {
        let transfer = Transfer::new(Operation::Load, descriptor, arch, memory, registers, size)?;
        let registers = slice::from_raw_parts_mut(registers.cast(), transfer.site.register_bytes());
        transfer.access().load(transfer.address, *transfer.memory, registers);
        Ok(())
    })
}

/// Checks a store and, if it is legal, writes `registers` to memory. They are as for a load.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xesim_store(
    descriptor: *const FlatDescriptor,
    arch: Chip,
    memory: *const Memory,
    registers: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: as for a load.
    guard(|| unsafe {
        let transfer = Transfer::new(Operation::Store, descriptor, arch, memory, registers, size)?;
        let registers = slice::from_raw_parts(registers.cast(), transfer.site.register_bytes());
        transfer.access().store(transfer.address, transfer.memory, registers);
        Ok(())
    })
}

/// The name of a rule, such as "pitch-alignment", or NULL past the last. Names are stable from
/// release to release, and indices are not.
#[unsafe(no_mangle)]
pub extern "C" fn xesim_rule_name(index: u32) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
        Rule::ALL.iter().map(|rule| CString::new(rule.name()).unwrap_or_default()).collect()
    });
    NAMES.get(index as usize).map_or(ptr::null(), |name| name.as_ptr())
}

impl Memory {
    fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size as u64)
    }
}

/// A legal load or store, ready to run.
struct Transfer<'a> {
    site: Site,
    payload: Payload,
    address: u64,
    memory: SharedBytesMut<'a>,
}

impl Transfer<'_> {
    unsafe fn new(
        op: Operation,
        descriptor: *const FlatDescriptor,
        arch: Chip,
        memory: *const Memory,
        registers: *const c_void,
        size: usize,
    ) -> Result<Self, Failed> {
        // SAFETY: each pointer is null or valid.
        let (flat, memory) = unsafe { (flat(descriptor)?, read(memory, "memory")?) };
        let d = Descriptor::try_from(flat)?;
        if d.op != op {
            return Err(format!("the descriptor's op is {}, not {op}", d.op).into());
        } else if memory.bytes.is_null() || registers.is_null() {
            return Err("the memory's bytes or the registers are NULL".into());
        }
        let arch = chip(arch)?;
        check(flat, arch, Some(memory.addresses()), None)?;
        let (message, payload) = d.encode()?;
        let site = Site::new(message, &payload, arch, Simd::best());
        if size < site.register_bytes() {
            let needed = site.register_bytes();
            return Err(
                format!("the registers have {size} bytes, and the {op} needs {needed}").into()
            );
        }
        // SAFETY: the caller vouches for the bytes, and only a store writes them.
        let bytes = unsafe { SharedBytesMut::from_raw(memory.bytes.cast(), memory.size) };
        Ok(Self { site, payload, address: memory.address, memory: bytes })
    }

    fn access(&self) -> Access<'_> {
        self.site.access(&self.payload)
    }
}

#[inline(always)]
fn check(
    descriptor: &FlatDescriptor,
    arch: Arch,
    allocation: Option<Range<u64>>,
    out: Option<&mut Faults>,
) -> Result<(), Failed> {
    let faults = Descriptor::try_from(descriptor)?.faults(arch, allocation.clone());
    if let Some(out) = out {
        *out = faults.into();
    }
    if faults.errors.is_empty() {
        Ok(())
    } else {
        Err(Failed::illegal(descriptor, arch, allocation))
    }
}

#[inline(always)]
fn chip(index: Chip) -> Result<Arch, &'static str> {
    Arch::ALL.get(index as usize).copied().ok_or("arch must be one of XESIM_PVC to XESIM_NVL_P")
}

#[inline(always)]
unsafe fn given(descriptor: *const FlatDescriptor) -> Result<Descriptor, Failed> {
    // SAFETY: the pointer is null or valid.
    Ok(unsafe { flat(descriptor) }?.try_into()?)
}

#[inline(always)]
unsafe fn flat<'a>(descriptor: *const FlatDescriptor) -> Result<&'a FlatDescriptor, Failed> {
    // SAFETY: the pointer is null or valid.
    unsafe { descriptor.as_ref() }.ok_or_else(|| null("descriptor"))
}

#[inline(always)]
unsafe fn read<T>(from: *const T, name: &str) -> Result<T, Failed> {
    // SAFETY: a pointer that is not null is valid.
    if from.is_null() { Err(null(name)) } else { Ok(unsafe { from.read_unaligned() }) }
}

#[inline(always)]
unsafe fn write<T>(to: *mut T, name: &str, value: T) -> Result<(), Failed> {
    if to.is_null() {
        return Err(null(name));
    }
    // SAFETY: a pointer that is not null is valid.
    unsafe { to.write_unaligned(value) };
    Ok(())
}

#[cold]
fn null(name: &str) -> Failed {
    format!("{name} is NULL").into()
}
