//! A launch's arguments, with the arrays that they point into.

use std::collections::BTreeMap;

use super::{Array, Element, Error, Position, Source, Spec, invalid};
use crate::machine::WrittenBytes;
use crate::runtime::{Argument, Image, Numeric, Pointer};
use crate::zebin::{Kernel, Parameter, ParameterKind};

/// The arguments of one launch. It owns their buffers, and shows them once the kernel has run.
#[derive(Debug)]
pub struct Inputs {
    specs: Vec<Spec>,
    arrays: BTreeMap<Position, Array>,
    /// For each pointer, the position of the one that made its array.
    owners: BTreeMap<Position, Position>,
}

impl Inputs {
    /// Reads and makes the buffers, once the arguments' count and number types suit `kernel`.
    pub fn load(kernel: &Kernel, specs: Vec<Spec>) -> Result<Self, Error> {
        kernel.check_argument_count(specs.len()).map_err(Error::Invalid)?;
        for (index, (spec, parameter)) in specs.iter().zip(&kernel.parameters).enumerate() {
            if let Spec::Value(element, _) = *spec
                && !suits(element, parameter)
            {
                return invalid(format!(
                    "argument {index} (`{parameter}`) is no {element}; use bytes: to pass its bits"
                ));
            }
        }

        let (mut arrays, mut owners) = (BTreeMap::new(), BTreeMap::new());
        for (position, spec) in
            specs.iter().enumerate().flat_map(|(index, spec)| leaves(index, spec))
        {
            let (Spec::Buffer(source, _) | Spec::Image(source, _)) = spec else { continue };
            let default_seed =
                position.argument as u64 + ((position.field.unwrap_or(0) as u64) << 32);
            let array = match source {
                Source::File(file) => file.read()?,
                Source::Zeros(element, shape) => Array::zeros(*element, shape)?,
                Source::Uninitialised(element, shape) => {
                    let mut array = Array::zeros(*element, shape)?;
                    WrittenBytes::fill_pattern(array.bytes_mut().into());
                    array
                }
                Source::Random(element, shape, seed) => {
                    Array::random(*element, shape, seed.unwrap_or(default_seed))?
                }
                Source::Full(element, shape, values) => {
                    let mut array = Array::blank(*element, shape)?;
                    for chunk in array.bytes_mut().chunks_mut(values.len().max(1)) {
                        chunk.copy_from_slice(&values[..chunk.len()]);
                    }
                    array
                }
                Source::Integers(integers) => integers.generate(default_seed)?,
                Source::Shared(other) => {
                    let Some(&owner) = owners.get(other) else {
                        return invalid(format!(
                            "argument {position} names @{other}, which is no earlier buffer"
                        ));
                    };
                    owners.insert(position, owner);
                    continue;
                }
            };
            arrays.insert(position, array);
            owners.insert(position, position);
        }
        Ok(Self { specs, arrays, owners })
    }

    /// The whole array that the pointer at `position` points into.
    pub fn array(&self, position: Position) -> Result<&Array, Error> {
        match self.owners.get(&position) {
            Some(owner) => Ok(&self.arrays[owner]),
            None if position.argument >= self.specs.len() => invalid(format!(
                "there is no argument {position}: they count from 0, and there are {}",
                self.specs.len()
            )),
            None => invalid(format!("argument {position} is not a buffer")),
        }
    }

    /// The arguments, for a launch that uses the arrays in place.
    pub fn arguments(&mut self) -> Vec<Argument<'_>> {
        let layouts = BTreeMap::from_iter(
            self.arrays
                .iter()
                .map(|(&owner, array)| (owner, (array.element(), array.shape().to_vec()))),
        );
        let starts: BTreeMap<_, _> = self
            .arrays
            .iter_mut()
            .map(|(&owner, array)| (owner, Pointer::to(array.bytes_mut())))
            .collect();
        let pointer = |position, offset| starts[&self.owners[&position]].at(offset);
        let argument = |(index, spec): (usize, &Spec)| match *spec {
            Spec::Buffer(_, offset) => {
                pointer(Position { argument: index, field: None }, offset).into()
            }
            Spec::Image(_, numeric) => {
                let owner = self.owners[&Position { argument: index, field: None }];
                let (element, shape) = layouts[&owner].clone();
                let numeric = numeric.unwrap_or(match element {
                    Element::I8 | Element::I16 | Element::I32 => Numeric::Sint,
                    Element::F16 | Element::F32 => Numeric::Float,
                    _ => Numeric::Uint,
                });
                Argument::Image(Image { buffer: starts[&owner].buffer, shape, numeric })
            }
            Spec::Sampler(sampler) => Argument::Sampler(sampler),
            Spec::Null => Argument::Null,
            Spec::Local(size) => Argument::Local(size),
            Spec::Value(..) | Spec::Struct(_) => {
                let (mut bytes, mut pointers, mut widest) = (Vec::new(), Vec::new(), 1);
                for (position, field) in leaves(index, spec) {
                    let (value, alignment) = match field {
                        Spec::Value(element, value) => (&value[..], element.component().size()),
                        _ => (&[0; 8][..], 8),
                    };
                    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
                    if let Spec::Buffer(_, offset) = *field {
                        pointers.push((bytes.len(), pointer(position, offset)));
                    }
                    bytes.extend(value);
                    widest = alignment.max(widest);
                }
                bytes.resize(bytes.len().next_multiple_of(widest), 0);
                Argument::Value { bytes, pointers }
            }
        };
        self.specs.iter().enumerate().map(argument).collect()
    }
}

/// A structure's fields, or any other argument itself.
fn leaves(argument: usize, spec: &Spec) -> Vec<(Position, &Spec)> {
    let at = |field| Position { argument, field };
    match spec {
        Spec::Struct(fields) => {
            fields.iter().enumerate().map(|(i, field)| (at(Some(i)), field)).collect()
        }
        _ => vec![(at(None), spec)],
    }
}

/// Whether a value is the kind of number that an OpenCL scalar or vector parameter declares.
fn suits(given: Element, parameter: &Parameter) -> bool {
    let scalar = parameter.type_name.trim_end_matches(|c: char| c.is_ascii_digit());
    let (ParameterKind::Value(_), Ok(declared)) = (&parameter.kind, scalar.parse::<Element>())
    else {
        return true;
    };
    match (given, declared) {
        (Element::Bf16, Element::F16) => false,
        // Kernels receive the narrow floats that OpenCL lacks as integers.
        (Element::Opaque, _) | (Element::F16 | Element::Bf16, Element::I16 | Element::U16) => true,
        (Element::F8E4M3 | Element::F8E5M2, Element::I8 | Element::U8) => true,
        _ => given.is_float() == declared.is_float(),
    }
}
