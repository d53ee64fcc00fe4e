//! The guest's registers during a segment: where the current value of each byte comes from.
//! Nothing is stored until the segment commits, and then only what is still live.

use crate::arch::REGISTER_BYTES;
use crate::machine::bits::{lanes_in, runs_in};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Primitive, Value};
use crate::machine::registers::{FILE_BYTES, FLAGS};

#[derive(Clone, Copy)]
pub enum Source {
    /// `len` readable bytes at `offset` from a host address.
    Memory { base: Id, offset: i32, len: usize },
    /// Eight bytes for each lane, or eight in all for a scalar.
    Value(Value),
}

/// A byte of a [`Source`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub source: u32,
    pub index: u32,
}

impl Origin {
    pub fn advance(self, bytes: usize) -> Self {
        Self { index: self.index + bytes as u32, ..self }
    }
}

/// Evenly spaced cells that have been written, at most one host vector of them.
#[derive(Clone, Copy)]
pub struct Cells {
    pub offset: usize,
    pub stride: usize,
    pub lanes: u32,
}

/// The source of the bytes that the segment has not written.
const FRAME: u32 = 0;

/// Each byte's source, and its index there.
type RegisterOrigins = [(u32, u32); REGISTER_BYTES];

pub struct RegisterFile {
    /// The host address of the registers, or of their shadow.
    pub base: Id,
    sources: Vec<Source>,
    /// Only for the registers with a byte that has been written or assumed.
    origins: Vec<Option<Box<RegisterOrigins>>>,
    written: Vec<Cells>,
    /// The earlier origins of the bytes that the current instruction has written.
    undo_log: Vec<(usize, (u32, u32))>,
    written_before: usize,
}

impl RegisterFile {
    pub fn new(base: Id) -> Self {
        let sources = vec![Source::Memory { base, offset: 0, len: FILE_BYTES }];
        let (written, undo_log, written_before) = Default::default();
        Self {
            base,
            sources,
            origins: vec![None; FILE_BYTES / REGISTER_BYTES],
            written,
            undo_log,
            written_before,
        }
    }

    pub fn begin_instruction(&mut self) {
        self.undo_log.clear();
        self.written_before = self.written.len();
    }

    pub fn undo_instruction(&mut self) {
        while let Some((offset, origin)) = self.undo_log.pop() {
            self.replace_origin(offset, origin);
        }
        self.written.truncate(self.written_before);
    }

    pub fn is_unchanged(&self, mut bytes: std::ops::Range<usize>) -> bool {
        bytes.all(|byte| self.get_origin(byte).source == FRAME)
    }

    fn replace_origin(&mut self, offset: usize, origin: (u32, u32)) -> (u32, u32) {
        let register =
            self.origins[offset / REGISTER_BYTES].get_or_insert_with(|| Box::new([(FRAME, 0); _]));
        std::mem::replace(&mut register[offset % REGISTER_BYTES], origin)
    }

    /// The origin of the first byte of `source`.
    pub fn add_source(&mut self, source: Source) -> Origin {
        self.sources.push(source);
        Origin { source: self.sources.len() as u32 - 1, index: 0 }
    }

    fn get_origin(&self, offset: usize) -> Origin {
        match self.origins[offset / REGISTER_BYTES]
            .as_ref()
            .map(|bytes| bytes[offset % REGISTER_BYTES])
        {
            None | Some((FRAME, _)) => Origin { source: FRAME, index: offset as u32 },
            Some((source, index)) => Origin { source, index },
        }
    }

    /// Gives `len` bytes at `offset` the consecutive origins from `first`.
    pub fn set_origins(&mut self, offset: usize, len: usize, first: Origin) {
        for (offset, index) in (offset..offset + len).zip(first.index..) {
            let old = self.replace_origin(offset, (first.source, index));
            self.undo_log.push((offset, old));
        }
    }

    /// Has the commit store these cells.
    pub fn mark_written(&mut self, cells: Cells) {
        self.written.push(cells);
    }

