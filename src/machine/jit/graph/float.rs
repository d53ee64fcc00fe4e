//! Floating-point nodes. Every result has the model's one NaN, but a further float operation takes
//! the host's result as it is, so a chain of them fixes the NaN only at its end.

use super::node::Integer::*;
use super::node::Width::*;
use super::node::{Conversion, Float, Graph, Id, Primitive, Width};
use crate::machine::ir::outcome;
use crate::machine::semantics::{Real, Rounding, SingleLanes};

impl Graph {
    pub fn float(
        &mut self,
        operation: Float,
        width: Width,
        rounding: Option<Rounding>,
        arguments: &[Id],
    ) -> Id {
        if let (Float::Add, &[a, b]) = (operation, arguments) {
            for (a, b) in [(a, b), (b, a)] {
                if let Some((negated, mask)) = self.match_immediate(b, Xor, width)
                    && mask == width.sign_bit()
                {
                    return self.float(Float::Subtract, width, rounding, &[a, negated]);
                }
            }
        }
        let vectors = arguments.iter().map(|&id| self.broadcast(id, width));
        let vectors: arrayvec::ArrayVec<_, 3> = vectors.collect();
        self.add(Primitive::Float(operation, width, rounding), &vectors)
    }

    pub fn convert(&mut self, conversion: Conversion, rounding: Option<Rounding>, id: Id) -> Id {
        let vector = self.broadcast(id, Dword);
        self.add(Primitive::Convert(conversion, rounding), &[vector])
    }

    pub fn float_constant(&mut self, width: Width, value: f64) -> Id {
        self.constant(if width == Dword {
            (value as f32).to_bits().into()
        } else {
            value.to_bits()
        })
    }

    pub fn compare_floats(&mut self, width: Width, outcomes: u32, a: Id, b: Id) -> Id {
        self.float(Float::Compare(outcomes), width, None, &[a, b])
    }

    /// [`Self::select`] for lanes of `width`.
    pub fn select_floats(&mut self, width: Width, mask: Id, ones: Id, zeros: Id) -> Id {
        let arguments = [mask, ones, zeros].map(|id| self.broadcast(id, width));
        self.add(Primitive::Select, &arguments)
    }

    /// `id` with the NaN `nan` in place of each of its own.
    pub fn replace_nans(&mut self, width: Width, id: Id, nan: Id) -> Id {
        let is_nan = self.compare_floats(width, outcome::UNORDERED, id, id);
        let replaced = self.select_floats(width, is_nan, nan, id);
        self.any_nan_forms.insert((replaced, width), id);
        replaced
    }

    pub fn canonicalize_nans(&mut self, width: Width, id: Id) -> Id {
        let nan = match width {
            Dword => self.constant(<f32 as Real>::NAN.to_bits()),
            Qword => self.constant(<f64 as Real>::NAN.to_bits()),
        };
        let id = self.get_any_nan_form(width, id);
        self.replace_nans(width, id, nan)
    }

    /// The cheapest node that differs from `id` at most in the bits of its NaNs.
    pub fn get_any_nan_form(&mut self, width: Width, id: Id) -> Id {
        if let Some(&known) = self.any_nan_forms.get(&(id, width)) {
            return known;
        }
        let sign = width.sign_bit();
        let (primitive, arguments) = self.get_node(id);
        let arguments = arrayvec::ArrayVec::<_, 3>::from_iter(arguments.iter().copied());
        let form = match (primitive, &arguments[..]) {
            (Primitive::Select, &[mask, ones, zeros]) if width == Dword => {
                let [ones, zeros] = [ones, zeros].map(|id| self.get_any_nan_form(width, id));
                self.select_floats(width, mask, ones, zeros)
            }
            (Primitive::Integer(operation @ (Xor | And), _), _)
                if let Some((x, mask)) = self.match_immediate(id, operation, width)
                    && mask == if operation == Xor { sign } else { sign - 1 } =>
            {
                let x = self.get_any_nan_form(width, x);
                self.integer_immediate(operation, width, x, mask)
            }
            _ => id,
        };
        self.any_nan_forms.insert((id, width), form);
        form
    }

