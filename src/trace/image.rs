//! Register or memory contents, with their undefined ranges.

use std::ops::Range;
use std::sync::Arc;

/// Bytes of registers or memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// Their values.
    pub bytes: Arc<[u8]>,
    /// The ranges of `bytes` that are undefined. They are never compared.
    pub undefined: Vec<Range<usize>>,
}

impl Image {
    /// These bytes, undefined wherever `is_defined` does not hold for an index.
    pub fn new(bytes: &[u8], is_defined: impl Fn(usize) -> bool) -> Self {
        let mut undefined: Vec<Range<usize>> = Vec::new();
        for index in (0..bytes.len()).filter(|&index| !is_defined(index)) {
            match undefined.last_mut() {
                Some(last) if last.end == index => last.end += 1,
                _ => undefined.push(index..index + 1),
            }
        }
        Self { bytes: bytes.into(), undefined }
    }

    /// The byte at `index`, if there is one and it is defined.
    pub fn get(&self, index: usize) -> Option<u8> {
        let is_defined = !self.undefined.iter().any(|range| range.contains(&index));
        self.bytes.get(index).copied().filter(|_| is_defined)
    }
}

/// Bytes that are all defined.
impl From<&[u8]> for Image {
    fn from(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), undefined: Vec::new() }
    }
}