    /// Writes the low `size` bytes of each lane of `value` to its cell.
    pub fn write(&mut self, cells: Cells, size: usize, value: Value) {
        let first = self.add_source(Source::Value(value));
        let lane_bytes = if matches!(value, Value::Scalar(_)) { 0 } else { 8 };
        for lane in lanes_in(cells.lanes) {
            self.set_origins(
                cells.offset + lane * cells.stride,
                size,
                first.advance(lane * lane_bytes),
            );
        }
        // The upper part of a cell is stored with the rest, so that a later load of it need not stall.
        let skipped = cells
            .offset
            .checked_rem(cells.stride)
            .filter(|skipped| skipped + size <= cells.stride && cells.lanes.count_ones() > 2);
        self.mark_written(Cells { offset: cells.offset - skipped.unwrap_or(0), ..cells });
    }

    pub fn write_scalar(&mut self, offset: usize, size: usize, value: Id) {
        self.write(Cells { offset, stride: size, lanes: 1 }, size, Value::Scalar(value));
    }

    pub fn read_scalar(&self, graph: &mut Graph, offset: usize, size: usize) -> Id {
        let value = self.read(graph, &|_| offset, 1, u8::MAX >> (8 - size));
        let scalar = graph.extract_lane(value, 0);
        graph.qword_immediate(And, scalar, u64::MAX >> (64 - 8 * size))
    }

    /// The cells of `lanes`, at the offsets that `cell` gives. Only the bytes of each that `bytes`
    /// has a bit for are meaningful.
    pub fn read(
        &self,
        graph: &mut Graph,
        cell: &dyn Fn(usize) -> usize,
        lanes: u32,
        bytes: u8,
    ) -> Value {
        if bytes == u8::MAX
            && let Some(value) = self.read_whole_qwords(graph, cell, lanes)
        {
            return value;
        }
        let low = self.read_dwords(graph, cell, lanes, bytes & 15);
        let high = self.read_dwords(graph, &|lane| cell(lane) + 4, lanes, bytes >> 4);
        graph.join_halves(low, high)
    }

    fn is_consecutive(&self, offset: usize, len: usize) -> bool {
        let first = self.get_origin(offset);
        (1..len).all(|byte| self.get_origin(offset + byte) == first.advance(byte))
    }

    /// Qwords that are the lanes of one value, or that lie side by side in memory.
    fn read_whole_qwords(
        &self,
        graph: &mut Graph,
        cell: &dyn Fn(usize) -> usize,
        lanes: u32,
    ) -> Option<Value> {
        let first_lane = lanes.trailing_zeros() as usize;
        let first = self.get_origin(cell(first_lane));
        let has_stride = |stride| {
            lanes_in(lanes).all(|lane| {
                self.get_origin(cell(lane)) == first.advance((lane - first_lane) * stride)
                    && self.is_consecutive(cell(lane), 8)
            })
        };
        let (index, vector_bytes) = (first.index as usize, graph.vector_bytes());
        match self.sources[first.source as usize] {
            Source::Value(value) if has_stride(0) && index.is_multiple_of(8) => {
                Some(Value::Scalar(graph.extract_lane(value, index / 8)))
            }
            Source::Value(value) => (index == 8 * first_lane && has_stride(8)).then_some(value),
            Source::Memory { base, offset, .. } if has_stride(0) => {
                Some(Value::Scalar(graph.load(base, offset + index as i32, 8)))
            }
            Source::Memory { base, offset, len } => {
                let start = index.checked_sub(8 * first_lane)?;
                (start + 2 * vector_bytes <= len && has_stride(8)).then(|| {
                    let starts = [start, start + vector_bytes];
                    Value::Qwords(
                        starts.map(|start| graph.load_cells(base, offset + start as i32, 4)),
                    )
                })
            }
        }
    }

