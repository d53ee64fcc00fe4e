//! Planted errors are found, located and named.

use half::bf16;
use xesim::isa::{Precision, Type};
use xesim::trace::{Agreement, Difference, Dpas, DpasForm, Image, Pattern, Side};

use super::*;

fn agreement(a: Body, b: Body) -> Agreement {
    series([a])[0].compare(&series([b])[0])
}

#[track_caller]
fn difference(a: &Block, b: &Block) -> Difference {
    match agreement(Body::Block(a.clone()), Body::Block(b.clone())) {
        Agreement::Differs(difference) => *difference,
        other => panic!("{other:?}"),
    }
}

fn agree(a: &Block, b: &Block) -> bool {
    agreement(Body::Block(a.clone()), Body::Block(b.clone())) == Agreement::Equal
}

fn edited(image: &Image, edit: impl FnOnce(&mut [u8])) -> Image {
    let mut bytes = image.bytes.to_vec();
    edit(&mut bytes);
    Image { bytes: bytes.into(), undefined: image.undefined.clone() }
}

fn with_registers(block: &Block, edit: impl FnOnce(&mut [u8])) -> Block {
    Block { registers: edited(&block.registers, edit), ..block.clone() }
}

/// The block, but with register word `n` holding the surface's word at `source(n)`.
fn with_words(block: &Block, source: impl Fn(u16) -> (u16, u16)) -> Block {
    with_registers(block, |bytes| {
        for (bytes, (x, y)) in bytes.as_chunks_mut().0.iter_mut().zip((0..).map(source)) {
            *bytes = word(x, y).to_le_bytes();
        }
    })
}

#[test]
fn a_flipped_byte_is_located_by_message_element_register_and_lane() {
    let (folder, good) = (Folder::new(), run(Descriptor { vnni: true, ..tile() }, Arch::Bmg));
    // Register 2 packs rows 4 and 5, and its dword 3 is column 3.
    let bad = with_registers(&good, |bytes| bytes[2 * 64 + 3 * 4 + 3] ^= 0x10);
    folder.write("a", &series([&good, &good, &good].map(|block| Body::Block(block.clone()))));
    folder.write("b", &series([&good, &bad, &bad].map(|block| Body::Block(block.clone()))));
    let expected = "\
A         a: 3 records from the simulator
B         b: 3 records from the simulator
result    NOT equal: 1 of 3 messages agree

first     record 2: launch 0 (series), work-group (0, 0, 0), thread 0, message 2
message   load d16 vnni 16w x 8h x 1 at x=4 y=2; base=0x10000 width=64B height=32 pitch=64B
differs   registers, in 1 byte
element   block 0, row 5, column 3 (x=7 y=7)
register  byte 143 (register 2, byte 15), lane 3
values    A 0x8707, B 0x9707
";
    assert_eq!(folder.xesim("diff a b"), (1, expected.into()));
    let json: serde_json::Value = serde_json::from_str(&folder.xesim("diff a b --json").1).unwrap();
    assert_eq!((&json["equal"], &json["first"]["register_byte"]), (&false.into(), &143.into()));
    folder.expect("diff b b", 0, "equal: 3 of 3 messages agree");
}

#[test]
fn a_dropped_record_is_named_and_the_rest_still_pair_up() {
    let folder = Folder::new();
    folder.expect("gemm 64 128 64 --trace a", 0, "");
    let mut records = read(folder.path("a"));
    let (all, position) = (records.len(), records.remove(70).position);
    folder.write("b", &records);
    let result = format!("{} of {all} messages agree; 1 only in", all - 1);
    for (order, side, values) in
        [("a b", "A", "A has it, B lacks it"), ("b a", "B", "A lacks it, B has it")]
    {
        for part in [
            &format!("{result} {side}"),
            &format!("record 71: launch 0 (gemm_bf16), {position}"),
            values,
        ] {
            folder.expect(&format!("diff {order}"), 1, part);
        }
    }
}

