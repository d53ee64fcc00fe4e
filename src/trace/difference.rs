//! Comparing two records.

use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::json;

use super::dpas::COLUMNS;
use super::pattern::{Cell, Grid};
use super::{Block, Body, Dpas, Image, Pattern, Record};
use crate::Arch;
use crate::arch::REGISTER_BYTES;
use crate::block::{self, Descriptor, Operation};

/// How two records compare.
#[derive(Clone, Debug, PartialEq)]
pub enum Agreement {
    /// In every defined byte.
    Equal,
    /// But for the rounding of a float `dpas`.
    WithinBound,
    /// One of them was not sent.
    LeftOut,
    /// Not at all.
    Differs(Box<Difference>),
}

/// The first thing in which two records differ. Inputs come before results.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Difference {
    /// What differs: `record`, a field of the descriptor, `memory`, `registers`, `D` and so on.
    pub what: String,
    /// Its value on each side. For an image, that of the element.
    pub values: [String; 2],
    /// The element, unless the byte is padding.
    pub element: Option<Element>,
    /// The first differing byte, counted from the first register.
    pub register_byte: Option<usize>,
    /// The lane that holds that byte, in a sub-group of 16.
    pub lane: Option<usize>,
    /// How many bytes of the image differ.
    pub bytes: Option<usize>,
    /// How far apart the results of a float `dpas` may be.
    pub bound: Option<f64>,
    /// The slip that accounts for all of it.
    pub pattern: Option<Pattern>,
}

/// An element of a message's blocks, or of the result of a `dpas`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Element {
    /// Its block in the array.
    pub block: u32,
    /// Its row in the block.
    pub row: u32,
    /// Its column in the block.
    pub column: u32,
    /// Its x and y on a message's surface.
    pub on_surface: Option<[i64; 2]>,
}

impl Difference {
    pub(super) fn of(what: &str, values: [impl Display; 2]) -> Self {
        Self { what: what.into(), values: values.map(|value| value.to_string()), ..Self::default() }
    }
}

/// A labelled line for each thing known.
impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { what, values: [a, b], .. } = self;
        match self.bytes {
            Some(1) => writeln!(f, "differs   {what}, in 1 byte")?,
            Some(bytes) => writeln!(f, "differs   {what}, in {bytes} bytes")?,
            None => writeln!(f, "differs   {what}")?,
        }
        match self.element {
            Some(Element { block, row, column, on_surface: Some([x, y]) }) => {
                writeln!(f, "element   block {block}, row {row}, column {column} (x={x} y={y})")?;
            }
            Some(Element { row, column, .. }) => {
                writeln!(f, "element   row {row}, column {column}")?
            }
            None => {}
        }
        if let Some((at, lane)) = self.register_byte.zip(self.lane) {
            let (register, byte) = (at / REGISTER_BYTES, at % REGISTER_BYTES);
            writeln!(f, "register  byte {at} (register {register}, byte {byte}), lane {lane}")?;
        }
        writeln!(f, "values    A {a}, B {b}")?;
        if let Some(bound) = self.bound {
            writeln!(f, "bound     {bound:.3e}")?;
        }
        self.pattern.map_or(Ok(()), |pattern| writeln!(f, "pattern   {pattern}"))
    }
}

impl Record {
    /// Compares what two records did, but not where they come from.
    pub fn compare(&self, other: &Self) -> Agreement {
        self.judge(other, true)
    }

    /// The same, but a difference may be left blank unless it is to be explained.
    pub(super) fn judge(&self, other: &Self, explain: bool) -> Agreement {
        let difference = match (&self.body, &other.body) {
            (Body::LeftOut(_), _) | (_, Body::LeftOut(_)) => return Agreement::LeftOut,
            (Body::Block(a), Body::Block(b)) => blocks([a, b], self.launch.arch, explain),
            (Body::Dpas(a), Body::Dpas(b)) if a == b => None,
            (Body::Dpas(a), Body::Dpas(b)) => match products([a, b]) {
                None => return Agreement::WithinBound,
                difference => difference,
            },
            (a, b) => Some(Difference::of("record", [a, b].map(Body::kind))),
        };
        difference.map_or(Agreement::Equal, |difference| Agreement::Differs(difference.into()))
    }
}

fn unequal<T: PartialEq + Display>(what: &str, values: [T; 2]) -> Option<Difference> {
    (values[0] != values[1]).then(|| Difference::of(what, values))
}

