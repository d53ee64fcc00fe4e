//! What callers pass to a kernel, checked against its parameters and given guest addresses.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Error;
use super::space::{MAX_ALLOCATION_BYTES, Slot};
use super::texture::Image;
use crate::GuestArray;
use crate::host::SharedBytesMut;
use crate::image::{Sampler, Surface};
use crate::machine::{Allocation, LocalArgument};
use crate::zebin::{Kernel, ParameterKind};

/// Local memory in a work-group, on every chip.
const MAX_LOCAL_BYTES: u64 = 128 << 10;

/// A pointer into a buffer that the kernel uses in place. The whole buffer is in bounds.
///
/// Copies of one pointer, whatever their offsets, reach one allocation.
#[derive(Clone, Copy, Debug)]
pub struct Pointer<'a> {
    /// The buffer.
    pub buffer: SharedBytesMut<'a>,
    /// Bytes from the buffer's start to where the pointer points.
    pub offset: usize,
}

impl<'a> Pointer<'a> {
    /// A pointer to the start of `buffer`.
    pub fn to<T: FromBytes + IntoBytes + ?Sized>(buffer: &'a mut T) -> Self {
        Self { buffer: buffer.as_mut_bytes().into(), offset: 0 }
    }

    /// The same buffer, pointed at `offset` bytes from its start.
    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }
}

/// The value of one of a kernel's parameters.
#[derive(Clone, Debug)]
pub enum Argument<'a> {
    /// A pointer to global or constant memory.
    Buffer(Pointer<'a>),
    /// A null pointer.
    Null,
    /// A scalar, a vector or a structure.
    Value {
        /// Its bytes, as the kernel lays them out.
        bytes: Vec<u8>,
        /// Pointers that it holds, each with the offset of the 8 bytes that get its address.
        pointers: Vec<(usize, Pointer<'a>)>,
    },
    /// So many bytes of local memory.
    Local(u32),
    /// An image.
    Image(Image<'a>),
    /// A sampler.
    Sampler(Sampler),
}

impl<'a> Argument<'a> {
    /// A pointer to the start of `buffer`, such as a `[u8]` or an `[f32]`.
    pub fn buffer<T: FromBytes + IntoBytes + ?Sized>(buffer: &'a mut T) -> Self {
        Self::Buffer(Pointer::to(buffer))
    }

    /// A scalar, or an array or structure that is laid out as the kernel's.
    pub fn value(value: impl IntoBytes + Immutable) -> Self {
        Self::bytes(value.as_bytes())
    }

    /// A value given by its bytes.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Value { bytes: bytes.into(), pointers: Vec::new() }
    }
}

impl<'a> From<Pointer<'a>> for Argument<'a> {
    fn from(pointer: Pointer<'a>) -> Self {
        Self::Buffer(pointer)
    }
}

/// A guest buffer, and a pointer into it. The default is null.
#[derive(Clone, Copy, Default)]
pub(super) struct Window {
    pub base: u64,
    pub len: u64,
    pub offset: u64,
}

impl Window {
    pub fn address(self) -> u64 {
        self.base + self.offset
    }
}

/// An argument as the guest sees it.
#[derive(Default)]
pub(super) struct Bound {
    pub bytes: Vec<u8>,
    pub window: Window,
    pub image: Option<Surface>,
    pub sampler: Option<Sampler>,
}

/// A launch's arguments as the guest sees them.
#[derive(Default)]
pub(super) struct Bindings<'a> {
    pub arguments: Vec<Bound>,
    pub buffers: Vec<Allocation<'a>>,
    /// The kernel's own local memory, and its arguments'.
    pub local_bytes: u32,
    pub local_arguments: Vec<LocalArgument>,
}