    /// Assembles dwords from pieces: runs of bytes that are consecutive in every lane's source.
    fn read_dwords(
        &self,
        graph: &mut Graph,
        cell: &dyn Fn(usize) -> usize,
        lanes: u32,
        bytes: u8,
    ) -> Id {
        let (mut result, mut filled) = (Graph::ZERO, 0u32);
        for run in runs_in(bytes) {
            let mut byte = run.start;
            while byte < run.end {
                let is_piece = |len: usize| {
                    lanes_in(lanes).all(|lane| {
                        let origin = self.get_origin(cell(lane) + byte);
                        let is_memory =
                            matches!(self.sources[origin.source as usize], Source::Memory { .. });
                        // Overlapping pieces can be loaded as vectors only a byte at a time.
                        let overlaps = lanes >> lane & 2 != 0
                            && self.get_origin(cell(lane + 1) + byte) == origin.advance(1);
                        (if is_memory { !overlaps } else { origin.index as usize % 4 + len <= 4 })
                            && self.is_consecutive(cell(lane) + byte, len)
                    })
                };
                let fits = |len: &usize| byte + len <= run.end && is_piece(*len);
                let len = [4, 2].into_iter().find(fits).unwrap_or(1);
                let piece =
                    self.read_piece(graph, &|lane| self.get_origin(cell(lane) + byte), lanes, len);
                let piece = graph.dword_immediate(ShiftLeft, piece, 8 * byte as u32);
                let earlier = graph.dword_immediate(And, result, filled);
                result = graph.dword(Or, earlier, piece);
                filled |= u32::MAX >> (32 - 8 * len) << (8 * byte);
                byte += len;
            }
        }
        result
    }

    /// Dwords whose low `len` bytes start at each lane's origin.
    fn read_piece(
        &self,
        graph: &mut Graph,
        origin: &dyn Fn(usize) -> Origin,
        lanes: u32,
        len: usize,
    ) -> Id {
        let (mut result, mut remaining) = (None, lanes);
        while remaining != 0 {
            let first = origin(remaining.trailing_zeros() as usize);
            let select = |matches: &dyn Fn(Origin) -> bool| {
                let same =
                    |&lane: &usize| origin(lane).source == first.source && matches(origin(lane));
                lanes_in(remaining).filter(same).fold(0u32, |group, lane| group | 1 << lane)
            };
            let (group, dwords) = match self.sources[first.source as usize] {
                Source::Value(value) => {
                    let group = select(&|each| each.index % 8 == first.index % 8);
                    let half = match first.index % 8 {
                        0..4 => graph.get_low_half(value),
                        _ => graph.get_high_half(value),
                    };
                    let permuted =
                        graph.permute(half, group, |lane| origin(lane).index as usize / 8);
                    (group, graph.dword_immediate(ShiftRight, permuted, first.index % 4 * 8))
                }
                Source::Memory { base, offset, len: source_len } => {
                    let group = select(&|_| true);
                    let index = |lane| origin(lane).index as usize;
                    match load_vector(graph, (base, offset, source_len), &index, group, len) {
                        Some(loaded) => loaded,
                        None => {
                            let scalar = graph.load(base, offset + first.index as i32, len);
                            (select(&|each| each == first), scalar)
                        }
                    }
                }
            };
            result = Some(result.map_or(dwords, |others| {
                let mask = graph.vector_constant(|lane| (group >> lane & 1).wrapping_neg());
                graph.select(mask, dwords, others)
            }));
            remaining &= !group;
        }
        result.unwrap_or(Graph::ZERO)
    }

