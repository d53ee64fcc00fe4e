//! The parser of element type names that every command shares.

use std::fmt::Display;

/// Each row names one type: xesim's name, then those of OpenCL C, NumPy, PyTorch and ml_dtypes.
const ALIASES: &[&[&str]] = &[
    &["bool", "bool_"],
    &["i4", "int4", "s4"],
    &["u4", "uint4"],
    &["i8", "int8", "char", "s8"],
    &["u8", "uint8", "uchar", "ubyte"],
    &["i16", "int16", "short"],
    &["u16", "uint16", "ushort"],
    &["i32", "int32", "int", "intc", "s32"],
    &["u32", "uint32", "uint", "uintc"],
    &["i64", "int64", "long"],
    &["u64", "uint64", "ulong"],
    &["f4e2m1", "e2m1", "fp4", "float4_e2m1fn"],
    &["f8e4m3", "e4m3", "hf8", "fp8_e4m3", "float8_e4m3fn"],
    &["f8e5m2", "e5m2", "bf8", "fp8_e5m2", "float8_e5m2"],
    &["f16", "float16", "half", "fp16"],
    &["bf16", "bfloat16"],
    &["tf32", "tfloat32", "tensorfloat32"],
    &["f32", "float32", "float", "single", "fp32"],
    &["f64", "float64", "double", "fp64"],
    &["c64", "complex64", "c32", "cf32", "complex", "cfloat", "csingle"],
    &["c128", "complex128", "cdouble"],
];

/// Python modules that may qualify a name, as in `torch.bfloat16`.
const MODULES: [&str; 6] = ["torch", "numpy", "np", "jnp", "ml_dtypes", "tl"];

/// A type name that is none of the types that the caller supports.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` is not a type that is accepted here: the choices are {}", .choices.join(", "))]
pub struct TypeNameError {
    name: String,
    choices: Vec<String>,
}

impl TypeNameError {
    /// Adds `names` to the choices that the message lists.
    pub fn with_choices<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.choices.extend(names.into_iter().map(String::from));
        self
    }
}

/// Finds the member of `choices` whose displayed name is an alias of `name`, in any letter case.
pub fn parse_type<T: Display>(
    name: &str,
    choices: impl IntoIterator<Item = T>,
) -> Result<T, TypeNameError> {
    let (canonical_name, mut rejected) = (canonicalize_name(name), Vec::new());
    for choice in choices {
        let choice_name = choice.to_string();
        if canonicalize_name(&choice_name) == canonical_name {
            return Ok(choice);
        }
        rejected.push(choice_name);
    }
    Err(TypeNameError { name: name.into(), choices: rejected })
}

/// The first name in the row of [`ALIASES`] that contains `name`, or else `name` in lower case.
pub(crate) fn canonicalize_name(name: &str) -> String {
    let name = name.trim().to_ascii_lowercase();
    let name = match name.split_once('.') {
        Some((module, unqualified)) if MODULES.contains(&module) => unqualified,
        _ => &name,
    };
    ALIASES.iter().find(|row| row.contains(&name)).map_or(name, |row| row[0]).into()
}