impl<'a> Bindings<'a> {
    pub fn new(kernel: &Kernel, arguments: &[Argument<'a>]) -> Result<Self, Error> {
        kernel.check_argument_count(arguments.len()).map_err(Error::Arguments)?;
        let mut bindings = Self::default();
        let mut local_offsets = Vec::new();
        // Either the code or the driver puts the arguments' local memory after the kernel's own.
        let own = u64::from(kernel.local_bytes);
        let (mut local_end, bias) =
            if kernel.info.execution_env.slm_alloc_mode == 1 { (own, 0) } else { (0, own) };
        for (index, argument) in arguments.iter().enumerate() {
            let parameter = &kernel.parameters[index];
            let refuse = |why| Error::Arguments(format!("argument {index} (`{parameter}`) {why}"));
            check(argument, &parameter.kind).map_err(refuse)?;
            let name = GuestArray::format_name(index, parameter);
            let mut bound = Bound::default();
            match argument {
                Argument::Null => {}
                Argument::Buffer(pointer) => {
                    bound.window = bindings.place(pointer, name).map_err(refuse)?;
                    bound.bytes = bound.window.address().to_le_bytes().into();
                }
                Argument::Value { bytes, pointers } => {
                    bound.bytes = bytes.clone();
                    for (at, pointer) in pointers {
                        let name = format!("the pointer at byte {at} of {name}");
                        let address = bindings.place(pointer, name).map_err(refuse)?.address();
                        let field =
                            bound.bytes.get_mut(*at..).and_then(|rest| rest.first_chunk_mut());
                        *field.ok_or_else(|| {
                            refuse(format!("has no room for a pointer at byte {at}"))
                        })? = address.to_le_bytes();
                    }
                }
                Argument::Image(image) => {
                    let pointer = Pointer { buffer: image.buffer, offset: 0 };
                    let address = bindings.place(&pointer, name).map_err(refuse)?.base;
                    let mut fields = kernel.info.payload_arguments.iter();
                    let field = fields
                        .find(|it| it.parameter() == Some(index) && !it.image_type.is_empty());
                    let surface = field.map(|it| image.describe_surface(&it.image_type, address));
                    bound.image = surface.transpose().map_err(refuse)?;
                }
                Argument::Sampler(sampler) => bound.sampler = Some(*sampler),
                Argument::Local(size) => {
                    let fields = kernel.info.payload_arguments.iter();
                    let alignments = fields.filter(|field| field.parameter() == Some(index));
                    let alignment = alignments.map(|field| field.slm_alignment).max().unwrap_or(0);
                    let alignment = if alignment == 0 { 16 } else { alignment.into() };
                    let start = local_end.next_multiple_of(alignment);
                    bound.bytes = start.to_le_bytes().into();
                    local_end = start + u64::from(*size);
                    if parameter.kind == ParameterKind::Local {
                        let extent = (start + bias) as usize..(local_end + bias) as usize;
                        bindings.local_arguments.push(LocalArgument::new(
                            index,
                            &parameter.name,
                            extent,
                        ));
                        local_offsets.push((index, start as u32));
                    }
                }
            }
            bindings.arguments.push(bound);
        }
        bindings.local_arguments = LocalArgument::assign_tags(bindings.local_arguments);
        for (tag, (index, offset)) in (0..bindings.local_arguments.len()).zip(local_offsets) {
            bindings.arguments[index].bytes =
                LocalArgument::add_tag(offset, tag).to_le_bytes().into();
        }
        match local_end + bias {
            total @ ..=MAX_LOCAL_BYTES => Ok(Self { local_bytes: total as u32, ..bindings }),
            total => Err(Error::Arguments(format!(
                "kernel `{}` needs {total} bytes of local memory; the limit is {MAX_LOCAL_BYTES}",
                kernel.name
            ))),
        }
    }

    /// Gives a buffer its guest address, once however many pointers reach it.
    fn place(&mut self, pointer: &Pointer<'a>, name: String) -> Result<Window, String> {
        let Pointer { buffer, offset } = *pointer;
        let len = buffer.len();
        if offset > len {
            return Err(format!("points {offset} bytes into a buffer of {len}"));
        }
        if len as u64 > MAX_ALLOCATION_BYTES {
            return Err(format!("has {len} bytes, past the limit of 64 GiB"));
        }
        let extent = |bytes: SharedBytesMut<'_>| (bytes.pointer(0, 0), bytes.len());
        let known = self.buffers.iter().position(|other| extent(other.bytes) == extent(buffer));
        let index = known.unwrap_or(self.buffers.len());
        if index == Slot::MAX_BUFFERS {
            return Err(format!("is past the limit of {} buffers", Slot::MAX_BUFFERS));
        }
        let base = Slot::Buffers.nth(index);
        if known.is_none() {
            self.buffers.push(Allocation { address: base, ..Slot::Buffers.holding(&name, buffer) });
        }
        Ok(Window { base, len: len as u64, offset: offset as u64 })
    }
}

fn check(argument: &Argument<'_>, kind: &ParameterKind) -> Result<(), String> {
    let wanted = match (kind, argument) {
        (ParameterKind::Local, Argument::Local(0)) => "at least 1 byte of local memory".into(),
        (ParameterKind::Unused, _)
        | (ParameterKind::Buffer, Argument::Buffer(_) | Argument::Null)
        | (ParameterKind::Image, Argument::Image(_))
        | (ParameterKind::Sampler, Argument::Sampler(_))
        | (ParameterKind::Local, Argument::Local(_)) => return Ok(()),
        (ParameterKind::Value(size), Argument::Value { bytes, .. })
            if size.contains(&bytes.len()) =>
        {
            return Ok(());
        }
        (ParameterKind::Value(size), _) => match (*size.start(), *size.end()) {
            (least, usize::MAX) => format!("a value of at least {least} bytes"),
            (least, most) if least < most => format!("a value of at most {most} bytes"),
            (size, _) => format!("a value of {size} bytes"),
        },
        (ParameterKind::Buffer, _) => "a buffer".into(),
        (ParameterKind::Local, _) => "local memory".into(),
        (ParameterKind::Image, _) => "an image".into(),
        (ParameterKind::Sampler, _) => "a sampler".into(),
    };
    let given = match argument {
        Argument::Buffer(_) => "a buffer".into(),
        Argument::Null => "a null pointer".into(),
        Argument::Image(_) => "an image".into(),
        Argument::Sampler(_) => "a sampler".into(),
        Argument::Value { bytes, .. } => format!("a value of {} bytes", bytes.len()),
        Argument::Local(size) => format!("{size} bytes of local memory"),
    };
    Err(format!("takes {wanted}, and was given {given}"))
}
