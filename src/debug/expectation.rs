//! Compares an array with its expected values after a launch, and finds the store behind a difference.

use serde_json::json;

use super::pattern::IndexSets;
use super::writers::Writers;
use super::{Expected, Tolerance};
use crate::host::SharedBytes;
use crate::machine::{self, Fault, Observer};
use crate::report::{Finding, Locate};
use crate::{ArrayLayout, GuestArray, Number};

pub struct ExpectationCheck<'a> {
    array: GuestArray,
    /// The buffer, and the offset of the array's first element in it.
    memory: (SharedBytes<'a>, usize),
    expected: Expected<'a>,
    writers: Writers,
}

/// One wrong element.
struct Mismatch {
    index: Vec<u64>,
    offset: u64,
    actual: Number,
    expected: Number,
}

/// What all wrong elements have in common.
struct Mismatches {
    first: Mismatch,
    index_sets: IndexSets,
    count: u64,
    unwritten_count: u64,
    nan_count: u64,
    zero_count: u64,
    /// Those that are the same multiple of their expected value as the first is.
    scaled_count: u64,
    max_absolute_error: f64,
    max_relative_error: f64,
}

impl Tolerance {
    /// A NaN equals a NaN, and an infinity only itself.
    fn accepts(self, actual: Number, expected: Number) -> bool {
        let (value, target) = (actual.to_f64(), expected.to_f64());
        let error = get_error(actual, expected);
        match value.is_finite() && target.is_finite() {
            true => error <= self.absolute + self.relative * target.abs(),
            false => value == target || value.is_nan() && target.is_nan(),
        }
    }
}

/// Integers above 2^53 are subtracted exactly.
fn get_error(actual: Number, expected: Number) -> f64 {
    match (actual, expected) {
        (Number::Integer(actual), Number::Integer(expected)) => actual.abs_diff(expected) as f64,
        _ => (actual.to_f64() - expected.to_f64()).abs(),
    }
}

impl Mismatch {
    fn get_ratio(&self) -> f64 {
        self.actual.to_f64() / self.expected.to_f64()
    }
}

impl<'a> ExpectationCheck<'a> {
    /// `array` must lie within `memory`, and `expected` have as many elements. `None` if the host has
    /// too little memory.
    pub fn new(
        array: GuestArray,
        memory: (SharedBytes<'a>, usize),
        expected: Expected<'a>,
    ) -> Option<Self> {
        Some(Self { writers: Writers::new(&array)?, array, memory, expected })
    }

    pub fn get_observer(&self) -> &dyn Observer {
        &self.writers
    }

    fn find_mismatches(&self) -> Option<Mismatches> {
        let ArrayLayout { value_type, shape, strides } = &self.array.layout;
        let Expected { bytes, value_type: expected_type, tolerance } = self.expected;
        let (mut index, mut found) = (vec![0; shape.len()], None::<Mismatches>);
        for expected in
            bytes.chunks_exact(expected_type.get_size()).map(|bytes| expected_type.read(bytes))
        {
            let offset =
                index.iter().zip(strides).map(|(position, stride)| position * stride).sum();
            let mut element = [0; 8];
            self.memory
                .0
                .read_into(self.memory.1 + offset as usize, &mut element[..value_type.get_size()]);
            let actual = value_type.read(&element);
            if !tolerance.accepts(actual, expected) {
                let create = || {
                    Mismatches::new(
                        Mismatch { index: index.clone(), offset, actual, expected },
                        shape,
                    )
                };
                found.get_or_insert_with(create).add(
                    &index,
                    actual,
                    expected,
                    self.writers.is_written(offset),
                );
            }
            for (position, &length) in index.iter_mut().zip(shape).rev() {
                *position = if *position + 1 == length { 0 } else { *position + 1 };
                if *position != 0 {
                    break;
                }
            }
        }
        found
    }

    /// The finding for the wrong elements, if there are any.
    pub fn find_finding(&self, locate: Locate) -> Option<Finding> {
        let mismatches = self.find_mismatches()?;
        let Mismatches { first: Mismatch { ref index, offset, actual, expected }, count, .. } =
            mismatches;
        let (name, total) = (&self.array.name, self.array.layout.count_elements());
        let verb = if count == 1 { "is" } else { "are" };
        let headline = format!(
            "{count} of the {total} elements of {name} {verb} wrong: element {index:?} is {actual}, not {expected}"
        );
        let (writer, pattern) =
            (self.writers.find_writer(offset), mismatches.index_sets.describe(count));
        let mut fault = Fault::error("wrong-value", headline).note(match writer {
            Some(_) => format!("this is the last store to element {index:?}"),
            None => format!("nothing in this launch wrote element {index:?}"),
        });
        fault.notes.push(format!(
            "the wrong elements are {pattern} of shape {:?}",
            self.array.layout.shape
        ));
        fault.notes.extend(mismatches.list_notes(self.expected.tolerance));
        let finding = match writer {
            Some(site) => Finding::new(machine::Finding { site, count: 1, fault }, locate),
            None => Finding::from_fault(fault, 1),
        };
        let values = json!({
            "element_count": total,
            "wrong_count": count,
            "unwritten_count": mismatches.unwritten_count,
            "pattern": pattern,
            "index": index,
            "actual": actual,
            "expected": expected,
            "is_written": writer.is_some(),
            "max_absolute_error": Number::Double(mismatches.max_absolute_error),
            "max_relative_error": Number::Double(mismatches.max_relative_error),
        });
        Some(Finding { subject: Some(name.clone()), values: Some(values), ..finding })
    }
}

impl Mismatches {
    fn new(first: Mismatch, shape: &[u64]) -> Self {
        let [count, unwritten_count, nan_count, zero_count, scaled_count] = [0; _];
        let (index_sets, max_absolute_error, max_relative_error) =
            (IndexSets::new(shape), 0.0, 0.0);
        Self {
            first,
            index_sets,
            count,
            unwritten_count,
            nan_count,
            zero_count,
            scaled_count,
            max_absolute_error,
            max_relative_error,
        }
    }

