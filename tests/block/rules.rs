//! The rule table, and what a violation says.

use xesim::Arch::{self, *};
use xesim::Severity;
use xesim::block::ElementSize::*;
use xesim::block::Operation::*;
use xesim::block::{Bound, Descriptor, Encoding, Rule, RuleSet, Slip, Violation};
use xesim::testing::Sample;

use crate::legal;

macro_rules! with {
    ($($field:ident: $value:expr),*) => { Descriptor { $($field: $value,)* ..legal() } };
}

macro_rules! encoded {
    ($($field:ident: $value:expr),*) => { with!(encoding: Encoding { $($field: $value,)* ..Encoding::default() }) };
}

fn violation(d: Descriptor, arch: Arch, rule: Rule) -> Violation {
    d.violations(arch, None).into_iter().find(|violation| violation.rule == rule).unwrap()
}

#[test]
fn each_rule_is_broken_on_its_chips_and_has_a_nearest_value() {
    const ALL: &[Arch] = &Arch::ALL;
    const BEFORE_CRI: &[Arch] = &[Pvc, Bmg, Lnl, Ptl];
    let cases: [(&str, Descriptor, &[Arch], Option<i128>); _] = [
        (
            "base-alignment",
            with!(base: 0xff00_0000_0000_0020),
            BEFORE_CRI,
            Some(0xff00_0000_0000_0000),
        ),
        ("width-min", with!(width_bytes: 60), ALL, Some(64)),
        ("width-max", with!(width_bytes: (1 << 24) + 4), ALL, Some(1 << 24)),
        ("width-alignment", with!(element: D64, width_bytes: 68), ALL, Some(72)),
        ("height-min", with!(height: 0), ALL, Some(1)),
        ("height-min", with!(height: -1000), ALL, Some(1)),
        ("height-max", with!(height: 1 << 30), ALL, Some(1 << 24)),
        ("height-max", with!(height: (1 << 24) + 1), ALL, Some(1 << 24)),
        ("pitch-min", with!(width_bytes: 48, pitch_bytes: 48), ALL, Some(64)),
        (
            "pitch-max",
            with!(pitch_bytes: 1 << 24),
            &[Bmg, Lnl, Ptl, Cri, NvlP],
            Some((1 << 24) - 16),
        ),
        ("pitch-below-width", with!(width_bytes: 132), ALL, Some(136)),
        ("pitch-alignment", with!(pitch_bytes: 264), &[Bmg, Lnl, Ptl], Some(272)),
        ("pitch-alignment", with!(pitch_bytes: 260), BEFORE_CRI, Some(264)),
        ("pitch-alignment", with!(op: Prefetch, pitch_bytes: 260), &[Bmg, Lnl, Ptl], Some(256)),
        ("pitch-alignment", with!(op: Prefetch, pitch_bytes: 258), ALL, Some(260)),
        ("pitch-alignment", with!(transpose: true, pitch_bytes: 260), &[Bmg, Lnl, Ptl], Some(256)),
        ("x-alignment", with!(x: -3), ALL, Some(-4)),
        ("x-range", with!(x: 1 << 31), ALL, Some((1 << 31) - 2)),
        ("y-range", with!(y: i64::MIN), ALL, Some(-1 << 31)),
        ("block-width", with!(array_len: 4), ALL, Some(8)),
        ("block-width", with!(op: Prefetch, block_width: 128), BEFORE_CRI, Some(32)),
        ("block-width", with!(op: Prefetch, block_width: 64), ALL, Some(32)),
        ("block-width-alignment", with!(block_width: 5), ALL, Some(6)),
        ("block-height", with!(op: Store, block_height: 9), ALL, Some(8)),
        ("array-length", with!(element: D32, block_width: 4, array_len: 4), ALL, Some(2)),
        ("array-power-of-two", with!(block_width: 8, array_len: 3), ALL, Some(4)),
        ("transpose-element", with!(transpose: true), ALL, Some(0)),
        ("transpose-store", with!(op: Store, element: D32, transpose: true), ALL, Some(0)),
        ("transpose-width", with!(element: D32, transpose: true), BEFORE_CRI, Some(8)),
        (
            "transpose-height",
            with!(element: D64, transpose: true, block_height: 16),
            BEFORE_CRI,
            Some(8),
        ),
        ("transpose-height", with!(element: D64, transpose: true, block_height: 7), ALL, Some(8)),
        ("transpose-height", with!(element: D64, transpose: true, block_height: 17), ALL, Some(8)),
        ("block-power-of-two", with!(element: D64, transpose: true, block_width: 3), ALL, Some(4)),
        ("block-power-of-two", with!(vnni: true, block_width: 18), ALL, Some(16)),
        ("vnni-element", with!(element: D32, vnni: true), ALL, Some(0)),
        ("vnni-store", with!(op: Store, vnni: true), ALL, Some(0)),
        ("vnni-transpose", with!(transpose: true, vnni: true), ALL, Some(0)),
        ("vnni-width", with!(vnni: true, block_width: 32), &[Pvc], Some(16)),
        ("vnni-height", with!(element: D8, vnni: true, block_height: 2), ALL, Some(4)),
        ("register-count", encoded!(registers: Some(3)), ALL, Some(4)),
        ("immediate-x", encoded!(immediate_x: 16), &[Pvc], Some(0)),
        ("immediate-y", encoded!(immediate_y: -1), &[Pvc], Some(0)),
        ("immediate-erratum", encoded!(immediate_x: -5), &[Bmg, Lnl], Some(-4)),
        ("register-surplus", encoded!(registers: Some(5)), ALL, Some(4)),
        ("reserved-bits", encoded!(reserved: 0x800), ALL, Some(0)),
    ];
    let mut covered = RuleSet::from(Rule::Allocation);
    for (name, d, chips, nearest) in cases {
        let rule: Rule = name.parse().unwrap();
        let found = violation(d, chips[0], rule);
        assert_eq!(
            (&*found.chips, found.nearest, found.severity),
            (chips, nearest, rule.severity()),
            "{name}"
        );
        for arch in Arch::ALL {
            let is_error = chips.contains(&arch) && rule.severity() == Severity::Error;
            assert_eq!(d.faults(arch, None).errors.contains(rule), is_error, "{name} on {arch}");
        }
        covered.insert(rule);
    }
    assert_eq!(covered, Rule::ALL.iter().copied().collect());
}

