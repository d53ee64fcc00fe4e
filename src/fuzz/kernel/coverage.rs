//! Line coverage, from the basic blocks that launches execute.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use crate::machine::{Event, EventMask, Findings, Observer, Site, Subscriber};
use crate::zebin::{Kernel, Module, SourceLine};

/// The size of a compacted instruction, which every instruction is aligned to.
const INSTRUCTION_ALIGNMENT: u64 = 8;

/// The offsets in a kernel's code of the first and the last instruction of a basic block.
pub(super) type BasicBlock = (u64, u64);

/// Observes which basic blocks of one kernel run in at least one lane.
pub(super) struct BlockRecorder {
    code_address: u64,
    blocks: Mutex<HashSet<BasicBlock>>,
}

impl BlockRecorder {
    pub fn new(code_address: u64) -> Self {
        Self { code_address, blocks: Mutex::default() }
    }

    pub fn into_blocks(self) -> HashSet<BasicBlock> {
        self.blocks.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for BlockRecorder {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let (block_starts, seen) = Default::default();
        let subscriber = GroupRecorder { recorder: self, block_starts, seen };
        Some((Box::new(subscriber), EventMask::new().with_basic_block_end(true)))
    }
}

struct GroupRecorder<'a> {
    recorder: &'a BlockRecorder,
    /// By thread, the offset at which its current block started.
    block_starts: HashMap<u32, u64, foldhash::fast::RandomState>,
    /// The blocks that this subscriber has already passed to `recorder`.
    seen: HashSet<BasicBlock, foldhash::fast::RandomState>,
}

impl Subscriber for GroupRecorder<'_> {
    fn start_group(&mut self, _index: u64, _id: [u32; 3]) {
        self.block_starts.clear();
    }

    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        let &Event::BasicBlockEnd { lanes, target } = event else { return };
        let to_offset = |address: u64| address.wrapping_sub(self.recorder.code_address);
        let start = self.block_starts.insert(site.thread, target.map_or(0, to_offset));
        let block = (start.unwrap_or(0), to_offset(site.address));
        if lanes != 0 && self.seen.insert(block) {
            self.recorder.blocks.lock().unwrap_or_else(PoisonError::into_inner).insert(block);
        }
    }
}

/// Each source line that has code in some build of a kernel, and whether any launch reached it.
#[derive(Default)]
pub(super) struct LineCoverage(BTreeMap<(PathBuf, u32), (SourceLine, bool)>);

impl LineCoverage {
    /// Adds the lines of `block`, or for `None` those of the whole kernel as not yet reached.
    pub fn add_lines(&mut self, module: &Module, kernel: &Kernel, block: Option<BasicBlock>) {
        let ((first, last), code_bytes) =
            (block.unwrap_or((0, u64::MAX)), module.code(kernel).len());
        let offsets = (first..=last).step_by(INSTRUCTION_ALIGNMENT as usize);
        let offsets = offsets.take_while(|&offset| offset < code_bytes as u64);
        for line in offsets.filter_map(|offset| module.source_line(kernel.section, offset)) {
            let entry = self.0.entry((line.file.clone(), line.line)).or_insert((line, false));
            entry.1 |= block.is_some();
        }
    }

    pub fn count_lines(&self) -> usize {
        self.0.len()
    }

    pub fn into_unreached(self) -> Vec<SourceLine> {
        self.0.into_values().filter(|(_, is_reached)| !is_reached).map(|(line, _)| line).collect()
    }
}