fn blocks(pair: [&Block; 2], arch: Arch, explain: bool) -> Option<Difference> {
    let parts = match pair[0].message.op {
        Operation::Store => [Part::Registers, Part::Memory],
        _ => [Part::Memory, Part::Registers],
    };
    let why = |how: &dyn Fn() -> Option<Difference>| {
        Some(explain.then(how).flatten().unwrap_or_default())
    };
    let [a, b] = pair.map(|block| Descriptor { base: 0, ..block.descriptor() });
    if a != b {
        return why(&|| {
            let [a, b] = [a, b].map(|descriptor| json!(descriptor));
            let mut names =
                a.as_object().into_iter().chain(b.as_object()).flat_map(|map| map.keys());
            names.find_map(|name| unequal(name, [&a[name], &b[name]]))
        });
    }
    let image = || {
        let part = parts.into_iter().find(|part| part.differs(pair))?;
        why(&|| part.explain(pair, arch))
    };
    let strays = || {
        let list = |block: &Block| json!(block.strays[..block.strays.len().min(16)]);
        let what = "bytes written outside the block, by their offsets from the base";
        (pair[0].strays != pair[1].strays).then(|| Difference::of(what, pair.map(list)))
    };
    bases(pair).or_else(image).or_else(strays)
}

/// Compares bases, but for where their buffers were placed.
fn bases(pair: [&Block; 2]) -> Option<Difference> {
    let bases = pair.map(|block| block.payload.base.get());
    match pair.map(|block| block.buffer.as_deref()) {
        [Some(a), Some(b)] => {
            let offsets = [bases[0].wrapping_sub(a.address), bases[1].wrapping_sub(b.address)];
            unequal("base, as an offset in its buffer", offsets.map(u64::cast_signed))
        }
        _ => unequal("base, in its low 12 bits", bases.map(|base| base & 0xfff)),
    }
}

/// The indices of the bytes that are defined in both images, and differ.
fn differing_bytes([a, b]: [&Image; 2]) -> impl Iterator<Item = usize> {
    let pairs = a.bytes.iter().zip(&b.bytes[..]).enumerate();
    pairs.filter(|(at, (x, y))| x != y && a.get(*at).and(b.get(*at)).is_some()).map(|(at, _)| at)
}

/// One of a message's two images.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Part {
    Memory,
    Registers,
}

impl Part {
    fn of(self, block: &Block) -> &Image {
        match self {
            Self::Memory => &block.memory,
            Self::Registers => &block.registers,
        }
    }

    /// Every element, and where in this image it starts.
    fn elements(self, block: &Block, arch: Arch) -> Vec<(block::Element, Option<usize>)> {
        let d = block.descriptor();
        let mut elements: Vec<_> = d.elements(arch).map(|each| (each, None)).collect();
        elements.sort_by_key(|(each, _)| (each.row, each.block, each.column));
        let mut in_memory = (0..).step_by(d.element.bytes() as usize);
        for (element, start) in &mut elements {
            *start = match self {
                Self::Memory => element.address.and_then(|_| in_memory.next()),
                Self::Registers => Some(element.register_byte),
            };
        }
        elements
    }

    /// The image, with each element where it lies in the registers.
    pub fn as_registers(self, block: &Block, arch: Arch) -> Image {
        let Self::Memory = self else { return block.registers.clone() };
        let mut bytes = vec![None; block.registers.bytes.len()];
        for (element, start) in self.elements(block, arch) {
            let place = bytes.iter_mut().skip(element.register_byte);
            for (byte, at) in place.zip(0..block.message.element.bytes() as usize) {
                *byte = start.and_then(|start| block.memory.get(start + at));
            }
        }
        let values: Vec<_> = bytes.iter().map(|byte| byte.unwrap_or(0)).collect();
        Image::new(&values, |at| bytes[at].is_some())
    }

    fn differs(self, pair: [&Block; 2]) -> bool {
        let [a, b] = pair.map(|block| self.of(block));
        a.bytes != b.bytes
            && (a.bytes.len() != b.bytes.len() || differing_bytes([a, b]).next().is_some())
    }