#[test]
fn patterns_are_named() {
    let [plain, vnni] = [false, true].map(|vnni| run(Descriptor { vnni, ..tile() }, Arch::Bmg));
    let edge = run(Descriptor { x: 24, ..tile() }, Arch::Bmg);
    let rows = |order: [u16; 8]| with_words(&plain, |n| (4 + n % 16, 2 + order[n as usize / 16]));
    let cases = [
        (
            &vnni,
            with_words(&vnni, |n| (4 + n / 2 % 16, 2 + n / 32 * 2 + 1 - n % 2)),
            Pattern::SwappedVnniRows,
        ),
        (&vnni, with_words(&vnni, |n| (4 + n % 16, 2 + n / 16)), Pattern::VnniPacking),
        (&plain, with_words(&plain, |n| (4 + n / 8, 2 + n % 8)), Pattern::Transposed),
        (&plain, with_words(&plain, |n| (2 + n % 16, 2 + n / 16)), Pattern::ShiftedColumns(-2)),
        (&plain, rows([1, 2, 3, 4, 5, 6, 7, 8]), Pattern::ShiftedRows(1)),
        (&plain, rows([0, 5, 2, 3, 4, 1, 6, 7]), Pattern::SwappedRows),
        (
            &plain,
            with_registers(&plain, |bytes| bytes[128..].fill(0)),
            Pattern::ZeroFilled(Side::B),
        ),
        (
            &edge,
            with_words(&edge, |n| (24 + n % 16, 2 + n / 16)),
            Pattern::MissingZeroFill(Side::B),
        ),
    ];
    for (good, bad, pattern) in cases {
        assert_eq!(difference(good, &bad).pattern, Some(pattern));
    }
    let noise = with_registers(&plain, |bytes| fastrand::Rng::with_seed(1).fill(bytes));
    assert_eq!(difference(&plain, &noise).pattern, None);

    let unfilled = difference(&edge, &with_registers(&edge, |bytes| bytes[48] = 7));
    assert_eq!((unfilled.element.unwrap().on_surface, unfilled.lane), (Some([32, 3]), Some(8)));
}

#[test]
fn a_wrong_store_is_located_in_memory_and_in_its_registers() {
    let good = run(Descriptor { op: Operation::Store, x: -4, ..tile() }, Arch::Bmg);
    // A row has 12 words in the surface.
    let memory = edited(&good.memory, |bytes| bytes[2 * 24 + 2] ^= 1);
    let found = difference(&good, &Block { memory, ..good.clone() });
    assert_eq!((found.what.as_str(), found.register_byte), ("memory", Some(2 * 32 + 10)));
    assert_eq!(found.element.unwrap().on_surface, Some([1, 4]));
    assert_eq!(
        difference(&good, &Block { strays: vec![-8], ..good.clone() }).values,
        ["[]", "[-8]"]
    );
}

#[test]
fn only_undefined_bytes_are_ignored() {
    let flipped = |block: &Block| {
        let is_ignored = |&at: &usize| agree(block, &with_registers(block, |bytes| bytes[at] ^= 1));
        Vec::from_iter((0..block.registers.bytes.len()).filter(is_ignored))
    };
    let row = Descriptor { block_height: 1, ..tile() };
    assert_eq!(flipped(&run(row, Arch::Pvc)), Vec::from_iter(32..64));
    assert_eq!(flipped(&run(row, Arch::Bmg)), [0; 0]);
    let store = Descriptor { op: Operation::Store, x: 20, ..row };
    assert_eq!(flipped(&run(store, Arch::Bmg)), Vec::from_iter(24..64));
    let past_the_buffer = Descriptor { height: 40, y: 31, block_height: 2, ..row };
    assert_eq!(flipped(&run(past_the_buffer, Arch::Bmg)), Vec::from_iter(32..64));
}

