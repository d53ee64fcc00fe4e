//! The bytes that operands cover, against iga64's dependency analysis. This checks the units of
//! subregisters, and the region widths that three-source instructions leave implicit.

use std::collections::BTreeSet;

use xesim::Arch;
use xesim::isa::{self, Function, Instruction, Location, Operation, Region, Register, Type, Value};

use crate::{generate, iga};

type Bytes = BTreeSet<usize>;

/// What `lanes` lanes cover, for a direct operand that is far from the last general register.
fn covered(lanes: u8, location: Location, region: Region, ty: Type) -> Option<Bytes> {
    let Location::Direct { register: Register::General(number @ ..100), byte } = location else {
        return None;
    };
    let [lanes, byte, vertical, width, horizontal] =
        [lanes, byte, region.vertical?, region.width, region.horizontal].map(usize::from);
    // iga64 counts whole rows and whole elements.
    (width <= lanes && byte % ty.bytes() == 0).then(|| {
        (0..lanes)
            .map(|lane| lane / width * vertical + lane % width * horizontal)
            .map(|element| 64 * usize::from(number) + byte + element * ty.bytes())
            .flat_map(|start| start..start + ty.bytes())
            .collect()
    })
}

/// The footprints of the destination and sources, by iga64's names, if all are general registers.
fn footprints(instruction: &Instruction) -> Option<Vec<(&'static str, Bytes)>> {
    let Operation::Alu(alu) = &instruction.operation else { return None };
    let (lanes, written) = (instruction.width, alu.destination);
    let region = Region { vertical: Some(written.stride.max(1)), width: 1, horizontal: 0 };
    let destination =
        covered(lanes, written.location, region, written.ty).filter(|_| written.stride > 0);
    let mut all = vec![("d", destination?)];
    // The high halves of `mullh` lie beyond its region.
    all.retain(|_| alu.function != Function::Mullh);
    for (name, source) in ["s0", "s1", "s2"].into_iter().zip(&alu.sources) {
        if let Value::Registers(location, region) = source.value {
            all.push((name, covered(lanes, location, region, source.ty)?));
        }
    }
    (!alu.function.is_math_macro() || alu.sources.len() > 1).then_some(all)
}

/// Reads the set called `name` from notes such as `s0:{r2[0-3,8],r3,r5:2}`.
fn parse(notes: &str, name: &str) -> Bytes {
    let set = notes.split_once(&format!(" {name}:{{")).unwrap().1.split('}').next().unwrap();
    let number = |digits: &str| digits.parse::<usize>().unwrap();
    let mut bytes = Bytes::new();
    for register in set.split('r').skip(1) {
        let register = register.trim_end_matches([',', ']']);
        let Some((register, ranges)) = register.split_once('[') else {
            let (first, count) = register.split_once(':').unwrap_or((register, "1"));
            bytes.extend(64 * number(first)..64 * (number(first) + number(count)));
            continue;
        };
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            bytes.extend((number(first)..=number(last)).map(|byte| 64 * number(register) + byte));
        }
    }
    bytes
}

#[test]
fn operands_cover_the_bytes_that_iga64_says() {
    for arch in [Arch::Pvc, Arch::Bmg, Arch::Ptl, Arch::Cri] {
        let generated = generate::code(arch, 20_000);
        let (mut code, mut ours) = (Vec::new(), Vec::new());
        for (offset, instruction) in isa::instructions(arch, &generated) {
            if let Ok(instruction) = instruction
                && let Some(footprints) = footprints(&instruction)
            {
                code.extend(&generated[offset..][..instruction.size.into()]);
                ours.push(footprints);
            }
        }
        let theirs = iga::disassemble(arch, &code, &["-Xprint-deps"]);
        assert_eq!(theirs.len(), ours.len());
        assert!(ours.iter().filter(|operands| operands.len() == 4).count() > 200);
        for (line, operands) in theirs.values().zip(ours) {
            for (name, bytes) in operands {
                assert_eq!(bytes, parse(&line.notes, name), "{arch}: {name} of {}", line.text);
            }
        }
    }
}
