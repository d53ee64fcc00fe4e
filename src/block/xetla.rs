//! XeTLA's tensor descriptor: a whole register whose first half is a [`Payload`].

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::{ElementSize, Payload, ShapeBits};

/// XeTLA's `xetla_tdescriptor`. Each method has the same effect on the bits as its XeTLA namesake:
/// values are the stored ones, nothing is checked, and arithmetic wraps.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
    Unaligned,
)]
#[repr(C)]
pub struct TensorDescriptor {
    /// Dwords 0 to 7, which a message reads.
    pub payload: Payload,
    /// Dwords 8 to 15, which nothing reads or writes.
    pub unused: [U32; 8],
}

/// The arguments of `xetla_fill_tdesc` that describe a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor {
    /// The size of its elements.
    pub element: ElementSize,
    /// Its width in elements.
    pub width: i32,
    /// Its rows.
    pub height: i32,
    /// Its pitch in elements.
    pub pitch: i32,
    /// The block's first column.
    pub offset_x: i32,
    /// The block's first row.
    pub offset_y: i32,
}

macro_rules! accessors {
    ($($what:literal: $get:ident, $set:ident, $field:ident: $type:ty;)+) => {$(
        #[doc = concat!("The stored ", $what, ".")]
        pub const fn $get(&self) -> $type {
            self.payload.$field.get()
        }

        #[doc = concat!("Stores the ", $what, " as given.")]
        pub fn $set(&mut self, value: $type) {
            self.payload.$field.set(value);
        }
    )+};
}

impl TensorDescriptor {
    accessors! {
        "64-bit base": base_address, set_base_address, base: u64;
        "width": width_x, set_width_x, width_minus_one: u32;
        "height": width_y, set_width_y, height_minus_one: u32;
        "pitch": pitch_x, set_pitch_x, pitch_minus_one: u32;
        "first column": offset_x, set_offset_x, x: i32;
        "first row": offset_y, set_offset_y, y: i32;
    }

    /// The descriptor with these dwords.
    pub fn from_dwords(dwords: [u32; 16]) -> Self {
        zerocopy::transmute!(dwords.map(U32::new))
    }

    /// The dwords, as a debugger shows them.
    pub fn dwords(&self) -> [u32; 16] {
        let dwords: [U32; 16] = zerocopy::transmute!(*self);
        dwords.map(U32::get)
    }

    /// The 32-bit overload of the base setter. Dword 1 keeps its old value.
    pub fn set_base_address_32(&mut self, address: u32) {
        self.set_base_address(self.base_address() & !u64::from(u32::MAX) | u64::from(address));
    }

    /// Replaces all of dword 7.
    pub fn set_block_widthx_widthy_arrlen(&mut self, dword: u32) {
        self.payload.shape = ShapeBits::from_bits(U32::new(dword));
    }

    /// Byte 28: the block's width, less one.
    pub const fn block_width_x(&self) -> u8 {
        self.payload.shape.width_minus_one()
    }

    /// Byte 29: the block's height, less one.
    pub const fn block_width_y(&self) -> u8 {
        self.payload.shape.height_minus_one()
    }

    /// Byte 30: the array length less one, under four reserved bits.
    pub fn block_array_len(&self) -> u8 {
        self.as_bytes()[30]
    }

    /// `xetla_fill_tdesc` for global memory; on a default descriptor, `xetla_get_tdesc`.
    /// A block size of 0 or over 256 spills into the fields above it.
    pub fn fill(
        &mut self,
        address: u64,
        tensor: Tensor,
        block_width: u32,
        block_height: u32,
        array_len: u8,
    ) {
        self.set_base_address(address);
        self.set_tensor(tensor, 1);
        let [width, height, len] =
            [block_width, block_height, array_len.into()].map(|size| size.wrapping_sub(1));
        self.set_block_widthx_widthy_arrlen(width | height << 8 | len << 16);
    }

    /// The same for shared local memory: sizes have no minus-one, and dwords 1 and 7 are not
    /// written. Only software reads this form; it is not a message's payload.
    pub fn fill_local(&mut self, address: u32, tensor: Tensor) {
        self.set_base_address_32(address);
        self.set_tensor(tensor, 0);
    }

    /// `xetla_update_tdesc_offsetx`.
    pub fn update_offset_x(&mut self, delta: i32) {
        self.set_offset_x(self.offset_x().wrapping_add(delta));
    }

    /// `xetla_update_tdesc_offsety`.
    pub fn update_offset_y(&mut self, delta: i32) {
        self.set_offset_y(self.offset_y().wrapping_add(delta));
    }

    fn set_tensor(&mut self, tensor: Tensor, bias: u32) {
        let stored =
            |count: i32, unit: u32| count.cast_unsigned().wrapping_mul(unit).wrapping_sub(bias);
        self.set_width_x(stored(tensor.width, tensor.element.bytes()));
        self.set_width_y(stored(tensor.height, 1));
        self.set_pitch_x(stored(tensor.pitch, tensor.element.bytes()));
        self.set_offset_x(tensor.offset_x);
        self.set_offset_y(tensor.offset_y);
    }
}