    fn explain(self, pair: [&Block; 2], arch: Arch) -> Option<Difference> {
        let (images, what) = (pair.map(|block| self.of(block)), <&str>::from(self));
        if images[0].bytes.len() != images[1].bytes.len() {
            return unequal(&format!("bytes of {what}"), images.map(|image| image.bytes.len()));
        }
        let first = differing_bytes(images).next()?;
        let (d, elements) = (pair[0].descriptor(), self.elements(pair[0], arch));
        let size = d.element.bytes() as usize;
        let start = first - first % size;
        let element = elements.iter().find(|each| each.1 == Some(start)).map(|each| each.0);
        let register_byte = match self {
            Self::Memory => element.map(|element| element.register_byte + first % size),
            Self::Registers => Some(first),
        };
        let cell = |(element, start): &(block::Element, Option<usize>)| Cell {
            values: images.map(|image| {
                let bytes = (0..size).rev().map(|byte| image.get((*start)? + byte));
                bytes.into_iter().try_fold(0, |value, byte| Some(value << 8 | u64::from(byte?)))
            }),
            is_outside: element.address.is_none(),
        };
        let grid = Grid {
            cells: elements.iter().map(cell).collect(),
            columns: (d.block_width * d.array_len) as usize,
            block_width: d.block_width as usize,
            per_dword: d.element.per_dword() as usize,
            vnni: d.vnni,
        };
        Some(Difference {
            element: element.map(|block::Element { block, row, column, .. }| {
                let at = [d.x + i64::from(block * d.block_width + column), d.y + i64::from(row)];
                Element { block, row, column, on_surface: Some(at) }
            }),
            register_byte,
            lane: register_byte.map(|at| block::Layout::of(&d).lane(at, COLUMNS)),
            bytes: Some(differing_bytes(images).count()),
            pattern: grid.pattern(),
            ..Difference::of(what, images.map(|image| hex(&image.bytes, start, size)))
        })
    }
}

/// The little-endian number of `size` bytes at `start`.
fn hex(bytes: &[u8], start: usize, size: usize) -> String {
    let bytes = bytes.iter().skip(start).take(size).rev();
    bytes.fold("0x".into(), |text, byte| format!("{text}{byte:02x}"))
}

fn products(pair: [&Dpas; 2]) -> Option<Difference> {
    let operand = |name: &str, of: fn(&Dpas) -> &[u8]| {
        let [a, b] = pair.map(of);
        unequal(&format!("bytes of operand {name}"), [a.len(), b.len()]).or_else(|| {
            let first = a.iter().zip(b).position(|(a, b)| a != b)?;
            Some(Difference {
                register_byte: Some(first),
                lane: Some(first / 4 % COLUMNS),
                ..Difference::of(&format!("operand {name}"), [a, b].map(|of| hex(of, first, 1)))
            })
        })
    };
    unequal("form", pair.map(|dpas| dpas.form.to_string()))
        .or_else(|| unequal("keeps_denormals", pair.map(|dpas| dpas.form.keeps_denormals)))
        .or_else(|| operand("A", |dpas| &dpas.a))
        .or_else(|| operand("B", |dpas| &dpas.b))
        .or_else(|| operand("C", |dpas| &dpas.c))
        .or_else(|| unequal("bytes of D", pair.map(|dpas| dpas.d.len())))
        .or_else(|| results(pair))
}

fn results(pair: [&Dpas; 2]) -> Option<Difference> {
    let ([a, b], size) = (pair, pair[0].form.d.bytes());
    let is_close = |index| {
        a.result(index).zip(b.result(index)).is_some_and(|(x, y)| {
            x.is_nan() && y.is_nan()
                || a.tolerance(index).is_some_and(|bound| (x - y).abs() <= bound)
        })
    };
    let mut differing = (0..a.d.len()).filter(|&at| a.d[at] != b.d[at] && !is_close(at / size));
    let first = differing.next()?;
    let index = first / size;
    let value = |dpas: &Dpas| match (hex(&dpas.d, index * size, size), dpas.result(index)) {
        (bits, Some(value)) => format!("{bits} ({:?})", value as f32),
        (bits, None) => bits,
    };
    let (row, column) = ((index / COLUMNS) as u32, (index % COLUMNS) as u32);
    Some(Difference {
        element: Some(Element { block: 0, row, column, on_surface: None }),
        register_byte: Some(first),
        lane: Some(index % COLUMNS),
        bytes: Some(1 + differing.count()),
        bound: a.tolerance(index),
        ..Difference::of("D", pair.map(value))
    })
}
