//! Follows tags through messages, and reports them at stores to global memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use foldhash::fast::FixedState;

use super::propagation::Propagation;
use super::report::{Reporter, StoredValue};
use super::tags::{History, RegisterTags, StepKind, Tag, list_candidates};
use crate::ValueType;
use crate::block::{Access, Operation};
use crate::host::lock;
use crate::launch_view::LaunchView;
use crate::machine::{
    AddressSpace, Dispatch, Event, EventMask, Findings, Memory, MessageView, Observer, Site,
    Subscriber, lanes_in,
};
use crate::report::Finding;
use crate::value_type::read_bits;

/// By the origin's address and whether it is an overflow: the first store that it reached, and its finding.
type NanFindings = BTreeMap<(u64, bool), (Site, Finding)>;

/// Follows one dispatch.
pub struct NanChecker<'a> {
    view: LaunchView<'a>,
    dispatch: &'a Dispatch,
    memory: &'a Memory<'a>,
    findings: Mutex<NanFindings>,
}

impl<'a> NanChecker<'a> {
    pub fn new(view: LaunchView<'a>, dispatch: &'a Dispatch, memory: &'a Memory<'a>) -> Self {
        Self { view, dispatch, memory, findings: Mutex::default() }
    }

    /// A finding for each instruction that is an origin, in the order of their first stores.
    pub fn finish(self) -> impl Iterator<Item = Finding> + use<> {
        let mut findings = Vec::from_iter(std::mem::take(&mut *lock(&self.findings)).into_values());
        findings.sort_by_key(|(store, _)| store.start_order());
        findings.into_iter().map(|(_, finding)| finding)
    }
}

impl Observer for NanChecker<'_> {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let (threads, memory_tags, history, updates, findings) = Default::default();
        let subscriber =
            GroupChecker { checker: self, threads, memory_tags, history, updates, findings };
        let mask = EventMask::new().with_operation(true).with_dpas(true);
        Some((Box::new(subscriber), mask.with_message(true).with_block(true)))
    }
}

/// Memory that only one work-group reaches.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum GroupSpace {
    Local,
    Private,
    /// That of the thread with this number.
    Scratch(u32),
}

struct GroupChecker<'a> {
    checker: &'a NanChecker<'a>,
    threads: Vec<RegisterTags>,
    memory_tags: HashMap<(GroupSpace, u64), Tag, FixedState>,
    history: History,
    updates: Vec<(usize, Tag)>,
    findings: NanFindings,
}

/// One element of a message.
struct Element<'a> {
    address: u64,
    /// Its offset in the register file, and its bytes there.
    offset: usize,
    bytes: &'a [u8],
}

impl Element<'_> {
    /// The address and the register offset of each byte that needs a tag.
    fn list_candidates(&self) -> impl Iterator<Item = (u64, usize)> + use<> {
        let Self { address, offset, bytes } = *self;
        list_candidates(read_bits(bytes))
            .map(move |index| (address.wrapping_add(index as u64), offset + index))
    }
}

