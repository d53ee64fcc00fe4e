//! Times a descriptor check, and checked block loads beside a copy of as many bytes.
//!
//! `cargo bench --bench descriptors`. Each figure is the best of many passes over 4096 positions
//! in a surface that fits the cache.

use std::hint::black_box;
use std::io::{self, Write};
use std::time::Instant;

use xesim::Arch;
use xesim::block::{Descriptor, ElementSize, Site};
use xesim::host::Simd;
use xesim::runtime::AlignedBytes;

const BASE: u64 = 0x1000_0000;
const PITCH: usize = 320;
const ROWS: usize = 64;
const IMAGE_BYTES: usize = 1024;

/// Nanoseconds for each item.
fn time<T>(items: &[T], mut work: impl FnMut(&T)) -> f64 {
    let pass = |_| {
        let start = Instant::now();
        items.iter().for_each(|item| work(black_box(item)));
        start.elapsed().as_secs_f64() * 1e9 / items.len() as f64
    };
    (0..20_000).map(pass).fold(f64::INFINITY, f64::min)
}

/// Loads of 32 rows of 32 bytes, all over the surface.
fn loads(element: ElementSize, transpose: bool, vnni: bool) -> Vec<Descriptor> {
    let block_width = 32 / element.bytes();
    let at = |index: i64| Descriptor {
        element,
        base: BASE,
        width_bytes: 256,
        height: ROWS as i64,
        pitch_bytes: PITCH as i64,
        x: index % 8 * i64::from(block_width),
        y: index % 33,
        block_width,
        block_height: 32,
        array_len: 1,
        transpose,
        vnni,
        ..Descriptor::default()
    };
    (0..4096).map(at).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut memory = AlignedBytes::zeroed((ROWS * PITCH) as u64)?;
    memory.fill(1);
    let mut registers = AlignedBytes::zeroed(IMAGE_BYTES as u64)?;
    let allocation = BASE..BASE + memory.len() as u64;
    let print =
        |name: &str, nanoseconds: f64| writeln!(io::stdout(), "{nanoseconds:6.1} ns  {name}");

    let plain = loads(ElementSize::D16, false, false);
    let illegal: Vec<_> = plain.iter().map(|&d| Descriptor { pitch_bytes: 264, ..d }).collect();
    for (name, descriptors, allocation) in [
        ("Rust check", &plain, None),
        ("Rust check, with the allocation", &plain, Some(allocation.clone())),
        ("Rust check, illegal pitch", &illegal, None),
    ] {
        let check =
            |d: &Descriptor| _ = black_box(d.faults(black_box(Arch::Bmg), allocation.clone()));
        print(name, time(descriptors, check))?;
    }

    for (name, descriptors) in [
        ("checked load, 32 rows of 16 d16", &plain),
        ("checked load, 32 rows of 16 d16, VNNI", &loads(ElementSize::D16, false, true)),
        ("checked load, 32 rows of 8 d32, transposed", &loads(ElementSize::D32, true, false)),
    ] {
        let encoded = descriptors.iter().map(Descriptor::encode).collect::<Result<Vec<_>, _>>()?;
        let site = Site::new(encoded[0].0, &encoded[0].1, Arch::Bmg, Simd::best());
        let nanoseconds = time(&encoded, |(_, payload)| {
            let access = site.access(payload);
            let inside = access.footprint().is_some_and(|bytes| bytes.is_within(&allocation));
            assert!(site.fits_shape(payload) && access.faults().is_empty() && inside);
            access.load(BASE, memory[..].into(), black_box(&mut registers));
        });
        print(name, nanoseconds)?;
    }

    let copy = |d: &Descriptor| {
        let from = &memory[d.y as usize * PITCH..][..black_box(IMAGE_BYTES)];
        black_box(&mut registers)[..from.len()].copy_from_slice(from);
    };
    Ok(print("memcpy of as many bytes, 1024", time(&plain, copy))?)
}
