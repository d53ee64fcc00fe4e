//! The warning for a 2D load that is wholly outside its surface in every execution.
//!
//! A correct kernel has such loads when its tile is larger than the matrix. So a load is reported
//! only if no other 2D load reads its buffer, or if it is farther from its surface than a tile reaches.

use std::collections::{BTreeMap, BTreeSet};

use super::fault::Fault;
use super::finding::Finding;
use super::memory::Buffer;
use super::site::Site;
use crate::Severity;
use crate::block::Descriptor;

/// The most rows or columns that a work-group's tile is assumed to have.
const MAX_TILE_LENGTH: i64 = 512;
const CACHE_LENGTH: usize = 64;

/// The 2D loads of one worker.
pub struct OutsideLoads {
    /// The addresses of an instruction and a buffer, for each load that read something.
    inside: BTreeSet<(u64, u64)>,
    /// Recent entries of `inside`.
    cache: Box<[(u64, u64); CACHE_LENGTH]>,
    /// By instruction, the loads that read nothing.
    outside: BTreeMap<u64, OutsideLoad>,
}

struct OutsideLoad {
    /// The first execution.
    site: Site,
    descriptor: Descriptor,
    buffer: Option<Buffer>,
    count: u64,
    is_always_far: bool,
}

impl Default for OutsideLoads {
    fn default() -> Self {
        Self { inside: BTreeSet::new(), cache: Box::new([(0, 0); _]), outside: BTreeMap::new() }
    }
}

impl OutsideLoads {
    #[inline(always)]
    pub fn add_inside(&mut self, instruction_address: u64, buffer_address: u64) {
        let key = (instruction_address, buffer_address);
        if self.cache[instruction_address as usize / 16 % CACHE_LENGTH] != key {
            self.insert_inside(key);
        }
    }

    #[inline(never)]
    fn insert_inside(&mut self, key: (u64, u64)) {
        self.cache[key.0 as usize / 16 % CACHE_LENGTH] = key;
        self.inside.insert(key);
    }

    #[inline(never)]
    pub fn add_outside(
        &mut self,
        site: Site,
        descriptor: Descriptor,
        find_buffer: impl FnOnce() -> Option<Buffer>,
    ) {
        let columns = descriptor.width_bytes / i64::from(descriptor.element.bytes());
        let distances = [
            descriptor.x - columns,
            descriptor.y - descriptor.height,
            -descriptor.x,
            -descriptor.y,
        ];
        let is_always_far = distances.into_iter().any(|distance| distance >= MAX_TILE_LENGTH);
        self.add_executions(site, 1, is_always_far, || (descriptor, find_buffer()));
    }

    fn add_executions(
        &mut self,
        site: Site,
        count: u64,
        is_always_far: bool,
        describe: impl FnOnce() -> (Descriptor, Option<Buffer>),
    ) {
        let known = self.outside.get_mut(&site.address);
        let (count, is_always_far) = known.as_ref().map_or((count, is_always_far), |it| {
            (it.count + count, it.is_always_far && is_always_far)
        });
        match known {
            Some(known) if known.site.start_order() <= site.start_order() => {
                (known.count, known.is_always_far) = (count, is_always_far);
            }
            _ => {
                let (descriptor, buffer) = describe();
                self.outside.insert(
                    site.address,
                    OutsideLoad { site, descriptor, buffer, count, is_always_far },
                );
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.inside.extend(other.inside);
        for OutsideLoad { site, descriptor, buffer, count, is_always_far } in
            other.outside.into_values()
        {
            self.add_executions(site, count, is_always_far, || (descriptor, buffer));
        }
    }

    /// Adds its warnings to `findings`, which stay in the order of the code. A load that breaks a rule
    /// has no meaningful surface, and gets none.
    pub fn add_findings(self, mut findings: Vec<Finding>) -> Vec<Finding> {
        if self.outside.is_empty() {
            return findings;
        }
        let (mut instructions, buffers): (BTreeSet<_>, BTreeSet<_>) =
            self.inside.into_iter().unzip();
        let errors = findings.iter().filter(|finding| finding.fault.severity == Severity::Error);
        instructions.extend(errors.map(|finding| finding.site.address));
        let loads = self.outside.into_values().filter(move |load| {
            let is_buffer_read =
                load.buffer.as_ref().is_some_and(|buffer| buffers.contains(&buffer.address));
            !instructions.contains(&load.site.address) && (load.is_always_far || !is_buffer_read)
        });
        findings.extend(loads.map(|OutsideLoad { site, descriptor, buffer, count, .. }| {
            let headline =
                "a 2D load is wholly outside its surface in every execution, and gives only zeros";
            let fault = Fault::error("outside-surface", headline.into())
                .note("x counts elements and y counts rows, but the surface's width counts bytes");
            let block = Some(Box::new((descriptor, None)));
            Finding {
                site,
                count,
                fault: Fault { severity: Severity::Warning, block, buffer, ..fault },
            }
        }));
        findings.sort_by_key(|finding| finding.site.address);
        findings
    }
}