    /// The stores that write back each written byte for which `is_live` holds.
    pub fn commit(&self, graph: &mut Graph, is_live: impl Fn(usize) -> bool) -> Vec<Id> {
        let (mut stores, mut is_stored) = (Vec::new(), vec![false; FILE_BYTES]);
        for &Cells { offset, stride, lanes } in self.written.iter().rev() {
            let cell = |lane: usize| offset + lane * stride;
            // For each of `lanes`, which of its cell's bytes pass `test`.
            let find = |lanes: u32, test: &dyn Fn(usize) -> bool| {
                let bytes = |lane| {
                    (0..stride)
                        .filter(|byte| test(cell(lane) + byte))
                        .fold(0u8, |all, byte| all | 1 << byte)
                };
                let found =
                    lanes_in(lanes).map(|lane| (lane, bytes(lane))).filter(|found| found.1 != 0);
                found.fold((0u32, 0u8), |all, (lane, bytes)| (all.0 | 1 << lane, all.1 | bytes))
            };
            let is_pending = |byte: usize| {
                self.get_origin(byte).source != FRAME && !is_stored[byte] && is_live(byte)
            };
            let (pending, pending_bytes) = find(lanes, &is_pending);
            if pending.count_ones() > 2 && cell(graph.lane_count) <= FLAGS {
                let (live, bytes) = find(graph.all_lanes(), &is_live);
                let bytes =
                    u8::MAX >> bytes.leading_zeros() & u8::MAX << (bytes.trailing_zeros() & 4);
                let value = self.read(graph, &cell, live, bytes);
                store_cells(graph, (self.base, offset as i32), stride, value, &mut stores);
                is_stored[offset..cell(graph.lane_count)].fill(true);
                continue;
            }
            let size = (8 - pending_bytes.leading_zeros() as usize).next_power_of_two();
            for start in lanes_in(pending).map(cell) {
                // A later load of the whole dword would stall on two narrower stores.
                let is_dword = size == 2 && start >= FLAGS;
                let (start, size) = if is_dword { (start & !3, 4) } else { (start, size) };
                let value = self.read_scalar(graph, start, size);
                let store = Primitive::Store { offset: start as i32, bytes: size as u8 };
                stores.push(graph.add_effect(store, &[self.base, value]));
                is_stored[start..start + size].fill(true);
            }
        }
        stores.reverse();
        stores
    }
}

/// Loads with one vector the pieces of `len` bytes of several of `lanes`, at these indices of a
/// memory source. Gives those lanes, unless the first of them is as well loaded alone.
fn load_vector(
    graph: &mut Graph,
    (base, offset, source_len): (Id, i32, usize),
    index: &dyn Fn(usize) -> usize,
    lanes: u32,
    len: usize,
) -> Option<(u32, Id)> {
    let first_lane = lanes.trailing_zeros() as usize;
    let attempt = |stride: usize| {
        let first = index(first_lane).checked_sub(first_lane * stride)?;
        // The cells start where an earlier store of them did, so that the host can forward it.
        let skipped = if first % stride.min(4) + len <= stride.min(4) { first % stride } else { 0 };
        let follows = |&lane: &usize| index(lane) == first + lane * stride;
        let group = lanes_in(lanes).filter(follows).fold(0u32, |group, lane| group | 1 << lane);
        let is_readable = first - skipped + graph.lane_count * stride <= source_len;
        (len <= stride && is_readable && group.count_ones() > 1).then_some((
            group,
            stride,
            first - skipped,
            skipped,
        ))
    };
    let attempts = [1, 2, 4, 8].into_iter().filter_map(attempt);
    let (group, stride, start, skipped) = attempts.max_by_key(|attempt| attempt.0.count_ones())?;
    let start = offset + start as i32;
    let cells = if stride == 8 {
        let qwords =
            [0, graph.vector_bytes() as i32].map(|half| graph.load_cells(base, start + half, 4));
        graph.deinterleave(qwords, skipped >= 4)
    } else {
        graph.load_cells(base, start, stride)
    };
    Some((group, graph.dword_immediate(ShiftRight, cells, skipped as u32 % 4 * 8)))
}

/// Appends the stores of every lane of `value`, as adjacent cells of `cell_bytes`.
pub fn store_cells(
    graph: &mut Graph,
    (base, offset): (Id, i32),
    cell_bytes: usize,
    value: Value,
    stores: &mut Vec<Id>,
) {
    let vectors = if cell_bytes == 8 {
        graph.get_qwords(value).map(Some)
    } else {
        let dwords = graph.get_low_half(value);
        [Some(graph.pack_cells(dwords, cell_bytes)), None]
    };
    let bytes = cell_bytes.min(4) * graph.lane_count;
    for (nth, vector) in vectors.into_iter().flatten().enumerate() {
        let store = Primitive::Store { offset: offset + (nth * bytes) as i32, bytes: bytes as u8 };
        let vector = graph.broadcast(vector, Qword);
        stores.push(graph.add_effect(store, &[base, vector]));
    }
}
