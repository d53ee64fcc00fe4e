//! `xesim contract`.

use std::error::Error;
use std::fmt::Write;

use serde_json::json;
use xesim::Arch;
use xesim::data::{ArrayFile, Element, Format};
use xesim::host::SharedBytesMut;
use xesim::parse_number;
use xesim::tensor::{Contraction, Identifier, Operand, Role, Run, Scalar, Tensor, Type};

use crate::job::{self, Given, Job, List, Summary, Wording};
use crate::sizes::Sizes;
use crate::verdict::{CommandResult, Verdict};
use crate::{console, plan};

/// Run a tensor contraction in einsum's or Tensile's notation, and compare the result with the host's.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// An einsum such as 'bik,bkj->bij', whose tensors have the last index fastest; or an identifier
    /// such as Contraction_l_Ailk_Bljk_Cijk_Dijk, whose tensors have the first fastest.
    identifier: Identifier,
    /// The size of each index, as i=5,j=6; or in order, D's and then the summed ones [default: from --a and --b].
    #[arg(long, value_name = "[INDEX=]N,...", required_unless_present_all = ["a", "b"])]
    sizes: Option<Sizes>,
    /// bf16, f16, tf32, int8, f32 or c32 (complex f32) [default: that of the files, or f32].
    #[arg(long = "type", value_name = "TYPE")]
    element: Option<Type>,
    /// The type of C and D, which for real floats may be f16 or bf16 [default: that of --c, or f32].
    #[arg(long, alias = "output-type", value_name = "TYPE")]
    out_type: Option<Element>,
    /// The scale of the product, such as 2 or 1.5-2i.
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true)]
    alpha: Scalar,
    /// The scale of C, which 0 leaves unread [default: 1 with --c, or else 0].
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    beta: Option<Scalar>,
    /// Run nothing, and say what each operand needs on each chip.
    #[arg(long)]
    plan: bool,
    /// A's data, as .npy, .npz, .safetensors or .bin [default: seeded].
    #[arg(long, value_name = "FILE")]
    a: Option<ArrayFile>,
    /// B's data.
    #[arg(long, value_name = "FILE")]
    b: Option<ArrayFile>,
    /// C's data.
    #[arg(long, value_name = "FILE")]
    c: Option<ArrayFile>,
    /// Save D.
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    out: Option<ArrayFile>,
    #[command(flatten)]
    strides: Strides,
    #[command(flatten)]
    job: Job,
}

#[derive(clap::Args)]
struct Strides {
    /// A's leading dimension: the stride of its second-fastest index, in elements.
    #[arg(long, value_name = "N", value_parser = parse_number::<usize>, conflicts_with = "a_strides")]
    lda: Option<usize>,
    /// B's leading dimension.
    #[arg(long, value_name = "N", value_parser = parse_number::<usize>, conflicts_with = "b_strides")]
    ldb: Option<usize>,
    /// C's leading dimension.
    #[arg(long, value_name = "N", value_parser = parse_number::<usize>, conflicts_with = "c_strides")]
    ldc: Option<usize>,
    /// D's leading dimension.
    #[arg(long, value_name = "N", value_parser = parse_number::<usize>, conflicts_with = "d_strides")]
    ldd: Option<usize>,
    /// The strides of A's fastest indices, in elements. The rest are dense.
    #[arg(long, value_name = "N,...", allow_hyphen_values = true)]
    a_strides: Option<List<isize>>,
    /// The same for B.
    #[arg(long, value_name = "N,...", allow_hyphen_values = true)]
    b_strides: Option<List<isize>>,
    /// The same for C.
    #[arg(long, value_name = "N,...", allow_hyphen_values = true)]
    c_strides: Option<List<isize>>,
    /// The same for D.
    #[arg(long, value_name = "N,...", allow_hyphen_values = true)]
    d_strides: Option<List<isize>>,
}

pub fn main(args: Args) -> CommandResult {
    args.job.simulation.options().prepare_host();
    let mut given = Vec::new();
    for (operand, file) in Operand::ALL.into_iter().zip([&args.a, &args.b, &args.c]) {
        given.extend(file.clone().map(Given::read).transpose()?.map(|data| (operand, data)));
    }
    let (contraction, Args { job, out, .. }) = (args.contraction(&given)?, &args);
    if args.plan {
        return print_plan(&contraction, job);
    }
    job.check_paths(given.iter().map(|(_, data)| data), out.as_ref())?;

    let wording =
        Wording { title: format_title(&contraction), remedy: "", work: work(&contraction) };
    job.run(&wording, |arch| {
        let mut buffers = contraction.seeded(job.seed)?;
        let memory = buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
        // Raw files are read with the first axis fastest, so an einsum's axes are reversed.
        let create_tensor = |operand, is_raw: bool| {
            let mut view = contraction.view(operand).clone();
            if is_raw && contraction.identifier().is_einsum() {
                let order = Vec::from_iter((0..view.rank()).rev());
                view = view.permute(&order)?;
            }
            Tensor::shared(view, memory[operand as usize])
        };
        for (operand, data) in &mut given {
            if contraction.operands().any(|read| read == *operand) {
                let tensor = create_tensor(*operand, data.header().is_none())?;
                data.copy_into(&operand.to_string(), &tensor)?;
            }
        }
        let Run { report, copies } = contraction.run(arch, memory, &job.simulation)?;
        let comparison = contraction.compare(memory)?;
        if let Some(file) = out {
            job::save(file, &create_tensor(Operand::D, file.format == Format::Raw)?)?;
        }
        Ok(Summary { report, problem: json!({ "contraction": contraction }), copies, comparison })
    })
}