#[test]
fn bounds_follow_the_other_fields() {
    use Bound::*;
    let wide = with!(op: Prefetch, element: D32, block_width: 16, array_len: 4);
    // Five rows of a register each, which VNNI pads to eight.
    let packed = with!(element: D8, vnni: true, block_width: 64, block_height: 5);
    let stated = encoded!(registers: Some(1)).encoding;
    let cases = [
        (Rule::WidthMin, legal(), Bmg, AtLeast(64)),
        (Rule::WidthAlignment, legal(), Bmg, MultipleOf(4)),
        (Rule::PitchMin, legal(), Bmg, AtLeast(64)),
        (Rule::BlockHeight, legal(), Bmg, Between(1, 32)),
        (Rule::RegisterCount, Descriptor { encoding: stated, ..packed }, Bmg, AtLeast(5)),
        (Rule::RegisterSurplus, Descriptor { encoding: stated, ..packed }, Bmg, AtMost(8)),
        (Rule::BlockWidth, with!(element: D8), Bmg, Between(1, 64)),
        (Rule::BlockWidth, with!(element: D64, array_len: 16), Bmg, Between(1, 1)),
        (Rule::ArrayLength, legal(), Bmg, Between(1, 4)),
        (Rule::ArrayLength, wide, Bmg, Between(1, 2)),
        (Rule::ArrayLength, wide, Cri, Between(1, 4)),
        (Rule::TransposeHeight, with!(element: D64, transpose: true), Cri, Between(8, 16)),
        (Rule::TransposeHeight, with!(element: D64, transpose: true), Ptl, Exactly(8)),
        (Rule::BlockPowerOfTwo, with!(vnni: true, block_width: 16), Bmg, Any),
        (Rule::BlockPowerOfTwo, with!(vnni: true, block_width: 17), Bmg, PowerOfTwo),
        (Rule::BlockPowerOfTwo, with!(element: D32, transpose: true, block_width: 3), Bmg, Any),
        (Rule::BlockPowerOfTwo, with!(element: D64, block_width: 3), Bmg, Any),
        (Rule::VnniWidth, with!(element: D32, vnni: true), Pvc, Any),
        (Rule::ImmediateErratum, encoded!(immediate_x: 0x24), Bmg, Not(0x2b)),
    ];
    for (rule, d, arch, bound) in cases {
        assert_eq!(rule.accepts(&d, arch), bound, "{rule} in {d}");
    }
}

