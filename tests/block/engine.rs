//! The reference engine against worked examples, and the tuned engine against the reference.

use std::collections::BTreeSet;

use xesim::Arch;
use xesim::block::ElementSize::{self, *};
use xesim::block::{Descriptor, Footprint, Layout, Message, Operation, Site, reference};
use xesim::fuzz::message::{Campaign, Case};
use xesim::host::Simd;

use crate::legal;

const OLD: u8 = 0xee;

/// Loads from a surface of 64 rows of 128 bytes. The low two bytes of an element hold its row and
/// column in decimal: 203 is row 1, column 3, because rows count from 100.
fn load(d: Descriptor, arch: Arch) -> Vec<u16> {
    let size = d.element.bytes() as usize;
    let value = |row: u64| (0..128 / size as u64).map(move |column| 100 * (row + 1) + column);
    let memory: Vec<u8> =
        (0..64).flat_map(value).flat_map(|v| v.to_le_bytes().into_iter().take(size)).collect();
    let mut registers = vec![OLD; Layout::of(&d).registers() * 64];
    reference::load(&d, arch, legal().base, &memory, &mut registers);
    registers.chunks(size).map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]])).collect()
}

#[test]
fn blocks_are_padded_and_start_a_register() {
    let d = Descriptor { block_width: 6, block_height: 2, array_len: 2, ..legal() };
    let image = load(d, Arch::Bmg);
    assert_eq!(
        image[..16],
        [100, 101, 102, 103, 104, 105, 0, 0, 200, 201, 202, 203, 204, 205, 0, 0]
    );
    assert_eq!(image[16..32], [0; 16]);
    assert_eq!((image.len(), image[84 / 2]), (64, 208));

    let on_pvc = load(d, Arch::Pvc);
    assert_eq!((&on_pvc[..16], &on_pvc[16..32]), (&image[..16], &[0xeeee; 16][..]));
    assert_eq!(Layout::of(&d).untouched(1, Arch::Pvc), 0xffff_ffff_0000_0000);
}

#[test]
fn vnni_packs_rows_and_transposition_swaps_them() {
    let vnni = Descriptor { vnni: true, block_width: 2, block_height: 3, ..legal() };
    assert_eq!(load(vnni, Arch::Bmg)[..8], [100, 200, 101, 201, 300, 0, 301, 0]);
    let transposed = Descriptor { transpose: true, vnni: false, element: D32, x: 5, ..vnni };
    assert_eq!(load(transposed, Arch::Bmg)[..8], [105, 205, 305, 0, 106, 206, 306, 0]);
}

#[test]
fn all_four_sides_are_zero_filled() {
    let d = Descriptor {
        element: D32,
        width_bytes: 64,
        height: 8,
        block_width: 2,
        block_height: 2,
        ..legal()
    };
    assert_eq!(load(Descriptor { x: -1, y: -1, ..d }, Arch::Bmg)[..4], [0, 0, 0, 100]);
    assert_eq!(load(Descriptor { x: 15, y: 7, ..d }, Arch::Bmg)[..4], [815, 0, 0, 0]);
}

#[test]
fn after_an_error_the_formula_holds_with_24_bit_fields() {
    let d = Descriptor { block_width: 2, block_height: 2, ..legal() };
    assert_eq!(
        load(Descriptor { pitch_bytes: (1 << 24) + 6, ..d }, Arch::Bmg)[..4],
        [100, 101, 103, 104]
    );
    assert_eq!(load(Descriptor { height: (1 << 24) + 1, ..d }, Arch::Bmg)[..4], [100, 101, 0, 0]);
    assert_eq!(load(Descriptor { height: 0, y: 63, ..d }, Arch::Bmg)[..4], [6400, 6401, 0, 0]);
    assert_eq!(load(Descriptor { block_height: 33, ..d }, Arch::Pvc), [0; 96]);
}

#[test]
fn a_store_skips_what_is_outside() {
    let d = Descriptor {
        op: Operation::Store,
        element: D8,
        x: -4,
        y: 1,
        height: 2,
        block_width: 12,
        ..legal()
    };
    let mut memory = [OLD; 384];
    reference::store(&d, Arch::Bmg, d.base, &mut memory, &Vec::from_iter(0..128));
    let mut expected = [OLD; 384];
    expected[128..136].copy_from_slice(&[4, 5, 6, 7, 8, 9, 10, 11]);
    assert_eq!(memory, expected);
}

#[test]
fn lanes_are_dealt_as_the_compiler_deals_them() {
    let held = |d: Descriptor, lane| {
        let mut held: Vec<_> =
            d.elements(Arch::Bmg).filter(|element| element.lane == lane).collect();
        held.sort_by_key(|element| element.register_byte);
        held.iter().map(|element| (element.row, element.column)).take(4).collect::<Vec<_>>()
    };
    assert_eq!(held(legal(), 3), [(0, 3), (1, 3), (2, 3), (3, 3)]);
    assert_eq!(
        held(Descriptor { element: D8, block_width: 32, ..legal() }, 3),
        [(0, 6), (0, 7), (1, 6), (1, 7)]
    );
    let narrow = Descriptor { element: D32, block_width: 8, ..legal() };
    assert_eq!(held(narrow, 11), [(1, 3), (3, 3), (5, 3), (7, 3)]);
    assert_eq!(held(Descriptor { vnni: true, ..legal() }, 3), [(0, 3), (1, 3), (2, 3), (3, 3)]);
    // As reported from an Arc Pro B70: rows L and L + 16, column by column.
    assert_eq!(
        held(Descriptor { transpose: true, block_height: 32, ..narrow }, 3),
        [(3, 0), (19, 0), (3, 1), (19, 1)]
    );
}

