//! The finding for a NaN, or an overflow, that has reached a store.

use serde_json::json;

use super::tags::{History, Origin, Step, StepKind, Tag};
use crate::launch_view::LaunchView;
use crate::machine::{self, Buffer, Fault, Memory, Site};
use crate::report::Finding;

/// One element of a store to global memory.
#[derive(Clone, Copy)]
pub struct StoredValue {
    pub site: Site,
    /// The guest address and the tag of its top byte.
    pub address: u64,
    pub tag: Tag,
}

pub struct Reporter<'a> {
    pub view: LaunchView<'a>,
    pub memory: &'a Memory<'a>,
    pub history: &'a History,
}

impl History {
    /// The tag of the origin of the value with `tag`, and the step that first used it if that is another.
    pub fn find_root(&self, tag: Tag) -> (Tag, Option<&Step>) {
        match self.find_step(tag) {
            Some(step) if step.kind == StepKind::NanOperand => (step.cause, Some(step)),
            _ => (tag, None),
        }
    }

    /// The instruction that `tag` names.
    pub fn find_origin(&self, tag: Tag) -> Option<Origin> {
        match tag {
            Tag::Initial => None,
            Tag::Bits(origin) | Tag::Load(origin, _) => Some(origin),
            Tag::Step(_) => self.find_step(tag).map(|step| step.origin),
        }
    }
}

fn format_operands(step: &Step) -> String {
    let texts = Vec::from_iter(step.operands.iter().map(ToString::to_string));
    format!("operand{} {}", if texts.len() == 1 { "" } else { "s" }, texts.join(", "))
}

impl Reporter<'_> {
    /// As `element [3, 5] of argument 2 (v)`, and the same for JSON.
    fn describe_element(&self, address: u64) -> (String, serde_json::Value) {
        match (self.view.find_element(address), self.memory.find(address)) {
            (Some((array, index)), _) if array.layout.value_type != crate::ValueType::U8 => (
                format!("element {index:?} of {}", array.name),
                json!({"array": array.name, "index": index}),
            ),
            (array, Some(allocation)) => {
                let own = (&*allocation.name, allocation.address);
                let (name, start) = array.map_or(own, |(array, _)| (&array.name, array.address));
                let offset = address - start;
                (
                    format!("the element with byte {offset} of {name}"),
                    json!({"array": name, "byte": offset}),
                )
            }
            _ => (format!("address {address:#x}"), serde_json::Value::Null),
        }
    }

    /// As `` `mad` at attention.cl:12``.
    fn describe_instruction(&self, origin: Origin) -> String {
        let place = (self.view.locate)(origin.address);
        let mnemonic = place.get_mnemonic().unwrap_or("?");
        match &place.source {
            Some(source) => {
                format!(
                    "`{mnemonic}` at {}:{}",
                    source.file.file_name().unwrap_or_default().display(),
                    source.line
                )
            }
            None => format!("`{mnemonic}` at offset {:#x}", place.offset),
        }
    }

    /// Where the infinite operand with `tag` came from.
    fn describe_infinity(&self, tag: Tag) -> Option<String> {
        let instruction = self.describe_instruction(self.history.find_origin(tag)?);
        Some(match (tag, self.history.find_step(tag)) {
            (Tag::Load(_, address), _) => {
                format!("the infinity was loaded from {}", self.describe_element(address).0)
            }
            (_, Some(step)) => {
                format!("the infinity came from {instruction}, with {}", format_operands(step))
            }
            _ => format!("the infinity is a constant or integer bits, from {instruction}"),
        })
    }

    pub fn create_finding(&self, stored: StoredValue) -> Finding {
        let (root, first_use) = self.history.find_root(stored.tag);
        let (origin, step) = (self.history.find_origin(root), self.history.find_step(root));
        let site = origin.map_or(stored.site, |Origin { address, thread }| Site {
            address,
            thread,
            ..stored.site
        });
        let (destination, destination_json) = self.describe_element(stored.address);
        let mut values = json!({"stored_to": destination_json});
        let place = (self.view.locate)(site.address);
        let mnemonic = place.get_mnemonic().unwrap_or("?");
        let (kind, subject) = match (root, step) {
            (Tag::Load(_, address), _) => {
                let element;
                (element, values["loaded_from"]) = self.describe_element(address);
                ("load", format!("a NaN loaded from {element}"))
            }
            (_, Some(step @ Step { kind: StepKind::Overflow, result_type, .. })) => (
                "overflow",
                format!(
                    "an overflow to infinity in {result_type}, by `{mnemonic}` with {},",
                    format_operands(step)
                ),
            ),
            (_, Some(step @ Step { kind: StepKind::NanResult, .. })) => {
                ("arithmetic", format!("a NaN made by `{mnemonic}` with {}", format_operands(step)))
            }
            (Tag::Initial, _) => {
                ("argument", "a NaN from the kernel's arguments or an unwritten register".into())
            }
            _ => ("constant", "a NaN made of a constant or of integer bits".into()),
        };
        values["origin"] = kind.into();
        values["operands"] = json!(step.or(first_use).map(|step| &step.operands[..]));

        let mut fault = Fault::error("nan", format!("{subject} reaches global memory"));
        fault.notes.extend(first_use.map(|step| {
            format!(
                "it is first used by {}, with {}",
                self.describe_instruction(step.origin),
                format_operands(step)
            )
        }));
        fault.notes.extend(step.and_then(|step| self.describe_infinity(step.cause)));
        if let Tag::Load(_, address) = root {
            fault.buffer = self.memory.find(address).map(Buffer::from);
        }
        let message = format!("it is stored to {destination}");
        match origin {
            Some(_) => fault.other = Some((stored.site, message)),
            None => fault.notes.push(message),
        }
        let mut finding =
            Finding::new(machine::Finding { site, count: 1, fault }, self.view.locate);
        if first_use.is_some_and(|step| {
            step.operands.iter().rev().take(2).any(|operand| operand.to_f64() == 0.0)
        }) {
            finding
                .help
                .push("0 times NaN is NaN: to mask a value, select it or do not load it".into());
        }
        Finding { values: Some(values), ..finding }
    }
}
