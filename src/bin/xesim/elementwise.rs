//! `xesim elementwise`.

use serde_json::json;
use xesim::data::{Array, ArrayFile, Element, parse_type};
use xesim::tensor::{self, Elementwise, MAX_BYTES, Run, Tensor, View};

use crate::job::{self, Given, Job, List, Summary, Wording};
use crate::sizes::{Named, Sizes, order_by_name};
use crate::verdict::CommandResult;

/// Run an elementwise formula on tensors, and compare the result with the host's.
#[derive(clap::Args)]
#[command(after_help = "Operators: + - * / < <= > >= == !=
Functions: abs relu sqrt rsqrt exp log tanh sigmoid erf floor ceil min max select

Formulas:
  'exp(a - b) / (c * c + 1) + a * b'    'select(a > 0.5, b, c)'    '1.5'
  'D[c,w,h] = max(3 * C[w,h,c], A[w,h,c] + 2 * B[w,h,c])'")]
pub struct Args {
    /// An expression of tensors, scalars and numbers. A tensor's first mode is its fastest.
    #[arg(allow_hyphen_values = true)]
    formula: Elementwise,
    /// The extent of each of the output's modes, in its order or as c=5,w=6 [default: from the files].
    #[arg(long, value_name = "[MODE=]N,...", required_unless_present = "input")]
    sizes: Option<Sizes>,
    /// f16, bf16, f32, f64 or i32 [default: that of the files, or f32].
    #[arg(long = "type", value_name = "TYPE")]
    #[arg(value_parser = |name: &str| parse_type(name, Elementwise::TYPES))]
    element: Option<Element>,
    /// Make a name in the formula a scalar with this value. May be repeated.
    #[arg(long, value_name = "NAME=X", value_delimiter = ',')]
    scalar: Vec<Named<f64>>,
    /// An input's data, as .npy, .npz, .safetensors or .bin. May be repeated [default: seeded].
    #[arg(long, value_name = "NAME=FILE")]
    input: Vec<Named<ArrayFile>>,
    /// A tensor's first strides, in elements. The rest follow densely. May be repeated.
    #[arg(long, value_name = "NAME=N,...")]
    strides: Vec<Named<List<isize>>>,
    /// Save the output.
    #[arg(long, value_name = "FILE")]
    out: Option<ArrayFile>,
    #[command(flatten)]
    job: Job,
}

pub fn main(args: Args) -> CommandResult {
    let Args { mut formula, sizes, element, scalar, input, strides, out, job } = args;
    for Named(name, value) in scalar {
        formula = formula.with_scalar(&name, value)?;
    }
    job.simulation.options().prepare_host();
    let names = formula.inputs();
    let given =
        order_by_name(input, &names)?.into_iter().map(|file| file.map(Given::read).transpose());
    let mut given = given.collect::<Result<Vec<_>, _>>()?;
    let sizes = match sizes {
        Some(sizes) => sizes.resolve(formula.modes().unwrap_or_default())?,
        None => {
            let shapes: Option<Vec<_>> =
                given.iter().map(|data| Some(data.as_ref()?.header()?.1)).collect();
            formula
                .output_shape(&shapes.ok_or("give --sizes, or an array file for every input")?)?
        }
    };
    let file_type = given.iter().flatten().find_map(Given::header).map(|(element, _)| element);
    let element = element.or(file_type).unwrap_or(Element::F32);
    job.check_paths(given.iter().flatten(), out.as_ref())?;

    let strides = order_by_name(strides, &[&names[..], &[formula.output()]].concat())?;
    let shapes = formula.input_shapes(&sizes)?.into_iter().chain([sizes.clone()]);
    let views = shapes.zip(strides).map(|(shape, strides)| {
        View::column_major(element, &shape, &strides.map_or(Vec::new(), |list| list.0))
    });
    let views = views.collect::<Result<Vec<_>, _>>()?;
    let bytes = views.iter().map(|view| view.bytes().end as u64).sum();
    if bytes > MAX_BYTES {
        return Err(tensor::Error::Memory(bytes).into());
    }
    let wording = Wording {
        title: format!("{formula} on {element} {sizes:?}"),
        remedy: "",
        work: (views[names.len()].count() as f64 / 1e6, "M elements"),
    };
    // Each chip gets new arrays, so that none passes on another's output.
    job.run(&wording, |arch| {
        let arrays = views.iter().zip(0..).map(|(view, index)| {
            let count = view.bytes().end / element.size();
            let seed = job.seed.wrapping_mul(4).wrapping_add(index);
            Array::random(element, &[count as u64], seed)
        });
        let mut arrays = arrays.collect::<Result<Vec<_>, _>>()?;
        let tensors = (views.iter().zip(&mut arrays))
            .map(|(view, array)| Tensor::new(view.clone(), array.bytes_mut()));
        let tensors = tensors.collect::<Result<Vec<_>, _>>()?;
        let (inputs, output) = (&tensors[..names.len()], &tensors[names.len()]);
        for ((name, tensor), data) in names.iter().zip(inputs).zip(&mut given) {
            data.as_mut().map_or(Ok(()), |data| data.copy_into(name, tensor))?;
        }

        let Run { report, copies } = formula.run(arch, inputs, output, &job.simulation)?;
        let comparison = formula.compare(inputs, output)?;
        out.as_ref().map_or(Ok(()), |file| job::save(file, output))?;
        let (formula, element) = (formula.to_string(), element.to_string());
        let problem =
            json!({ "elementwise": { "formula": formula, "type": element, "sizes": sizes } });
        Ok(Summary { report, problem, copies, comparison })
    })
}
