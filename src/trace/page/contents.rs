//! What a page embeds of a trace. Its size is bounded, however long the trace is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};

use super::table::{Priority, Table};
use crate::block::{Descriptor, Faults, Layout, Message, Operation, RuleSet, ShapeBits};
use crate::trace::compare::Pair;
use crate::trace::difference::Part;
use crate::trace::dpas::COLUMNS;
use crate::trace::{
    Block, Body, Buffer, Comparison, Image, Launch, Place, Position, Reader, Record, Summary,
};
use crate::{Arch, Severity};

/// The maximum number of differences, and of each trace's findings, that a page lists.
pub(super) const MAX_LISTED: usize = 500;

/// Up to this many messages, every one is embedded. After them, only those that show a new tile.
const MAX_REPEATED_MESSAGES: usize = 20_000;
const MAX_MESSAGES: usize = 120_000;
/// The most messages that have their payload and values.
const MAX_DETAILS: usize = 10_000;
const MAX_SURFACES: usize = 1000;
const MAX_LAUNCHES: usize = 2000;
/// The messages and surfaces that each launch may embed beyond those limits.
const RESERVED_MESSAGES: usize = 16;
const RESERVED_SURFACES: usize = 8;
/// The most messages that are embedded because they are the first to break some rules.
const MAX_FAULTY_MESSAGES: usize = 8 * MAX_LISTED;

/// The most notable property of a message.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Status {
    Normal,
    Illegal,
    Differs,
}

/// A record's number, site, surface, x, y, trace, group, thread, step and status, as `model.js` reads it.
#[derive(Serialize)]
struct Row(u64, usize, usize, i64, i64, usize, [u32; 3], u32, u64, u8);

#[derive(Serialize)]
struct LaunchSummary {
    #[serde(flatten)]
    launch: Launch,
    /// Its messages, embedded or not.
    message_count: u64,
    /// Those of them whose surface is not embedded.
    unlisted_count: u64,
    /// The type of A in its `dpas` instructions, if any were traced.
    dpas_type: Option<String>,
    #[serde(skip)]
    embedded_count: usize,
    #[serde(skip)]
    surface_count: usize,
}

/// The page's data. Each map of a message is drawn from its site's layout.
#[derive(Default, Serialize)]
pub(super) struct Contents {
    traces: Vec<Value>,
    verdict: Option<Value>,
    findings: Vec<Value>,
    differences: Vec<Value>,
    launches: BTreeMap<u64, LaunchSummary>,
    /// By launch, buffer, base, width, height and pitch.
    surfaces: Table<(u64, Option<Arc<Buffer>>, [i64; 4])>,
    /// For each surface: loads, stores, prefetches, illegal messages and differing ones.
    tallies: Vec<[u64; 5]>,
    /// For each surface, the messages whose tile is not drawn.
    undrawn_counts: Vec<u64>,
    sites: Table<(Option<Arc<Place>>, Message, ShapeBits, Arch)>,
    images: Table<Arc<[u8]>>,
    messages: Vec<Row>,
    /// By index in `messages`.
    details: HashMap<usize, Value>,
    totals: Totals,
    #[serde(skip)]
    tiles: HashSet<(usize, [i64; 2], ShapeBits, Operation, Status)>,
    /// The launch, the site, and the rules that each trace's message breaks there.
    #[serde(skip)]
    seen_faults: HashSet<(u64, usize, [RuleSet; 2])>,
    #[serde(skip)]
    current_launch: Option<u64>,
}

/// The trace's counts, embedded or not.
#[derive(Default, Serialize)]
struct Totals {
    launches: u64,
    messages: u64,
    /// Messages whose tile is not drawn.
    undrawn: u64,
    dpas: u64,
    left_out: u64,
    findings: usize,
    differences: u64,
}

impl Contents {
    /// Adds the summary and the findings of a trace that has been read to its end.
    pub fn add_trace(&mut self, reader: &Reader) {
        let Summary { path, header, records, ending } = Summary::of(reader);
        let (source, ending, trace) =
            (header.source.to_string(), ending.to_string(), self.traces.len());
        self.traces
            .push(json!({ "path": path, "source": source, "records": records, "ending": ending }));
        self.totals.findings += reader.findings().len();
        for (finding, launch) in reader.list_findings_with_launches().take(MAX_LISTED) {
            let mut finding = json!(finding);
            (finding["trace"], finding["launch"]) = (json!(trace), json!(launch));
            self.findings.push(finding);
        }
    }

    pub fn set_verdict(&mut self, comparison: &Comparison) {
        self.verdict =
            Some(json!({ "equal": comparison.is_equal(), "text": comparison.verdict() }));
    }

    pub fn add_record(&mut self, number: u64, record: &Record) {
        self.add_pair(&Pair {
            number,
            side: 0,
            record,
            other: None,
            differs: false,
            mismatch: None,
        });
    }

