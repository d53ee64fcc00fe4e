//! 2D block messages: every rule is checked, then the engine moves the data.

use super::context::{ExecutionContext, Suspension};
use super::space::{Lookup, readable_len};
use crate::block::{self, Access, Faults, Operation, Payload, Rule};
use crate::host::{SharedBytes, SharedBytesMut};
use crate::machine::fault::{Fault, PARTIAL_SUB_GROUP, USE_AFTER_FREE};
use crate::machine::finding::ViolationClass;
use crate::machine::ir::{Block, Instruction};
use crate::machine::memory::{Allocation, Buffer};
use crate::machine::observer::Event;
use crate::machine::registers::{ENABLED, GENERAL_END};
use crate::machine::site::Site;
use crate::machine::state::Launch;

impl Block {
    /// The engine's plan for `payload`'s shape, made in `other_shape` if that is not the usual one.
    #[inline(always)]
    pub fn site_for<'a>(
        &'a self,
        payload: &Payload,
        launch: &Launch,
        other_shape: &'a mut Option<block::Site>,
    ) -> &'a block::Site {
        let prepare =
            || block::Site::new(self.message, payload, launch.dispatch.arch, launch.options.simd);
        match self.site.get_or_init(prepare) {
            site if site.fits_shape(payload) => site,
            _ => other_shape.insert(prepare()),
        }
    }
}

