//! Profiles one launch: collects its counts, and groups them by source line and buffer.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::sync::Mutex;

use super::code_map::{CodeMap, CodeMapCache, count_executions};
use super::collector::{Collector, Counts};
use super::line_set::{LINE_BYTES, LineSet};
use super::roofline::Work;
use super::{
    BufferProfile, Counters, KernelProfile, LineProfile, Occupancy, Product, ProfileOptions,
    Roofline,
};
use crate::Arch;
use crate::host::lock;
use crate::isa::Operation;
use crate::launch_view::LaunchView;
use crate::machine::{self, Buffer, Dispatch, Memory, Site};
use crate::report::Finding;

pub struct LaunchProfiler<'a> {
    options: &'a ProfileOptions,
    cache: &'a CodeMapCache,
    view: LaunchView<'a>,
    counts: Mutex<Counts>,
    /// The first dispatch, and the map of its code.
    code: Option<(Dispatch, CodeMap)>,
    group_count: u64,
}

/// By address: an instruction's counters, and the first thread that ran it.
type InstructionCounts = BTreeMap<u64, (Counters, Site)>;

impl<'a> LaunchProfiler<'a> {
    pub fn new(options: &'a ProfileOptions, cache: &'a CodeMapCache, view: LaunchView<'a>) -> Self {
        Self { options, cache, view, counts: Mutex::default(), code: None, group_count: 0 }
    }

    /// The observer of one dispatch, after which [`add_dispatch`](Self::add_dispatch) must be called.
    pub fn observe<'b>(&'b self, dispatch: &'b Dispatch, memory: &'b Memory<'b>) -> Collector<'b> {
        Collector { dispatch, memory, bank_model: self.options.bank_model, counts: &self.counts }
    }

    fn get_cache_key(&self, dispatch: &Dispatch) -> (String, u64) {
        let entry = dispatch.bases.instruction.wrapping_add(dispatch.entry.into());
        (format!("{} {}", dispatch.arch, self.view.kernel), entry)
    }

    /// Maps the code that a finished dispatch could reach.
    pub fn add_dispatch(&mut self, dispatch: &Dispatch, memory: &Memory) {
        let key = self.get_cache_key(dispatch);
        let (_, map) =
            self.code.get_or_insert_with(|| (dispatch.clone(), self.cache.take(&key, memory)));
        for &start in [&key.1].into_iter().chain(lock(&self.counts).blocks.keys()) {
            map.add_code(start, dispatch.arch, memory, &self.view);
        }
        self.group_count += dispatch.group_count();
    }

