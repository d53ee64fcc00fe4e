//! The options that compare a kernel's outputs with files, and the arrays of a launch.

use std::error::Error;
use std::path::PathBuf;

use xesim::ArrayLayout;
use xesim::data::{Array, ArrayFile, Element, Format, Inputs, Position};
use xesim::debug::{Expected, HostArray, Tolerance};
use xesim::{ValueType, zebin};

use crate::launch::parse_array_option;

#[derive(clap::Args)]
#[command(next_help_heading = "Expected values")]
pub struct Expectations {
    /// Fail unless argument I's buffer ends with the values of an .npy, .safetensors[:NAME] or .bin file.
    #[arg(long, value_name = "I=FILE", value_parser = parse_array_option)]
    expect: Vec<(Position, ArrayFile)>,
    /// The absolute difference that --expect allows.
    #[arg(long, value_name = "X", default_value_t = 0.0, requires = "expect", value_parser = parse_tolerance)]
    atol: f64,
    /// The difference that it allows besides, relative to the expected value.
    #[arg(long, value_name = "X", default_value_t = 0.0, requires = "expect", value_parser = parse_tolerance)]
    rtol: f64,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let tolerance =
        text.trim().parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
    tolerance.ok_or("expected a finite number that is not negative")
}

/// The values of one `--expect`.
pub struct ExpectedArray {
    position: Position,
    array: Array,
    is_raw: bool,
    tolerance: Tolerance,
}

impl Expectations {
    pub fn list_inputs(&self) -> impl Iterator<Item = PathBuf> {
        self.expect.iter().map(|(_, file)| file.path.clone())
    }

    pub fn read_arrays(&self) -> Result<Vec<ExpectedArray>, xesim::data::Error> {
        let tolerance = Tolerance { absolute: self.atol, relative: self.rtol };
        let arrays = self.expect.iter().map(|(position, file)| {
            Ok(ExpectedArray {
                position: *position,
                array: file.read()?,
                is_raw: file.format == Format::Raw,
                tolerance,
            })
        });
        arrays.collect()
    }
}

/// A complex number is a last axis of 2, and a type with no number format is its bytes.
fn get_layout(array: &Array) -> ArrayLayout {
    let (element, mut shape) = (array.element(), array.shape().to_vec());
    let value_type = match element {
        Element::C64 => ValueType::F32,
        Element::C128 => ValueType::F64,
        _ => element.to_string().parse().unwrap_or(ValueType::U8),
    };
    shape.extend(
        (element.size() > value_type.get_size())
            .then_some((element.size() / value_type.get_size()) as u64),
    );
    ArrayLayout::create_row_major(value_type, &shape)
}

/// Describes each buffer argument, and each buffer that has `expected` values.
pub fn list_arrays<'a>(
    kernel: &zebin::Kernel,
    inputs: &Inputs,
    expected: &'a [ExpectedArray],
) -> Result<Vec<HostArray<'a>>, Box<dyn Error>> {
    let describe = |position @ Position { argument, field }| {
        let array = inputs.array(position)?;
        let (host_address, layout) = (array.bytes().as_ptr().addr(), get_layout(array));
        Ok::<_, xesim::data::Error>(HostArray {
            argument,
            field,
            host_address,
            layout,
            expected: None,
        })
    };
    let mut arrays = Vec::new();
    for each in expected {
        let refuse = |cause| format!("cannot compare argument {}: {cause}", each.position);
        let array = describe(each.position).map_err(|error| format!("cannot compare: {error}"))?;
        arrays.push(each.attach_to(array).map_err(refuse)?);
    }
    let positions = (0..kernel.parameters.len()).map(|argument| Position { argument, field: None });
    arrays.extend(
        positions
            .filter(|&position| expected.iter().all(|each| each.position != position))
            .flat_map(describe),
    );
    Ok(arrays)
}

impl ExpectedArray {
    /// Bare bytes take the other side's type, and a flat array takes the other's shape.
    fn attach_to<'a>(&'a self, array: HostArray<'a>) -> Result<HostArray<'a>, String> {
        let (own, actual) = (get_layout(&self.array), &array.layout);
        let byte_count = actual.count_elements() * actual.value_type.get_size() as u64;
        let has_same_bytes = byte_count == self.array.bytes().len() as u64;
        let list_axes = |layout: &ArrayLayout| {
            Vec::from_iter(layout.shape.iter().copied().filter(|&length| length != 1))
        };
        let (axes, own_axes) = (list_axes(actual), list_axes(&own));
        let has_same_count = actual.count_elements() == own.count_elements();
        let (layout, value_type) = match actual.value_type {
            value_type if self.is_raw && has_same_bytes => (actual.clone(), value_type),
            ValueType::U8 if axes.len() <= 1 && has_same_bytes => (own.clone(), own.value_type),
            value_type
                if !self.is_raw
                    && has_same_count
                    && (axes == own_axes || axes.len().min(own_axes.len()) <= 1) =>
            {
                let shape = if axes.len() < own_axes.len() { &own.shape } else { &actual.shape };
                (ArrayLayout::create_row_major(value_type, shape), own.value_type)
            }
            value_type => {
                let (shape, own_type, own_shape) = (&actual.shape, own.value_type, &own.shape);
                return Err(format!(
                    "it is {value_type} {shape:?}, but the file has {own_type} {own_shape:?}"
                ));
            }
        };
        let expected =
            Expected { bytes: self.array.bytes(), value_type, tolerance: self.tolerance };
        Ok(HostArray { layout, expected: Some(expected), ..array })
    }
}
