//! Memory for generated machine code.

use region::{Allocation, Protection};

const CHUNK_BYTES: usize = 64 << 10;
const ALIGNMENT: usize = 64;

/// Code is appended while other threads run what is already there, so its pages are writable and
/// executable at once. They are private, so a forked process appends to a copy of its own.
#[derive(Default)]
pub struct CodeMemory {
    chunks: Vec<Allocation>,
    /// The bytes of the last chunk that hold code.
    used_bytes: usize,
}

// SAFETY: the chunks are plain memory, which any thread may write and unmap.
unsafe impl Send for CodeMemory {}

impl CodeMemory {
    /// Copies `code` to an address that is a multiple of 64, unless the host forbids generated code.
    pub fn append(&mut self, code: &[u8]) -> Option<usize> {
        if self.chunks.last().is_none_or(|chunk| chunk.len() - self.used_bytes < code.len()) {
            self.chunks.push(
                region::alloc(code.len().max(CHUNK_BYTES), Protection::READ_WRITE_EXECUTE).ok()?,
            );
            self.used_bytes = 0;
        }
        let start = self.chunks.last_mut()?.as_mut_ptr::<u8>().wrapping_add(self.used_bytes);
        // SAFETY: the chunk has room, and nothing reads or executes its unused part.
        unsafe { start.copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        self.used_bytes += code.len().next_multiple_of(ALIGNMENT);
        Some(start.expose_provenance())
    }
}
