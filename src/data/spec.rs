//! The text of one `--arg`.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::{ArrayFile, Element, Error, RandomIntegers, invalid};
use crate::image::{Numeric, Sampler};
use crate::{parse_number, parse_numbers};

/// One kernel argument, as [`Spec::FORMS`] spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spec {
    /// A pointer so many bytes into a buffer.
    Buffer(Source, usize),
    /// A null pointer.
    Null,
    /// The bytes of a scalar or a vector.
    Value(Element, Vec<u8>),
    /// So many bytes of local memory.
    Local(u32),
    /// Values and pointers, laid out as C would.
    Struct(Vec<Spec>),
    /// An image, and what its channels stand for unless that follows from their type.
    Image(Source, Option<Numeric>),
    /// A sampler.
    Sampler(Sampler),
}

/// Where a buffer's contents come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A file.
    File(ArrayFile),
    /// Zeros of a type and shape.
    Zeros(Element, Vec<u64>),
    /// Bytes that count as unwritten, with a type and shape.
    Uninitialised(Element, Vec<u64>),
    /// Random values of a type and shape, from a seed. The default seed is the buffer's position.
    Random(Element, Vec<u64>, Option<u64>),
    /// A type and shape, and the bytes of the values that repeat to fill it.
    Full(Element, Vec<u64>, Vec<u8>),
    /// Random integers in a range.
    Integers(RandomIntegers),
    /// It is the same buffer as another argument's.
    Shared(Position),
}

/// An argument, as `2`, or a field of a structure, as `2.1`. Both count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The argument's index.
    pub argument: usize,
    /// The field's index.
    pub field: Option<usize>,
}

impl Spec {
    /// Every form, for a command's help.
    pub const FORMS: &str = "\
a.npy  a.npz[:NAME]  a.safetensors[:NAME]      a buffer from an array file
a.bin  raw:PATH                                a buffer of a file's bytes
zeros:f32:64x32  random:bf16:64x32[:SEED]      a new buffer
uninit:f32:64x32                               one that the kernel must write before it reads
full:i32:4:128  full:i32:2:0,128               one value, or a list of them, repeated
randint:i32:64:1..100[:SEED]                   random integers, both ends included
perm:i32:4x8[:0..99][:SEED]                    a permutation of 0..31, or distinct values of a range
@0                                             the same buffer as argument 0
BUFFER+128                                     a pointer 128 bytes into any of those
i32:64  u64:0xff  f32:1.5  f32:1,2,3,4         a scalar or a vector
bytes:0a000000                                 a value's bytes, in memory order
'struct:i32:64;a.npy;f32:1.5'                  a structure, laid out as in C
image:BUFFER  image:unorm:BUFFER               an image with the buffer's shape and type
sampler:normalized,linear,repeat               a sampler
local:4096  null                               bytes of local memory; a null pointer";

    /// The files that it reads.
    pub fn input_paths(&self) -> Vec<&Path> {
        match self {
            Self::Buffer(Source::File(file), _) | Self::Image(Source::File(file), _) => {
                vec![&file.path]
            }
            Self::Struct(fields) => fields.iter().flat_map(Self::input_paths).collect(),
            _ => Vec::new(),
        }
    }

