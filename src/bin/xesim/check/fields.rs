//! A descriptor's fields as people type them, and what each value means.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use serde::de::{self, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use strum::EnumCount;

/// Keys that describe a case to people, and are passed over in silence.
const NOTES: [&str; 6] = ["summary", "verdict", "broken", "hardware_symptom", "numbers", "source"];
/// The most unknown keys that are remembered, to be named in a warning.
const MAX_IGNORED: usize = 20;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, EnumCount)]
#[strum(serialize_all = "snake_case")]
pub enum Key {
    Id,
    Arch,
    Op,
    ElemBytes,
    Base,
    WidthBytes,
    Height,
    PitchBytes,
    X,
    Y,
    BlockWidth,
    BlockHeight,
    ArrayLen,
    Transpose,
    Vnni,
    AllocationBytes,
    Dwords,
    Desc,
    Exdesc,
    Sendg,
}

/// A value for each key. Null is absent.
#[derive(Default)]
pub struct Fields {
    values: [Value; Key::COUNT],
    /// Whether messages should name flags, not keys.
    are_flags: bool,
}

/// The meaning of a value, or what it should have been.
pub type Reading<T> = Result<T, &'static str>;

impl Fields {
    pub fn for_flags() -> Self {
        Self { are_flags: true, ..Self::default() }
    }

    /// Reads a JSON object, adding its unknown keys to `ignored`.
    pub fn parse(line: &str, ignored: &mut BTreeSet<String>) -> Result<Self, String> {
        let mut json = serde_json::Deserializer::from_str(line);
        let fields =
            json.deserialize_map(Object { ignored }).and_then(|fields| json.end().map(|()| fields));
        fields.map_err(|error| {
            let (cause, column) = (error.to_string(), error.column());
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            let at_hex = line
                .get(column.saturating_sub(2)..column)
                .is_some_and(|text| text.eq_ignore_ascii_case("0x"));
            match () {
                () if error.is_data() => cause.into(),
                () if at_hex => format!("a hex number needs quotes in JSON (column {column})"),
                () => format!("not one whole JSON object: {cause} at column {column}"),
            }
        })
    }

    pub fn insert(&mut self, key: Key, value: Value) -> Result<(), String> {
        if self.has(key) {
            return Err(format!("{} is given twice", self.name(key)));
        }
        self.values[key as usize] = value;
        Ok(())
    }

    /// These fields, but `other`'s where it has one.
    pub fn replaced_by(mut self, other: &Self) -> Self {
        for (value, other) in
            self.values.iter_mut().zip(&other.values).filter(|(_, other)| !other.is_null())
        {
            value.clone_from(other);
        }
        self
    }

    pub fn has(&self, key: Key) -> bool {
        !self.values[key as usize].is_null()
    }

    /// The meaning of a field, if it is given.
    pub fn get<T>(
        &self,
        key: Key,
        read: impl Fn(&Value) -> Reading<T>,
    ) -> Result<Option<T>, String> {
        let value = &self.values[key as usize];
        let refuse = |expected| {
            format!("{} is {:.200}, but must be {expected}", self.name(key), value.to_string())
        };
        self.has(key).then(|| read(value).map_err(refuse)).transpose()
    }

    /// A key as the user would type it.
    pub fn name(&self, key: Key) -> String {
        if self.are_flags {
            format!("--{}", key.to_string().replace('_', "-"))
        } else {
            format!("`{key}`")
        }
    }
}

struct Object<'a> {
    ignored: &'a mut BTreeSet<String>,
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("one JSON object on each line")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
        #[derive(serde::Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut fields = Fields::default();
        while let Some(Name(name)) = map.next_key()? {
            let is_note = NOTES.contains(&&*name);
            let tidied = || {
                name.trim().to_ascii_lowercase().replace('-', "_").parse().ok().filter(|_| !is_note)
            };
            if let Some(key) = name.parse().ok().or_else(tidied) {
                fields.insert(key, map.next_value()?).map_err(de::Error::custom)?;
                continue;
            }
            map.next_value::<IgnoredAny>()?;
            if !is_note && self.ignored.len() < MAX_IGNORED {
                self.ignored.insert(name.into());
            }
        }
        Ok(fields)
    }
}

