//! The host side of `opencl/contract.cl`: any contraction as a batch of row-major products.

use zerocopy::{Immutable, IntoBytes};

use super::{Contraction, Index, Operand, Role};
use crate::Arch;
use crate::host::SharedBytesMut;
use crate::runtime::Argument;
use crate::tensor::kernels::{CONTRACT, Call};
use crate::tensor::stage::{self, Access, Stage, encode_storage};
use crate::tensor::{Error, Launcher, Placement, Run, Scalar, Type};

/// The columns of D that a work-group of `gemm.cl`'s tiles covers.
pub(in crate::tensor) const TILE_COLUMNS: usize = 128;
/// The bytes of a row of D that a work-group of fused multiply-adds covers.
const SQUARE_BYTES: usize = 64;

/// The kernel's `problem`.
#[derive(Default, Immutable, IntoBytes)]
#[repr(C)]
struct Problem {
    pitch: [i32; 4],
    transposed: [i32; 4],
    conjugated: [i32; 4],
    alpha: [u32; 2],
    beta: [u32; 2],
    m: i32,
    n: i32,
    k: i32,
    reads_c: i32,
    storage: i32,
    padding: [i32; 3],
}

/// A contraction as products of matrices: `left` (rows by depth) times `right` (depth by columns).
/// Each list has its slowest index first.
pub(super) struct Product {
    pub left: Operand,
    pub right: Operand,
    pub batch: Vec<Index>,
    pub rows: Vec<Index>,
    pub columns: Vec<Index>,
    pub depth: Vec<Index>,
}

impl Contraction {
    /// What each operand needs on `arch`, in the order of [`operands`](Self::operands).
    pub fn plan(&self, arch: Arch) -> Result<Vec<Placement>, Error> {
        let product = self.product();
        self.operands().map(|operand| Ok(self.stage(&product, operand, arch)?.placement)).collect()
    }

    /// Runs it on the memory of A, B, C and D, and writes only the elements of D.
    ///
    /// D may be C, or share memory with any input. With beta 0, C's memory may be empty.
    pub fn run<L: Launcher>(
        &self,
        arch: Arch,
        memory: [SharedBytesMut<'_>; 4],
        launcher: &L,
    ) -> Result<Run, L::Error> {
        let product = self.product();
        // As the identifier pairs them, so that only a true copy of D coincides with it.
        let tensor = |operand| {
            let view = self.along(operand, self.identifier.indices());
            Ok::<_, Error>(self.tensor(operand, memory)?.viewed(view))
        };
        let (d, mut output) = (tensor(Operand::D)?, self.stage(&product, Operand::D, arch)?);
        let mut operands = Vec::new();
        for operand in self.operands().filter(|&operand| operand != Operand::D) {
            let input = tensor(operand)?;
            output = output.separate_from(&d, &input, operand == Operand::C, arch)?;
            operands.push((self.stage(&product, operand, arch)?, input));
        }
        operands.push((output, d));

        let order = [product.left, product.right, Operand::C, Operand::D];
        let slots = order.map(|expected| self.operands().position(|operand| operand == expected));
        let [batch, m, n, k] = [&product.batch, &product.rows, &product.columns, &product.depth]
            .map(|indices| self.extent(indices));
        let mut problem = Problem {
            conjugated: order.map(|operand| self.identifier.is_conjugated(operand).into()),
            alpha: self.bits(self.alpha),
            beta: self.bits(self.beta),
            m: m as i32,
            n: n as i32,
            k: k as i32,
            reads_c: self.reads_c().into(),
            storage: encode_storage(self.output()),
            ..Problem::default()
        };
        for (slot, index) in slots.into_iter().enumerate() {
            if let Some(matrices) = index.map(|index| &operands[index].0.matrices) {
                problem.pitch[slot] = matrices.pitch_bytes() as i32;
                problem.transposed[slot] = matrices.transposed.into();
            }
        }

        let (suffix, group_columns) = match self.element {
            Type::F32 | Type::C32 => ("", SQUARE_BYTES / self.element.output().size()),
            _ => match (problem.transposed, problem.storage) {
                ([0, 0, 0, _], 0) => ("", TILE_COLUMNS),
                ([0, _, 0, _], 0) => ("_tb", TILE_COLUMNS),
                _ => ("_general", TILE_COLUMNS),
            },
        };
        let name = format!("contract_{}{suffix}", self.element);
        let call = Call { binaries: &CONTRACT, name: &name, shape: [batch, m, n], group_columns };
        stage::run(&operands, &slots, |pointers| {
            call.launch(arch, &[pointers, &[Argument::value(problem)]].concat(), launcher)
        })
    }

    /// The columns are the free indices among which D is fastest, because stores do not transpose.
    pub(super) fn product(&self) -> Product {
        let speed = |operand, index: &Index| self.along(operand, &[*index]).axes[0].slowest_first();
        let sorted = |role, operand| {
            let mut indices = self.indices(role);
            indices.sort_by_key(|index| speed(operand, index));
            indices
        };
        let [a, b] = [Role::FreeA, Role::FreeB].map(|role| sorted(role, Operand::D));
        let fastest = |indices: &[Index]| indices.last().map(|index| speed(Operand::D, index));
        let (left, right, rows, columns) = match fastest(&a) >= fastest(&b) {
            true => (Operand::B, Operand::A, b, a),
            false => (Operand::A, Operand::B, a, b),
        };
        Product {
            left,
            right,
            batch: self.indices(Role::Batch),
            rows,
            columns,
            depth: sorted(Role::Bound, left),
        }
    }

    fn stage(&self, product: &Product, operand: Operand, arch: Arch) -> Result<Stage, Error> {
        let Product { left, right, batch, rows, columns, depth } = product;
        let sides = match operand {
            _ if operand == *left => [rows, depth],
            _ if operand == *right => [depth, columns],
            _ => [rows, columns],
        };
        let indices = [&batch[..], sides[0], sides[1]].concat();
        let mut view = self.along(operand, &indices);
        // An index that runs backwards through all its tensors may as well run forwards.
        for (axis, index) in indices.iter().enumerate() {
            if self.operands().all(|each| {
                index.axes[each as usize].is_none()
                    || self.along(each, &[*index]).axes[0].stride < 0
            }) {
                view.reverse(axis);
            }
        }
        let access = if operand == Operand::D { Access::Store } else { Access::Load };
        Stage::new(
            &operand.to_string(),
            view,
            batch.len(),
            sides.map(|side| self.extent(side)),
            access,
            arch,
        )
    }

    /// The product of the sizes of some indices that share a role.
    fn extent(&self, indices: &[Index]) -> usize {
        indices.first().map_or(1, |index| self.size(index.role))
    }

    fn bits(&self, Scalar { re, im }: Scalar) -> [u32; 2] {
        [re, im].map(|part| match self.element {
            Type::Int8 => (part as i32).cast_unsigned(),
            _ => (part as f32).to_bits(),
        })
    }
}
