//! Appends to the worker's logs. Entries are written among the guards, and count only once the
//! commit has advanced the cursor.

use std::mem::offset_of;

use super::state::State;
use crate::machine::jit::frame::{LogCursor, Workspace};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Primitive};
use crate::machine::log::{BlockEnd, EntryHeader, Lanes};

const ACCESS_LOG: usize = offset_of!(Workspace, access_log);
const PATH_LOG: usize = offset_of!(Workspace, path_log);

impl State {
    /// The host address of the segment's first entry in a log, which is guarded to have room.
    fn open_log(&mut self, log: usize) -> Id {
        let [next, limit] = [offset_of!(LogCursor, next), offset_of!(LogCursor, limit)]
            .map(|field| self.graph.load(Graph::WORKSPACE, log + field, 8));
        self.add_guard(Primitive::ExitIfAbove(self.interpret), &[next, limit]);
        next
    }

    /// Advances the cursor of a log, and gives its new value.
    fn close_log(&mut self, log: usize, bytes: usize, commit: &mut Vec<Id>) -> Id {
        let next = self.graph.load(Graph::WORKSPACE, log + offset_of!(LogCursor, next), 8);
        let next = self.graph.qword_immediate(Add, next, bytes as u64);
        let store =
            Primitive::Store { offset: (log + offset_of!(LogCursor, next)) as i32, bytes: 8 };
        commit.push(self.graph.add_effect(store, &[Graph::WORKSPACE, next]));
        next
    }

    /// Appends an entry with `tail_bytes` after its address. Gives the base and offset of those.
    pub fn log_entry(
        &mut self,
        header: EntryHeader,
        address: Id,
        tail_bytes: usize,
    ) -> (Id, usize) {
        let header = header.with_qword_count(2 + tail_bytes.div_ceil(8));
        let (base, offset) = (self.open_log(ACCESS_LOG), self.logged_bytes);
        self.logged_bytes += 8 * header.qword_count();
        self.logged_classes |= header.get_class();
        let header = self.graph.constant(header.into_bits());
        self.add_store((base, offset), 8, header);
        self.add_store((base, offset + 8), 8, address);
        (base, offset + 16)
    }

    /// Appends a scattered entry for the scalar `lanes`. `arrays` has their indices and then each
    /// dword of a store's data, as the first lane and the dwords of each host vector.
    pub fn log_lanes(
        &mut self,
        header: EntryHeader,
        address: Id,
        lanes: Id,
        arrays: &[Vec<(usize, Id)>],
    ) {
        const ARRAY_BYTES: usize = 4 * 32;
        let first_array = offset_of!(Lanes, indices);
        let (base, offset) = self.log_entry(
            header.with_is_scattered(true),
            address,
            first_array + arrays.len() * ARRAY_BYTES,
        );
        self.add_store((base, offset + offset_of!(Lanes, enabled)), 8, lanes);
        for (nth, array) in arrays.iter().enumerate() {
            for &(first, dwords) in array {
                let offset = offset + first_array + nth * ARRAY_BYTES + 4 * first;
                let vector = self.graph.broadcast(dwords, Dword);
                self.add_store((base, offset), self.graph.vector_bytes(), vector);
            }
        }
    }

    pub fn commit_accesses(&mut self, commit: &mut Vec<Id>) {
        if self.logged_bytes > 0 {
            self.close_log(ACCESS_LOG, self.logged_bytes, commit);
            let offset = offset_of!(Workspace, logged_classes);
            let classes = self.graph.load(Graph::WORKSPACE, offset, 4);
            let classes = self.graph.dword_immediate(Or, classes, self.logged_classes);
            let store = Primitive::Store { offset: offset as i32, bytes: 4 };
            commit.push(self.graph.add_effect(store, &[Graph::WORKSPACE, classes]));
        }
    }

    /// Appends the end of a block at `address`, whose execution mask is `lanes`. Gives the base
    /// for [`Self::log_target`].
    pub fn log_block_end(&mut self, address: u64, lanes: Id, commit: &mut Vec<Id>) -> Id {
        let (base, address) = (self.open_log(PATH_LOG), self.graph.constant(address as u32));
        self.add_store((base, offset_of!(BlockEnd, instruction)), 4, address);
        self.add_store((base, offset_of!(BlockEnd, lanes)), 4, lanes);
        self.close_log(PATH_LOG, size_of::<BlockEnd>(), commit)
    }

    /// The store that completes that entry, just before an exit.
    pub fn log_target(&mut self, base: Id, target: u32) -> Id {
        let offset = offset_of!(BlockEnd, target) as i32 - size_of::<BlockEnd>() as i32;
        let target = self.graph.constant(target);
        self.graph.add_effect(Primitive::Store { offset, bytes: 4 }, &[base, target])
    }
}
