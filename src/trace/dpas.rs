//! The record of a `dpas`, and how far its float results may differ.

use std::fmt;
use std::sync::Arc;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::line::named;
use crate::Arch;
use crate::isa::{self, Matrix, Precision, Register, Scales, Type};
use crate::machine::dpas::{
    Registers, footprint, list_scale_ranges, reference, sum_magnitudes, validate_for,
};

/// The columns of B, C and D.
pub(super) const COLUMNS: usize = 16;

/// A form of `dpas.8xM`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DpasForm {
    /// M: the rows of A, C and D.
    pub rows: u8,
    /// The type of A.
    #[serde(with = "named")]
    pub a: Precision,
    /// The type of B.
    #[serde(with = "named")]
    pub b: Precision,
    /// The type of C. It is that of D where C is the null register.
    #[serde(with = "named")]
    pub c: Type,
    /// The type of D.
    #[serde(with = "named")]
    pub d: Type,
    /// Bit 30 of `cr0`.
    pub keeps_denormals: bool,
    /// It is a `bdpas`: A and B each end with their E8M0 scales, for each 32 values of k in turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_scaled: bool,
}

impl DpasForm {
    pub(super) fn of(dpas: &isa::Dpas, keeps_denormals: bool) -> Self {
        let d = dpas.destination.ty;
        let c = if dpas.c.register == Register::Null { d } else { dpas.c.ty };
        Self {
            rows: dpas.rows,
            a: dpas.a.ty,
            b: dpas.b.ty,
            c,
            d,
            keeps_denormals,
            is_scaled: dpas.scales.is_some(),
        }
    }
}

impl fmt::Display for DpasForm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { rows, a, b, c, d, .. } = self;
        write!(
            f,
            "{}dpas.8x{rows} :{d} = :{c} + :{a} x :{b}",
            if self.is_scaled { "b" } else { "" }
        )
    }
}

/// D = C + A x B, with each operand as it lies in registers.
#[derive(Clone, Debug, PartialEq)]
pub struct Dpas {
    /// The instruction's form.
    pub form: DpasForm,
    /// A, row by row.
    pub a: Arc<[u8]>,
    /// B, with each column in one 32-bit lane of every register.
    pub b: Arc<[u8]>,
    /// C, row by row; empty for the null register.
    pub c: Arc<[u8]>,
    /// D, row by row.
    pub d: Arc<[u8]>,
}

impl Dpas {
    /// What the simulator makes of these operands, or why they suit no `dpas`.
    pub fn simulate(form: DpasForm, a: &[u8], b: &[u8], c: &[u8]) -> Result<Self, String> {
        let (instruction, mut registers) = load_operands(form, [a, b, c])?;
        reference(&instruction, &mut registers, form.keeps_denormals)
            .map_err(|error| error.to_string())?;
        Ok(Self {
            form,
            a: a.into(),
            b: b.into(),
            c: c.into(),
            d: registers[footprint(&instruction).d].into(),
        })
    }

    /// The `index`th element of D, if it is a float.
    pub(super) fn result(&self, index: usize) -> Option<f64> {
        float(self.form.d, &self.d, index)
    }

    /// How far apart two devices may be in the `index`th element of a float D.
    ///
    /// Each makes K additions, in any order, that round or truncate to f32, and may flush what
    /// underflows. Each then rounds or truncates to the type of D.
    pub(super) fn tolerance(&self, index: usize) -> Option<f64> {
        let (instruction, registers) =
            load_operands(self.form, [&self.a, &self.b, &self.c]).ok()?;
        let (magnitude, terms) = sum_magnitudes(&instruction, &registers, index)?;
        let addition = magnitude * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE);
        let size = self.result(index)?.abs();
        let narrowing = match self.form.d {
            Type::Bf => size * bf16::EPSILON.to_f64(),
            Type::Hf => (size * f16::EPSILON.to_f64()).max(f16::MIN_POSITIVE_SUBNORMAL.to_f64()),
            _ => 0.0,
        };
        Some(2.0 * terms as f64 * addition + narrowing).filter(|bound| bound.is_finite())
    }
}

/// An instruction of this `form`, and registers that hold its A, B and C.
fn load_operands(form: DpasForm, [a, b, c]: [&[u8]; 3]) -> Result<(isa::Dpas, Registers), String> {
    fn at<T>(number: u16, ty: T) -> Matrix<T> {
        Matrix { register: Register::General(number), byte: 0, ty }
    }
    let mut instruction = isa::Dpas {
        depth: 8,
        rows: form.rows,
        a: at(0, form.a),
        b: at(16, form.b),
        c: at(32, form.c),
        destination: at(48, form.d),
        scales: form.is_scaled.then_some(Scales { a: at(15, Type::Ub), b: at(31, Type::Ub) }),
    };
    if c.is_empty() {
        instruction.c.register = Register::Null;
    }
    validate_for(&instruction, Arch::Cri).map_err(|error| error.to_string())?;
    let (ranges, mut registers): (_, Registers) = (footprint(&instruction), [0; _]);
    let scales = Vec::from_iter(list_scale_ranges(&instruction));
    let (a_scales, b_scales) = scales.split_at(scales.len() / 2);
    for (name, range, scales, bytes) in
        [("A", ranges.a, a_scales, a), ("B", ranges.b, b_scales, b), ("C", ranges.c, &[], c)]
    {
        let offsets = Vec::from_iter(range.chain(scales.iter().cloned().flatten()));
        if offsets.len() != bytes.len() {
            return Err(format!("{} bytes are not {name} of {form}", bytes.len()));
        }
        offsets.into_iter().zip(bytes).for_each(|(offset, &byte)| registers[offset] = byte);
    }
    Ok((instruction, registers))
}

fn float(ty: Type, bytes: &[u8], index: usize) -> Option<f64> {
    Some(match ty {
        Type::F => f32::from_le_bytes(*bytes.as_chunks().0.get(index)?).into(),
        Type::Bf => bf16::from_le_bytes(*bytes.as_chunks().0.get(index)?).into(),
        Type::Hf => f16::from_le_bytes(*bytes.as_chunks().0.get(index)?).into(),
        _ => return None,
    })
}