    pub fn add_pair(&mut self, pair: &Pair) {
        let (launch, next_index) = (&pair.record.launch, self.messages.len());
        if self.current_launch.replace(launch.index) != Some(launch.index) {
            self.totals.launches += 1;
            if self.launches.len() < MAX_LAUNCHES {
                self.add_launch(launch);
            }
        }
        match &pair.record.body {
            Body::Block(block) => {
                self.totals.messages += 1;
                self.totals.undrawn += u64::from(self.add_message(pair, block).is_none());
            }
            Body::Dpas(dpas) => {
                self.totals.dpas += 1;
                if let Some(summary) = self.launches.get_mut(&launch.index) {
                    summary.dpas_type.get_or_insert_with(|| dpas.form.a.to_string());
                }
            }
            Body::LeftOut(_) => self.totals.left_out += 1,
        }
        self.totals.differences += u64::from(pair.differs);
        if let Some(mismatch) = pair.mismatch {
            let (difference, text) = (&mismatch.difference, mismatch.difference.to_string());
            self.differences.push(json!({
                "record": mismatch.record,
                "launch": launch.index,
                "message": (self.messages.len() > next_index).then_some(next_index),
                "where": format!("launch {} ({}), {}", launch.index, launch.kernel, mismatch.position),
                "summary": difference.pattern.map_or(difference.what.clone(), |p| p.to_string()),
                "subject": mismatch.message,
                "text": text,
                "register_byte": difference.register_byte,
            }));
        }
    }

    fn add_launch(&mut self, launch: &Launch) {
        self.launches.entry(launch.index).or_insert_with(|| LaunchSummary {
            launch: launch.clone(),
            message_count: 0,
            unlisted_count: 0,
            dpas_type: None,
            embedded_count: 0,
            surface_count: 0,
        });
    }

    /// Counts a message and perhaps embeds it. Returns `None` if the page cannot draw its tile.
    fn add_message(&mut self, pair: &Pair, block: &Block) -> Option<()> {
        let (launch, d) = (&pair.record.launch, block.descriptor());
        let faults = find_faults(block, launch.arch);
        let other_faults =
            find_other_block(pair).map(|other| find_faults(other, launch.arch).all());
        let rules = [faults.all(), other_faults.unwrap_or_default()];
        // A listed difference, and the first message of a launch's site to break a rule, have priority.
        let is_faulty = rules.iter().any(|rules| !rules.is_empty())
            && self.seen_faults.len() < MAX_FAULTY_MESSAGES;
        let may_be_listed = is_faulty || pair.mismatch.is_some();
        if may_be_listed {
            self.add_launch(launch);
        }
        let surface = self.intern_surface(launch, block, &d, may_be_listed)?;
        let counts = &mut self.tallies[surface];
        counts[d.op as usize] += 1;
        counts[3] += u64::from(!faults.errors.is_empty());
        counts[4] += u64::from(pair.differs);

        let is_reserved = self.launches[&launch.index].embedded_count < RESERVED_MESSAGES;
        let unlisted_priority = if is_reserved { Priority::Reserved } else { Priority::Normal };
        let site_priority = if may_be_listed { Priority::Listed } else { unlisted_priority };
        let drawn = self.intern_site(pair.record, block, &d, site_priority).and_then(|site| {
            let is_new_fault = is_faulty && self.seen_faults.insert((launch.index, site, rules));
            let is_listed = is_new_fault || pair.mismatch.is_some();
            let status = match (pair.differs, faults.errors.is_empty()) {
                (true, _) => Status::Differs,
                (_, false) => Status::Illegal,
                _ => Status::Normal,
            };
            let priority = if is_listed { Priority::Listed } else { unlisted_priority };
            self.embed_message(pair, block, [site, surface], status, priority)
        });
        self.undrawn_counts[surface] += u64::from(drawn.is_none());
        drawn
    }

    /// Embeds a message if the limits allow. Returns `None` if no embedded message has its tile.
    fn embed_message(
        &mut self,
        pair: &Pair,
        block: &Block,
        [site, surface]: [usize; 2],
        status: Status,
        priority: Priority,
    ) -> Option<()> {
        let Record { ref launch, position: Position { group, thread, step, .. }, .. } =
            *pair.record;
        let (Descriptor { x, y, op, .. }, index) = (block.descriptor(), self.messages.len());
        let tile = (surface, [x, y], block.payload.shape, op, status);
        // A surface with no message could not be selected.
        let is_first = self.tallies[surface][..3].iter().sum::<u64>() == 1;
        if priority == Priority::Normal && !is_first {
            if index >= MAX_REPEATED_MESSAGES && self.tiles.contains(&tile) {
                return Some(());
            } else if index >= MAX_MESSAGES {
                return None;
            }
        }
        self.tiles.insert(tile);
        self.launches.get_mut(&launch.index)?.embedded_count += 1;
        self.messages.push(Row(
            pair.number,
            site,
            surface,
            x,
            y,
            pair.side,
            group,
            thread,
            step,
            status as u8,
        ));
        if priority > Priority::Normal || self.details.len() < MAX_DETAILS {
            let detail = self.create_detail(pair, block, priority);
            self.details.insert(index, detail);
        }
        Some(())
    }