impl ExecutionContext<'_, '_> {
    #[inline(never)]
    pub fn send_block(
        &mut self,
        instruction: &Instruction,
        block: &Block,
        lanes: u32,
    ) -> Result<(), Suspension> {
        let payload: Payload = self.thread.frame.registers.read(block.payload);
        if instruction.mask.is_masked() {
            self.check_sub_group(instruction, block, &payload);
        }
        if lanes & 1 == 0 {
            return Ok(());
        }
        let mut other_shape = None;
        let site = block.site_for(&payload, self.launch, &mut other_shape);
        let access = site.access(&payload);
        let lookup = self.get_lookup(&block.hint);
        let (allocation, fit) = allocation_of(&access, block, lookup);
        if allocation.is_some() {
            self.check_permissions(instruction, lookup, block.message.op.into());
        }
        let mut faults = access.faults();
        if fit == Fit::Outside {
            faults.errors.insert(Rule::Allocation);
        }
        if !faults.is_empty() {
            self.report_block(instruction, &access, faults, allocation);
        }
        if block.message.op == Operation::Load {
            self.record_block_load(instruction, &access, allocation);
        }

        let (address, bytes) = match allocation {
            Some(allocation) => (allocation.address, allocation.bytes),
            None => (0, SharedBytesMut::from(&mut [][..])),
        };
        let (data, statistics) = (
            &mut self.thread.frame.registers.0[block.data..GENERAL_END],
            &mut self.worker.statistics,
        );
        match block.message.op {
            Operation::Load => {
                statistics.block_loads += 1;
                access.load(address, *bytes, data);
                let slots = &mut self.thread.last_blocks;
                prefetch_next_block(
                    &access,
                    address,
                    *bytes,
                    &mut slots[instruction.address as usize / 16 % slots.len()],
                );
            }
            Operation::Store => {
                statistics.block_stores += 1;
                access.store(address, bytes, data);
            }
            Operation::Prefetch => statistics.block_prefetches += 1,
        }
        if self.group.events.block() {
            let registers = &data[..data.len().min(site.register_bytes())];
            let event = Event::Block {
                message: &block.message,
                payload: &payload,
                access: &access,
                allocation: allocation.map(Into::into),
                registers,
                payload_offset: block.payload,
                data_offset: block.data,
            };
            let here = Site {
                address: instruction.address,
                group: self.group.id,
                thread: self.thread.number,
            };
            self.group.emit_event(here, &event, self.worker);
        }
        match allocation {
            Some(allocation) if fit == Fit::OverReads && block.message.op == Operation::Load => {
                Err(self.block_over_read(instruction, block, &access, allocation))
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn record_block_load(
        &mut self,
        instruction: &Instruction,
        access: &Access,
        allocation: Option<&Allocation>,
    ) {
        if access.footprint().is_some() {
            let buffer_address = allocation.map_or(0, |allocation| allocation.address);
            return self.worker.outside_loads.add_inside(instruction.address, buffer_address);
        }
        let (site, descriptor, memory) =
            (self.site(instruction), access.descriptor(), self.launch.memory);
        self.worker
            .outside_loads
            .add_outside(site, descriptor, || memory.find(descriptor.base).map(Buffer::from));
    }

    #[cold]
    fn block_over_read(
        &mut self,
        instruction: &Instruction,
        block: &Block,
        access: &Access,
        allocation: &Allocation,
    ) -> Suspension {
        let size = block.message.element.bytes() as usize;
        let excess = access.elements().filter_map(|element| {
            let (inside, at) = (
                allocation.extent().end.saturating_sub(element.address?),
                block.data + element.register_byte,
            );
            (inside < size as u64 && at < GENERAL_END).then(|| at + inside as usize..at + size)
        });
        self.over_read(instruction, allocation.into(), excess)
    }

    /// A masked message must be reached by all of the sub-group's lanes or by none.
    #[inline(always)]
    fn check_sub_group(&mut self, instruction: &Instruction, block: &Block, payload: &Payload) {
        let (enabled, lanes) =
            (self.thread.frame.registers.read::<u32>(ENABLED), self.launch.dispatch.lanes);
        if enabled != 0
            && enabled.count_ones() < lanes
            && instruction.mask.get_predicate(&self.thread.frame.registers) & 1 != 0
        {
            let fault = || {
                Fault::partial_sub_group(
                    block::Descriptor::new(&block.message, payload),
                    enabled,
                    lanes,
                )
            };
            self.report(instruction, PARTIAL_SUB_GROUP, fault);
        }
    }

    #[cold]
    fn report_block(
        &mut self,
        instruction: &Instruction,
        access: &Access,
        mut faults: Faults,
        allocation: Option<&Allocation>,
    ) {
        let site = self.site(instruction);
        let (descriptor, arch) = (access.descriptor(), self.launch.dispatch.arch);
        if let Some(footprint) =
            access.footprint().filter(|_| faults.errors.contains(Rule::Allocation))
            && let Some(freed) = self.launch.memory.freed_at(footprint.first)
        {
            self.report(instruction, USE_AFTER_FREE, || {
                Fault::block_use_after_free(descriptor, footprint.first, freed)
            });
            faults = faults.without(Rule::Allocation.into());
        }
        for rule in faults.all().iter() {
            let is_error = faults.errors.contains(rule);
            let tolerance = descriptor.find_tolerance(rule, arch).filter(|_| is_error);
            let class = match tolerance {
                Some(_) => ViolationClass::Tolerated,
                None if is_error => ViolationClass::Error,
                None => ViolationClass::Warning,
            };
            let overrun = access.footprint().zip(allocation).filter(|_| rule == Rule::Allocation);
            let overrun = overrun.filter(|(bytes, allocation)| bytes.first >= allocation.address);
            let extent = overrun.map_or(0, |(bytes, allocation)| bytes.last - allocation.address);
            self.worker.findings.add_as(site, rule.name(), class, extent, || {
                let extent = allocation.map_or(0..0, Allocation::extent);
                let violations = descriptor.violations(arch, Some(extent));
                let violation = violations.into_iter().find(|violation| violation.rule == rule);
                let buffer = allocation
                    .or_else(|| self.launch.memory.nearest(descriptor.base))
                    .map(Buffer::from);
                let fault = Fault::violation(
                    descriptor,
                    violation.expect("every fault has a violation"),
                    buffer,
                );
                tolerance.into_iter().fold(fault, Fault::tolerate)
            });
        }
    }
}

/// Has the host fetch the rows that the load will want next, if it moves on as far again as it did
/// from the `last` one. The products in between hide the wait.
#[inline(always)]
fn prefetch_next_block(access: &Access, address: u64, bytes: SharedBytes, last: &mut u64) {
    const ALREADY_CACHED: usize = 256 << 10;
    if let Some(footprint) = access.footprint().filter(|_| bytes.len() > ALREADY_CACHED) {
        let ahead = footprint
            .first
            .wrapping_sub(std::mem::replace(last, footprint.first))
            .wrapping_sub(address);
        access.spans().for_each(|span| bytes.prefetch(span.address.wrapping_add(ahead) as usize));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Inside,
    /// Outside, but only by what a load may over-read.
    OverReads,
    Outside,
}

/// The allocation that a message is for, and whether the message keeps to it.
#[inline(always)]
pub fn allocation_of<'a>(
    access: &Access,
    block: &Block,
    lookup: Lookup<'a, '_>,
) -> (Option<&'a Allocation<'a>>, Fit) {
    let Some(footprint) = access.footprint() else { return (None, Fit::Inside) };
    let (found, memory) = (lookup.find(footprint.first), lookup.memory);
    if found.is_some_and(|allocation| footprint.is_within(&allocation.extent())) {
        return (found, Fit::Inside);
    }
    let meant = found
        .or_else(|| memory.find(access.descriptor().base))
        .or_else(|| memory.nearest(footprint.first));
    let over_reads = |allocation: &Allocation| {
        let readable = readable_len(allocation.address, allocation.bytes.len()) as u64;
        block.message.op != Operation::Store
            && footprint.is_within(&(allocation.address..allocation.address + readable))
    };
    (meant, if meant.is_some_and(over_reads) { Fit::OverReads } else { Fit::Outside })
}
