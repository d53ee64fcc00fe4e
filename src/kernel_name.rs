//! The patterns that select kernels by name.

use crate::zebin::demangle;

/// What a pattern has in place of a hash.
const HASH_PLACEHOLDER: &str = "{hash}";
/// The fewest digits that count as a hash.
const MIN_HASH_LENGTH: usize = 8;

/// The spellings of a kernel's name that a pattern may match.
pub(crate) struct KernelName([String; 3]);

impl KernelName {
    pub fn new(symbol: &str) -> Self {
        let demangled = demangle(symbol);
        Self([symbol.into(), mask_hashes(&demangled), demangled.into()])
    }

    pub fn matches(&self, pattern: &str) -> bool {
        self.0.iter().any(|name| matches_wildcard(pattern, name))
    }

    /// A pattern for this kernel alone, whatever hashes a rebuild gives it.
    pub fn to_pattern(&self) -> String {
        self.0[1].replace('*', r"\*")
    }
}

/// Replaces each word of at least [`MIN_HASH_LENGTH`] decimal or hexadecimal digits.
pub(crate) fn mask_hashes(text: &str) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let pieces = text.split_inclusive(is_separator).flat_map(|piece| {
        let (word, separator) = piece.split_at(piece.trim_end_matches(is_separator).len());
        let is_hash = word.len() >= MIN_HASH_LENGTH
            && word.bytes().all(|byte| byte.is_ascii_hexdigit())
            && word.bytes().any(|byte| byte.is_ascii_digit());
        [if is_hash { HASH_PLACEHOLDER } else { word }, separator]
    });
    pieces.collect()
}

/// Whether `pattern` matches all of `text`. `*` matches any text, and `\*` an asterisk.
pub(crate) fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let pattern = pattern.replace(r"\*", "\0");
    let mut literals = pattern.split('*').map(|literal| literal.replace('\0', "*"));
    let rest = literals.next().and_then(|first| text.strip_prefix(&first));
    let Some(last) = literals.next_back() else { return rest == Some("") };
    let rest = rest.and_then(|rest| {
        literals.try_fold(rest, |rest, literal| Some(rest.split_once(&literal)?.1))
    });
    rest.is_some_and(|rest| rest.ends_with(&last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generated_pattern_matches_a_rebuild_and_no_other_kernel() {
        for (symbol, rebuilt, other) in [
            ("gemm_1803417460185391044_0_0", "gemm_95612877461022_0_0", "gemm_opt_95612877461_0_0"),
            ("sdpa_1803417460185391__sa", "sdpa_7722011938475611__sa", "sdpa_7722011938475611"),
            ("map_0a1b2c3d", "map_12345678", "map_deadbeef_2"),
            ("reduce_16", "reduce_16", "reduce_32"),
            ("_ZTS4CopyIPfE", "_ZTS4CopyIPfE", "_ZTS4CopyIfiE"),
        ] {
            let pattern = KernelName::new(symbol).to_pattern();
            let matches = |name| KernelName::new(name).matches(&pattern);
            assert_eq!([symbol, rebuilt, other].map(matches), [true, true, false], "{pattern}");
        }
    }
}