/// A whole number: JSON's own, or decimal or `0x` hex in a string.
pub fn integer(value: &Value) -> Reading<i128> {
    /// Past this, a float no longer tells neighbouring integers apart.
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let parsed = match value {
        Value::Number(number) => number.as_i128().or_else(|| {
            number
                .as_f64()
                .filter(|float| float.fract() == 0.0 && float.abs() < EXACT)
                .map(|float| float as i128)
        }),
        Value::String(text) => {
            let text = text.trim().replace('_', "");
            let (sign, digits) = text.strip_prefix('-').map_or((1, &*text), |digits| (-1, digits));
            let magnitude = hex_digits(digits)
                .map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
            magnitude.ok().map(|magnitude| sign * i128::from(magnitude))
        }
        _ => None,
    };
    parsed.ok_or("a whole number of at most 64 bits, in decimal or 0x hex")
}

pub fn size(value: &Value) -> Reading<i64> {
    integer(value)?.try_into().or(Err("below 2^63"))
}

pub fn count(value: &Value) -> Reading<u32> {
    integer(value)?.try_into().or(Err("from 0 to 2^32 - 1"))
}

pub fn address(value: &Value) -> Reading<u64> {
    integer(value)?
        .try_into()
        .or(Err("from 0 to 2^64 - 1; add 2^64 to an address printed as signed"))
}

/// A column or row. A dword in hex is signed, as it is in the payload.
pub fn coordinate(value: &Value) -> Reading<i64> {
    let is_hex = value.as_str().is_some_and(|text| hex_digits(text.trim()).is_some());
    match count(value) {
        Ok(dword) if is_hex => Ok(dword.cast_signed().into()),
        _ => size(value),
    }
}

pub fn flag(value: &Value) -> Reading<bool> {
    let word = || value.as_str()?.trim().to_ascii_lowercase().parse().ok();
    let digit =
        || integer(value).ok().filter(|digit| (0..=1).contains(digit)).map(|digit| digit == 1);
    value.as_bool().or_else(word).or_else(digit).ok_or("true or false")
}

/// Raw bits: a JSON number, or a string that is hex with or without `0x`.
pub fn bits<T: TryFrom<u64>>(value: &Value) -> Reading<T> {
    let bits = value.as_u64().or_else(|| hex(value.as_str()?.trim()));
    bits.ok_or("a hex number")?.try_into().or(Err("a 32-bit number"))
}

/// The payload's dwords, from 8 or from XeTLA's 16: an array, or text as a debugger prints it.
pub fn dwords(value: &Value) -> Reading<[u32; 8]> {
    let dwords: Vec<u32> = match value {
        Value::Array(items) => items.iter().map(bits).collect::<Reading<_>>().or(Err(DWORDS))?,
        Value::String(text) => words(text).map(dword).collect::<Reading<_>>()?,
        _ => Vec::new(),
    };
    let payload = dwords.first_chunk().filter(|_| matches!(dwords.len(), 8 | 16));
    payload.copied().ok_or("8 dwords, or XeTLA's 16")
}

const DWORDS: &str = "32-bit hex numbers";

/// The words of a memory dump, less punctuation and labels such as `0x7ffe10 <desc+16>:`.
pub fn words(dump: &str) -> impl Iterator<Item = &str> {
    let lines = dump.lines().map(|line| line.rsplit_once('=').map_or(line, |(_, values)| values));
    let lines = lines.map(|line| line.split_once(">:").map_or(line, |(_, values)| values));
    let is_gap = |c: char| c.is_whitespace() || ",;[]{}()".contains(c);
    lines
        .flat_map(move |line| line.split(is_gap))
        .filter(|word| !word.is_empty() && !word.ends_with(':'))
}

pub fn dword(word: &str) -> Reading<u32> {
    hex(word).and_then(|bits| bits.try_into().ok()).ok_or(DWORDS)
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(hex_digits(word).unwrap_or(word), 16).ok()
}

fn hex_digits(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}
