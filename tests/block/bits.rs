//! The payload and the message descriptor, against Intel's compiler.

use serde_json::Value;
use xesim::Arch;
use xesim::block::{Descriptor, Encoding, Field, Layout, Message, Operation, Payload};
use xesim::testing::create_quickcheck;

use crate::{legal, vectors};

fn hex(value: &Value) -> u64 {
    u64::from_str_radix(&value.as_str().unwrap()[2..], 16).unwrap()
}

#[test]
fn every_compiler_encoding_decodes_and_encodes_back() {
    let cases = vectors("compiler-encodings");
    assert_eq!(cases.len(), 468);
    for case in cases {
        let number = |key: &str| case[key].as_i64().unwrap();
        let argument = |key: &str| case["args"][key].as_i64().unwrap();
        let (desc, src1_len) = (hex(&case["desc"]), number("src1_len") as u8);
        let is_send = case["instr"] == "send";
        let message = if is_send {
            Message::from_send(desc as u32, hex(&case["ex_desc"]) as u32, src1_len)
        } else {
            Message::from_sendg(desc, case["dst_reg"].is_null(), src1_len)
        };
        let mut dwords = [0x1000_0000, 0xff00, 0, 0, 0, 0, 0, hex(&case["payload_dw7"]) as u32];
        for (index, dword) in dwords[2..7].iter_mut().enumerate() {
            *dword = hex(&case["payload_dw2_6"][index]) as u32;
        }
        let d = Descriptor::new(&message.unwrap(), &Payload::from_dwords(dwords));

        let expected = Descriptor {
            op: case["op"].as_str().unwrap().parse().unwrap(),
            element: (number("enc_elem_bits") as u32 / 8).try_into().unwrap(),
            base: 0xff00_1000_0000,
            width_bytes: argument("width"),
            height: argument("height"),
            pitch_bytes: argument("pitch"),
            x: argument("x"),
            y: argument("y"),
            block_width: number("enc_width") as u32,
            block_height: number("enc_height") as u32,
            array_len: number("enc_count") as u32,
            transpose: case["transpose"] == true,
            vnni: case["vnni"] == true,
            encoding: d.encoding,
        };
        assert_eq!(d, expected, "{case}");
        let arch: Arch = case["device"].as_str().unwrap().parse().unwrap();
        assert!(d.faults(arch, None).is_empty(), "{:?} in {case}", d.violations(arch, None));

        // The register count is worked out afresh from the shape.
        let mut open = expected;
        open.encoding.registers = None;
        let (message, payload) = open.encode().unwrap();
        assert_eq!(payload.dwords(), dwords, "{case}");
        if is_send {
            assert_eq!(message.to_send(), Ok((desc as u32, 0)), "{case}");
        } else {
            assert_eq!(message.to_sendg(), Ok(desc), "{case}");
        }
        if d.op == Operation::Store {
            assert_eq!(Layout::of(&d).registers(), usize::from(src1_len), "{case}");
        }
    }
}

/// The descriptors are those that Intel's compiler emitted for these offsets.
#[test]
fn immediate_offsets_are_added() {
    let emitted = [
        ((16, 3), 0x00c1_0000, 0xc_0400_8803),
        ((-2, -512), 0x803f_e000, 0x3803_ff80_8803),
        ((510, 511), 0x7fdf_e000, 0x7fc_7f80_8803),
    ];
    let payload = Payload::try_from(&Descriptor { x: 100, y: 1000, ..legal() }).unwrap();
    for ((x, y), exdesc, sendg) in emitted {
        let messages =
            [Message::from_send(0x0240_0203, exdesc, 0), Message::from_sendg(sendg, false, 0)];
        let [send, general] = messages.map(Option::unwrap);
        assert_eq!(send.to_send(), Ok((0x0240_0203, exdesc)));
        assert_eq!(general.to_sendg(), Ok(sendg));
        for message in [send, general] {
            let d = Descriptor::new(&message, &payload);
            assert_eq!((d.x, d.y), (100 + x, 1000 + y));
            assert_eq!(d.encode().unwrap().1, payload);
        }
    }
}

#[test]
fn other_messages_are_not_block_messages() {
    // A flat load, a flat store, a 2D opcode with a bound surface, and one with a widening size.
    for desc in [0x0820_0580, 0x0800_0584, 0x6240_0203, 0x0240_0803] {
        assert_eq!(Message::from_send(desc, 0, 0), None, "{desc:#x}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused() {
    let reserved = Encoding { reserved: 0x1000, ..Encoding::default() };
    let cases = [
        (Field::WidthBytes, Descriptor { width_bytes: 0, ..legal() }),
        (Field::Height, Descriptor { height: (1 << 24) + 1, ..legal() }),
        (Field::PitchBytes, Descriptor { pitch_bytes: 1 << 31, ..legal() }),
        (Field::X, Descriptor { x: 1 << 31, ..legal() }),
        (Field::Y, Descriptor { y: -(1 << 31) - 1, ..legal() }),
        (Field::BlockWidth, Descriptor { block_width: 257, ..legal() }),
        (Field::BlockHeight, Descriptor { block_height: 0, ..legal() }),
        (Field::BlockHeight, Descriptor { block_height: 257, ..legal() }),
        (Field::Reserved, Descriptor { encoding: reserved, ..legal() }),
        (Field::ArrayLen, Descriptor { array_len: 17, ..legal() }),
    ];
    for (field, d) in cases {
        assert_eq!(d.encode().unwrap_err().field, field);
    }
    let far = Message { immediate_x: 512, ..legal().encode().unwrap().0 };
    assert_eq!(
        far.to_send().unwrap_err().to_string(),
        "immediate_x is 512, but the field holds -512 to 511"
    );
    assert!(far.to_sendg().is_ok());
    assert_eq!(Message { immediate_y: 2048, ..far }.to_sendg().unwrap_err().range, -2048..=2047);
    assert_eq!(Message { cache: 16, ..far }.to_sendg().unwrap_err().field, Field::Cache);
    assert_eq!(legal().message().to_send().unwrap_err().field, Field::Registers);
}

#[test]
fn json_has_the_encoding_only_if_it_says_something() {
    let encoding = |d: Descriptor| serde_json::to_value(d).unwrap().get("encoding").cloned();
    assert_eq!(encoding(legal()), None);
    let cached = Encoding { cache: 4, ..Encoding::default() };
    assert_eq!(encoding(Descriptor { encoding: cached, ..legal() }).unwrap()["cache"], 4);
}

#[test]
fn any_payload_survives_its_fields() {
    fn property(dwords: [u32; 8]) -> bool {
        Payload::from_dwords(dwords).dwords() == dwords
    }
    create_quickcheck().quickcheck(property as fn(_) -> bool);
}

#[test]
fn any_payload_with_24_bit_sizes_survives_true_values() {
    fn property(dwords: [u32; 8]) -> bool {
        let mut dwords = dwords;
        dwords[2..5].iter_mut().for_each(|size| *size &= 0xff_ffff);
        let d = Descriptor::new(&Message::default(), &Payload::from_dwords(dwords));
        let through_json: Descriptor =
            serde_json::from_str(&serde_json::to_string(&d).unwrap()).unwrap();
        through_json.encode().unwrap().1.dwords() == dwords
    }
    create_quickcheck().quickcheck(property as fn(_) -> bool);
}
