//! The rules and shape classes that a campaign has reached.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};
use strum::VariantArray;

use super::Case;
use super::case::breakable;
use crate::Arch;
use crate::block::{Descriptor, ElementSize, Operation, Rule};

#[derive(Clone, Copy, PartialEq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
enum Mode {
    Load,
    Vnni,
    Transposed,
    Store,
    Prefetch,
}

#[derive(Clone, Copy, PartialEq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
enum Form {
    /// One block whose sides are powers of two.
    Even,
    /// One block of any other size.
    Odd,
    /// Several blocks.
    Array,
}

/// Which edges of its surface a message crosses.
#[derive(Clone, Copy, PartialEq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
enum Place {
    Inside,
    Left,
    Right,
    Top,
    Bottom,
    /// Two edges or more.
    Corner,
    Outside,
}

/// A class of legal messages.
#[derive(Clone, Copy)]
struct Class(Mode, ElementSize, Form, Place);

const CLASSES: usize =
    Mode::VARIANTS.len() * ElementSize::ALL.len() * Form::VARIANTS.len() * Place::VARIANTS.len();

impl Class {
    fn of(d: &Descriptor) -> Self {
        let mode = match d.op {
            Operation::Store => Mode::Store,
            Operation::Prefetch => Mode::Prefetch,
            Operation::Load if d.vnni => Mode::Vnni,
            Operation::Load if d.transpose => Mode::Transposed,
            Operation::Load => Mode::Load,
        };
        let form = match d.array_len {
            2.. => Form::Array,
            _ if (d.block_width * d.block_height).is_power_of_two() => Form::Even,
            _ => Form::Odd,
        };
        let right = (d.x + i64::from(d.block_width * d.array_len)) * i64::from(d.element.bytes());
        let bottom = d.y + i64::from(d.block_height);
        let place = match [d.x < 0, right > d.width_bytes, d.y < 0, bottom > d.height] {
            _ if d.footprint().is_none() => Place::Outside,
            [false, false, false, false] => Place::Inside,
            [true, false, false, false] => Place::Left,
            [false, true, false, false] => Place::Right,
            [false, false, true, false] => Place::Top,
            [false, false, false, true] => Place::Bottom,
            _ => Place::Corner,
        };
        Self(mode, d.element, form, place)
    }

    /// Those that the rules allow, which are the same on every chip.
    fn all() -> impl Iterator<Item = Self> {
        let kinds = Mode::VARIANTS.iter().flat_map(|&mode| ElementSize::ALL.map(|e| (mode, e)));
        let shapes = kinds.flat_map(|(m, e)| Form::VARIANTS.iter().map(move |&form| (m, e, form)));
        let possible = shapes.filter(|&(mode, element, form)| {
            let example = Descriptor {
                op: if mode == Mode::Store { Operation::Store } else { Operation::Load },
                element,
                vnni: mode == Mode::Vnni,
                transpose: mode == Mode::Transposed,
                block_width: 4,
                block_height: 8,
                array_len: if form == Form::Array { 2 } else { 1 },
                ..Descriptor::default()
            };
            example.is_possible(Arch::Bmg)
        });
        possible.flat_map(|(m, e, f)| Place::VARIANTS.iter().map(move |&p| Self(m, e, f, p)))
    }

    fn index(self) -> usize {
        let kind = self.0 as usize * ElementSize::ALL.len() + self.1 as usize;
        (kind * Form::VARIANTS.len() + self.2 as usize) * Place::VARIANTS.len() + self.3 as usize
    }

    fn shape(self) -> String {
        format!("{} {} {}", self.0, self.1, self.2)
    }
}

/// How many cases broke each rule, and how many legal ones fell in each shape class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    arch: Option<Arch>,
    rules: Vec<u64>,
    classes: Vec<u64>,
}

impl Coverage {
    pub(super) fn new(arch: Option<Arch>) -> Self {
        Self { arch, rules: vec![0; Rule::ALL.len()], classes: vec![0; CLASSES] }
    }

    pub(super) fn count(&mut self, case: &Case) {
        let faults = case.drawn.faults(case.arch, Some(case.allocation.clone()));
        faults.broken().iter().for_each(|rule| self.rules[rule as usize] += 1);
        if case.is_sound() {
            self.classes[Class::of(&case.drawn).index()] += 1;
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        let counts = self.rules.iter_mut().chain(&mut self.classes);
        counts.zip(other.rules.iter().chain(&other.classes)).for_each(|(sum, more)| *sum += more);
    }

    /// Each rule that the campaign's chips have, with its count.
    pub fn rules(&self) -> impl Iterator<Item = (Rule, u64)> {
        let rules = self.arch.map_or(Rule::ALL, breakable);
        rules.iter().map(|&rule| (rule, self.rules[rule as usize]))
    }

    /// Each shape class, such as `vnni d8 odd left`, with its count.
    pub fn classes(&self) -> impl Iterator<Item = (String, u64)> {
        Class::all().map(|c| (format!("{} {}", c.shape(), c.3), self.classes[c.index()]))
    }
}

impl Serialize for Coverage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use std::collections::BTreeMap;
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("rules", &BTreeMap::from_iter(self.rules()))?;
        map.serialize_entry("classes", &BTreeMap::from_iter(self.classes()))?;
        map.end()
    }
}

/// Two tables of counts, and how many of their cells were reached.
impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rules: Vec<_> = self.rules().collect();
        for row in rules.chunks(3) {
            let cells: Vec<_> = row.iter().map(|(rule, n)| format!("{rule:22}{n:8}")).collect();
            writeln!(f, "{}", cells.join("    "))?;
        }
        write!(f, "\n{:20}", "")?;
        Place::VARIANTS.iter().try_for_each(|place| write!(f, " {place:>9}"))?;
        for class in Class::all() {
            if class.3 == Place::Inside {
                write!(f, "\n{:20}", class.shape())?;
            }
            write!(f, " {:9}", self.classes[class.index()])?;
        }
        let reached = |counts: Vec<u64>| {
            format!("{} of {}", counts.iter().filter(|&&count| count > 0).count(), counts.len())
        };
        let rules = reached(rules.iter().map(|rule| rule.1).collect());
        let classes = reached(self.classes().map(|class| class.1).collect());
        writeln!(f, "\n\nreached {rules} rules and {classes} shape classes")
    }
}