    /// The profile, and a finding for each budget that it exceeds; `None` if nothing was dispatched.
    pub fn finish(mut self) -> Option<(KernelProfile, Vec<Finding>)> {
        let ((dispatch, map), mut counts) = (self.code.take()?, take(&mut *lock(&self.counts)));
        discard_padding_of_zero_inputs(&mut counts);
        counts.accesses.iter_mut().for_each(|access| access.prefetched.subtract(&counts.loaded));
        counts.stored.merge(&counts.loaded);
        let instructions = count_by_instruction(&counts, &map, dispatch.arch);

        let (mut rows, mut totals) =
            (vec![Counters::default(); map.rows.len()], Counters::default());
        for (address, (counters, _)) in &instructions {
            rows[map.instructions[address].1] += counters;
            totals += counters;
        }
        // Several instructions may prefetch one line, so these counts are of unions.
        let (mut unused_by_row, mut unused) = (HashMap::<_, LineSet>::new(), LineSet::default());
        for access in &counts.accesses {
            if let Some(&(_, row)) = map.instructions.get(&access.address) {
                unused_by_row.entry(row).or_default().merge(&access.prefetched);
                unused.merge(&access.prefetched);
            }
        }
        unused_by_row
            .iter()
            .for_each(|(&row, lines)| rows[row].unused_prefetch_lines = lines.count_lines());
        totals.unused_prefetch_lines = unused.count_lines();

        let findings = self.check_budgets(&totals, &rows, &instructions, &map);
        let lines = map.rows.iter().cloned().zip(rows);
        let lines = lines.map(|(location, counters)| LineProfile { location, counters });
        let (lines, unexecuted): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.counters.instructions > 0);
        let unexecuted = unexecuted.into_iter().map(|line| line.location);
        let distinct_bytes = counts.stored.count_lines() * LINE_BYTES;
        let work = Work { distinct_bytes, ..weigh_operations(&instructions, &map) };
        let product = self.options.product.or_else(|| Product::find_default(dispatch.arch));
        let core_count =
            product.map_or(dispatch.arch.get_info().core_count, Product::get_core_count);
        let mut profile = KernelProfile {
            kernel: self.view.kernel.into(),
            arch: dispatch.arch,
            launches: 1,
            advice: Vec::new(),
            totals,
            distinct_bytes,
            bank_model: self.options.bank_model,
            occupancy: Occupancy::new(&dispatch, self.group_count, core_count),
            roofline: product.map(|product| Roofline::new(product, &work)),
            lines,
            buffers: self.list_buffers(&counts, &unused),
            unexecuted_lines: unexecuted.filter(|location| location.line.is_some()).collect(),
        };
        profile.normalize();
        self.cache.insert(self.get_cache_key(&dispatch), map);
        Some((profile, findings))
    }

    /// `counts.stored` must include the loaded lines.
    fn list_buffers(&self, counts: &Counts, unused_prefetches: &LineSet) -> Vec<BufferProfile> {
        let mut buffers = BTreeMap::<_, (&Buffer, Counters)>::new();
        for access in &counts.accesses {
            if let Some(buffer) = &access.buffer {
                buffers.entry(buffer.address).or_insert((buffer, Counters::default())).1 +=
                    &access.counters;
            }
        }
        let profiles = buffers.into_values().map(|(buffer, counters)| {
            let extent = buffer.address..buffer.address.saturating_add(buffer.size);
            let array = self.view.arrays.iter().find(|array| extent.contains(&array.address));
            let unused_prefetch_lines = unused_prefetches.count_lines_in(&extent);
            BufferProfile {
                name: array.map_or(&*buffer.name, |array| &array.name).into(),
                distinct_bytes: counts.stored.count_lines_in(&extent) * LINE_BYTES,
                counters: Counters { unused_prefetch_lines, ..counters },
            }
        });
        profiles.collect()
    }

    /// Each finding is at the line that has the most of its counter.
    fn check_budgets(
        &self,
        totals: &Counters,
        rows: &[Counters],
        instructions: &InstructionCounts,
        map: &CodeMap,
    ) -> Vec<Finding> {
        let findings = self.options.budgets.iter().filter_map(|budget| {
            let (fault, counter) = (budget.find_fault(totals)?, budget.counter);
            let ranks = instructions.iter().rev().map(|(address, (counters, site))| {
                let row = map.instructions[address].1;
                ((rows[row].get(counter), counters.get(counter)), *site)
            });
            let ((row_value, _), site) = ranks.max_by_key(|&(rank, _)| rank)?;
            let fault = fault.note(format!("this line has the most: {row_value}"));
            let finding =
                Finding::new(machine::Finding { site, count: 1, fault }, self.view.locate);
            Some(Finding {
                affects_outputs: false,
                subject: Some(counter.get_name().into()),
                ..finding
            })
        });
        findings.collect()
    }
}

/// If no `dpas` had a nonzero product, an input is all zeros, and padding cannot be told from data.
fn discard_padding_of_zero_inputs(counts: &mut Counts) {
    let is_all_padding =
        |counters: &Counters| counters.dpas_padding_operations == counters.dpas_operations;
    if counts.accesses.iter().all(|access| is_all_padding(&access.counters)) {
        counts.accesses.iter_mut().for_each(|access| access.counters.dpas_padding_operations = 0);
    }
}

fn count_by_instruction(counts: &Counts, map: &CodeMap, arch: Arch) -> InstructionCounts {
    let mut instructions = InstructionCounts::new();
    for (&start, block) in
        counts.blocks.iter().filter(|&(&start, block)| start <= block.end.address)
    {
        for (&address, (instruction, _)) in map.instructions.range(start..=block.end.address) {
            let site = Site { address, ..block.end };
            let (counters, first) =
                instructions.entry(address).or_insert((Counters::default(), site));
            *counters += &count_executions(instruction, block, arch);
            *first = std::cmp::min_by_key(*first, site, Site::start_order);
        }
    }
    for access in &counts.accesses {
        instructions
            .entry(access.address)
            .and_modify(|(counters, _)| *counters += &access.counters);
    }
    instructions
}

/// A narrower type is assumed to be faster in proportion, which keeps the roofline a lower bound.
fn weigh_operations(instructions: &InstructionCounts, map: &CodeMap) -> Work {
    let mut work = Work::default();
    for (address, (counters, _)) in instructions {
        match &map.instructions[address].0.operation {
            Operation::Dpas(dpas) => {
                let bits = dpas.a.ty.bits().max(dpas.b.ty.bits());
                work.dpas_operations += counters.dpas_operations as f64 * bits as f64 / 16.0;
            }
            Operation::Alu(alu) => {
                let bytes = alu.destination.ty.bytes().min(4);
                work.float_operations += counters.float_operations as f64 * bytes as f64 / 4.0;
            }
            _ => {}
        }
    }
    work
}
