//! The warning for an array whose element type is not its parameter's.

use super::HostArray;
use crate::machine::Fault;
use crate::zebin::Parameter;
use crate::{GuestArray, Severity, ValueType};

/// A warning for each of `arrays` that its parameter would misread.
pub fn check_argument_types(
    parameters: &[Parameter],
    arrays: &[HostArray],
) -> impl Iterator<Item = Fault> {
    arrays.iter().filter(|array| array.field.is_none()).filter_map(|array| {
        let (parameter, actual) = (parameters.get(array.argument)?, array.layout.value_type);
        let declared = ValueType::from_pointer_type(&parameter.type_name)?;
        (!is_compatible(actual, declared)).then(|| {
            let (name, type_name) = (GuestArray::format_name(array.argument, parameter), &parameter.type_name);
            let headline = format!("{name} is an array of {actual}, but its parameter is `{type_name}`");
            Fault { severity: Severity::Warning, ..Fault::error("argument-type", headline) }
                .note(format!("the kernel accesses its bytes as {declared}; convert the array, or pass it as bytes"))
        })
    })
}

fn is_compatible(actual: ValueType, declared: ValueType) -> bool {
    use ValueType::*;
    let is_integer_of_same_size = !declared.is_float() && actual.get_size() == declared.get_size();
    match (actual, declared) {
        // Bytes are untyped storage, on either side.
        (U8, _) | (_, U8 | I8) => true,
        // Kernels take narrow types as their bits, or packed into dwords for `dpas`.
        (F16 | Bf16 | F8E4M3 | F8E5M2, _) if is_integer_of_same_size => true,
        (F16 | Bf16 | F8E4M3 | F8E5M2, I32 | U32) | (I8 | U16, U32) | (U16, F16) => true,
        _ => actual == declared || is_integer_of_same_size && !actual.is_float(),
    }
}
