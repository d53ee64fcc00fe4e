//! Assertions that say which field is wrong, and why.

use super::text::{differences, findings};
use crate::Arch;
use crate::block::{Descriptor, Message, Payload, Rule};

/// Panics if `descriptor` is illegal on `arch`, and explains each rule that it breaks.
#[track_caller]
pub fn assert_legal(descriptor: &Descriptor, arch: Arch) {
    assert!(
        descriptor.faults(arch, None).errors.is_empty(),
        "the descriptor is illegal on {arch}\n  {descriptor}\n{}",
        findings(descriptor, arch)
    );
}

/// [`assert_legal`] for the 8 dwords or 32 bytes that go with `message`.
#[track_caller]
pub fn assert_legal_payload(payload: impl Into<Payload>, message: &Message, arch: Arch) {
    assert_legal(&Descriptor::new(message, &payload.into()), arch);
}

/// Panics unless `descriptor` breaks `rule` on `arch` itself. It may break others too.
#[track_caller]
pub fn assert_breaks(descriptor: &Descriptor, arch: Arch, rule: Rule) {
    assert!(
        descriptor.faults(arch, None).broken().contains(rule),
        "the descriptor keeps the rule {rule} on {arch}\n  {descriptor}\n{}",
        findings(descriptor, arch)
    );
}

/// Panics if `actual` has any [`differences`] from `expected`, and lists them.
#[track_caller]
pub fn assert_same(actual: &Descriptor, expected: &Descriptor) {
    let lines: String =
        differences(actual, expected).iter().map(|each| format!("\n  {each}")).collect();
    assert!(lines.is_empty(), "the descriptor is not the expected one{lines}");
}

/// [`assert_same`] for 8 dwords or 32 bytes. What a payload does not hold comes from `expected`.
#[track_caller]
pub fn assert_encodes(payload: impl Into<Payload>, expected: &Descriptor) {
    assert_same(&Descriptor::new(&expected.message(), &payload.into()), expected);
}
