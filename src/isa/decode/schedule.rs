//! The scoreboard's ten bits, and the issue options.

use super::error::{Result, reject_reserved};
use super::opcode::Format;
use super::word::{Header, Word};
use crate::arch::Generation;
use crate::isa::{Pipe, Schedule, TokenUse};

#[inline(always)]
pub(super) fn schedule(word: Word, header: Header, format: Format) -> Result<Schedule> {
    use Pipe::*;
    use TokenUse::*;

    let xe3 = word.generation >= Generation::Xe3;
    let may_be_atomic = match format {
        Format::Illegal => return Ok(Schedule::default()),
        Format::Nop | Format::Sendg { .. } => false,
        Format::Send { .. } => !xe3,
        _ => true,
    };
    let mut schedule = Schedule {
        atomic: may_be_atomic && word.bit(32),
        forwards: matches!(format, Format::Dpas { .. }) && word.has_xe3p_bit(33),
        breakpoint: header.breakpoint(),
        ..Schedule::default()
    };
    let bits = header.scoreboard();
    let (token, kind) = (bits as u8 & 31, bits as u8 >> 5);
    match bits {
        0x00..0x38 if bits < 0x30 || xe3 => {
            let pipe = [Own, All, Float, Integer, Long, Math, Scalar][usize::from(bits >> 3)];
            schedule.distance = Some((pipe, token & 7)).filter(|&(_, distance)| distance > 0);
        }
        0x40..0x60 if word.is_xe3p() => schedule.token = Some((Increment, token)),
        0x80..0xe0 => {
            schedule.token = Some(([Destination, Sources, Set][usize::from(kind - 4)], token));
        }
        0xf0 => schedule.untracked_accumulator = true,
        // A distance and a token together: which kinds depends on the opcode.
        0x100.. => {
            let pairs = match format {
                Format::Send { .. } | Format::Sendg { .. } => {
                    [(All, Set), (Float, Set), (Integer, Set)]
                }
                Format::Dpas { .. } => [(Own, Set), (Own, Sources), (Own, Destination)],
                _ => [(Own, Destination), (Own, Sources), (All, Destination)],
            };
            let (pipe, usage) = pairs[usize::from(bits >> 8) - 1];
            schedule.distance = Some((pipe, kind));
            schedule.token = Some((usage, token));
        }
        _ => return reject_reserved("scoreboard entry", bits),
    }
    Ok(schedule)
}