#[test]
fn headlines_name_the_cause() {
    let cases = [
        (with!(width_bytes: 132), "pitch_bytes is 128, but must be at least 132, the width"),
        (with!(transpose: true), "transpose is not available for elements of this size"),
        (with!(op: Store, vnni: true), "vnni is not available for a store"),
        (with!(transpose: true, vnni: true), "vnni cannot be combined with transpose"),
        (encoded!(registers: Some(5)), "registers is 5, but should be at most 4"),
    ];
    for (d, headline) in cases {
        assert_eq!(d.violations(Bmg, None).last().unwrap().to_string(), headline);
    }
}

#[test]
fn notes_give_the_source_and_what_hardware_does() {
    assert_eq!(
        violation(with!(height: 0), Bmg, Rule::HeightMin).notes(),
        [
            "rule: The surface has at least one row [specification: SPV_INTEL_2d_block_io, Restrictions]",
            "reported on hardware: a height of 0 turns the bounds check off (Triton 4329)"
        ]
    );
}

#[test]
fn legal_here_but_not_elsewhere_is_a_warning() {
    let found = violation(with!(pitch_bytes: 264), Pvc, Rule::PitchAlignment);
    assert_eq!((found.severity, found.nearest), (Severity::Warning, Some(272)));
    assert_eq!(
        found.to_string(),
        "pitch_bytes is 264: legal here, but on bmg, lnl, ptl it must be a multiple of 16"
    );
    // One bound is named, and it must suit every chip that is listed.
    assert_eq!(
        violation(with!(pitch_bytes: 260), Cri, Rule::PitchAlignment).bound,
        Bound::MultipleOf(16)
    );
    // The compiler would not have used an immediate offset for pvc.
    assert!(encoded!(immediate_x: 16).faults(Bmg, None).is_empty());
}

#[test]
fn faults_can_be_waived_and_listed() {
    let d = Descriptor { height: 0, pitch_bytes: 264, ..encoded!(reserved: 1) };
    let faults = d.faults(Pvc, None);
    let listed = |rules: RuleSet| format!("{rules:?}");
    assert_eq!(listed(faults.all()), "{HeightMin, PitchAlignment, ReservedBits}");
    assert_eq!(listed(faults.broken()), "{HeightMin, ReservedBits}");
    let left = faults.without([Rule::HeightMin, Rule::ReservedBits].into_iter().collect());
    assert_eq!((left.errors, left.warnings), (RuleSet::EMPTY, Rule::PitchAlignment.into()));
    assert_eq!(left.warnings.bits(), 1 << Rule::PitchAlignment as u32);
    assert!(!left.is_empty() && left.without(left.warnings).is_empty());
}

#[test]
fn thirty_one_registers_stand_for_thirty_two() {
    let largest = |registers| Descriptor {
        block_height: 32,
        array_len: 2,
        ..encoded!(registers: Some(registers))
    };
    assert!(largest(31).faults(Bmg, None).is_empty());
    assert_eq!(largest(31).data_registers(Bmg), 32);
    assert_eq!(largest(30).faults(Bmg, None).errors, Rule::RegisterCount.into());
    let impossible = |registers| Descriptor { block_height: 64, ..largest(registers) };
    assert_eq!([3, 31].map(|stated| impossible(stated).data_registers(Bmg)), [3, 32]);
}

#[test]
fn the_usual_slips_are_spotted() {
    let cases = [
        (
            with!(width_bytes: 129, pitch_bytes: 129),
            Rule::WidthAlignment,
            Some(Slip::MinusOneForgotten),
        ),
        (
            with!(width_bytes: 129, pitch_bytes: 129),
            Rule::PitchAlignment,
            Some(Slip::MinusOneForgotten),
        ),
        (
            with!(width_bytes: 127, pitch_bytes: 127),
            Rule::PitchAlignment,
            Some(Slip::MinusOneTwice),
        ),
        (with!(height: 0), Rule::HeightMin, Some(Slip::MinusOneTwice)),
        (with!(block_height: 33), Rule::BlockHeight, Some(Slip::MinusOneForgotten)),
        (with!(block_width: 17), Rule::BlockWidthAlignment, Some(Slip::MinusOneForgotten)),
        (with!(block_width: 7), Rule::BlockWidthAlignment, Some(Slip::MinusOneTwice)),
        (with!(pitch_bytes: 64), Rule::PitchBelowWidth, Some(Slip::ElementsForBytes)),
        (with!(width_bytes: 32), Rule::WidthMin, Some(Slip::ElementsForBytes)),
        (with!(block_width: 64), Rule::BlockWidth, Some(Slip::BytesForElements)),
        (with!(pitch_bytes: 264), Rule::PitchAlignment, None),
        (with!(block_height: 64), Rule::BlockHeight, None),
        (with!(x: 1), Rule::XAlignment, None),
    ];
    for (d, rule, slip) in cases {
        assert_eq!(violation(d, Bmg, rule).slip, slip, "{rule} in {d}");
    }
}

