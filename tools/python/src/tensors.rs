//! Plans, contractions and elementwise operations, on arrays as strided views of their owners.

use numpy::PyReadwriteArray1;
use pyo3::prelude::*;
use xesim::tensor::{self, Contraction, Elementwise, Identifier, Operand, Run, Scalar, Tensor};
use xesim::tensor::{Tile, Type, View};
use xesim_c::FlatDescriptor;
use zerocopy::IntoBytes;

use crate::arguments::{parse_arch, to_value_error};
use crate::kernels::{Options, refusal};
use crate::memory::{Bytes, input, writable};
use crate::session::LaunchResult;

/// An array's owner; its element type; and its shape, strides and offset, in elements.
#[derive(FromPyObject)]
pub struct Strided<'py>(Bytes<'py>, String, Vec<usize>, Vec<isize>, usize);

impl Strided<'_> {
    fn view(&self) -> PyResult<View> {
        let Self(_, element, shape, strides, offset) = self;
        View::new(element.parse().map_err(to_value_error)?, shape, strides, *offset)
            .map_err(to_value_error)
    }

    /// The arithmetic that is asked for, or else the one that suits the elements.
    fn arithmetic(&self, name: Option<&str>) -> PyResult<Type> {
        let usual = Type::of(self.view()?.element());
        name.map_or(usual, |name| name.parse().ok()).ok_or_else(|| {
            let given = name.unwrap_or(&self.1);
            to_value_error(format!(
                "contractions take bf16, f16, tf32, int8, f32 and c32, not {given}"
            ))
        })
    }
}

/// What one chip makes of a view.
#[pyclass(frozen, module = "xesim._native")]
pub struct Plan(tensor::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(
        array: Strided,
        arch: &str,
        op: &str,
        tile: Option<[u32; 2]>,
        vnni: bool,
    ) -> PyResult<Self> {
        let op = op.parse().map_err(|_| to_value_error("op must be load, store or prefetch"))?;
        array
            .view()?
            .plan(Tile { op, shape: tile, vnni }, parse_arch(arch)?)
            .map(Self)
            .map_err(to_value_error)
    }

    /// Whether it is in place, its number of descriptors, and its faults and cures as text.
    fn verdict(&self) -> (bool, usize, Vec<String>, Vec<String>) {
        (self.0.in_place(), self.0.count(), to_strings(&self.0.faults), to_strings(&self.0.cures))
    }

    /// Writes the descriptors, whose bases count from the owner.
    fn write(&self, mut records: PyReadwriteArray1<u8>) -> PyResult<()> {
        let (records, _) =
            records.as_slice_mut()?.as_chunks_mut::<{ size_of::<FlatDescriptor>() }>();
        for (record, descriptor) in records.iter_mut().zip(self.0.descriptors()) {
            record.copy_from_slice(FlatDescriptor::from(descriptor).as_bytes());
        }
        Ok(())
    }
}

/// The shape of D, and its element type.
#[pyfunction]
pub fn contraction_output(
    identifier: &str,
    a: Strided,
    b: Strided,
    arithmetic: Option<&str>,
) -> PyResult<(Vec<usize>, String)> {
    let identifier: Identifier = identifier.parse().map_err(to_value_error)?;
    let element = a.arithmetic(arithmetic)?.output().to_string();
    let sizes =
        identifier.sizes(&[(Operand::A, a.2), (Operand::B, b.2)]).map_err(to_value_error)?;
    Ok((identifier.shape(Operand::D, &sizes).map_err(to_value_error)?, element))
}

#[pyfunction]
pub fn contract(
    py: Python,
    identifier: &str,
    operands: [Strided; 4],
    arithmetic: Option<&str>,
    scales: [(f64, f64); 2],
    arch: &str,
    options: &Options,
) -> PyResult<(LaunchResult, Vec<String>)> {
    let ([a, b, c, d], arch) = (&operands, parse_arch(arch)?);
    let [alpha, beta] = scales.map(|(re, im)| Scalar { re, im });
    let views = [a.view()?, b.view()?, c.view()?, d.view()?];
    let identifier = identifier.parse().map_err(to_value_error)?;
    let problem = Contraction::new(identifier, a.arithmetic(arithmetic)?, views);
    let problem =
        problem.and_then(|problem| problem.with_scales(alpha, beta)).map_err(to_value_error)?;
    let memory = [input(&a.0)?, input(&b.0)?, input(&c.0)?, writable(&d.0)?];
    outcome(options.run(py, |options| problem.run(arch, memory, options))?)
}

/// The formula with `scalars` substituted, and the names of its remaining inputs, in the order that
/// the other functions take them.
#[pyfunction]
pub fn elementwise_inputs(
    formula: &str,
    scalars: Vec<(String, f64)>,
) -> PyResult<(String, Vec<String>)> {
    let mut formula: Elementwise = formula.parse().map_err(to_value_error)?;
    for (name, value) in scalars {
        formula = formula.with_scalar(&name, value).map_err(to_value_error)?;
    }
    Ok((formula.to_string(), to_strings(&formula.inputs())))
}

#[pyfunction]
pub fn elementwise_output(formula: &str, shapes: Vec<Vec<usize>>) -> PyResult<Vec<usize>> {
    formula
        .parse::<Elementwise>()
        .map_err(to_value_error)?
        .output_shape(&shapes)
        .map_err(to_value_error)
}

#[pyfunction]
pub fn elementwise(
    py: Python,
    formula: &str,
    inputs: Vec<Strided>,
    output: Strided,
    arch: &str,
    options: &Options,
) -> PyResult<(LaunchResult, Vec<String>)> {
    let (formula, arch) =
        (formula.parse::<Elementwise>().map_err(to_value_error)?, parse_arch(arch)?);
    let inputs: Vec<_> = (inputs.iter())
        .map(|array| Tensor::shared(array.view()?, input(&array.0)?).map_err(to_value_error))
        .collect::<PyResult<_>>()?;
    let output = Tensor::shared(output.view()?, writable(&output.0)?).map_err(to_value_error)?;
    outcome(options.run(py, |options| formula.run(arch, &inputs, &output, options))?)
}

/// The report, and why each copy was made.
fn outcome(run: Result<Run, tensor::Error>) -> PyResult<(LaunchResult, Vec<String>)> {
    let sources = tensor::sources();
    let run = run.map_err(|error| match error {
        tensor::Error::Runtime(error) => refusal(error, &sources),
        error => to_value_error(error),
    })?;
    Ok((LaunchResult(run.report), to_strings(&run.copies)))
}

fn to_strings(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}
