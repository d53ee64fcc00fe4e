//! The assertions, text and generators that users' tests call.

use std::panic::{UnwindSafe, catch_unwind};

use fastrand::Rng;
use quickcheck::Arbitrary;
use xesim::Arch::{self, *};
use xesim::block::{Descriptor, ElementSize, Encoding, Rule, RuleSet};
use xesim::testing::*;

use crate::legal;

const DWORDS: [u32; 8] = [0x1000_0000, 0, 127, 63, 127, 0, 0, 0x70f];

fn failure(test: impl FnOnce() + UnwindSafe) -> String {
    *catch_unwind(test).unwrap_err().downcast().unwrap()
}

#[test]
fn a_right_payload_passes() {
    assert_encodes(DWORDS, &legal());
    let bytes: [u8; 32] = zerocopy::transmute!(DWORDS.map(u32::to_le_bytes));
    assert_encodes(bytes, &legal());
    assert_legal_payload(DWORDS, &legal().message(), Bmg);
    // A warning about other chips is no failure, and a register count may be left open.
    assert_legal(&Descriptor { pitch_bytes: 136, ..legal() }, Pvc);
    let (message, payload) = legal().encode().unwrap();
    assert_same(&Descriptor::new(&message, &payload), &legal());
}

#[test]
fn a_wrong_payload_fails_field_by_field() {
    let wrong = [0x1000_0000, 0xff00_0000, 63, 62, 128, 4, 1, 0x1_071f];
    insta::assert_snapshot!(failure(|| assert_encodes(wrong, &Descriptor { x: 2, ..legal() })), @"
    the descriptor is not the expected one
      base is 0xff00000010000000, expected 0x10000000
      width_bytes is 64, expected 128 (it may have been given in elements: this field counts bytes)
      height is 63, expected 64 (the minus-one may have been applied twice: builtins take true sizes)
      pitch_bytes is 129, expected 128 (the minus-one may have been forgotten: the payload stores sizes minus one)
      x is 4, expected 2 (it may have been given in bytes: this field counts elements)
      y is 1, expected 0
      block_width is 32, expected 16 (it may have been given in bytes: this field counts elements)
      array_len is 2, expected 1 (the minus-one may have been forgotten: the payload stores sizes minus one)
    ");
    let stating = |count| Encoding { registers: Some(count), ..Encoding::default() };
    let other = Descriptor { element: ElementSize::D8, encoding: stating(2), ..legal() };
    let found = differences(&other, &Descriptor { encoding: stating(4), ..legal() });
    assert_eq!(Vec::from_iter(found.iter().map(|each| each.field)), ["elem_bytes", "registers"]);
}

#[test]
fn an_illegal_descriptor_fails_with_its_rules() {
    let d = Descriptor { pitch_bytes: 136, ..legal() };
    insta::assert_snapshot!(failure(|| assert_legal(&d, Bmg)), @"
    the descriptor is illegal on bmg
      load d16 16w x 8h x 1 at x=0 y=0; base=0x10000000 width=128B height=64 pitch=136B
    error[pitch-alignment]: pitch_bytes is 136, but must be a multiple of 16
      help: the nearest legal value is 144
    ");
    assert_breaks(&d, Bmg, Rule::PitchAlignment);
    let kept = failure(|| assert_breaks(&d, Pvc, Rule::PitchAlignment));
    assert!(kept.starts_with("the descriptor keeps the rule pitch-alignment on pvc"), "{kept}");
    failure(|| assert_legal_payload([0u32; 8], &legal().message(), Bmg));
}

#[test]
fn a_snapshot_has_fields_dwords_and_rules() {
    let encoding = Encoding { immediate_y: 2, ..Encoding::default() };
    let d = Descriptor { pitch_bytes: 136, x: 1, encoding, ..legal() };
    insta::assert_snapshot!(snapshot(&d, Pvc), @"
    op: load
    elem_bytes: 2
    base: 0x10000000
    width_bytes: 128
    height: 64
    pitch_bytes: 136
    x: 1
    y: 0
    block_width: 16
    block_height: 8
    array_len: 1
    transpose: false
    vnni: false
    immediate_y: 2
    payload: 10000000 00000000 0000007f 0000003f 00000087 00000001 fffffffe 0000070f
    pvc: illegal
    warning: pitch-alignment
    error: x-alignment
    error: immediate-y
    ");
    let empty = snapshot(&Descriptor { height: 0, ..legal() }, Bmg);
    assert!(empty.contains("payload: no room for height\n"), "{empty}");
}

fn smallest(sample: Sample) -> Sample {
    std::iter::successors(Some(sample), |sample| sample.simpler().next()).last().unwrap()
}

#[test]
fn each_rule_is_broken_alone_on_its_chips_and_stays_so_when_shrunk() {
    let rng = &mut Rng::with_seed(1);
    for &rule in Rule::ALL {
        let chips: &[Arch] = match rule {
            Rule::VnniWidth | Rule::ImmediateX | Rule::ImmediateY => &[Pvc],
            Rule::ImmediateErratum => &[Bmg, Lnl],
            Rule::TransposeWidth => &[Arch::Pvc, Arch::Bmg, Arch::Lnl, Arch::Ptl],
            _ => &Arch::ALL,
        };
        let expected = RuleSet::from_iter(match rule {
            Rule::PitchMin => [rule, Rule::WidthMin],
            Rule::WidthMax => [rule, Rule::PitchMax],
            Rule::VnniTranspose => [rule, Rule::VnniElement],
            _ => [rule; 2],
        });
        for arch in Arch::ALL {
            let sample = Sample::breaking(rng, rule, arch);
            assert_eq!(sample.is_some(), chips.contains(&arch), "{rule} on {arch}");
            for sample in sample.into_iter().flat_map(|sample| [sample.clone(), smallest(sample)]) {
                let violations = sample.descriptor.violations(arch, Some(sample.allocation()));
                let here = violations.iter().filter(|each| each.chips.contains(&arch));
                assert_eq!(RuleSet::from_iter(here.map(|each| each.rule)), expected, "{sample:?}");
            }
        }
    }
}

#[test]
fn shrinking_ends_at_the_smallest_values() {
    type Misaligned = Breaking<{ Rule::PitchAlignment as usize }, { Bmg as usize }>;
    let mut generator = create_generator();
    for _ in 0..20 {
        let first = Misaligned::arbitrary(&mut generator);
        let Breaking(sample) =
            std::iter::successors(Some(first), |each| each.shrink().next()).last().unwrap();
        let Descriptor { base, width_bytes, height, pitch_bytes, x, y, array_len, .. } =
            sample.descriptor;
        assert_eq!(
            (sample.arch, base, width_bytes, height, pitch_bytes, x, y, array_len),
            (Bmg, 0, 64, 1, 65, 0, 0, 1)
        );
    }
}

#[test]
fn a_legal_sample_survives_its_bits() {
    fn property(legal: Legal) -> bool {
        let Sample { descriptor, arch, .. } = legal.0;
        assert_legal(&descriptor, arch);
        let (message, payload) = descriptor.encode().unwrap();
        message.to_send().is_ok() && Descriptor::new(&message, &payload) == descriptor
    }
    create_quickcheck().quickcheck(property as fn(_) -> bool);
}

#[test]
fn a_legal_sample_shrinks_to_legal_ones_on_its_chip() {
    fn property(legal: Legal<{ Pvc as usize }>) -> bool {
        legal.shrink().all(|Legal(sample)| sample.arch == Pvc && sample.broken().is_empty())
    }
    create_quickcheck().quickcheck(property as fn(_) -> bool);
}
