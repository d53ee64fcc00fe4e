//! The formats of `send` and `sendg`, whose descriptors are scattered over their spare bits.

use super::error::{DecodeError, Result, reject_reserved};
use super::operand::{general_or_null, register};
use super::word::Word;
use crate::arch::Generation;
use crate::isa::{Register, Send, SendDescriptor, SendPayload, SendgDescriptor, Unit};

pub(super) fn send(word: Word, conditional: bool) -> Result<Send> {
    let unit = unit(word)?;
    let pvc = word.generation == Generation::XeHpc;
    let destination = general_or_null(register(word, word.bit(50), word.field(56..=63) as u16)?)?;

    let descriptor = word.field(81..=91)
        | word.field(113..=121) << 11
        | word.field(51..=55) << 20
        | word.field(67..=71) << 25
        | word.field(122..=123) << 30;
    let descriptor = match word.bit(48) {
        true => SendDescriptor::Address(0),
        false => SendDescriptor::Immediate(descriptor),
    };

    let extended_bits = word.field(35..=47) << 11
        | word.field(64..=65) << 24
        | word.field(96..=97) << 26
        | word.field(124..=127) << 28;
    let in_address = word.bit(49);
    let implies_bindless = !pvc && unit == Unit::Ugm;
    let bindless_offset = in_address && !implies_bindless && word.bit(39);
    let (extended, extended_offset) = if in_address {
        // The element of a0 takes bits 16 to 18, and ExBSO bit 15.
        let taken = if implies_bindless { 0x7_0000 } else { 0x7_8000 };
        let offset = if pvc { 0 } else { extended_bits & !taken };
        let element = word.field(40..=42) as u8 | u8::from(word.has_xe3p_bit(33)) << 3;
        (SendDescriptor::Address(element), offset)
    } else {
        (SendDescriptor::Immediate(extended_bits), 0)
    };

    let length =
        (!in_address || implies_bindless || bindless_offset).then(|| word.field(99..=103) as u8);
    let data = general_or_null(register(word, word.bit(98), word.field(104..=111) as u16)?)?;
    let src0 = register(word, word.bit(66), word.field(72..=79) as u16)?;
    let address = decode_payload(src0, data, length.unwrap_or(0))?;
    let data_length = if data == Register::Null { Some(0) } else { length };

    Ok(Send {
        unit,
        destination,
        address,
        data,
        data_length,
        descriptor,
        extended,
        extended_offset,
        end_of_thread: word.bit(34),
        bindless_offset,
        conditional,
    })
}

/// `sendg`, or `sendgx` if it `is_extended`.
pub(super) fn sendg(word: Word, conditional: bool, is_extended: bool) -> Result<Send> {
    // `sendgx` makes the bit of the register file a ninth bit of the number, and r511 null.
    let decode_register =
        |file_bit, low| match (word.bit(file_bit), word.field(low..=low + 7) as u16) {
            (true, 255) if is_extended => Ok(Register::Null),
            (is_high, number) if is_extended => {
                Ok(Register::General(u16::from(is_high) << 8 | number))
            }
            (is_general, number) => register(word, is_general, number),
        };
    let (data, length) = (general_or_null(decode_register(98, 104)?)?, word.field(99..=103) as u8);
    let indirect = [(34, 43), (35, 38)]
        .map(|(is_present, low)| word.bit(is_present).then(|| 8 * word.field(low..=low + 2) as u8));
    let low = word.field(112..=127)
        | word.field(80..=91) << 16
        | word.field(96..=97) << 28
        | word.field(64..=65) << 30;
    let high = word.field(48..=55) | word.field(36..=if word.bit(35) { 37 } else { 42 }) << 8;
    let (bits, address_length) =
        (u64::from(high) << 32 | u64::from(low), word.field(67..=71) as u8);
    Ok(Send {
        unit: unit(word)?,
        destination: general_or_null(decode_register(33, 56)?)?,
        address: decode_payload(decode_register(66, 72)?, data, length)?,
        data,
        data_length: Some(if data == Register::Null { 0 } else { length }),
        descriptor: SendDescriptor::Sendg(SendgDescriptor {
            bits,
            indirect,
            address_length,
            is_extended,
        }),
        extended: SendDescriptor::Immediate(0),
        extended_offset: 0,
        end_of_thread: word.bit(32),
        bindless_offset: false,
        conditional,
    })
}

/// The gather form has no `data`, and keeps its offset in `s0` where their `length` would be.
fn decode_payload(src0: Register, data: Register, length: u8) -> Result<SendPayload> {
    match src0 {
        Register::Scalar if data == Register::Null => Ok(SendPayload::Gather(2 * length)),
        Register::Scalar => Err(DecodeError::Operand("data beside a gathered payload")),
        first => general_or_null(first).map(SendPayload::Registers),
    }
}

fn unit(word: Word) -> Result<Unit> {
    use Unit::*;
    const UNITS: [Unit; 16] =
        [Null, Ugml, Smpl, Gtwy, Dc2, Rc, Urb, Btd, Rta, Dcro, Dc0, Pixi, Dc1, Tgm, Slm, Ugm];
    match UNITS[word.function() as usize] {
        Dcro if word.generation > Generation::XeHpc => {
            reject_reserved("shared unit", word.function())
        }
        Ugml | Dc2 | Pixi | Dc1 if word.is_xe3p() => {
            reject_reserved("shared unit", word.function())
        }
        unit => Ok(unit),
    }
}