    /// Whether the nodes within `depth` of `id` show that each of its finite singles is an integer.
    fn is_integral(&mut self, id: Id, depth: u32) -> bool {
        let id = self.strip_broadcast(id, Dword);
        match self.get_node(id) {
            (Primitive::Constant(bits), _) => f32::from_bits(bits as u32).fract() == 0.0,
            (Primitive::Float(Float::ToIntegral(_), Dword, _), _) => true,
            (Primitive::Float(Float::Add | Float::Subtract, Dword, _), &[a, b])
            | (Primitive::Select, &[_, a, b])
                if depth > 0 =>
            {
                self.is_integral(a, depth - 1) && self.is_integral(b, depth - 1)
            }
            _ => false,
        }
    }

    /// Turns denormals into zeros of the same sign.
    pub fn flush_denormals(&mut self, width: Width, id: Id) -> Id {
        let least = if width == Dword { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let least = self.float_constant(width, least);
        let magnitude = self.integer_immediate(And, width, id, width.sign_bit() - 1);
        let is_denormal = self.compare_floats(width, outcome::LESS, magnitude, least);
        let cleared = self.integer(And, width, is_denormal, magnitude);
        self.integer(Xor, width, id, cleared)
    }
}

/// Builds the model's approximate functions from nodes.
pub struct FloatLanes<'a>(pub &'a mut Graph);

impl FloatLanes<'_> {
    fn round(&mut self, operation: Float, arguments: &[Id]) -> Id {
        self.0.float(operation, Dword, Some(Rounding::Nearest), arguments)
    }
}

impl SingleLanes for FloatLanes<'_> {
    type Lanes = Id;

    fn is_integral(&mut self, x: Id) -> bool {
        self.0.is_integral(x, 3)
    }

    fn bits(&mut self, bits: u32) -> Id {
        self.0.constant(bits)
    }

    fn multiply_add(&mut self, a: Id, b: Id, addend: Id) -> Id {
        self.round(Float::MultiplyAdd, &[addend, a, b])
    }

    fn add(&mut self, a: Id, b: Id) -> Id {
        self.round(Float::Add, &[a, b])
    }

    fn subtract(&mut self, a: Id, b: Id) -> Id {
        self.round(Float::Subtract, &[a, b])
    }

    fn multiply(&mut self, a: Id, b: Id) -> Id {
        self.round(Float::Multiply, &[a, b])
    }

    fn divide(&mut self, a: Id, b: Id) -> Id {
        self.round(Float::Divide, &[a, b])
    }

    fn square_root(&mut self, a: Id) -> Id {
        self.round(Float::SquareRoot, &[a])
    }

    fn clamp(&mut self, a: Id, least: Id, most: Id) -> Id {
        let raised = self.0.float(Float::Maximum, Dword, None, &[least, a]);
        self.0.float(Float::Minimum, Dword, None, &[most, raised])
    }

    fn is_less(&mut self, a: Id, b: Id) -> Id {
        self.0.compare_floats(Dword, outcome::LESS, a, b)
    }

    fn select(&mut self, mask: Id, ones: Id, zeros: Id) -> Id {
        self.0.select(mask, ones, zeros)
    }

    fn and(&mut self, a: Id, b: Id) -> Id {
        self.0.dword(And, a, b)
    }

    fn or(&mut self, a: Id, b: Id) -> Id {
        self.0.dword(Or, a, b)
    }

    fn subtract_bits(&mut self, a: Id, b: Id) -> Id {
        self.0.dword(Subtract, a, b)
    }

    fn shift_left(&mut self, a: Id, count: u32) -> Id {
        self.0.dword_immediate(ShiftLeft, a, count)
    }

    fn shift_right(&mut self, a: Id, count: u32) -> Id {
        self.0.dword_immediate(ShiftRightSigned, a, count)
    }
}
