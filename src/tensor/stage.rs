//! Stages a kernel's operands: in place where their plans allow, and otherwise as padded copies.

use std::fmt;

use serde::Serialize;
use zerocopy::IntoBytes;

use super::plan::{Matrices, Padding};
use super::view::Axis;
use super::{Cure, Error, Fault, Plan, Tensor, Tile, View, allocate, invalid};
use crate::block::{Operation, Rule};
use crate::data::Element;
use crate::host::SharedBytesMut;
use crate::runtime::{Argument, Pointer, Report};
use crate::{Arch, Severity};

/// What an operation did.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    /// Its kernel's report.
    #[serde(flatten)]
    pub report: Report,
    /// The operands that went through a padded copy.
    pub copies: Vec<Placement>,
}

/// How an operation reaches one operand on one chip.
#[derive(Clone, Debug, Serialize)]
pub struct Placement {
    /// The operand's name.
    pub operand: String,
    /// What keeps the kernel from taking it as it stands.
    pub faults: Vec<Fault>,
    /// The cheapest changes that remove those faults.
    pub cures: Vec<Cure>,
    /// Whether the operation makes a padded copy. Otherwise its kernel applies the cures.
    pub copied: bool,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            self.operand,
            if self.copied { "is copied" } else { "is used in place" }
        )?;
        self.faults.first().map_or(Ok(()), |fault| write!(f, ": {}", fault.message))
    }
}

/// Whether a kernel reads or writes an operand. Loads may transpose, and stores may not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Load,
    Store,
}

/// The storage code of `opencl/tensor.h` for a tensor of `element`.
pub(super) fn encode_storage(element: Element) -> i32 {
    match element {
        Element::F16 => 1,
        Element::Bf16 => 2,
        _ => 0,
    }
}

/// One operand, as a kernel will see it.
pub(super) struct Stage {
    pub placement: Placement,
    /// Where the kernel finds it.
    pub matrices: Matrices,
    /// The operand: the axes of its batch, then those that are folded into `shape`.
    view: View,
    shape: [usize; 2],
    access: Access,
}

impl Stage {
    /// Plans the axes of `view` after the first `batch` as a matrix of `shape`, which may have a
    /// ragged last row.
    pub fn new(
        operand: &str,
        view: View,
        batch: usize,
        shape: [usize; 2],
        access: Access,
        arch: Arch,
    ) -> Result<Self, Error> {
        if access == Access::Store && !view.is_distinct() {
            return invalid(format!(
                "the elements of {operand} may overlap, so it cannot be written"
            ));
        }
        let padded = Matrices::padded(view.element, &view.axes[..batch], shape);
        let tile = Tile {
            op: if access == Access::Store { Operation::Store } else { Operation::Load },
            ..Tile::default()
        };
        let placement = Placement {
            operand: operand.into(),
            faults: Vec::new(),
            cures: Vec::new(),
            copied: false,
        };
        let folded = view.reshape(&[&view.shape()[..batch], &shape].concat());
        let mut stage = Self { placement, matrices: padded, view, shape, access };
        let Some(folded) = folded else {
            let [rows, columns] = shape;
            return stage.force_copy(
                format!("no strides make its indices a matrix of {rows}x{columns}"),
                arch,
            );
        };

        // Our kernels round a base down to 64 bytes on every chip, so Xe3p's looser rules do not apply.
        let rules_arch = if arch.is_xe3p() { Arch::Ptl } else { arch };
        let plan = folded.plan_with(tile, rules_arch, Padding::Inaccessible)?;
        let (in_place, Plan { mut faults, mut cures, .. }) = (plan.in_place(), plan);
        // Our kernels transpose every type as dwords.
        faults.retain(|fault| fault.rule != Some(Rule::TransposeElement));
        cures.retain(|cure| *cure != Cure::TransposeDwords);
        stage.matrices = Matrices::of(&folded);
        stage.placement = Placement { faults, cures, ..stage.placement };
        if in_place { Ok(stage) } else { stage.into_copy(arch) }
    }

    /// Stages it as a copy, for a `reason` that no padding would remove.
    pub fn force_copy(self, reason: impl Into<String>, arch: Arch) -> Result<Self, Error> {
        let mut stage = self.into_copy(arch)?;
        stage.placement.faults.insert(0, Fault::new(reason));
        stage.placement.cures = vec![Cure::copy(&stage.matrices)];
        Ok(stage)
    }

    fn into_copy(mut self, arch: Arch) -> Result<Self, Error> {
        let batch = &self.view.axes[..self.matrices.batch.rank()];
        self.matrices = Matrices::padded(self.view.element, batch, self.shape);
        let one = self.matrices.batch.with_axes([self.matrices.rows, self.matrices.columns]);
        if let Some(fault) = one.plan(Tile::default(), arch)?.faults.first() {
            return invalid(format!(
                "a matrix of {} is larger than any surface: {}",
                self.placement.operand, fault.message
            ));
        }
        self.placement.copied = true;
        Ok(self)
    }