    fn add(&mut self, index: &[u64], actual: Number, expected: Number, is_written: bool) {
        /// The rounding error of a bf16, for both values.
        const RATIO_TOLERANCE: f64 = 1.0 / 128.0;
        let (value, target, error) =
            (actual.to_f64(), expected.to_f64(), get_error(actual, expected));
        self.index_sets.insert(index);
        self.count += 1;
        self.unwritten_count += u64::from(!is_written);
        self.nan_count += u64::from(value.is_nan());
        self.zero_count += u64::from(value == 0.0);
        let ratio = self.first.get_ratio();
        self.scaled_count +=
            u64::from((value / target - ratio).abs() < RATIO_TOLERANCE * (ratio - 1.0).abs());
        self.max_absolute_error = self.max_absolute_error.max(error);
        self.max_relative_error = self.max_relative_error.max(error / target.abs());
    }

    fn list_notes(
        &self,
        Tolerance { absolute, relative }: Tolerance,
    ) -> impl Iterator<Item = String> {
        const MIN_SCALED_COUNT: u64 = 8;
        let traits = [
            (self.unwritten_count, "never written"),
            (self.nan_count, "NaN"),
            (self.zero_count, "zero"),
        ];
        let traits = traits.into_iter().filter(|&(count, _)| count > 0 && self.count > 1);
        let traits = traits.map(|(count, adjective)| match count == self.count {
            true => format!("all of them are {adjective}"),
            false => {
                format!("{count} of them {} {adjective}", if count == 1 { "is" } else { "are" })
            }
        });
        let is_scaled = self.scaled_count == self.count
            && self.count >= MIN_SCALED_COUNT
            && self.zero_count == 0;
        let scaled = is_scaled.then(|| {
            format!("each is about {:.4} times its expected value", self.first.get_ratio())
        });
        let errors = (self.max_absolute_error > 0.0).then(|| {
            format!(
                "the largest errors are {:.2e} absolute and {:.2e} relative; atol is {absolute:?} and rtol is {relative:?}",
                self.max_absolute_error, self.max_relative_error
            )
        });
        traits.chain(scaled).chain(errors)
    }
}
