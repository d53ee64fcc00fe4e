//! Bytes here were assembled or disassembled by iga64.

use xesim::Arch;
use xesim::isa::*;

/// An instruction's bytes, from its bits as one hexadecimal number.
fn bytes(hex: &str) -> Vec<u8> {
    u128::from_str_radix(hex, 16).unwrap().to_le_bytes()[..hex.len() / 2].to_vec()
}

/// Rows of chip, bits and iga64's text for random instructions. The oracle tests check the file.
fn sample() -> impl Iterator<Item = (Arch, Vec<u8>, &'static str)> {
    include_str!("iga64.tsv").lines().map(|row| {
        let [arch, hex, text] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        (arch.parse().unwrap(), bytes(hex), text)
    })
}

fn operation(arch: Arch, hex: &str) -> Operation {
    decode(arch, &bytes(hex)).unwrap().operation
}

fn alu(arch: Arch, hex: &str) -> Alu {
    let Operation::Alu(alu) = operation(arch, hex) else { panic!("{hex} is not arithmetic") };
    alu
}

fn direct(register: Register, byte: u8) -> Location {
    Location::Direct { register, byte }
}

fn region(vertical: u8, width: u8, horizontal: u8) -> Region {
    Region { vertical: Some(vertical), width, horizontal }
}

#[test]
fn listings_equal_those_of_iga64() {
    assert!(sample().count() > 900);
    for (arch, bytes, expected) in sample() {
        let instruction = decode(arch, &bytes).unwrap();
        let listing = format!("{:#}", instruction.listing(0));
        assert_eq!(listing.split_whitespace().collect::<Vec<_>>().join(" "), expected);
        assert_eq!(usize::from(instruction.size), bytes.len());
    }
}

#[test]
fn a_cut_instruction_is_truncated() {
    for (arch, bytes, _) in sample() {
        for length in 0..bytes.len() {
            assert_eq!(decode(arch, &bytes[..length]), Err(DecodeError::Truncated));
        }
    }
}

#[test]
fn random_bytes_decode_or_are_refused() {
    let mut code = vec![0; 1 << 22];
    fastrand::Rng::with_seed(1).fill(&mut code);
    for arch in Arch::SIMULATED {
        let listed = instructions(arch, &code)
            .filter_map(|(offset, decoded)| Some(format!("{:#}", decoded.ok()?.listing(offset))));
        assert!(listed.filter(|text| !text.is_empty()).count() > 10_000);
    }
}

#[test]
fn errors_name_their_cause() {
    let error = |arch, hex| decode(arch, &bytes(hex)).unwrap_err().to_string();
    // Xe3p has dropped mach.
    assert_eq!(error(Arch::Cri, "00000000000000000000000000000049"), "0x49 is not a valid opcode");
    assert_eq!(error(Arch::Bmg, "0000000000000000000000000000007f"), "0x7f is not a valid opcode");
    // mov (1|M0) s0.0<1>:uq 0x1:uq, which only Xe3 has.
    let scalar = "00000001000000006001433000000061";
    assert_eq!(alu(Arch::Ptl, scalar).destination.location, direct(Register::Scalar, 0));
    assert_eq!(error(Arch::Bmg, scalar), "0x60 is not a valid architecture register");
}

#[test]
fn three_source_regions_are_explicit_and_subregisters_count_bytes() {
    // mad (16|M0) r1.1<2>:f -r2.0<4;0>:f (abs)r6.3<8;2>:f r14.1<2>:f
    let mad = alu(Arch::Bmg, "0e1606360a4a020401152aa00010005b");
    let at = |number, byte| direct(Register::General(number), byte);
    assert_eq!(mad.destination, Destination { ty: Type::F, location: at(1, 4), stride: 2 });
    let sources: Vec<_> = mad.sources.iter().map(|s| (s.value, s.negate, s.absolute)).collect();
    let expected = [
        (Value::Registers(at(2, 0), region(4, 4, 0)), true, false),
        (Value::Registers(at(6, 12), region(8, 4, 2)), false, true),
        (Value::Registers(at(14, 4), region(2, 1, 0)), false, false),
    ];
    assert_eq!(sources, expected);
}

#[test]
fn message_control_subregisters_count_bytes_on_every_chip() {
    // mov (1|M0) r1.0<1>:ud msg0.1<0;1,0>:ud
    let pvc = "00000000000050080105022000000061";
    let bmg = "00000000000050100105022000000061";
    let expected = Value::Registers(direct(Register::MessageControl(0), 4), region(0, 1, 0));
    assert_eq!(alu(Arch::Pvc, pvc).sources[0].value, expected);
    assert_eq!(alu(Arch::Bmg, bmg).sources[0].value, expected);
}

#[test]
fn immediates_are_zero_extended_from_their_type() {
    // add (1|M0) r1.0<1>:d r2.0<0;1,0>:d -2:w
    let add = alu(Arch::Bmg, "fffefffe050002040105866000000040");
    assert_eq!(add.sources[1].value, Value::Immediate(0xfffe));
    // mov (1|M0) r1.0<1>:uq 0x1122334455667788:uq
    let mov = alu(Arch::Bmg, "55667788112233440105433000000061");
    assert_eq!((mov.sources[0].value, mov.condition), (Value::Immediate(0x1122334455667788), None));
}

#[test]
fn math_macros_have_contiguous_operands_and_an_implied_condition() {
    // math.invm (16|M0) (eo)f1.1 r1.mme2:f r2.nomme:f r3.mme7:f
    let invm = alu(Arch::Pvc, "0010033cea10024401150aa000700038");
    assert_eq!(invm.condition, Some(Condition::Eo));
    assert_eq!(invm.extra_precision, [Some(2), None, Some(7), None]);
    assert_eq!(invm.destination.location, direct(Register::General(1), 0));
    let divisor = Value::Registers(direct(Register::General(3), 0), region(1, 1, 0));
    assert_eq!(invm.sources[1].value, divisor);
}

#[test]
fn branches_count_from_themselves() {
    // The second of three lines: `back: nop`, `(W) jmpi back`, `nop`.
    let jmpi = decode(Arch::Bmg, &bytes("fffffff0000000000000400080000020")).unwrap();
    assert!(matches!(
        jmpi.operation,
        Operation::Branch(Branch { jip: Target::Immediate(-16), .. })
    ));
    assert_eq!(jmpi.listing(0x40).to_string(), "(W) jmpi L48");
}

#[test]
fn the_short_listing_leaves_the_scoreboard_out() {
    let send = bytes("0000000030207f0c0000000480022331");
    let send = decode(Arch::Bmg, &send).unwrap();
    let short = "(W) send.gtwy (1|M0) null r127 null:0 0x0 0x02000010 {EOT}";
    assert_eq!(send.listing(0).to_string(), short);
    assert!(format!("{:#}", send.listing(0)).ends_with("{EOT,F@1,$3}"));
}