    /// Counts a message in its launch, and returns the index of its surface if that is embedded.
    fn intern_surface(
        &mut self,
        launch: &Launch,
        block: &Block,
        d: &Descriptor,
        is_listed: bool,
    ) -> Option<usize> {
        let summary = self.launches.get_mut(&launch.index)?;
        let &Descriptor { base, width_bytes, height, pitch_bytes, .. } = d;
        let geometry = [base.cast_signed(), width_bytes, height, pitch_bytes];
        let priority = match () {
            () if is_listed => Priority::Listed,
            () if summary.surface_count < RESERVED_SURFACES => Priority::Reserved,
            () if self.tallies.len() < MAX_SURFACES => Priority::Normal,
            () => Priority::ExistingOnly,
        };
        let key = (launch.index, block.buffer.clone(), geometry);
        let index = self.surfaces.intern(key, priority, || {
            summary.surface_count += 1;
            self.tallies.push([0; 5]);
            self.undrawn_counts.push(0);
            let buffer = block.buffer.as_deref();
            json!({
                "launch": launch.index,
                "kernel": launch.kernel,
                "base": format!("{base:#x}"),
                "width": width_bytes,
                "height": height,
                "pitch": pitch_bytes,
                "buffer": buffer.map(|buffer| &buffer.name),
                "offset": buffer.map(|buffer| base.wrapping_sub(buffer.address).cast_signed()),
            })
        });
        summary.message_count += 1;
        summary.unlisted_count += u64::from(index.is_none());
        index
    }

    fn intern_site(
        &mut self,
        record: &Record,
        block: &Block,
        d: &Descriptor,
        priority: Priority,
    ) -> Option<usize> {
        let arch = record.launch.arch;
        let key = (record.place.clone(), block.message, block.payload.shape, arch);
        self.sites.intern(key, priority, || {
            // An element's register byte is its row's offset plus its column's.
            let layout = (d.op != Operation::Prefetch && d.is_possible(arch)).then(|| {
                let (layout, width) = (Layout::of(d), d.block_width as usize);
                let rows = (0..d.block_height as usize).map(|row| layout.register_byte(0, row, 0));
                let columns = (0..width * d.array_len as usize)
                    .map(|column| layout.register_byte(column / width, 0, column % width));
                json!({
                    "rows": Vec::from_iter(rows),
                    "columns": Vec::from_iter(columns),
                    "registers": d.data_registers(arch),
                    "lane_bytes": layout.lane_bytes(COLUMNS),
                })
            });
            json!({
                "place": record.place.as_deref(),
                "arch": arch,
                "shape": d,
                "send": block.message.to_send().ok(),
                "layout": layout,
            })
        })
    }

    fn create_detail(&mut self, pair: &Pair, block: &Block, priority: Priority) -> Value {
        let (arch, other) = (pair.record.launch.arch, find_other_block(pair));
        let in_memory = pair.mismatch.is_some_and(|mismatch| mismatch.difference.what == "memory");
        let part = if in_memory { Part::Memory } else { Part::Registers };
        let images = [block].into_iter().chain(other).map_while(|block| {
            let Image { bytes, undefined } = part.as_registers(block, arch);
            let encode = || BASE64_STANDARD.encode(&bytes).into();
            let index = self.images.intern(bytes.clone(), priority, encode)?;
            Some(json!({ "index": index, "undefined": undefined }))
        });
        let mut detail = json!({
            "payload": block.payload.dwords(),
            "part": <&str>::from(part),
            "images": Vec::from_iter(images),
            "violations": list_violations(block, arch),
        });
        if let Some(other) = other {
            let message = other.descriptor().to_string();
            detail["other"] =
                json!({ "message": message, "violations": list_violations(other, arch) });
        }
        detail
    }
}

/// The second trace's message, if it differs from the first's.
fn find_other_block<'a>(pair: &Pair<'a>) -> Option<&'a Block> {
    match &pair.other?.body {
        Body::Block(other) if pair.differs => Some(other),
        _ => None,
    }
}

fn find_faults(block: &Block, arch: Arch) -> Faults {
    block.descriptor().faults(arch, block.buffer.as_ref().map(|buffer| buffer.extent()))
}

fn list_violations(block: &Block, arch: Arch) -> Vec<Value> {
    let (d, extent) = (block.descriptor(), block.buffer.as_ref().map(|buffer| buffer.extent()));
    let violations = d.violations(arch, extent).into_iter().map(|violation| {
        let (rule, field, text) = (violation.rule, violation.field, violation.to_string());
        let severity =
            d.find_tolerance(rule, arch).map_or(violation.severity, |_| Severity::Warning);
        json!({ "rule": rule, "field": field, "severity": severity, "text": text })
    });
    violations.collect()
}
