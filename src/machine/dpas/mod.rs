//! The systolic multiply-accumulate, D = C + A x B.
//!
//! [`reference`](fn@reference) states the model, element by element. A [`Run`] gives the same bits
//! quickly: `plan` cuts it into batches of independent accumulators, `format` says how each type
//! is unpacked, and `tuned` multiplies, with the host's instructions from `x86` where it has them.

mod format;
mod kernel;
mod operands;
mod plan;
mod reference;
mod scale;
mod taint;
#[cfg(test)]
mod tests;
mod tuned;
#[cfg(target_arch = "x86_64")]
mod x86;

use zerocopy::FromBytes;

pub use operands::{Footprint, FormError, Registers, footprint, validate_for};
pub use reference::reference;
pub(crate) use reference::sum_magnitudes;
pub use scale::{copy_operands, list_scale_ranges};
pub use taint::taint;

use crate::host::Simd;
use crate::isa::Dpas;
use kernel::{Kernel, list_kernels};
use plan::Batch;

/// Consecutive `dpas` instructions, planned once and executed often.
#[derive(Clone, Debug)]
pub struct Run(Vec<(Batch, Kernel)>);

impl Run {
    /// Plans the instructions, or says which of their forms is not modelled or is out of range.
    pub fn bind(simd: Simd, instructions: &[Dpas]) -> Result<Self, FormError> {
        Self::bind_with(instructions, |batch| list_kernels(simd, batch)[0])
    }

    fn bind_with(
        instructions: &[Dpas],
        choose: impl Fn(&Batch) -> Kernel,
    ) -> Result<Self, FormError> {
        instructions.iter().try_for_each(operands::validate)?;
        let with_kernel = |batch| {
            let kernel = choose(&batch);
            (batch, kernel)
        };
        Ok(Self(plan::batches(instructions).into_iter().map(with_kernel).collect()))
    }

    /// Executes the instructions in order. `keep_denormals` is bit 30 of `cr0`.
    ///
    /// The registers must be aligned to 4 bytes, and are fastest aligned to 64. The host's
    /// floating-point control register must be at its default.
    pub fn execute(&self, registers: &mut Registers, keep_denormals: bool) {
        let words = FromBytes::mut_from_bytes(registers).expect("the registers are aligned");
        tuned::with_scratch(|scratch| {
            for (batch, kernel) in &self.0 {
                kernel.run(batch, words, scratch, keep_denormals);
            }
        });
    }
}
