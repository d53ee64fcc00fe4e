//! Kernel names: demangling, short ids, and lists for messages.

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::{DemangleOptions, DemangleWrite, ParseOptions, Symbol};
use xxhash_rust::xxh3::xxh3_64;

/// SYCL-TLA's kernels nest templates deeper than the demangler's default limit.
const MAX_RECURSION_DEPTH: u32 = 256;
/// Substitutions can make a demangled name exponentially longer than its symbol.
const MAX_EXPANSION: usize = 64;
/// How many kernels an error message names, and how many characters of each.
const MAX_LISTED_KERNELS: usize = 32;
const MAX_LISTED_LENGTH: usize = 200;

pub(super) fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z")
}

/// A kernel's name as its source spells it, or `symbol` itself if that is not a C++ symbol.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let mut output = BoundedString { text: String::new(), limit: symbol.len() * MAX_EXPANSION };
    let options = DemangleOptions::new().recursion_limit(MAX_RECURSION_DEPTH);
    let is_demangled = is_mangled(symbol)
        && Symbol::new_with_options(
            symbol,
            &ParseOptions::default().recursion_limit(MAX_RECURSION_DEPTH),
        )
        .is_ok_and(|parsed| parsed.structured_demangle(&mut output, &options).is_ok());
    match is_demangled {
        // SYCL names a kernel with the type name symbol of its functor.
        true => output.text.trim_start_matches("typeinfo name for ").to_owned().into(),
        false => symbol.into(),
    }
}

struct BoundedString {
    text: String,
    limit: usize,
}

impl DemangleWrite for BoundedString {
    fn write_string(&mut self, text: &str) -> fmt::Result {
        self.text.push_str(text);
        if self.text.len() > self.limit { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Ten hexadecimal digits that depend only on `symbol`, which may have thousands of characters.
pub fn get_kernel_id(symbol: &str) -> String {
    format!("{:010x}", xxh3_64(symbol.as_bytes()) >> 24)
}

pub(super) fn join_names(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// Lists kernels in an error message. C++ kernels get a line each, with their ids.
pub(super) fn format_kernels(symbols: &[String]) -> String {
    let is_multiline = symbols.iter().any(|symbol| is_mangled(symbol));
    let format_kernel = |symbol: &String| {
        let mut name = demangle(symbol).escape_debug().to_string();
        if name.len() > MAX_LISTED_LENGTH {
            name.replace_range(name.floor_char_boundary(MAX_LISTED_LENGTH).., "...");
        }
        if is_multiline { format!("{}  {name}", get_kernel_id(symbol)) } else { name }
    };
    let mut items: Vec<_> = symbols.iter().take(MAX_LISTED_KERNELS).map(format_kernel).collect();
    if let omitted @ 1.. = symbols.len() - items.len() {
        items.push(format!("and {omitted} more, which `xesim disasm` lists"));
    }
    match is_multiline {
        true => format!(":\n  {}", items.join("\n  ")),
        false => format!(" {}", items.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_expands_exponentially_stays_mangled() {
        let levels = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars();
        let arguments: String = levels.map(|level| format!("S_IS{level}_S{level}_E")).collect();
        let symbol = format!("_ZTS1AIS_IiiE{arguments}E");
        assert_eq!(demangle(&symbol), symbol);
        assert_eq!(demangle("_ZTS1AIS_IiiES_IS0_S0_EE").matches("int").count(), 6);
    }
}
