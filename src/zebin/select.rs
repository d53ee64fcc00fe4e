//! Selects a kernel by its symbol, id or demangled name.

use super::Error;
use super::name::{demangle, get_kernel_id, is_mangled};

/// The index in `symbols` of the kernel that `pattern` names; with no pattern, of the only kernel.
pub(crate) fn select_kernel(symbols: &[&str], pattern: Option<&str>) -> Result<usize, Error> {
    let no_kernel = || Error::NoKernel {
        held: symbols.iter().map(|&symbol| symbol.into()).collect(),
        wanted: pattern.map(Into::into),
    };
    let Some(pattern) = pattern else {
        return if symbols.len() == 1 { Ok(0) } else { Err(no_kernel()) };
    };
    if let Some(index) = symbols.iter().position(|&symbol| symbol == pattern) {
        return Ok(index);
    }
    let predicates: [&dyn Fn(&str) -> bool; _] = [
        &|symbol| get_kernel_id(symbol) == pattern,
        &|symbol| demangle(symbol) == pattern,
        &|symbol| is_mangled(symbol) && demangle(symbol).contains(pattern),
    ];
    for predicate in predicates {
        let indices: Vec<_> = (0..symbols.len()).filter(|&i| predicate(symbols[i])).collect();
        match indices[..] {
            [] => {}
            [index] => return Ok(index),
            _ => {
                let matches = indices.iter().map(|&index| symbols[index].into()).collect();
                return Err(Error::AmbiguousKernel { pattern: pattern.into(), matches });
            }
        }
    }
    Err(no_kernel())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_name_precedes_a_substring_and_only_cpp_names_match_in_part() {
        // c++filt: Scale, Scale<float>, ns::Sum and add(int*).
        let symbols = ["_ZTS5Scale", "_ZTS5ScaleIfE", "_ZTSN2ns3SumE", "_Z3addPi", "gemm_bf16"];
        let select = |pattern| select_kernel(&symbols, Some(pattern));
        let patterns = ["Scale", "<float>", "ns::Sum", "add(int*)", "gemm_bf16"];
        assert_eq!(patterns.map(select), [0, 1, 2, 3, 4].map(Ok));
        assert!(matches!(select("gemm"), Err(Error::NoKernel { .. })));
        assert!(matches!(select("Sca"), Err(Error::AmbiguousKernel { .. })));
    }
}
