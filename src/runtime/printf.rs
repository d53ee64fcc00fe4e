//! The buffers that `printf` and failed assertions write, and their text.
//!
//! A buffer holds a count of its used bytes, then records: the address of a format string, and for
//! each conversion a type code and a value.

use fish_printf::Arg;
use zerocopy::{FromBytes, IntoBytes};

use super::Error;
use super::space::{AlignedBytes, Slot};
use crate::machine::Allocation;

/// The size that the compiler assumes.
const BUFFER_BYTES: u32 = 4 << 20;
/// The most text that the driver makes of one call.
const MAX_TEXT_BYTES: usize = 16 << 10;
/// Marks a format that follows in the buffer; the other bits are its length.
const INLINE_FORMAT: u64 = 1 << 63;
const CONVERSIONS: &str = "diouxXaAeEfFgGscp";

pub(super) struct Buffer {
    pub slot: Slot,
    pub bytes: AlignedBytes,
    /// The offset of the count.
    counter: usize,
}

impl Buffer {
    /// The printf buffer, or the assert buffer, which starts with its size and a flag.
    pub fn new(slot: Slot) -> Result<Self, Error> {
        let header =
            if slot == Slot::Assert { &[BUFFER_BYTES, 0, 12][..] } else { &[4] }.as_bytes();
        let mut bytes = AlignedBytes::zeroed(BUFFER_BYTES.into())?;
        bytes[..header.len()].copy_from_slice(header);
        Ok(Self { slot, bytes, counter: header.len() - 4 })
    }

    /// What the kernel printed. `memory` holds the strings that the records point to.
    pub fn text(&self, memory: &[Allocation<'_>]) -> String {
        let mut records = Records { rest: &self.bytes[self.counter..], memory };
        let used = records.next::<u32>().unwrap_or(0) as usize;
        records.rest =
            self.bytes.get(self.counter + 4..used.min(self.bytes.len())).unwrap_or_default();
        let mut text = String::new();
        while records.print(&mut text).is_some() {}
        if used > self.bytes.len() {
            text += "[the rest is lost: the 4 MiB printf buffer is full]\n";
        }
        text
    }
}

struct Records<'a> {
    rest: &'a [u8],
    memory: &'a [Allocation<'a>],
}

impl Records<'_> {
    fn next<T: FromBytes>(&mut self) -> Option<T> {
        let value;
        (value, self.rest) = T::read_from_prefix(self.rest).ok()?;
        Some(value)
    }

    /// `len` bytes, which are padded to `room`.
    fn take(&mut self, len: usize, room: usize) -> Option<&[u8]> {
        self.rest.split_off(..room).map(|bytes| &bytes[..len])
    }

    fn string_at(&self, address: u64) -> Option<String> {
        let (bytes, start) = self.memory.iter().find_map(|allocation| {
            let offset = usize::try_from(address.checked_sub(allocation.address)?).ok()?;
            (offset < allocation.bytes.len()).then_some((allocation.bytes, offset))
        })?;
        let text = (start..bytes.len()).take(MAX_TEXT_BYTES).map(|at| bytes.read::<u8>(at));
        Some(String::from_utf8_lossy(&text.take_while(|&c| c != 0).collect::<Vec<_>>()).into())
    }

    /// Prints one record, unless the records have ended.
    fn print(&mut self, out: &mut String) -> Option<()> {
        let format = match self.next::<u64>()? {
            word if word & INLINE_FORMAT != 0 => {
                let len = word as u32 as usize;
                let text = String::from_utf8_lossy(self.take(len, len.next_multiple_of(4))?);
                text.trim_end_matches('\0').into()
            }
            address => self.string_at(address)?,
        };
        let mut rest = format.as_str();
        while let Some((plain, after)) = rest.split_once('%') {
            *out += plain;
            let Some(end) = after.find(|c| c == '%' || CONVERSIONS.contains(c)) else {
                rest = "";
                break;
            };
            match after.as_bytes()[end] {
                b'%' => out.push('%'),
                conversion => self.convert(&after[..end], conversion.into(), out)?,
            }
            rest = &after[end + 1..];
        }
        *out += rest;
        Some(())
    }

    /// Prints one value. `options` is what stands between the `%` and the conversion's letter.
    fn convert(&mut self, options: &str, conversion: char, out: &mut String) -> Option<()> {
        let code = self.next::<u32>()?;
        let count = if code >= 9 { self.next::<u32>()? as usize } else { 1 };
        let (size, float) = match code {
            1 | 9 => (1, false),
            2 | 10 => (2, false),
            3 | 11 => (4, false),
            5..=7 | 12 => (8, false),
            4 | 13 => (4, true),
            8 | 14 => (8, true),
            _ => return None,
        };
        let values = self.take(count * size, count * size.max(4))?.to_vec();

        let (layout, length) =
            options.split_at(options.find(char::is_alphabetic).unwrap_or(options.len()));
        let bits = match length.trim_start_matches(|c: char| c == 'v' || c.is_ascii_digit()) {
            "hh" => 8,
            "h" => 16,
            "" | "hl" => 32,
            _ => 64,
        };
        let sized = layout.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let fits = sized.into_iter().all(|n| n.parse().is_ok_and(|n: usize| n <= MAX_TEXT_BYTES));
        let format = format!("%{}{conversion}", if fits { layout } else { "" });

        for (index, bytes) in values.chunks(size).enumerate() {
            let mut word = 0i64;
            word.as_mut_bytes()[8 - size..].copy_from_slice(bytes);
            let word = word >> (64 - 8 * size);
            let argument = match conversion {
                's' => Arg::String(self.string_at(word as u64).unwrap_or_else(|| "(null)".into())),
                _ if float && size == 4 => Arg::Float(f32::from_bits(word as u32).into()),
                _ if float => Arg::Float(f64::from_bits(word as u64)),
                'd' | 'i' => Arg::SInt(word << (64 - bits) >> (64 - bits), 64),
                'p' => Arg::UInt(word as u64),
                'c' => Arg::UInt(u64::from(word as u8)),
                _ => Arg::UInt(word as u64 & u64::MAX >> (64 - bits)),
            };
            if index > 0 {
                out.push(',');
            }
            // A value of the wrong type has no defined text, so its conversion stands for it.
            if fish_printf::printf_c_locale(out, format.as_str(), &mut [argument]).is_err() {
                *out += &format;
            }
        }
        Some(())
    }
}
