//! Descriptors as text, field by field.

use std::fmt;

use crate::Arch;
use crate::block::{Descriptor, Field, Slip, Violation};

/// A field that does not have the expected value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Its name, as in JSON.
    pub field: &'static str,
    /// The value that it has.
    pub actual: String,
    /// The value that it should have.
    pub expected: String,
    /// The usual mistake that turns one into the other, if any does.
    pub slip: Option<Slip>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { field, actual, expected, slip } = self;
        write!(f, "{field} is {actual}, expected {expected}")?;
        slip.map_or(Ok(()), |slip| write!(f, " ({slip})"))
    }
}

/// The fields in which two descriptors differ. A register count that either leaves open is skipped.
pub fn differences(actual: &Descriptor, expected: &Descriptor) -> Vec<Difference> {
    let open = actual.encoding.registers.and(expected.encoding.registers).is_none();
    let differing = rows(actual).zip(rows(expected)).filter(|(found, wanted)| {
        found.value != wanted.value && !(open && found.field == Some(Field::Registers))
    });
    let difference = |(found, wanted): (Row, Row)| Difference {
        field: found.name,
        actual: found.value,
        expected: wanted.value,
        slip: found.field.and_then(|field| Slip::between(field, actual, expected)),
    };
    differing.map(difference).collect()
}

/// A line for each field, the payload's dwords, and a line for each rule broken on `arch`.
///
/// It holds names and numbers but no sentence, so a release that rewords a message leaves
/// snapshots as they are.
pub fn snapshot(descriptor: &Descriptor, arch: Arch) -> String {
    let usual = |row: &Row| {
        row.field.is_some_and(|field| field >= Field::Registers && descriptor.value(field) == 0)
    };
    let fields = rows(descriptor).filter(|row| !usual(row));
    let mut lines: Vec<_> = fields.map(|row| format!("{}: {}", row.name, row.value)).collect();
    lines.push(match descriptor.encode() {
        Ok((_, payload)) => {
            format!("payload: {}", payload.dwords().map(|dword| format!("{dword:08x}")).join(" "))
        }
        Err(error) => format!("payload: no room for {}", error.field),
    });
    let verdict = if descriptor.faults(arch, None).errors.is_empty() { "legal" } else { "illegal" };
    lines.push(format!("{arch}: {verdict}"));
    let violations = descriptor.violations(arch, None);
    lines.extend(violations.iter().map(|each| format!("{}: {}", each.severity, each.rule)));
    lines.join("\n") + "\n"
}

/// Each rule that is broken on `arch`, with its help.
pub(super) fn findings(descriptor: &Descriptor, arch: Arch) -> String {
    let explain = |violation: &Violation| {
        let help: String =
            violation.help().iter().map(|line| format!("  help: {line}\n")).collect();
        format!("{}[{}]: {violation}\n{help}", violation.severity, violation.rule)
    };
    descriptor.violations(arch, None).iter().map(explain).collect()
}

struct Row {
    name: &'static str,
    value: String,
    field: Option<Field>,
}

fn rows(d: &Descriptor) -> impl Iterator<Item = Row> {
    let kind = [("op", d.op.to_string()), ("elem_bytes", d.element.bytes().to_string())];
    let numbers = Field::in_descriptor().map(|field| Row {
        name: field.into(),
        value: field.show(field.widen(d.value(field))),
        field: Some(field),
    });
    kind.into_iter().map(|(name, value)| Row { name, value, field: None }).chain(numbers)
}