impl GroupChecker<'_> {
    fn propagate(&mut self, site: Site, trace: impl FnOnce(&mut Propagation)) {
        let Self { threads, history, updates, .. } = self;
        let tags = &mut threads[site.thread as usize];
        trace(&mut Propagation { origin: site.into(), tags, history, updates });
        updates.drain(..).for_each(|(offset, tag)| tags.set(offset, tag));
    }

    /// `space` is `None` for global memory.
    fn trace_load(&mut self, site: Site, space: Option<GroupSpace>, element: &Element) {
        for (address, offset) in element.list_candidates() {
            let tag = match space {
                Some(space) => self
                    .memory_tags
                    .get(&(space, address))
                    .copied()
                    .unwrap_or(Tag::Bits(site.into())),
                None => Tag::Load(site.into(), address),
            };
            self.threads[site.thread as usize].set(offset, tag);
        }
    }

    /// `float_type` is the element's, if the message says that it is a float.
    fn trace_store(
        &mut self,
        site: Site,
        space: Option<GroupSpace>,
        element: &Element,
        float_type: Option<ValueType>,
    ) {
        for (address, offset) in element.list_candidates() {
            let tag = self.threads[site.thread as usize].get(offset);
            if let Some(space) = space {
                self.memory_tags.insert((space, address), tag);
                continue;
            }
            let value_type = float_type.or_else(|| self.checker.view.find_value_type(address));
            let bytes = &element.bytes[..=offset - element.offset];
            if let Some(is_overflow) =
                self.classify_store(bytes, value_type.filter(|ty| ty.is_float()), tag)
            {
                self.report(StoredValue { site, address, tag }, is_overflow);
            }
        }
    }

    /// If the last of an element's leading `bytes` is the top of a value to report, whether that is
    /// an overflow. Without a `float_type`, only a value that a float instruction has produced is one.
    fn classify_store(
        &self,
        bytes: &[u8],
        float_type: Option<ValueType>,
        tag: Tag,
    ) -> Option<bool> {
        let step = self.history.find_step(tag);
        // Integer instructions may have narrowed an `f32` to a bf16.
        let of_step = step.map(|step| step.result_type).map(|ty| match ty {
            ValueType::F32 if !bytes.len().is_multiple_of(4) => ValueType::Bf16,
            ValueType::F64 if bytes.len() == 4 => ValueType::F32,
            ty => ty,
        });
        let value_type =
            float_type.or(of_step).filter(|ty| bytes.len().is_multiple_of(ty.get_size()))?;
        let value = value_type.read(&bytes[bytes.len() - value_type.get_size()..]).to_f64();
        if value.is_nan() && (float_type.is_some() || self.history.find_nan_step(tag).is_some()) {
            return Some(false);
        }
        (value.is_infinite() && step?.kind == StepKind::Overflow).then_some(true)
    }

    fn report(&mut self, stored: StoredValue, is_overflow: bool) {
        let origin = self.history.find_origin(self.history.find_root(stored.tag).0);
        let key = (origin.map_or(stored.site.address, |origin| origin.address), is_overflow);
        let reporter = Reporter {
            view: self.checker.view,
            memory: self.checker.memory,
            history: &self.history,
        };
        add_finding(&mut self.findings, key, stored.site, 1, || reporter.create_finding(stored));
    }

    fn trace_message(&mut self, site: Site, space: AddressSpace, view: &MessageView) {
        let first = view.addresses[view.lanes.trailing_zeros() as usize];
        let is_private =
            || self.checker.memory.find(first).is_some_and(|allocation| !allocation.initialised);
        let group_space = match space {
            AddressSpace::Local => Some(GroupSpace::Local),
            AddressSpace::Scratch => Some(GroupSpace::Scratch(site.thread)),
            _ => is_private().then_some(GroupSpace::Private),
        };
        let size = view.get_element_bytes();
        let list_elements = |start: Option<usize>| {
            let elements = lanes_in(view.lanes).flat_map(|lane| view.list_elements(lane));
            elements.map_while(move |(address, distance)| {
                let offset = start? + distance;
                Some(Element { address, offset, bytes: &view.registers[offset..][..size] })
            })
        };
        let float_types = [ValueType::F16, ValueType::F32, ValueType::F64];
        let float_type =
            float_types.into_iter().find(|ty| view.is_float_atomic() && ty.get_size() == size);
        for element in list_elements(view.get_data_offset()) {
            self.trace_store(site, group_space, &element, float_type);
        }
        for element in list_elements(view.get_response_offset()) {
            if space == AddressSpace::Payload {
                let tags = &mut self.threads[site.thread as usize];
                element.list_candidates().for_each(|(_, offset)| tags.set(offset, Tag::Initial));
            } else {
                self.trace_load(site, group_space, &element);
            }
        }
    }

    fn trace_block(&mut self, site: Site, access: &Access, data_offset: usize, registers: &[u8]) {
        let descriptor = access.descriptor();
        for element in access.elements() {
            let bytes = registers
                .get(element.register_byte..)
                .and_then(|rest| rest.get(..descriptor.element.bytes() as usize));
            let Some((address, bytes)) = element.address.zip(bytes) else { continue };
            let element = Element { address, offset: data_offset + element.register_byte, bytes };
            match descriptor.op {
                Operation::Store => self.trace_store(site, None, &element, None),
                _ => self.trace_load(site, None, &element),
            }
        }
    }
}

/// Adds `count` occurrences. `create` is called only if `store` is the earliest so far.
fn add_finding(
    findings: &mut NanFindings,
    key: (u64, bool),
    store: Site,
    count: u64,
    create: impl FnOnce() -> Finding,
) {
    match findings.get_mut(&key) {
        Some((first, known)) if first.start_order() <= store.start_order() => known.count += count,
        known => {
            let count = count + known.map_or(0, |known| known.1.count);
            findings.insert(key, (store, Finding { count, ..create() }));
        }
    }
}

impl Subscriber for GroupChecker<'_> {
    fn start_group(&mut self, _: u64, _: [u32; 3]) {
        self.threads.clear();
        self.threads
            .resize_with(self.checker.dispatch.threads_per_group as usize, RegisterTags::new);
        self.memory_tags.clear();
        self.history.clear();
    }

    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        match *event {
            Event::Operation(ref view) => self.propagate(site, |each| each.trace_operation(view)),
            Event::Dpas { dpas, a, b, c, d, .. } => {
                self.propagate(site, |each| each.trace_dpas(dpas, [a, b, c, d]))
            }
            Event::RegisterCopy { ref from, to } => {
                self.threads[site.thread as usize].copy(from.clone(), to)
            }
            Event::Message { space, ref view } => self.trace_message(site, space, view),
            Event::Block { message, access, registers, data_offset, .. }
                if message.op != Operation::Prefetch =>
            {
                self.trace_block(site, access, data_offset, registers);
            }
            _ => {}
        }
    }
}

impl Drop for GroupChecker<'_> {
    fn drop(&mut self) {
        let all = &mut lock(&self.checker.findings);
        for (key, (store, finding)) in std::mem::take(&mut self.findings) {
            add_finding(all, key, store, finding.count, || finding);
        }
    }
}
