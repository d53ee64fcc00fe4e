//! Selects the code that executes a batch on this host.

use super::operands::is_integer;
use super::plan::Batch;
use super::tuned::{Code, Scratch, Words, run_floats, run_integers};
use crate::host::Simd;

/// Code for one family of precisions, that this host can run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel(Code);

impl Kernel {
    pub fn run(self, batch: &Batch, words: &mut Words, scratch: &mut Scratch, keep: bool) {
        // SAFETY: `list_kernels` offers only code whose instructions this host has.
        unsafe { self.0(batch, words, scratch, keep) }
    }
}

/// The kernels that can execute the batch with `simd`, fastest first.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn list_kernels(simd: Simd, batch: &Batch) -> Vec<Kernel> {
    let portable: Code = if is_integer(batch.a.precision) { run_integers } else { run_floats };
    let codes = [portable].into_iter();
    #[cfg(target_arch = "x86_64")]
    let codes = super::x86::codes(simd, batch).chain(codes);
    codes.map(Kernel).collect()
}
