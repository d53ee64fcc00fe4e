//! XeTLA's descriptor. Expected dwords are worked out from its headers.

use xesim::block::xetla::{Tensor, TensorDescriptor};
use xesim::block::{ElementSize, Payload};

const OLD: u32 = 0xaaaa_aaaa;
const TENSOR: Tensor = Tensor {
    element: ElementSize::D16,
    width: 64,
    height: 64,
    pitch: 64,
    offset_x: 0,
    offset_y: 0,
};

/// The first 8 dwords after `change`, which must leave the other 8 alone.
fn after(change: impl FnOnce(&mut TensorDescriptor)) -> [u32; 8] {
    let mut descriptor = TensorDescriptor::from_dwords([OLD; 16]);
    change(&mut descriptor);
    assert_eq!(descriptor.dwords()[8..], [OLD; 8]);
    descriptor.payload.dwords()
}

#[test]
fn each_setter_writes_its_dwords_raw() {
    let only = |index: usize, value| std::array::from_fn(|i| if i == index { value } else { OLD });
    assert_eq!(after(|d| d.set_base_address(0x1_0000_0002))[..3], [2, 1, OLD]);
    assert_eq!(after(|d| d.set_base_address_32(7)), only(0, 7));
    assert_eq!(after(|d| d.set_width_x(u32::MAX)), only(2, u32::MAX));
    assert_eq!(after(|d| d.set_width_y(7)), only(3, 7));
    assert_eq!(after(|d| d.set_pitch_x(7)), only(4, 7));
    assert_eq!(after(|d| d.set_offset_x(-2)), only(5, 0xffff_fffe));
    assert_eq!(after(|d| d.set_offset_y(7)), only(6, 7));
    assert_eq!(after(|d| d.set_block_widthx_widthy_arrlen(7)), only(7, 7));
    assert_eq!(after(|d| d.update_offset_x(-10)), only(5, OLD - 10));
    assert_eq!(after(|d| d.update_offset_y(i32::MIN)), only(6, 0x2aaa_aaaa));
}

#[test]
fn getters_give_stored_values() {
    let payload = Payload::from_dwords([1, 2, 3, 4, 5, u32::MAX, 7, 0x44_33_22_11]);
    let d = TensorDescriptor { payload, ..TensorDescriptor::default() };
    assert_eq!(d.base_address(), 0x2_0000_0001);
    assert_eq!(
        (d.width_x(), d.width_y(), d.pitch_x(), d.offset_x(), d.offset_y()),
        (3, 4, 5, -1, 7)
    );
    assert_eq!((d.block_width_x(), d.block_width_y(), d.block_array_len()), (0x11, 0x22, 0x33));
}

#[test]
fn fill_scales_and_subtracts_one() {
    assert_eq!(
        after(|d| d.fill(0x1000_0000, TENSOR, 16, 8, 1)),
        crate::legal().encode().unwrap().1.dwords()
    );
    let tensor = Tensor { width: 0, height: 3, pitch: 40, offset_x: -4, offset_y: 5, ..TENSOR };
    assert_eq!(
        after(|d| d.fill(64, tensor, 8, 4, 2)),
        [64, 0, u32::MAX, 2, 79, 0xffff_fffc, 5, 0x1_03_07]
    );
    assert_eq!(after(|d| d.fill(0, TENSOR, 257, 1, 1))[7], 0x100);
    assert_eq!(after(|d| d.fill(0, TENSOR, 1, 1, 0))[7], 0xffff_0000);
    assert_eq!(after(|d| d.fill(0, TENSOR, 0, 8, 2))[7], 0xffff_ffff);
    assert_eq!(after(|d| d.fill(0, TENSOR, 1, 0, 2))[7], 0xffff_ff00);
}

#[test]
fn the_local_form_has_no_bias() {
    assert_eq!(after(|d| d.fill_local(256, TENSOR)), [256, OLD, 128, 64, 128, 0, 0, OLD]);
}