impl Args {
    fn contraction(&self, given: &[(Operand, Given)]) -> Result<Contraction, Box<dyn Error>> {
        let headers: Vec<_> =
            given.iter().filter_map(|(operand, data)| Some((*operand, data.header()?))).collect();
        let shapes: Vec<_> =
            headers.iter().map(|(operand, (_, shape))| (*operand, shape.clone())).collect();
        let sizes = match &self.sizes {
            Some(sizes) => {
                let indices = self.identifier.indices().iter().map(|index| index.name);
                sizes.resolve(&String::from_iter(indices))?
            }
            None => self.identifier.sizes(&shapes)?,
        };
        let complex =
            Operand::ALL.into_iter().any(|operand| self.identifier.is_conjugated(operand));
        let find_type =
            |operand| headers.iter().find(|header| header.0 == operand).map(|header| header.1.0);
        let c_type = find_type(Operand::C);
        let stored = find_type(Operand::A).or(find_type(Operand::B)).or(c_type).and_then(Type::of);
        let element =
            self.element.or(stored).unwrap_or(if complex { Type::C32 } else { Type::F32 });
        let beta = self.beta.unwrap_or(f64::from(self.c.is_some()).into());
        let mut contraction = Contraction::from_sizes(self.identifier.clone(), element, &sizes)?
            .with_scales(self.alpha, beta)?
            .with_output(self.out_type.or(c_type).unwrap_or(element.output()))?;

        let Strides { lda, ldb, ldc, ldd, a_strides, b_strides, c_strides, d_strides } =
            &self.strides;
        let layouts = [(lda, a_strides), (ldb, b_strides), (ldc, c_strides), (ldd, d_strides)];
        for (operand, layout) in Operand::ALL.into_iter().zip(layouts) {
            contraction = match layout {
                (Some(leading), _) => contraction.with_leading(operand, *leading)?,
                (_, Some(List(strides))) => contraction.with_strides(operand, strides)?,
                _ => contraction,
            };
        }
        Ok(contraction)
    }
}

fn format_title(contraction: &Contraction) -> String {
    let sized = contraction.identifier().indices().iter().zip(contraction.sizes());
    let sizes: String = sized.map(|(index, size)| format!(", {}={size}", index.name)).collect();
    let (element, output) = (contraction.element(), contraction.output());
    let rounding = if output == element.output() { String::new() } else { format!(" to {output}") };
    format!("{} in {element}{rounding}{sizes}", contraction.description())
}

/// Its operations, and their unit.
pub fn work(contraction: &Contraction) -> (f64, &'static str) {
    let terms = contraction.sizes().iter().map(|&size| size as f64).product::<f64>() / 1e9;
    match contraction.element() {
        Type::Int8 => (2.0 * terms, "GOP"),
        Type::C32 => (8.0 * terms, "GFLOP"),
        _ => (2.0 * terms, "GFLOP"),
    }
}

fn print_plan(contraction: &Contraction, job: &Job) -> CommandResult {
    let chips = job.arch.as_ref().map_or(Arch::ALL.into(), |list| list.archs.clone());
    let plans = chips.into_iter().map(|arch| Ok((arch, contraction.plan(arch)?)));
    let plans = plans.collect::<Result<Vec<_>, xesim::tensor::Error>>()?;
    let faulty =
        plans.iter().flat_map(|(_, operands)| operands).any(|operand| !operand.faults.is_empty());
    if job.simulation.json {
        let plans: Vec<_> = plans
            .iter()
            .map(|(arch, operands)| json!({ "arch": arch, "operands": operands }))
            .collect();
        console::json(&json!({ "contraction": contraction, "plans": plans }))?;
    } else {
        let mut text = format!("{}\n{}\n", contraction.identifier(), format_title(contraction));
        for role in [Role::FreeA, Role::FreeB, Role::Batch, Role::Bound] {
            let names: String = contraction.indices(role).iter().map(|index| index.name).collect();
            writeln!(text, "  {role}: [{names}], size {}", contraction.size(role))?;
        }
        for operand in contraction.operands() {
            writeln!(text, "  {operand}: {}", contraction.view(operand))?;
        }
        let sections = plans.iter().map(|(arch, operands)| {
            let lines = operands.iter().map(|each| {
                let way = if each.copied { "through a padded copy" } else { "in place" };
                format!(
                    "  {} runs {way}\n{}",
                    each.operand,
                    plan::format_verdict("    ", &each.faults, &each.cures)
                )
            });
            (*arch, lines.collect())
        });
        console::out(&(text + &plan::group_by_chip(sections)))?;
    }
    Ok(if faulty { Verdict::Faulty } else { Verdict::Clean })
}