#[test]
fn the_allocation_must_hold_only_what_is_in_the_surface() {
    let (d, base) = (with!(x: 56, y: 60), legal().base);
    let headline =
        |allocation| d.violations(Bmg, Some(allocation)).first().map(Violation::to_string);
    assert_eq!(headline(base..base + 8192), None);
    assert_eq!(
        headline(base..base + 8190).unwrap(),
        "the block reaches 2 bytes past the end of its 8190-byte allocation"
    );
    assert_eq!(
        headline(base + 8000..base + 9000).unwrap(),
        "the block starts before its 1000-byte allocation"
    );
    assert_eq!(headline(0..0).unwrap(), "the block touches memory that is not allocated");
    assert!(with!(y: 64).faults(Bmg, Some(0..0)).is_empty());
    let one_row_more = with!(height: 65, y: 60).violations(Bmg, Some(base..base + 8192));
    assert_eq!(one_row_more[0].slip, Some(Slip::MinusOneForgotten));
    let overrun = |d: Descriptor, bytes| d.violations(Bmg, Some(base..base + bytes)).pop().unwrap();
    let pitch_too = with!(height: 65, pitch_bytes: 129, y: 60);
    assert_eq!(overrun(pitch_too, 8192).slip, Some(Slip::MinusOneForgotten));
    // A block at the very start needs 7 rows and 32 bytes.
    assert!(legal().faults(Bmg, Some(base..base + 928)).is_empty());
    assert_eq!((overrun(legal(), 927).nearest, overrun(legal(), 927).slip), (Some(928), None));
    let help = overrun(legal(), 927).help();
    assert_eq!(help, ["shrink the surface to fit, or allocate at least 928 bytes"]);
}

#[test]
fn no_allocation_reaches_the_end_of_the_address_space() {
    // The block spans 7 rows of 128 bytes and 32 bytes more.
    let at = |base: i64| with!(base: base.cast_unsigned());
    assert!(at(-960).faults(Bmg, None).is_empty());
    for base in [-896, -64] {
        let headline = violation(at(base), Bmg, Rule::Allocation).to_string();
        assert_eq!(headline, "the block touches memory that is not allocated");
    }
    let far =
        Descriptor { height: 1 << 24, pitch_bytes: 1 << 24, y: (1 << 24) - 1, ..at(-1 << 47) };
    assert_eq!(far.faults(Pvc, None).errors, Rule::Allocation.into());
}

#[test]
fn any_values_can_be_explained() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut pick =
            || rng.choice([i64::MIN, -1, 0, 1, 2, 3, 8, 64, 1 << 24, 1 << 32, i64::MAX]).unwrap();
        let d = Descriptor {
            base: pick() as u64,
            width_bytes: pick(),
            height: pick(),
            pitch_bytes: pick(),
            x: pick(),
            y: pick(),
            block_width: pick() as u32,
            block_height: pick() as u32,
            array_len: pick() as u32,
            transpose: rng.bool(),
            vnni: rng.bool(),
            ..Sample::legal(&mut rng, Bmg).descriptor
        };
        let arch = rng.choice(Arch::ALL).unwrap();
        let violations = d.violations(arch, Some(64..128));
        let rules: RuleSet = violations.iter().map(|violation| violation.rule).collect();
        assert_eq!(rules, d.faults(arch, Some(64..128)).all());
        for violation in violations {
            assert!(!violation.to_string().contains("anything"), "{violation} in {d}");
            assert_ne!(violation.nearest, Some(violation.value), "{violation} in {d}");
        }
    }
}