fn campaign(cases: u64) -> Campaign {
    Campaign { seed: 1, cases: 0..cases, arch: None }
}

#[test]
fn every_tuned_path_equals_the_reference_and_keeps_the_properties() {
    assert_eq!(campaign(60_000).run(1, Simd::best(), &|_| {}).first_failure, None);
}

#[test]
fn every_possible_load_is_right_at_every_level() {
    let modes = [(false, false), (true, false), (false, true)];
    let kinds = ElementSize::ALL.into_iter().flat_map(|element| {
        modes.map(|(transpose, vnni)| Descriptor { element, transpose, vnni, y: 3, ..legal() })
    });
    let shapes = kinds
        .flat_map(|d| (1..=64).map(move |block_width| Descriptor { block_width, ..d }))
        .flat_map(|d| (1..=32).map(move |block_height| Descriptor { block_height, ..d }))
        .flat_map(|d| [1, 2, 4].map(|array_len| Descriptor { array_len, ..d }));
    for (d, seed) in shapes.filter(|d| d.is_possible(Arch::Cri)).zip(0..) {
        let case = Case::around(d, Arch::Cri, seed);
        for simd in Simd::available() {
            assert_eq!(case.judge(&case.run(simd), simd), Ok(()), "{simd:?}: {d}");
        }
    }
}

#[test]
fn a_site_fits_only_its_own_message_and_shape() {
    let (message, payload) = legal().encode().unwrap();
    let site = Site::new(message, &payload, Arch::Bmg, Simd::best());
    let fits = |d: Descriptor| {
        site.fits(&Message { element: d.element, ..message }, &d.encode().unwrap().1)
    };
    assert!(fits(Descriptor { x: 8, pitch_bytes: 256, ..legal() }));
    assert!(!fits(Descriptor { block_height: 4, ..legal() }));
    assert!(!fits(Descriptor { element: D8, ..legal() }));
}

#[test]
fn a_site_knows_its_registers_and_keeps_its_shape() {
    let d = Descriptor { block_width: 6, block_height: 2, array_len: 2, ..legal() };
    let (message, payload) = d.encode().unwrap();
    let site = Site::new(message, &payload, Arch::Pvc, Simd::best());
    // Each block is two padded rows of 16 bytes, and starts a register.
    assert_eq!((site.register_bytes(), site.untouched(1)), (128, 0xffff_ffff_0000_0000));
    let sent = site.access(&legal().encode().unwrap().1).descriptor();
    assert_eq!((sent.block_width, sent.block_height, sent.array_len), (6, 2, 2));
}

#[test]
fn an_impossible_shape_is_capped_and_leaves_no_byte_untouched() {
    let d = Descriptor { block_width: 1000, block_height: 1000, array_len: 1000, ..legal() };
    assert_eq!(Layout::of(&d).registers(), 256 * 256 * 16 * 2 / 64);
    let (message, payload) = Descriptor { block_width: 1, ..legal() }.encode().unwrap();
    assert_eq!(Site::new(message, &payload, Arch::Pvc, Simd::best()).untouched(0), 0);
}

#[test]
fn a_wrong_byte_fails_the_property_that_is_about_it() {
    let mut failed = BTreeSet::new();
    for case in (0..400).map(|index| campaign(0).case(index)) {
        let right = case.run(Simd::best());
        for at in (0..right.len()).step_by(61) {
            let mut wrong = right.clone();
            wrong[at] ^= 1;
            failed.insert(format!("{:?}", case.judge(&wrong, Simd::best()).unwrap_err()));
        }
    }
    let expected = ["Footprint", "PlainLoad", "Rearranged", "Reference", "StoreThenLoad"];
    assert_eq!(Vec::from_iter(failed), expected);
}

/// A campaign that is split between jobs, or a failure that is reported, depends on this.
#[test]
fn a_seed_keeps_its_cases() {
    let cases = (0..5000).map(|index| campaign(0).case(index));
    let sum = cases.flat_map(|case| case.payload().dwords()).fold(0, u32::wrapping_add);
    assert_eq!(sum, 2_794_442_713);
}

#[test]
fn spans_and_footprint_are_the_elements_in_the_surface() {
    for case in (0..5000).map(|index| campaign(0).case(index)) {
        let (d, arch, payload) = (case.sent(), case.arch, case.payload());
        let site = Site::new(d.message(), &payload, arch, Simd::best());
        let access = site.access(&payload);
        let bytes = |address: u64, len: usize| {
            (0..len as u64).map(move |byte| address.saturating_add(byte))
        };
        let addresses = access.elements().filter_map(|element| element.address);
        let touched: BTreeSet<_> =
            addresses.flat_map(|address| bytes(address, d.element.bytes() as usize)).collect();
        assert_eq!(
            touched,
            access.spans().flat_map(|span| bytes(span.address, span.len)).collect()
        );
        if d.is_possible(arch) {
            let ends = touched.first().zip(touched.last());
            assert_eq!(access.footprint(), ends.map(|(&first, &last)| Footprint { first, last }));
        }
    }
}
