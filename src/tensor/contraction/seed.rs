//! Seeded inputs: integers so small that every partial sum is exact, whatever its order.

use half::{bf16, f16};
use zerocopy::{Immutable, IntoBytes};

use super::{Contraction, Operand, Role};
use crate::Arch;
use crate::data::Element;
use crate::host::SharedBytesMut;
use crate::runtime::AlignedBytes;
use crate::tensor::{Comparison, Error, Launcher, Run, Tensor, Type, allocate};

/// `f32` holds every integer up to this.
pub(super) const EXACT: usize = 1 << f32::MANTISSA_DIGITS;
/// Four of these make a fraction as `f32` and an unlikely sum as `i32`.
const UNWRITTEN: u8 = 0x80;

impl Contraction {
    /// [Runs](Self::run) it on [seeded](Self::seeded) data, and [compares](Self::compare) D with the host's.
    pub fn verify<L: Launcher>(
        &self,
        arch: Arch,
        seed: u64,
        launcher: &L,
    ) -> Result<(Run, Comparison), L::Error> {
        let mut buffers = self.seeded(seed)?;
        let memory = buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
        Ok((self.run(arch, memory, launcher)?, self.compare(memory)?))
    }

    /// New memory for A, B, C and D. The inputs hold small integers, and their padding is zero.
    pub fn seeded(&self, seed: u64) -> Result<[AlignedBytes; 4], Error> {
        // The last row has its padding too.
        let bytes = |operand| {
            let view = self.view(operand);
            let whole = view.axes.iter().map(|axis| axis.extent * axis.stride.unsigned_abs()).max();
            let used = self.operands().any(|each| each == operand);
            if used { view.bytes().end.max(whole.unwrap_or(0) * view.element.size()) } else { 0 }
        };
        let mut buffers = allocate(Operand::ALL.map(bytes))?;
        buffers[Operand::D as usize].fill(UNWRITTEN);
        let memory = buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
        let (mut random, largest) = (fastrand::Rng::with_seed(seed), self.largest_input());
        for operand in self.operands().filter(|&operand| operand != Operand::D) {
            let tensor = self.tensor(operand, memory)?;
            let random = &mut random;
            match tensor.view.element {
                Element::Bf16 => fill::<_, 1>(&tensor, largest, random, bf16::from),
                Element::F16 => fill::<_, 1>(&tensor, largest, random, f16::from),
                Element::I8 => fill::<_, 1>(&tensor, largest, random, i8::from),
                Element::I32 => fill::<_, 1>(&tensor, largest, random, i32::from),
                Element::C64 => fill::<_, 2>(&tensor, largest, random, f32::from),
                _ => fill::<_, 1>(&tensor, largest, random, f32::from),
            }
        }
        Ok(buffers)
    }

    fn largest_input(&self) -> i8 {
        let max_sum = match self.element {
            Type::Int8 => i32::MAX as usize,
            Type::C32 => EXACT / 2,
            _ if self.output() == Element::F16 => f16::MAX.to_f32() as usize,
            _ => EXACT,
        };
        (max_sum / self.size(Role::Bound)).isqrt().clamp(1, i8::MAX as usize) as i8
    }
}

/// Sets each of the `PARTS` of each element to an integer from `-largest` to `largest`.
fn fill<T: Copy + IntoBytes + Immutable, const PARTS: usize>(
    tensor: &Tensor<'_>,
    largest: i8,
    random: &mut fastrand::Rng,
    encode: fn(i8) -> T,
) {
    let values: Vec<_> = (-largest..=largest).map(encode).collect();
    tensor.fill_with(|| [(); PARTS].map(|()| values[random.u32(..values.len() as u32) as usize]));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Gemm;

    #[test]
    fn inputs_fill_the_range_in_which_sums_are_exact() {
        for (k, largest) in [(1024, 127), (4096, 64), (Gemm::MAX_SIZE, 2)] {
            let problem = Gemm::new(8192usize.div_ceil(k), 1, k, Type::Tf32).contraction().unwrap();
            let [mut a, ..] = problem.seeded(0).unwrap();
            let a = Tensor::new(problem.view(Operand::A).clone(), &mut a[..]).unwrap();
            let values = a.to_vec::<f32>().unwrap().into_iter().map(|value| value as i32);
            assert_eq!(
                std::collections::BTreeSet::from_iter(values),
                (-largest..=largest).collect()
            );
        }
    }
}
