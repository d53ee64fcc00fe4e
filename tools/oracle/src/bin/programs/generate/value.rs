//! Expressions whose every bit OpenCL defines, but for which NaN a NaN is.
//!
//! In a form, `@T` is the type, `@t` and `@w` convert to it and to its wrapping type, and `$n` is
//! another value of the type.

use super::{Generator, NESTING};
use crate::data;
use crate::tree::{Node, Role};
use crate::types::{Scalar, Type, UINT};

const INTEGER_FORMS: &[&str] = &[
    "@t(@w($0) + @w($1))",
    "@t(@w($0) + @w($1) + @w($2))",
    "@t(@w($0) - @w($1))",
    "@t(@w($0) * @w($1))",
    "@t(@w($0) * @w($1) + @w($2))",
    "@t(-@w($0))",
    "@t(@w($0) << @w($1))",
    "@t($0 >> $1)",
    "@t(($0 >> 3) & (@T)(31))",
    "@t(~$0)",
    "@t($0 & $1)",
    "@t($0 | $1)",
    "@t($0 ^ $1)",
    "@t(($0 & ~$1) ^ $2)",
    // These divisors are never 0 or, if signed, -1.
    "@t($0 / (($1 & (@T)(-3)) | (@T)(1)))",
    "@t($0 % (($1 & (@T)(-2)) | (@T)(2)))",
    "@t($0 / (($1 & (@T)(126)) + (@T)(1)))",
    "@t($0 / (@T)(7))",
    "@t($0 % (@T)(24))",
    "@t($0 < $1 ? $2 : $3)",
    "@t(abs($0))",
    "@t(abs_diff($0, $1))",
    "add_sat($0, $1)",
    "sub_sat($0, $1)",
    "mad_sat($0, $1, $2)",
    "hadd($0, $1)",
    "rhadd($0, $1)",
    "mul_hi($0, $1)",
    // Intel's GPU compiler miscompiles a rotation of, or by, a comparison's result.
    "rotate(@t($0 ^ (@T)(three)), @t($1 ^ (@T)(three)))",
    "clz($0)",
    "ctz($0)",
    "popcount($0)",
    "min($0, $1)",
    "max($0, $1)",
    "clamp($0, (@T)(3), (@T)(100))",
    "bitselect($0, $1, $2)",
];

/// Adding zero hides which zero `fmin` and `fmax` choose.
const FLOAT_FORMS: &[&str] = &[
    "($0 + $1)",
    "($0 + $1)",
    "($0 - $1)",
    "($0 * $1)",
    "($0 * $1)",
    "($0 * $1 + $2)",
    // The CPU runtime loses a bare negation across a barrier.
    "fma(-$0, $1, $2)",
    "fabs($0)",
    "(fmin($0, $1) + (@T)(0))",
    "(fmax($0, $1) + (@T)(0))",
    "(fmin(fmax($0, (@T)(0)), (@T)(1)) + (@T)(0))",
    "copysign($0, isnan($1) ? (@T)(1) : $1)",
    "($0 < $1 ? $2 : $3)",
    // Intel's GPU compiler loses the sign of a zero that these two give for double.
    "(floor($0) + (@T)(0))",
    "(ceil($0) + (@T)(0))",
    "trunc($0)",
    "rint($0)",
    "round($0)",
];

/// Correctly rounded for float and double, but not for half.
const WIDE_FLOAT_FORMS: &[&str] = &["($0 / $1)", "sqrt($0)", "fma($0, $1, $2)"];

const ROUNDINGS: &[&str] = &["", "_rte", "_rtz", "_rtp", "_rtn"];

impl Generator {
    /// An expression that nests at most `depth` operations.
    pub(super) fn value(&mut self, ty: Type, depth: usize) -> Node {
        if depth == 0 || self.one_in(8) {
            return self.leaf(ty);
        }
        let (text, operands) = match self.random.u8(..20) {
            0..=3 => self.conversion(ty),
            4 => self.comparison(ty),
            5 => self.reinterpretation(ty),
            6 => self.rearrangement(ty),
            7 => self.lookup(ty),
            _ => self.arithmetic(ty),
        };
        self.fill(Role::Value(ty), &text, &operands, depth - 1)
    }

    /// A node whose children are values of these types.
    pub(super) fn fill(&mut self, role: Role, text: &str, types: &[Type], depth: usize) -> Node {
        let used = types.iter().enumerate().filter(|(n, _)| text.contains(&format!("${n}")));
        Node::new(role, text, used.map(|(_, &ty)| self.value(ty, depth)).collect::<Vec<_>>())
    }

    /// A test on which work-items tend to differ.
    pub(super) fn condition(&mut self) -> Node {
        let ty = self.any_scalar().times(1);
        let (text, operands) = match self.random.u8(..6) {
            0 => ("(($0 + id) % 3 == 0)".into(), vec![UINT]),
            1 => (format!("(id % {} < 3)", self.random.u8(4..40)), vec![]),
            2 => (format!("($0 < $1 {} ($2 & 4))", self.pick(&["&&", "||"])), vec![ty, ty, UINT]),
            _ => self.comparison(UINT),
        };
        self.fill(Role::Fixed, &text, &operands, 1)
    }

    /// Usually different for each work-item, but sometimes the same for a whole group.
    pub(super) fn input_index(&mut self) -> String {
        let base = self.pick(&["id", "id", "id * 3", "id * 7", "id / 2", "get_group_id(0)"]);
        format!("{base} + {}", self.random.u8(..128))
    }

