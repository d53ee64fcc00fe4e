//! The plain product of `opencl/gemm.cl`: a contraction that is launched as it lies, with no plan.

use serde::Serialize;

use super::contraction::TILE_COLUMNS;
use super::kernels::{Call, GEMM};
use super::plan::Matrices;
use super::{Comparison, Contraction, Error, Launcher, Operand, Tensor, Type, View, invalid};
use crate::Arch;
use crate::host::SharedBytesMut;
use crate::runtime::{Argument, Pointer, Report};

/// The product C (`m` by `n`) = A (`m` by `k`) times B (`k` by `n`), of row-major matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Gemm {
    /// Rows of A and C.
    pub m: usize,
    /// Columns of B and C.
    pub n: usize,
    /// Columns of A, and rows of B.
    pub k: usize,
    /// The type of A and B: one of [`Type::DPAS`].
    #[serde(rename = "type")]
    pub element: Type,
    /// Whether B is stored `n` by `k`.
    pub transpose_b: bool,
    /// Whether rows are padded to a legal pitch. Dense rows break the rules at many sizes.
    pub pad: bool,
}

impl Gemm {
    /// The largest `m`, `n` or `k`: it keeps every pitch within the descriptor's 24 bits.
    pub const MAX_SIZE: usize = 1 << 21;

    /// A product of dense matrices, with B not transposed.
    pub const fn new(m: usize, n: usize, k: usize, element: Type) -> Self {
        Self { m, n, k, element, transpose_b: false, pad: false }
    }

    /// The same problem as a contraction, whose D is this product's C.
    pub fn contraction(&self) -> Result<Contraction, Error> {
        let Self { m, n, k, element, transpose_b, pad } = *self;
        validate_sizes([m, n, k])?;
        if !Type::DPAS.contains(&element) {
            return invalid(format!("DPAS does not multiply {element}; a contraction does"));
        }
        let matrix = |element, shape: [usize; 2]| {
            let pitch = if pad {
                Matrices::padded(element, &[], shape).rows.stride
            } else {
                shape[1] as isize
            };
            View::strided(element, &shape, &[pitch, 1])
        };
        let (b, b_shape) = if transpose_b { ("jl", [n, k]) } else { ("lj", [k, n]) };
        let c = matrix(element.output(), [m, n])?;
        let views =
            [matrix(element.input(), [m, k])?, matrix(element.input(), b_shape)?, c.clone(), c];
        Contraction::new(format!("Contraction_l_Ail_B{b}_Cij_Dij").parse()?, element, views)
    }

    /// Runs the kernel on the memory of A, B and C, whose views are the
    /// [contraction's](Self::contraction). Padding must be zero in A and B, and is overwritten in C.
    pub fn launch<L: Launcher>(
        &self,
        arch: Arch,
        memory: [SharedBytesMut<'_>; 3],
        launcher: &L,
    ) -> Result<Report, L::Error> {
        let contraction = self.contraction()?;
        let views = [Operand::A, Operand::B, Operand::D].map(|operand| contraction.view(operand));
        for (view, memory) in views.into_iter().zip(memory) {
            Tensor::shared(view.clone(), memory)?;
        }
        let buffers = memory.map(|buffer| Pointer { buffer, offset: 0 }.into());
        let sizes = [self.m, self.n, self.k].map(|size| Argument::value(size as i32));
        let leading = views.map(|view| Argument::value(view.axes[0].stride as i32));
        let name = format!("gemm_{}{}", self.element, if self.transpose_b { "_tb" } else { "" });
        let call = Call {
            binaries: &GEMM,
            name: &name,
            shape: [1, self.m, self.n],
            group_columns: TILE_COLUMNS,
        };
        call.launch(arch, &[buffers, sizes, leading].concat(), launcher)
    }

    /// [Launches](Self::launch) the kernel on seeded data, and compares every element of C with the host's.
    pub fn verify<L: Launcher>(
        &self,
        arch: Arch,
        seed: u64,
        launcher: &L,
    ) -> Result<(Report, Comparison), L::Error> {
        let contraction = self.contraction()?;
        let mut buffers = contraction.seeded(seed)?;
        let memory @ [a, b, _, c] =
            buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
        Ok((self.launch(arch, [a, b, c], launcher)?, contraction.compare(memory)?))
    }
}

/// Refuses an M, N or K that is 0 or above [`Gemm::MAX_SIZE`].
pub(super) fn validate_sizes(sizes: [usize; 3]) -> Result<(), Error> {
    for (name, size) in ["M", "N", "K"].into_iter().zip(sizes) {
        if !(1..=Gemm::MAX_SIZE).contains(&size) {
            return invalid(format!("{name} is {size}, and must be from 1 to {}", Gemm::MAX_SIZE));
        }
    }
    Ok(())
}
