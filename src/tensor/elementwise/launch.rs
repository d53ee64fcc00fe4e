//! The host side of `opencl/elementwise.cl`: tensors of any rank as a batch of matrices.

use zerocopy::{Immutable, IntoBytes};

use super::program::Program;
use super::{BoundFormula, Elementwise};
use crate::Arch;
use crate::data::Element;
use crate::runtime::Argument;
use crate::tensor::kernels::{Call, ELEMENTWISE};
use crate::tensor::plan::MIN_WIDTH_BYTES;
use crate::tensor::stage::{self, Access, Stage, encode_storage};
use crate::tensor::{Error, Gemm, Launcher, Run, Tensor, View};

/// The columns that a work-group covers.
const GROUP_COLUMNS: usize = 256;
/// The values in one of a work-group's temporary slots.
const SLOT_ELEMENTS: usize = 128 * 16;
/// The local memory that a work-group may use on every chip.
const MAX_LOCAL_BYTES: usize = 128 << 10;
/// The kernel's input pointers. Inputs that need the last are copied into one shared buffer.
const POINTER_COUNT: usize = 16;
/// The most columns of the matrix that a flattened tensor is reshaped to.
const MAX_FLAT_COLUMNS: usize = 1024;

/// The kernel's `problem`.
#[derive(Immutable, IntoBytes)]
#[repr(C)]
struct Problem {
    rows: i32,
    columns: i32,
    output_pitch: i32,
    storage: i32,
    input_count: i32,
    instruction_count: i32,
}

impl Elementwise {
    /// Runs it on a tensor for each of its [inputs](Self::inputs), and writes only the elements of
    /// `output`, which may share memory with them. All have one of [`Self::TYPES`].
    pub fn run<L: Launcher>(
        &self,
        arch: Arch,
        inputs: &[Tensor<'_>],
        output: &Tensor<'_>,
        launcher: &L,
    ) -> Result<Run, L::Error> {
        let BoundFormula { nodes, operands: inputs } = self.bind(inputs, output)?;
        let (element, input_count) = (output.view.element, inputs.len());
        let tensors = [output].into_iter().chain(inputs.iter().map(|(_, tensor)| tensor));
        let mut views: Vec<_> = tensors.map(|tensor| tensor.view.clone()).collect();
        let (batch_rank, shape @ [rows, columns]) = arrange_axes(&mut views);
        let create_stage =
            |name: &str, view, access| Stage::new(name, view, batch_rank, shape, access, arch);

        let mut output_stage = create_stage(&self.output.name, views.remove(0), Access::Store)?;
        let mut operands = Vec::new();
        for ((name, tensor), view) in inputs.into_iter().zip(views) {
            output_stage = output_stage.separate_from(output, &tensor, true, arch)?;
            let mut stage = create_stage(&name, view, Access::Load)?;
            if input_count > POINTER_COUNT && operands.len() >= POINTER_COUNT - 1 {
                stage =
                    stage.force_copy(format!("the kernel has {POINTER_COUNT} pointers"), arch)?;
            }
            operands.push((stage, tensor));
        }
        let matrices = Vec::from_iter(operands.iter().map(|(stage, _)| &stage.matrices));
        let Program { instructions, slot_count } = Program::compile(&nodes, &matrices, element);
        let slot_bytes = SLOT_ELEMENTS * element.size().max(size_of::<f32>());
        let local_bytes = slot_count.saturating_sub(1) * slot_bytes;
        if local_bytes > MAX_LOCAL_BYTES {
            let limit = MAX_LOCAL_BYTES / slot_bytes + 1;
            let message = format!(
                "the formula needs {slot_count} temporaries at once, and the limit in {element} is {limit}"
            );
            return Err(Error::Invalid(message).into());
        }

        let problem = Problem {
            rows: rows as i32,
            columns: columns as i32,
            output_pitch: output_stage.matrices.pitch_bytes() as i32,
            storage: encode_storage(element),
            input_count: input_count as i32,
            instruction_count: instructions.len() as i32,
        };
        let call = Call {
            binaries: &ELEMENTWISE,
            name: match element {
                Element::F64 => "elementwise_f64",
                Element::I32 => "elementwise_i32",
                _ => "elementwise",
            },
            shape: [output_stage.matrices.batch.count(), rows, columns],
            group_columns: GROUP_COLUMNS,
        };
        operands.push((output_stage, output.clone()));
        let slots = Vec::from_iter((0..operands.len()).map(Some));
        let mut program = instructions.as_bytes().to_vec();
        stage::run(&operands, &slots, |pointers| {
            let (inputs, rest) = pointers.split_at(input_count);
            let mut arguments = inputs.to_vec();
            arguments.resize(POINTER_COUNT, Argument::Null);
            arguments.extend_from_slice(rest);
            arguments.push(Argument::buffer(&mut program[..]));
            arguments.push(Argument::Local(local_bytes.max(size_of::<f64>()) as u32));
            arguments.push(Argument::value(problem));
            call.launch(arch, &arguments, launcher)
        })
    }
}

/// Orders the axes of the output's view, which is first, and the inputs' alike. Returns how many
/// are the batch, and the shape of the matrix that the rest make.
///
/// The columns are the output's fastest axis. The rows are an axis that is contiguous in an input,
/// which is then loaded transposed. Where such matrices would not suit surfaces, all the elements
/// are flattened, and reshaped into rows.
fn arrange_axes(views: &mut [View]) -> (usize, [usize; 2]) {
    let min_columns = MIN_WIDTH_BYTES / views[0].element.size();
    View::simplify(views);
    if let Some(batch) = views[0].rank().checked_sub(2) {
        let contiguous = |view: &View| view.axes[..=batch].iter().position(|axis| axis.stride == 1);
        let rows = views[1..].iter().find_map(contiguous).unwrap_or(batch);
        let shape = [rows, batch + 1].map(|axis| views[0].axes[axis].extent);
        if shape[1] >= min_columns && shape.iter().all(|&extent| extent <= Gemm::MAX_SIZE) {
            views.iter_mut().for_each(|view| view.axes.swap(rows, batch));
            return (batch, shape);
        }
    }
    let count = views[0].count();
    let divisor = (min_columns..=MAX_FLAT_COLUMNS)
        .rev()
        .step_by(min_columns)
        .find(|&columns| count.is_multiple_of(columns));
    let columns =
        if count <= MAX_FLAT_COLUMNS { count } else { divisor.unwrap_or(MAX_FLAT_COLUMNS) };
    (0, [count.div_ceil(columns), columns])
}