#[test]
fn where_a_buffer_lies_is_ignored_but_no_other_field() {
    let good = run(tile(), Arch::Bmg);
    assert!(agree(&good, &run(Descriptor { base: 0x7777_0040, ..tile() }, Arch::Bmg)));
    let mut moved = good.clone();
    moved.payload.base += 4096;
    assert_eq!(difference(&good, &moved).values, ["0", "4096"]);
    moved.buffer = None;
    assert!(agree(&good, &moved));
    moved.payload.base += 64;
    assert!(!agree(&good, &moved));
    let taller = difference(&good, &run(Descriptor { height: 31, ..tile() }, Arch::Bmg));
    assert_eq!((taller.what.as_str(), taller.values), ("height", ["32", "31"].map(String::from)));
}

#[test]
fn records_left_out_are_counted_and_prove_nothing() {
    let (folder, sent) = (Folder::new(), Body::Block(run(tile(), Arch::Bmg)));
    let left_out = Body::LeftOut("illegal".into());
    folder.write("all", &series([sent.clone(), sent.clone()]));
    folder.write("some", &series([left_out.clone(), sent]));
    folder.write("none", &series([left_out.clone(), left_out]));
    folder.expect("diff all some", 0, "1 of 1 messages agree; 1 left out");
    folder.expect("diff all none", 1, "0 of 0 messages agree; 2 left out");
}

#[test]
fn float_dpas_may_differ_by_rounding_and_integer_dpas_not_at_all() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut factors = |count| {
        Vec::from_iter(
            (0..count).map(|_| bf16::from_f32((random.f32() - 0.5) * 2f32.powi(random.i32(-8..8)))),
        )
    };
    let (a, b) = (factors(2 * 16), factors(16 * 16));
    let bytes =
        |values: &[bf16]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let (ty, sum) = (Precision::Bf, Type::F);
    let form =
        DpasForm { rows: 2, a: ty, b: ty, c: sum, d: sum, keeps_denormals: true, is_scaled: false };
    let model = Dpas::simulate(form, &bytes(&a), &bytes(&b), &[]).unwrap();
    // A device that sums exactly and rounds once, with an error of `slip` times element 21's magnitude.
    let device = |slip: f64| {
        let results = (0..32).flat_map(|index| {
            let product = |k: usize| {
                a[index / 16 * 16 + k].to_f64() * b[k / 2 * 32 + index % 16 * 2 + k % 2].to_f64()
            };
            let error = if index == 21 { slip } else { 0.0 };
            ((0..16).map(|k| product(k) + error * product(k).abs()).sum::<f64>() as f32)
                .to_le_bytes()
        });
        agreement(
            Body::Dpas(model.clone()),
            Body::Dpas(Dpas { d: results.collect(), ..model.clone() }),
        )
    };
    assert_eq!(device(0.0), Agreement::WithinBound);
    assert_eq!(device(2f64.powi(-19)), Agreement::WithinBound);
    for slip in [2f64.powi(-17), f64::NAN, f64::INFINITY] {
        let Agreement::Differs(found) = device(slip) else { panic!("{slip} passed") };
        assert_eq!((found.element.unwrap().row, found.lane), (1, Some(5)));
    }

    let form = DpasForm { a: Precision::S8, b: Precision::S8, c: Type::D, d: Type::D, ..form };
    let exact = Dpas::simulate(form, &bytes(&a), &bytes(&b), &[]).unwrap();
    let d = edited(&exact.d[..].into(), |bytes| bytes[0] ^= 1).bytes;
    let off_by_one = Body::Dpas(Dpas { d, ..exact.clone() });
    assert!(matches!(agreement(Body::Dpas(exact), off_by_one), Agreement::Differs(_)));
}

#[test]
fn two_traces_with_no_record_are_not_equal() {
    let directory = Folder::new();
    directory.write("empty", &[]);
    directory.expect("diff empty empty", 1, "NOT equal: 0 of 0 messages agree; neither trace has");
    directory.expect("diff empty empty --json", 1, r#""equal":false"#);
}
