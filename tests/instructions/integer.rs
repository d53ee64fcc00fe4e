//! Integer arithmetic, bit fields and the accumulator.

use crate::lanes::{binary, flag_of, ternary, unary};

#[test]
fn each_source_is_extended_by_its_own_type() {
    binary("add (16|M0) {d} {a} {b}", |a: i8, b: u32| i64::from(a) + i64::from(b));
    binary("mul (16|M0) {d} {a} {b}", |a: i32, b: u32| i64::from(a) * i64::from(b));
    binary("add (16|M0) {d} -{a} (abs){b}", |a: u8, b: i16| {
        i32::from(b.wrapping_abs()) - i32::from(a)
    });
    binary("avg (16|M0) {d} {a} {b}", |a: i32, b: i32| {
        ((i64::from(a) + i64::from(b) + 1) >> 1) as i32
    });
    binary("sel (16|M0) (lt)f0.0 {d} {a} {b}", |a: i32, b: u32| i64::from(a).min(b.into()));
    binary(&flag_of("cmp (16|M0) (gt)f0.0 null<1>:d {a} {b}"), |a: i32, b: u32| {
        u16::from(i64::from(a) > b.into())
    });
    ternary("mad (16|M0) {d} {a} {b} {c}", |a: i32, b: i16, c: u16| {
        a.wrapping_add(i32::from(b) * i32::from(c))
    });
}

#[test]
fn results_saturate() {
    binary("add (16|M0) (sat){d} {a} {b}", i32::saturating_add);
    binary("add (16|M0) (sat){d} {a} {b}", u32::saturating_add);
    binary("add (16|M0) (sat){d} {a} -{b}", u32::saturating_sub);
    binary("add (16|M0) (sat){d} {a} {b}", i64::saturating_add);
    binary("add (16|M0) (sat){d} {a} -{b}", u64::saturating_sub);
    binary("mul (16|M0) (sat){d} {a} {b}", i16::saturating_mul);
    binary("shl (16|M0) (sat){d} {a} {b}", |a: u32, b: u32| {
        u32::try_from(u64::from(a) << (b % 32)).unwrap_or(u32::MAX)
    });
    unary("mov (16|M0) (sat){d} {a}", |a: i32| a.clamp(0, 255) as u8);
    unary("mov (16|M0) (sat){d} {a}", |a: u64| a.min(i64::MAX as u64) as i64);
    ternary("add3 (16|M0) (sat){d} {a} {b} {c}", |a: i32, b: i32, c: i32| {
        (i64::from(a) + i64::from(b) + i64::from(c)).clamp(i32::MIN.into(), i32::MAX.into()) as i32
    });
}

#[test]
fn overflow_and_carries() {
    let add = |ty| flag_of(&format!("add (16|M0) (ov)f0.0 r20.0<1>:{ty} {{a}} {{b}}"));
    binary(&add("ud"), |a: u32, b| u16::from(a.checked_add(b).is_none()));
    binary(&add("d"), |a: i32, b| u16::from(a.checked_add(b).is_none()));
    let with_carry = |opcode| {
        format!(
            "{opcode} (16|M0) r20.0<1>:ud {{a}} {{b}}
            mov (16|M0) r16.0<2>:ud r20.0<1;1,0>:ud
            mov (16|M0) r16.1<2>:ud acc0.0<1;1,0>:ud"
        )
    };
    binary(&with_carry("addc"), |a: u32, b: u32| u64::from(a) + u64::from(b));
    binary(&with_carry("subb"), |a: u32, b: u32| {
        u64::from(a.wrapping_sub(b)) | u64::from(a < b) << 32
    });
}

#[test]
fn the_accumulator_keeps_a_whole_product() {
    let product = |ty, rest| format!("mul (16|M0) acc0.0<1>:{ty} {{a}} r12.0<2;1,0>:uw\n{rest}");
    let high = "mach (16|M0) {d} {a} {b}";
    binary(&product("ud", high), |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32);
    binary(&product("d", high), |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32);
    binary(&product("d", "macl (16|M0) {d} {a} {b}"), i32::wrapping_mul);
    let low = "mach (16|M0) r20.0<1>:ud {a} {b}\n mov (16|M0) {d} acc0.0<1;1,0>:ud";
    binary(&product("ud", low), u32::wrapping_mul);
    let by_16_bits = product("ud", "mach (16|M0) {d} {a} 0:ud");
    binary(&by_16_bits, |a: u32, b: u32| ((u64::from(a) * u64::from(b as u16)) >> 32) as u32);
    let mac = "mov (16|M0) acc0.0<1>:w r14.0<1;1,0>:w\n mac (16|M0) {d} {a} {b}";
    ternary(mac, |a: i16, b: i16, c: i16| c.wrapping_add(a.wrapping_mul(b)));
}

