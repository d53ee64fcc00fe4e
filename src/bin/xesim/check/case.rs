//! One descriptor to check, and what to check it against.

use std::ops::Range;

use serde_json::Value;
use xesim::Arch;
use xesim::block::{Descriptor, ElementSize, Message, Operation, Payload, RuleSet, Violation};

use super::fields::{self, Fields, Key, Reading};

/// What `any` stands for, the chip with the strictest rules first.
const ANY_CHIP: [Arch; 4] = [Arch::Bmg, Arch::Lnl, Arch::Ptl, Arch::Pvc];

pub struct Case {
    pub id: Option<Value>,
    /// `None` is `any`.
    pub arch: Option<Arch>,
    pub descriptor: Descriptor,
    pub allocation: Option<Range<u64>>,
}

impl Case {
    /// On the command line, where the result shows them, the operation and base have defaults.
    pub fn from_flags(mut flags: Fields) -> Result<Self, String> {
        if ![Key::Op, Key::Desc, Key::Sendg].into_iter().any(|key| flags.has(key)) {
            flags.insert(Key::Op, "load".into())?;
        }
        if !flags.has(Key::Base) && !flags.has(Key::Dwords) {
            flags.insert(Key::Base, 0.into())?;
        }
        Self::new(&flags)
    }

    /// Decodes whatever raw bits are given, then lets each named field replace its part.
    pub fn new(fields: &Fields) -> Result<Self, String> {
        let op = fields.get(Key::Op, operation)?;
        let message = message(fields, op)?;
        let payload = fields.get(Key::Dwords, fields::dwords)?.map(Payload::from_dwords);
        require(fields, message.is_some(), payload.is_some())?;

        let raw = Descriptor::new(&message.unwrap_or_default(), &payload.unwrap_or_default());
        let immediate = |key, offset: i16, raw| -> Result<_, String> {
            Ok(fields
                .get(key, fields::coordinate)?
                .map_or(raw, |given| given.saturating_add(offset.into())))
        };
        let descriptor = Descriptor {
            op: op.unwrap_or(raw.op),
            element: fields.get(Key::ElemBytes, element_size)?.unwrap_or(raw.element),
            base: fields.get(Key::Base, fields::address)?.unwrap_or(raw.base),
            width_bytes: fields.get(Key::WidthBytes, fields::size)?.unwrap_or(raw.width_bytes),
            height: fields.get(Key::Height, fields::size)?.unwrap_or(raw.height),
            pitch_bytes: fields.get(Key::PitchBytes, fields::size)?.unwrap_or(raw.pitch_bytes),
            x: immediate(Key::X, raw.encoding.immediate_x, raw.x)?,
            y: immediate(Key::Y, raw.encoding.immediate_y, raw.y)?,
            block_width: fields.get(Key::BlockWidth, fields::count)?.unwrap_or(raw.block_width),
            block_height: fields.get(Key::BlockHeight, fields::count)?.unwrap_or(raw.block_height),
            array_len: fields.get(Key::ArrayLen, fields::count)?.unwrap_or(raw.array_len),
            transpose: fields.get(Key::Transpose, fields::flag)?.unwrap_or(raw.transpose),
            vnni: fields.get(Key::Vnni, fields::flag)?.unwrap_or(raw.vnni),
            encoding: raw.encoding,
        };
        let bytes = fields.get(Key::AllocationBytes, allocation_size)?;
        Ok(Self {
            id: fields.get(Key::Id, |id| Ok(id.clone()))?,
            arch: fields.get(Key::Arch, chip)?.flatten(),
            allocation: bytes.map(|bytes| descriptor.base..descriptor.base.saturating_add(bytes)),
            descriptor,
        })
    }

    /// The chips on which it must be legal.
    pub fn chips(&self) -> &[Arch] {
        if self.arch.is_some() { self.arch.as_slice() } else { &ANY_CHIP }
    }

    /// Each rule that it breaks, once, as told for a chip where that is an error if there is one.
    pub fn violations(&self, allowed: RuleSet) -> Vec<Violation> {
        let faults = |arch| self.descriptor.faults(arch, self.allocation.clone());
        let errors = self.chips().iter().map(|&arch| (arch, faults(arch).errors));
        let first = self.chips()[0];
        let (mut told, mut violations) = (allowed, Vec::new());
        for (arch, rules) in errors.chain([(first, faults(first).warnings)]) {
            let fresh = rules - told;
            if !fresh.is_empty() {
                let all = self.descriptor.violations(arch, self.allocation.clone());
                violations
                    .extend(all.into_iter().filter(|violation| fresh.contains(violation.rule)));
                told = told | fresh;
            }
        }
        violations
    }
}

/// Names every field that is neither given nor part of some raw bits that are.
fn require(fields: &Fields, has_message: bool, has_payload: bool) -> Result<(), String> {
    use Key::*;
    let in_message = [Op, ElemBytes].map(|key| (key, has_message));
    let in_payload = [Base, WidthBytes, Height, PitchBytes, BlockWidth, BlockHeight]
        .map(|key| (key, has_payload));
    let absent = in_message
        .into_iter()
        .chain(in_payload)
        .filter(|&(key, in_bits)| !in_bits && !fields.has(key));
    let names: Vec<_> = absent.map(|(key, _)| fields.name(key)).collect();
    match names.join(", ") {
        names if names.is_empty() => Ok(()),
        names if has_payload => Err(format!(
            "the payload does not hold everything: give {names}, or {}",
            fields.name(Desc)
        )),
        names => Err(format!("missing {names}")),
    }
}

/// The message in a raw descriptor, if one is given.
fn message(fields: &Fields, op: Option<Operation>) -> Result<Option<Message>, String> {
    const EXPECTED: &str = "the descriptor of a 2D block message";
    if fields.has(Key::Desc) && fields.has(Key::Sendg) {
        return Err("give `desc` or `sendg`, not both".into());
    }
    let exdesc = fields.get(Key::Exdesc, fields::bits)?.unwrap_or(0);
    let is_prefetch = op == Some(Operation::Prefetch);
    let send = fields.get(Key::Desc, |desc| {
        Message::from_send(fields::bits(desc)?, exdesc, 0).ok_or(EXPECTED)
    })?;
    let sendg = fields.get(Key::Sendg, |desc| {
        Message::from_sendg(fields::bits(desc)?, is_prefetch, 0).ok_or(EXPECTED)
    })?;
    // A store's register count is in the instruction, which we do not have.
    let counted = |message: &Message| message.op != Operation::Store;
    Ok(send.or(sendg).map(|message| Message {
        registers: message.registers.filter(|_| counted(&message)),
        ..message
    }))
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}

fn chip(value: &Value) -> Reading<Option<Arch>> {
    if word(value).eq_ignore_ascii_case("any") {
        return Ok(None);
    }
    word(value)
        .parse()
        .map(Some)
        .or(Err("pvc, bmg, lnl, ptl, cri, nvl-p, nvl-s, nvl-u, wcl or any"))
}

fn operation(value: &Value) -> Reading<Operation> {
    word(value).parse().or(Err("load, store or prefetch"))
}

fn element_size(value: &Value) -> Reading<ElementSize> {
    fields::count(value).ok().and_then(|bytes| bytes.try_into().ok()).ok_or("1, 2, 4 or 8")
}

fn allocation_size(value: &Value) -> Reading<u64> {
    fields::integer(value)?.try_into().or(Err("0 or more"))
}