    fn leaf(&mut self, ty: Type) -> Node {
        let variables = self.scope.variables.iter().enumerate();
        let same: Vec<_> = variables.filter(|&(_, &other)| other == ty).map(|(v, _)| v).collect();
        let text = match self.random.u8(..10) {
            // Unoptimised, Intel's GPU compiler computes only the first element of a constant vector.
            0 if ty.lanes == 1 => {
                let bits = data::bits(&mut self.random, ty.scalar);
                format!("(@T)(as_{}(({}){bits:#x}UL))", ty.scalar, ty.unsigned().scalar)
            }
            1 if ty.lanes == 1 => {
                let counter = format!("i{}", self.random.usize(..NESTING));
                let ids = ["get_local_id(0)", "get_sub_group_local_id()", "get_local_size(0)"];
                format!(
                    "@t({})",
                    self.pick(&[&["id", "three", &counter, &counter], &ids[..]].concat())
                )
            }
            2..=7 if !same.is_empty() => format!("v{}", self.pick(&same)),
            _ => ty.load(&self.input_index()),
        };
        Node::new(Role::Value(ty), expand(&text, ty), [])
    }

    fn arithmetic(&mut self, ty: Type) -> (String, Vec<Type>) {
        let form = match ty.scalar {
            Scalar::Float | Scalar::Double if self.one_in(4) => self.pick(WIDE_FLOAT_FORMS),
            Scalar::Half | Scalar::Float | Scalar::Double => self.pick(FLOAT_FORMS),
            Scalar::Int | Scalar::Uint if self.one_in(20) => "mad24($0 >> 20, $1 >> 14, $2 >> 2)",
            _ => self.pick(INTEGER_FORMS),
        };
        // Intel's GPU compiler saturates some long results that are in range, such as 0 * -1 + 0,
        // and the CPU runtime is wrong for vectors of 32-bit integers.
        let wrong = ty.scalar == Scalar::Long || ty.scalar.bytes() == 4 && ty.lanes > 1;
        let unreliable = wrong && form.starts_with("mad_sat");
        (expand(if unreliable { "add_sat($0, $1)" } else { form }, ty), vec![ty; 4])
    }

    fn conversion(&mut self, ty: Type) -> (String, Vec<Type>) {
        let from = self.any_scalar().times(ty.lanes);
        let rounding = self.pick(ROUNDINGS);
        let text = match (from.scalar.is_float(), ty.scalar.is_float()) {
            (_, true) => format!("convert_{ty}{rounding}($0)"),
            (true, _) if self.one_in(3) => {
                format!("convert_{ty}{rounding}(fmin(fabs($0), ({from})(127)))")
            }
            (true, _) => from.saturate("$0", ty.scalar, rounding),
            _ => format!("convert_{ty}{}($0)", self.pick(&["", "_sat"])),
        };
        (text, vec![from])
    }

    fn comparison(&mut self, ty: Type) -> (String, Vec<Type>) {
        let of = self.any_scalar().times(ty.lanes);
        let test = if of.scalar.is_float() && self.one_in(4) {
            self.pick(&[
                "isnan($0)",
                "isinf($0)",
                "isnormal($0)",
                "isunordered($0, $1)",
                "!($0 < $1)",
            ])
        } else {
            self.pick(&["$0 < $1", "$0 <= $1", "$0 > $1", "$0 >= $1", "$0 == $1", "$0 != $1"])
        };
        (format!("{}({test})", ty.cast()), vec![of; 2])
    }

    /// The bits of another type of the same size.
    fn reinterpretation(&mut self, ty: Type) -> (String, Vec<Type>) {
        let (bytes, scalar) = (ty.scalar.bytes() * ty.lanes, self.any_scalar());
        let from = scalar.times(bytes / scalar.bytes());
        if ty.scalar.is_float() {
            // Without the top bit of its exponent, it cannot be a signalling NaN.
            let (bits, top) = (ty.unsigned(), 8 * ty.scalar.bytes() - 2);
            (format!("as_{ty}(({bits})($0 & ({bits})(~(1UL << {top}))))"), vec![bits])
        } else if ty.lanes == 3 || !(1..=8).contains(&from.lanes) {
            self.conversion(ty)
        } else if scalar.is_float() {
            (format!("as_{ty}(({0})(BITS({0}, $0)))", from.unsigned()), vec![from])
        } else {
            (format!("as_{ty}($0)"), vec![from])
        }
    }

    /// Takes vectors apart and puts them together.
    fn rearrangement(&mut self, ty: Type) -> (String, Vec<Type>) {
        let from = ty.scalar.times(self.pick(&[2, 4]));
        let lanes = |this: &mut Self, count| -> String {
            (0..count).map(|_| this.random.usize(..from.lanes).to_string()).collect()
        };
        match ty.lanes {
            1 if self.one_in(3) => (format!("($0)[$1 % {}]", from.lanes), vec![from, UINT]),
            count if count > 1 && self.one_in(2) => {
                let text = format!("({ty})($0, ($1).s{})", lanes(self, 1));
                let rest = ty.scalar.times(count - 1);
                if count == 8 { self.arithmetic(ty) } else { (text, vec![rest, from]) }
            }
            count => (format!("($0).s{}", lanes(self, count)), vec![from]),
        }
    }

    /// Reads memory at a computed index.
    fn lookup(&mut self, ty: Type) -> (String, Vec<Type>) {
        let array = self.scope.arrays.iter().position(|&(element, _)| element == ty);
        let text = match array {
            Some(index) => format!("a{index}[$0 % {}]", self.scope.arrays[index].1),
            None if ty.lanes == 1 && self.one_in(2) => format!("({ty})(primes[$0 % 16])"),
            None => ty.load("$0"),
        };
        (text, vec![UINT])
    }
}

fn expand(form: &str, ty: Type) -> String {
    let form = form.replace("@t", &ty.cast()).replace("@w", &ty.wrapping().cast());
    form.replace("@T", &ty.to_string())
}
