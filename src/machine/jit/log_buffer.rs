//! The memory of a worker's log, which generated code appends to.

use super::frame::{LogCursor, Workspace};
use crate::host::ZeroedArray;
use crate::machine::log::{BlockEnd, ThreadMark};

/// The most that one segment appends to the access log.
pub const MAX_SEGMENT_LOG_BYTES: usize = 64 << 10;
/// Most of both is never touched. A phase between barriers that overflows them is checked slowly.
const ACCESS_QWORDS: usize = 1 << 19;
const PATH_LENGTH: usize = 1 << 17;

pub struct LogBuffer {
    pub accesses: ZeroedArray<u64>,
    pub path: ZeroedArray<BlockEnd>,
    pub marks: Vec<ThreadMark>,
}

impl LogBuffer {
    /// A log that generated code appends to when it is given `workspace`.
    ///
    /// # Safety
    /// The log must live for as long as `workspace` is passed to generated code.
    pub unsafe fn new(workspace: &mut Workspace) -> Self {
        let mut log = Self {
            accesses: ZeroedArray::new(ACCESS_QWORDS),
            path: ZeroedArray::new(PATH_LENGTH),
            marks: Vec::new(),
        };
        log.clear(workspace);
        log
    }

    /// Ends the part of the thread that has just run.
    #[inline(always)]
    pub fn mark_thread(&mut self, workspace: &Workspace, number: u32, signal: Option<u32>) {
        self.marks.push(ThreadMark {
            number,
            access_end: (workspace.access_log.next - self.accesses.as_ptr().addr()) / 8,
            path_end: (workspace.path_log.next - self.path.as_ptr().addr()) / size_of::<BlockEnd>(),
            signal,
        });
    }

    #[inline(always)]
    pub fn clear(&mut self, workspace: &mut Workspace) {
        workspace.access_log = create_cursor(&mut self.accesses, MAX_SEGMENT_LOG_BYTES);
        workspace.path_log = create_cursor(&mut self.path, size_of::<BlockEnd>());
        workspace.logged_classes = 0;
        self.marks.clear();
    }
}

#[inline(always)]
fn create_cursor<T>(buffer: &mut [T], reserved_bytes: usize) -> LogCursor {
    let next = buffer.as_mut_ptr().expose_provenance();
    LogCursor { next, limit: next + size_of_val(buffer) - reserved_bytes }
}
