//! Division and square root, in the sequences that Intel's compiler emits.

use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::float::{Soft, convert, roundings};
use crate::lanes::{binary, flag_of, unary};

/// Each step is `destination addend factor factor`. A digit is a temporary with that `mme` register.
const DIVIDE_SINGLE: &str = "1 zero a 0, 2 one -b 0, 3 0 2 0, 4 a -b 1, 5 1 4 3, 6 a -b 5, d 5 6 3";
const DIVIDE_DOUBLE: &str = "1 zero a 0, 2 one -b 0, 3 a -b 1, 4 0 2 0, 5 one -b 4, 6 0 2 4, \
    7 1 3 4, 0 4 6 5, 1 a -b 7, d 7 1 0";
const ROOT_SINGLE: &str =
    "1 zero half 0, 2 zero a 0, 3 half -2 1, 4 1 3 1, 5 2 3 2, 6 a -5 5, d 5 4 6";
const ROOT_DOUBLE: &str = "1 zero half 0, 2 zero a 0, 3 half -2 1, 5 one three_halves 3, \
    6 zero 3 2, 7 zero 3 1, 6 2 5 6, 5 1 5 7, 1 a -6 6, d 6 1 5";

/// The `seed` instruction and its refinement. Only the last step runs in the program's rounding mode.
fn build_sequence<T: Soft>(seed: &str, steps: &str) -> String {
    let ty = T::TYPE;
    let constants = [("zero", "0.0"), ("half", "0.5"), ("one", "1.0"), ("three_halves", "1.5")];
    let format_operand = |operand: &str| {
        let (sign, name) = operand.split_at(usize::from(operand.starts_with('-')));
        let register = match (name, constants.iter().position(|constant| constant.0 == name)) {
            (_, Some(index)) => format!("r{}.nomme", 60 + 2 * index),
            ("a", _) => "r10.nomme".into(),
            ("b", _) => "r12.nomme".into(),
            ("d", _) => "r16.nomme".into(),
            ("0", _) => "r16.mme0".into(),
            _ => format!("r{}.mme{name}", 30 + 2 * name.parse::<u8>().unwrap()),
        };
        format!(" {sign}{register}:{ty}")
    };
    let format_operands =
        |text: &str| text.split_whitespace().map(format_operand).collect::<String>();
    let mut lines =
        Vec::from_iter(constants.iter().zip((60..).step_by(2)).map(|((_, value), register)| {
            format!("(W) mov (16|M0) r{register}.0<1>:{ty} {value}:{ty}")
        }));
    lines.push("(W) mov (1|M0) r70.0<1>:ud cr0.0<0;1,0>:ud".into());
    lines.push("(W) mov (1|M0) cr0.0<1>:ud 0x4C0:ud".into());
    let (function, sources) = seed.split_once(' ').unwrap();
    lines.push(format!("math.{function} (16|M0) (eo)f0.0{}", format_operands(sources)));
    lines.extend(
        steps.split(',').map(|step| format!("(~f0.0) madm (16|M0){}", format_operands(step))),
    );
    lines.insert(lines.len() - 1, "(W) mov (1|M0) cr0.0<1>:ud r70.0<0;1,0>:ud".into());
    lines.join("\n")
}

fn check_division<T: Soft>(steps: &str) {
    for (text, round) in roundings(&build_sequence::<T>("invm 0 a b", steps)) {
        binary(&text, |a: T, b: T| T::host(a.soft().div_r(b.soft(), round).value));
    }
}

/// Corrects the host's root to the rounding mode by comparing its exact square with the radicand.
fn check_root<T: Soft<Twin: FloatConvert<Quad>>>(steps: &str, sqrt: fn(T) -> T) {
    for (text, round) in roundings(&build_sequence::<T>("rsqtm 0 a", steps)) {
        unary(&text, |a: T| {
            let root = sqrt(a).soft();
            let [wide_root, radicand]: [Quad; 2] = [root, a.soft()].map(|x| convert(x, round));
            let square = (wide_root * wide_root).value;
            T::host(match round {
                Round::TowardPositive if square < radicand => root.next_up().value,
                Round::TowardNegative | Round::TowardZero if square > radicand => {
                    root.next_down().value
                }
                _ => root,
            })
        });
    }
}

#[test]
fn division_is_correctly_rounded_in_every_mode() {
    check_division::<f32>(DIVIDE_SINGLE);
    check_division::<f64>(DIVIDE_DOUBLE);
}

#[test]
fn square_root_is_correctly_rounded_in_every_mode() {
    check_root(ROOT_SINGLE, f32::sqrt);
    check_root(ROOT_DOUBLE, f64::sqrt);
}

#[test]
fn seeds_are_reciprocals_unless_the_result_is_special() {
    let is_special = |x: f32| x == 0.0 || !x.is_finite();
    let invm = "math.invm (16|M0) (eo)f0.0 r16.nomme:f r10.nomme:f r12.nomme:f";
    binary(invm, |a: f32, b: f32| if is_special(a) || is_special(b) { a / b } else { 1.0 / b });
    binary(&flag_of(invm), |a: f32, b: f32| u16::from(is_special(a) || is_special(b)));
    let rsqtm = "math.rsqtm (16|M0) (eo)f0.0 r16.nomme:f r10.nomme:f";
    unary(&flag_of(rsqtm), |a: f32| u16::from(is_special(a.sqrt())));
    // The product of a radicand and its squared seed is 1, to within the seed's error.
    let text = format!(
        "{rsqtm}
        mul (16|M0) r30.0<1>:f r16.0<1;1,0>:f r10.0<1;1,0>:f
        mul (16|M0) r30.0<1>:f r16.0<1;1,0>:f r30.0<1;1,0>:f
        add (16|M0) r30.0<1>:f r30.0<1;1,0>:f -1.0:f
        cmp (16|M0) (lt)f0.0 null<1>:f (abs)r30.0<1;1,0>:f 0x35000000:f"
    );
    unary(&flag_of(&text), |a: f32| u16::from(!is_special(a.sqrt())));
}