    fn parse_buffer(text: &str) -> Result<Self, Error> {
        // In `full:f32:4:1e+5`, the sign is the exponent's.
        let is_exponent = |head: &str| {
            let head = head.to_ascii_lowercase();
            head.starts_with("full:") && head.ends_with('e') && !head.contains(":0x")
        };
        let split = text
            .rsplit_once('+')
            .filter(|(head, _)| !is_exponent(head))
            .and_then(|(text, offset)| Some((text, parse_number(offset).ok()?)));
        let (text, offset) = split.unwrap_or((text, 0));
        let lower = text.to_ascii_lowercase();
        let source = match lower.split(':').collect::<Vec<_>>()[..] {
            ["zeros" | "zero", name, axes] => Source::Zeros(name.parse()?, parse_numbers(axes)?),
            ["uninit", name, axes] => Source::Uninitialised(name.parse()?, parse_numbers(axes)?),
            ["random", name, axes] => Source::Random(name.parse()?, parse_numbers(axes)?, None),
            ["random", name, axes, seed] => {
                Source::Random(name.parse()?, parse_numbers(axes)?, Some(parse_number(seed)?))
            }
            ["full", name, axes, values] => {
                let element: Element = name.parse()?;
                Source::Full(element, parse_numbers(axes)?, parse_values(element, values)?)
            }
            [kind @ ("randint" | "perm"), name, axes, ref fields @ ..] => Source::Integers(
                RandomIntegers::parse(name.parse()?, parse_numbers(axes)?, fields, kind == "perm")?,
            ),
            _ if let Some(Ok(position)) = text.strip_prefix('@').map(str::parse) => {
                Source::Shared(position)
            }
            _ => match text.parse() {
                Ok(file) => Source::File(file),
                Err(error) if Path::new(text).exists() => return Err(error),
                Err(_) => {
                    return invalid(format!("`{text}` is none of these forms:\n{}", Self::FORMS));
                }
            },
        };
        Ok(Self::Buffer(source, offset))
    }
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let (head, rest) = text.split_once(':').unwrap_or(("", text));
        match head.to_ascii_lowercase().as_str() {
            "" if rest.eq_ignore_ascii_case("null") => Ok(Self::Null),
            "local" => Ok(Self::Local(parse_number(rest)?)),
            "bytes" => Ok(Self::Value(Element::Opaque, parse_hex(rest)?)),
            "sampler" => {
                rest.parse().map(Self::Sampler).or_else(|error| invalid(error.to_string()))
            }
            "image" => {
                let split =
                    rest.split_once(':').and_then(|(name, rest)| Some((name.parse().ok()?, rest)));
                let (numeric, buffer) = split.unzip();
                match Self::parse_buffer(buffer.unwrap_or(rest))? {
                    Self::Buffer(source, 0) => Ok(Self::Image(source, numeric)),
                    _ => invalid(format!("`{text}` has an offset, but an image is a whole buffer")),
                }
            }
            "struct" => {
                let fields = rest.split_terminator(';').map(|field| match field.split_once(':') {
                    Some((kind, _))
                        if ["struct", "local", "image", "sampler"]
                            .contains(&kind.trim().to_lowercase().as_str()) =>
                    {
                        invalid(format!("a structure's field cannot be `{kind}`"))
                    }
                    _ => field.parse(),
                });
                Ok(Self::Struct(fields.collect::<Result<_, _>>()?))
            }
            name if let Ok(element) = name.parse::<Element>() => {
                Ok(Self::Value(element, parse_values(element, rest)?))
            }
            _ => Self::parse_buffer(text),
        }
    }
}

/// The bytes of the values between commas.
fn parse_values(element: Element, text: &str) -> Result<Vec<u8>, Error> {
    let values = text.split(',').map(|value| element.parse(value));
    Ok(values.collect::<Result<Vec<_>, _>>()?.concat())
}

fn parse_hex(text: &str) -> Result<Vec<u8>, Error> {
    if text.to_ascii_lowercase().contains("0x") {
        return invalid(
            "bytes are in memory order, without 0x; for a number, use a type such as u64:0x10",
        );
    }
    let digits = text.chars().filter(|&c| !c.is_whitespace() && !"_,".contains(c));
    let digits: Option<Vec<_>> = digits.map(|c| c.to_digit(16)).collect();
    match digits.as_deref().map(<[u32]>::as_chunks) {
        Some((pairs, [])) => Ok(pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect()),
        _ => invalid(format!("`{text}` is not pairs of hexadecimal digits")),
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (argument, field) = text.split_once('.').map_or((text, None), |(a, f)| (a, Some(f)));
        Ok(Self { argument: parse_number(argument)?, field: field.map(parse_number).transpose()? })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.argument)?;
        self.field.map_or(Ok(()), |field| write!(f, ".{field}"))
    }
}
