//! Regions, indirect addresses and packed immediates.

use std::array::from_fn;

use crate::program::{File, Program};

/// The words of r10 to r13 count up from 0, and r14 holds `addresses`.
fn apply(text: &str, addresses: [u16; 16]) -> File {
    let words: [u16; 128] = from_fn(|word| word as u16);
    Program::new(text).apply(File::ZERO.with(10, &words).with(14, &addresses))
}

#[test]
fn general_regions() {
    for (vertical, width, horizontal) in
        [(8, 8, 1), (32, 8, 4), (1, 2, 0), (4, 2, 2), (0, 4, 1), (2, 4, 2), (8, 1, 0)]
    {
        let file = apply(
            &format!("mov (16|M0) r16.1<2>:uw r10.3<{vertical};{width},{horizontal}>:uw"),
            [0; 16],
        );
        let expected = from_fn(|lane| {
            [0, 3 + lane as u16 / width * vertical + lane as u16 % width * horizontal]
        });
        assert_eq!(file.get::<[[u16; 2]; 16]>(16), expected, "<{vertical};{width},{horizontal}>");
    }
    let file = apply("add3 (16|M0) r16.0<1>:uw r10.0<4;2>:uw r10.1<8;1>:uw r10.5<0>:uw", [0; 16]);
    assert_eq!(file.get::<[u16; 16]>(16), from_fn(|lane| 3 * lane as u16 + 6));
}

#[test]
fn sources_are_read_before_the_destination_is_written() {
    let file = apply("mov (32|M0) r10.1<1>:uw r10.0<1;1,0>:uw", [0; 16]);
    assert_eq!(file.get::<[u16; 33]>(10), from_fn(|word| word.saturating_sub(1) as u16));
}

#[test]
fn indirect_regions() {
    let picks: [u16; 16] = from_fn(|lane| (lane as u16 * 7 + 3) % 32);
    let text = "
        (W) mov (16|M0) a0.0<1>:uw r14.0<1;1,0>:uw
        mov (16|M0) r16.0<1>:uw r[a0.0,4]<1,0>:uw
        mov (16|M0) r17.0<1>:uw r[a0.1,-2]<8;4,1>:uw
        mov (16|M0) r18.0<1>:uw r[a0.4]<4,2>:uw
        movi (16|M0) r19.0<1>:uw r[a0.0]<1;1,0>:uw null<0;1,0>:ud
        (W) add (1|M0) a0.0<1>:uw a0.0<0;1,0>:uw 640:uw
        mov (8|M0) r[a0.0,2]<2>:uw r10.1<1;1,0>:uw";
    let file = apply(text, picks.map(|word| 640 + 2 * word));
    assert_eq!(file.get::<[u16; 16]>(16), picks.map(|word| word + 2));
    assert_eq!(
        file.get::<[u16; 16]>(17),
        from_fn(|lane| picks[1] - 1 + (lane / 4 * 8 + lane % 4) as u16)
    );
    assert_eq!(
        file.get::<[u16; 16]>(18),
        from_fn(|lane| picks[4 + lane / 4] + lane as u16 % 4 * 2)
    );
    assert_eq!(file.get::<[u16; 16]>(19), picks);
    assert_eq!(file.get::<[[u16; 2]; 10]>(20), from_fn(|pair| [pair.saturating_sub(1) as u16, 0]));
}

#[test]
fn packed_immediates() {
    let file = apply(
        "mov (8|M0) r16.0<1>:w 0xF8704321:v\n mov (16|M0) r17.0<1>:uw 0xF8704321:uv",
        [0; 16],
    );
    assert_eq!(file.get::<[i16; 8]>(16), [1, 2, 3, 4, 0, 7, -8, -1]);
    assert_eq!(file.get::<[[u16; 8]; 2]>(17), [[1, 2, 3, 4, 0, 7, 8, 15]; 2]);
}

#[test]
fn accumulators_are_also_plain_registers() {
    let file = apply(
        "mov (32|M0) acc2.0<1>:ud r10.0<1;1,0>:uw\n mov (16|M0) r16.0<1>:ud acc3.0<1;1,0>:ud",
        [0; 16],
    );
    assert_eq!(file.get::<[u32; 16]>(16), from_fn(|lane| 16 + lane as u32));
}
