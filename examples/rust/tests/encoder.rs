use xesim::Arch;
use xesim::block::{Descriptor, ElementSize, Message, Payload, Rule};
use xesim::testing::{
    Legal, assert_breaks, assert_encodes, assert_legal, create_quickcheck, snapshot,
};
use xesim_example::Matrix;

const MATRIX: Matrix = Matrix { address: 0x7f_1000_0000, rows: 64, columns: 80, stride: 96 };

fn decode(dwords: [u32; 8]) -> Descriptor {
    let load = Message { element: ElementSize::D16, ..Message::default() };
    Descriptor::new(&load, &Payload::from_dwords(dwords))
}

#[test]
fn a_padded_matrix_is_legal_everywhere() {
    for arch in Arch::ALL {
        assert_legal(&decode(MATRIX.tile(16, 8)), arch);
    }
}

#[test]
fn dense_rows_of_100_elements_have_an_illegal_pitch() {
    let dense = Matrix { columns: 100, stride: 100, ..MATRIX };
    assert_breaks(&decode(dense.tile(0, 0)), Arch::Bmg, Rule::PitchAlignment);
}

#[test]
fn the_payload_stays_as_it_is() {
    insta::assert_snapshot!(snapshot(&decode(MATRIX.tile(16, 8)), Arch::Bmg), @"
    op: load
    elem_bytes: 2
    base: 0x7f10000000
    width_bytes: 160
    height: 64
    pitch_bytes: 192
    x: 16
    y: 8
    block_width: 16
    block_height: 8
    array_len: 1
    transpose: false
    vnni: false
    payload: 10000000 0000007f 0000009f 0000003f 000000bf 00000010 00000008 0000070f
    bmg: legal
    ");
}

#[test]
fn any_legal_surface_is_encoded() {
    fn property(legal: Legal) {
        let d = legal.0.descriptor;
        let (columns, stride) = (d.width_bytes as u32 / 2, d.pitch_bytes as u32 / 2);
        let matrix = Matrix { address: d.base, rows: d.height as u32, columns, stride };
        let expected = Descriptor {
            block_width: 16,
            block_height: 8,
            array_len: 1,
            encoding: Default::default(),
            ..d
        };
        assert_encodes(matrix.tile(d.x as i32, d.y as i32), &expected);
    }
    create_quickcheck().quickcheck(property as fn(_));
}