    /// Makes this output a copy if the kernel would otherwise write what it has yet to read.
    /// An input that is `aligned` is read only where it is about to be written.
    pub fn separate_from(
        self,
        output: &Tensor<'_>,
        input: &Tensor<'_>,
        aligned: bool,
        arch: Arch,
    ) -> Result<Self, Error> {
        if self.placement.copied || !output.overlaps(input) || aligned && output.coincides(input) {
            return Ok(self);
        }
        self.force_copy("it shares memory with an input", arch)
    }

    /// Where the copy holds each of the operand's elements.
    fn get_copy_view(&self) -> View {
        let Matrices { batch, rows, .. } = &self.matrices;
        let (mut axes, mut inner) = (self.view.axes.clone(), 1);
        for axis in axes[batch.rank()..].iter_mut().rev() {
            let (whole_rows, columns) = (inner / self.shape[1], inner % self.shape[1]);
            axis.stride = whole_rows as isize * rows.stride + columns as isize;
            inner *= axis.extent;
        }
        batch.with_axes(batch.axes.iter().chain(&axes[batch.rank()..]).copied())
    }

    fn count_copy_bytes(&self) -> usize {
        let Matrices { batch, rows, columns, .. } = &self.matrices;
        let axes: Vec<Axis> = [&batch.axes[..], &[*rows, *columns]].concat();
        if self.placement.copied { batch.with_axes(axes).bytes().end } else { 0 }
    }
}

/// Copies inputs in, calls `launch`, and copies the output back.
///
/// `operands` has each stage with its memory, and `slots` has the operand for each of the kernel's
/// pointers. `launch` gets those pointers, and then the `starts` table of `opencl/tensor.h`.
/// The copies of all inputs share one buffer.
pub(super) fn run<E: From<Error>>(
    operands: &[(Stage, Tensor<'_>)],
    slots: &[Option<usize>],
    launch: impl FnOnce(&[Argument<'_>]) -> Result<Report, E>,
) -> Result<Run, E> {
    let entry_bytes = slots.len() * size_of::<u64>();
    let count_bytes = |access| {
        let stages = operands.iter().filter(|(stage, _)| stage.access == access);
        stages.map(|(stage, _)| stage.count_copy_bytes()).sum()
    };
    let table_bytes = operands[0].0.matrices.batch.count() * entry_bytes;
    let [mut starts, mut copies @ ..] =
        allocate([table_bytes, count_bytes(Access::Load), count_bytes(Access::Store)])?;
    let mut copy_buffers = copies.each_mut().map(|bytes| (SharedBytesMut::from(&mut bytes[..]), 0));

    // Each operand's buffer, and the byte offset of its copy in that buffer.
    let (mut locations, mut output) = (Vec::new(), None);
    for (stage, tensor) in operands {
        if !stage.placement.copied {
            locations.push((tensor.memory, 0));
            continue;
        }
        let (buffer, used_bytes) = &mut copy_buffers[stage.access as usize];
        locations.push((*buffer, *used_bytes as u64));
        let view =
            View { offset: *used_bytes / stage.view.element.size(), ..stage.get_copy_view() };
        *used_bytes += stage.count_copy_bytes();
        let (original, copy) = (tensor.viewed(stage.view.clone()), Tensor::shared(view, *buffer)?);
        match stage.access {
            Access::Load => copy.copy_from(&original)?,
            Access::Store => output = Some((original, copy)),
        }
    }

    let mut arguments = vec![Argument::Null; slots.len()];
    for (slot, index) in slots.iter().enumerate() {
        let Some(index) = *index else { continue };
        let (buffer, offset) = locations[index];
        arguments[slot] = Argument::Buffer(Pointer { buffer, offset: 0 });
        for (entry, start) in
            starts.chunks_mut(entry_bytes).zip(operands[index].0.matrices.starts())
        {
            entry[8 * slot..][..8].copy_from_slice((offset + start).as_bytes());
        }
    }
    arguments.push(Argument::buffer(&mut starts[..]));
    let mut report = launch(&arguments)?;
    // The operation is planned anew for each chip, so it is portable even where a message is not.
    for findings in [&mut report.findings, &mut report.suppressed] {
        findings
            .retain(|finding| finding.severity == Severity::Error || finding.descriptor.is_none());
    }
    if let Some((original, copy)) = output {
        original.copy_from(&copy)?;
    }
    let placements = operands.iter().map(|(stage, _)| &stage.placement);
    Ok(Run { report, copies: placements.filter(|placement| placement.copied).cloned().collect() })
}