#[test]
fn shifts_and_rotations() {
    binary("shl (16|M0) {d} {a} {b}", |a: u32, b: u32| u64::from(a) << (b % 64));
    binary("shr (16|M0) {d} {a} {b}", u32::wrapping_shr);
    binary("asr (16|M0) {d} {a} {b}", i64::wrapping_shr);
    binary("asr (16|M0) {d} {a} {b}", |a: i16, b: u32| i32::from(a).wrapping_shr(b) as i16);
    binary("ror (16|M0) {d} {a} {b}", u32::rotate_right);
    binary("ror (16|M0) {d} {a} {b}", |a: u16, b: u16| a.rotate_right(b.into()));
    binary("rol (16|M0) {d} {a} {b}", u64::rotate_left);
}

#[test]
fn bit_fields() {
    let mask = |width: u32| (1u32 << (width % 32)) - 1;
    ternary("bfe (16|M0) {d} {a} {b} {c}", |width, offset, value: u32| {
        value.wrapping_shr(offset) & mask(width)
    });
    ternary("bfe (16|M0) {d} {a} {b} {c}", |width: i32, offset: i32, value: i32| {
        let (field, sign) =
            (value >> (offset & 31) & mask(width as u32) as i32, 1i64 << (width & 31) >> 1);
        ((i64::from(field) ^ sign) - sign) as i32
    });
    let insert =
        "bfi1 (16|M0) r20.0<1>:ud {a} {b}\n bfi2 (16|M0) {d} r20.0<1;0>:ud r10.0<1;0>:ud {c}";
    ternary(insert, |width: u32, offset, base: u32| {
        let field = mask(width).wrapping_shl(offset);
        width.wrapping_shl(offset) & field | base & !field
    });
    ternary("bfn.0xD8 (16|M0) {d} {a} {b} {c}", |a: u32, b: u32, c: u32| a & b | !a & c);
    binary("xor (16|M0) {d} ~{a} {b}", |a: u16, b: u16| !a ^ b);
}

#[test]
fn bit_counts() {
    unary("bfrev (16|M0) {d} {a}", u32::reverse_bits);
    unary("cbit (16|M0) {d} {a}", u16::count_ones);
    unary("lzd (16|M0) {d} {a}", u32::leading_zeros);
    unary("fbl (16|M0) {d} {a}", |a: u32| if a == 0 { u32::MAX } else { a.trailing_zeros() });
    unary("fbh (16|M0) {d} {a}", |a: u32| if a == 0 { u32::MAX } else { a.leading_zeros() });
    unary("fbh (16|M0) {d} {a}", |a: i32| match a {
        0 | -1 => u32::MAX,
        1.. => a.leading_zeros(),
        _ => a.leading_ones(),
    });
}

#[test]
fn dot_products_of_bytes() {
    let dot = |b: i32, c: u32| -> i32 {
        let pairs = b.to_le_bytes().into_iter().zip(c.to_le_bytes());
        pairs.map(|(b, c)| i32::from(b as i8) * i32::from(c)).sum()
    };
    ternary("dp4a (16|M0) {d} {a} {b} {c}", |a: i32, b, c| a.wrapping_add(dot(b, c)));
    ternary("dp4a (16|M0) (sat){d} {a} {b} {c}", |a: i32, b, c| a.saturating_add(dot(b, c)));
}

#[test]
fn conditions_test_the_result() {
    binary(&flag_of("and (16|M0) (eq)f0.0 null<1>:ud {a} {b}"), |a: u32, b: u32| {
        u16::from(a & b == 0)
    });
    binary(&flag_of("add (16|M0) (lt)f0.0 r20.0<1>:d {a} {b}"), |a: i16, b: i16| {
        u16::from(i32::from(a) + i32::from(b) < 0)
    });
    binary("cmp (16|M0) (le)f0.0 {d} {a} {b}", |a: u64, b: u64| -i64::from(a <= b));
    ternary(
        "csel (16|M0) (ge)f0.0 {d} {a} {b} {c}",
        |a: i32, b: i32, c: i32| if c >= 0 { a } else { b },
    );
}
