//! The observer that records the values that some source lines compute, load and store.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Mutex;

use foldhash::fast::FixedState;

use super::matrix::{DPAS_COLUMNS, to_json};
use super::selection::{is_group_selected, is_site_match};
use super::{Matrix, PrintOptions, PrintRecord, Printout};
use crate::block::{self, Descriptor};
use crate::host::lock;
use crate::isa::{self, Alu};
use crate::launch_view::LaunchView;
use crate::machine::dpas::footprint;
use crate::machine::{
    AddressSpace, Dispatch, Event, EventMask, Findings, Memory, MessageView, Observer,
    OperationClass, OperationView, Site, Subscriber, decode_instruction, lanes_in,
};
use crate::report::Place;
use crate::value_type::read_bits;
use crate::{Number, ValueType};

/// By the work-group's index and the thread's.
type RecordsByThread = BTreeMap<(u64, usize), Vec<PrintRecord>>;

/// Follows one dispatch.
pub struct Printer<'a> {
    options: &'a PrintOptions,
    view: LaunchView<'a>,
    dispatch: &'a Dispatch,
    memory: &'a Memory<'a>,
    /// The records, and the rest of the result.
    recorded: Mutex<(RecordsByThread, Printout)>,
}

impl<'a> Printer<'a> {
    pub fn new(
        options: &'a PrintOptions,
        view: LaunchView<'a>,
        dispatch: &'a Dispatch,
        memory: &'a Memory<'a>,
    ) -> Self {
        Self { options, view, dispatch, memory, recorded: Mutex::default() }
    }

    pub fn finish(self) -> Printout {
        let (threads, rest) = std::mem::take(&mut *lock(&self.recorded));
        let mut printout = Printout::default();
        printout.merge(
            Printout { records: threads.into_values().flatten().collect(), ..rest },
            self.options.limit,
        );
        printout
    }

    /// The instruction at `address`, if a site of the options selects it.
    fn find_target(&self, address: u64) -> Option<Rc<Target>> {
        let place = (self.view.locate)(address);
        let source = place.source.as_ref().map(|source| (source.file.as_path(), source.line));
        let is_selected = |site| is_site_match(site, place.offset, source);
        let sites = &self.options.sites;
        let site_indices =
            Vec::from_iter((0..sites.len()).filter(|&index| is_selected(&sites[index])));
        let instruction = decode_instruction(address, self.dispatch.arch, self.memory).ok()?;
        (!site_indices.is_empty()).then(|| Rc::new(Target { place, instruction, site_indices }))
    }
}

impl Observer for Printer<'_> {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let subscriber = GroupPrinter {
            printer: self,
            group_index: None,
            targets: HashMap::default(),
            threads: Vec::new(),
        };
        let mask = EventMask::new().with_operation(true).with_message(true).with_block(true);
        Some((Box::new(subscriber), mask.with_dpas(true).with_basic_block_end(true)))
    }
}

/// A selected instruction.
struct Target {
    place: Place,
    instruction: isa::Instruction,
    site_indices: Vec<usize>,
}

impl Target {
    fn is_on_line_of(&self, other: &Self) -> bool {
        let sources = self.place.source.as_ref().zip(other.place.source.as_ref());
        sources.is_some_and(|(own, other)| (own.line, &own.file) == (other.line, &other.file))
    }
}

/// A record of the thread's current basic block.
struct Pending {
    target: Rc<Target>,
    record: PrintRecord,
    /// The register bytes that still hold the result of its arithmetic.
    live_bytes: Vec<Range<usize>>,
    is_read_by_own_line: bool,
    is_read_by_other_line: bool,
}

#[derive(Default)]
struct ThreadRecords {
    pending: Vec<Pending>,
    records: Vec<PrintRecord>,
    omitted_count: u64,
    matched_sites: Vec<usize>,
}

fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl ThreadRecords {
    /// Notes that an instruction, which is `reader` if it is selected, has read `bytes`.
    fn mark_read(&mut self, reader: Option<&Rc<Target>>, bytes: &Range<usize>) {
        for pending in self
            .pending
            .iter_mut()
            .filter(|it| it.live_bytes.iter().any(|live| overlaps(live, bytes)))
        {
            match reader {
                Some(reader) if Rc::ptr_eq(reader, &pending.target) => {}
                Some(reader) if reader.is_on_line_of(&pending.target) => {
                    pending.is_read_by_own_line = true
                }
                _ => pending.is_read_by_other_line = true,
            }
        }
    }

    fn mark_written(&mut self, bytes: &Range<usize>) {
        self.pending
            .iter_mut()
            .for_each(|pending| pending.live_bytes.retain(|live| !overlaps(live, bytes)));
    }

    /// Keeps the block's records, but for intermediate values such as addresses.
    fn finish_block(&mut self, limit: usize) {
        for pending in
            self.pending.drain(..).filter(|it| !it.is_read_by_own_line || it.is_read_by_other_line)
        {
            for index in &pending.target.site_indices {
                if !self.matched_sites.contains(index) {
                    self.matched_sites.push(*index);
                }
            }
            if self.records.len() < limit {
                self.records.push(pending.record);
            } else {
                self.omitted_count += 1;
            }
        }
    }
}

struct GroupPrinter<'a> {
    printer: &'a Printer<'a>,
    /// `None` if the group is not selected.
    group_index: Option<u64>,
    targets: HashMap<u64, Option<Rc<Target>>, FixedState>,
    threads: Vec<ThreadRecords>,
}

impl GroupPrinter<'_> {
    fn add_record(
        &mut self,
        site: Site,
        target: &Rc<Target>,
        kind: &str,
        value_type: ValueType,
        values: Matrix,
    ) -> &mut Pending {
        let record = PrintRecord {
            kernel: self.printer.view.kernel.into(),
            place: target.place.clone(),
            work_group: site.group,
            thread: site.thread,
            kind: kind.into(),
            value_type,
            first_lane: None,
            values,
        };
        let (live_bytes, is_read_by_own_line, is_read_by_other_line) = Default::default();
        let pending = Pending {
            target: target.clone(),
            record,
            live_bytes,
            is_read_by_own_line,
            is_read_by_other_line,
        };
        self.threads[site.thread as usize].pending.push_mut(pending)
    }

    fn record_operation(&mut self, site: Site, target: Option<&Rc<Target>>, view: &OperationView) {
        let thread = &mut self.threads[site.thread as usize];
        let lanes = || lanes_in(view.get_lanes());
        lanes()
            .flat_map(|lane| view.list_inputs(lane))
            .for_each(|input| thread.mark_read(target, &input.bytes));
        lanes().for_each(|lane| thread.mark_written(&view.get_output(lane).bytes));

        let Some(target) = target else { return };
        let isa::Operation::Alu(Alu { function, destination, .. }) = &target.instruction.operation
        else {
            return;
        };
        let own_type = ValueType::from_operand(destination.ty);
        let is_untyped = !own_type.is_float()
            || *function == isa::Function::Mov && view.get_class() == OperationClass::Bits;
        let requested = self
            .printer
            .options
            .value_type
            .filter(|ty| is_untyped && ty.get_size() <= own_type.get_size());
        let (kind, value_type) = match view.get_class() {
            OperationClass::FlagTest
                if matches!(function, isa::Function::Cmp | isa::Function::Cmpn) =>
            {
                ("flags", ValueType::U8)
            }
            _ if view.writes_destination() => ("result", requested.unwrap_or(own_type)),
            _ => return,
        };
        let cell_bytes = if kind == "flags" { 1 } else { own_type.get_size() };
        let get_bits =
            |lane: usize| (view.get_lanes() >> lane & 1 != 0).then(|| view.get_output(lane).bits);
        let rows = split_lanes(view.get_width(), cell_bytes, value_type, get_bits);
        // An instruction of 32 lanes has two operations.
        let is_first_half = |pending: &&mut Pending| {
            let width = pending.record.values.0.first().map_or(0, Vec::len);
            Rc::ptr_eq(&pending.target, target)
                && pending.record.kind == kind
                && width < target.instruction.width.into()
        };
        let pending = match thread.pending.last_mut().filter(is_first_half) {
            Some(pending) => {
                pending
                    .record
                    .values
                    .0
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(row, upper)| row.extend(upper));
                pending
            }
            None => self.add_record(site, target, kind, value_type, Matrix(rows)),
        };
        pending.record.first_lane = Some(target.instruction.channel_offset);
        if kind == "result" {
            pending.live_bytes.extend(lanes().map(|lane| view.get_output(lane).bytes));
        }
    }

    /// The requested type, or else that of the array at `address`, if its size divides `byte_count`.
    fn choose_type(
        &self,
        address: Option<u64>,
        element_bytes: usize,
        byte_count: usize,
    ) -> ValueType {
        let of_array = address.and_then(|address| self.printer.view.find_value_type(address));
        // An array of bytes is one whose type is not known.
        let mut types = self
            .printer
            .options
            .value_type
            .into_iter()
            .chain(of_array.filter(|&ty| ty != ValueType::U8));
        types
            .find(|ty| byte_count.is_multiple_of(ty.get_size()))
            .unwrap_or(ValueType::get_unsigned(element_bytes))
    }

    fn record_message(
        &mut self,
        site: Site,
        target: Option<&Rc<Target>>,
        space: AddressSpace,
        view: &MessageView,
    ) {
        let (thread, size) = (&mut self.threads[site.thread as usize], view.get_element_bytes());
        let offsets = || {
            lanes_in(view.lanes).flat_map(|lane| view.list_elements(lane)).map(|element| element.1)
        };
        thread.mark_read(target, &view.get_address_registers());
        if let Some(data) = view.get_data_offset() {
            offsets().for_each(|offset| {
                thread.mark_read(target, &(data + offset..data + offset + size))
            });
        }
        if let Some(response) = view.get_response_offset() {
            offsets().for_each(|offset| {
                thread.mark_written(&(response + offset..response + offset + size))
            });
        }

        let start = view.get_response_offset().or(view.get_data_offset());
        // Spills and arguments are not values of the line.
        let is_visible = matches!(space, AddressSpace::Global | AddressSpace::Local);
        let Some((target, start)) = target.zip(start).filter(|_| is_visible) else { return };
        let address = (space == AddressSpace::Global)
            .then(|| view.addresses[view.lanes.trailing_zeros() as usize]);
        let (kind, registers) = (view.get_kind().to_string(), &view.registers[start..]);
        if view.is_block() {
            let value_type = self.choose_type(address, size, view.get_span_bytes());
            let values =
                Matrix::from_rows(&registers[..view.get_span_bytes()], value_type, DPAS_COLUMNS);
            self.add_record(site, target, &kind, value_type, values);
            return;
        }
        let value_type = self.choose_type(address, size, size);
        let rows = (0..view.get_element_count()).flat_map(|component| {
            split_lanes(target.instruction.width.into(), size, value_type, |lane| {
                let (_, offset) = view
                    .list_elements(lane)
                    .nth(component)
                    .filter(|_| view.lanes >> lane & 1 != 0)?;
                Some(read_bits(&registers[offset..][..size]))
            })
        });
        let pending = self.add_record(site, target, &kind, value_type, Matrix(rows.collect()));
        pending.record.first_lane = Some(target.instruction.channel_offset);
    }

    fn record_block(
        &mut self,
        site: Site,
        target: &Rc<Target>,
        descriptor: &Descriptor,
        registers: &[u8],
    ) {
        let size = descriptor.element.bytes() as usize;
        let row_bytes = size * (descriptor.block_width * descriptor.array_len) as usize;
        let value_type = self.choose_type(Some(descriptor.base), size, row_bytes);
        let get_byte = |offset: usize| registers.get(offset).copied();
        let values =
            Matrix::from_block(descriptor, self.printer.dispatch.arch, value_type, get_byte);
        let kind = if descriptor.op == block::Operation::Load { "load" } else { "store" };
        self.add_record(site, target, kind, value_type, values);
    }

    /// Moves the group's records to the printer.
    fn submit_group(&mut self) {
        let Some(group_index) = self.group_index.take() else { return };
        let (limit, (threads, rest)) =
            (self.printer.options.limit, &mut *lock(&self.printer.recorded));
        for (number, mut thread) in self.threads.drain(..).enumerate() {
            thread.finish_block(limit);
            rest.omitted_count += thread.omitted_count;
            rest.matched_sites.extend(thread.matched_sites);
            threads.extend(
                (!thread.records.is_empty()).then_some(((group_index, number), thread.records)),
            );
        }
        let mut count: usize = threads.values().map(Vec::len).sum();
        while let Some(last) = threads.last_entry().filter(|last| count - last.get().len() >= limit)
        {
            let removed_count = last.remove().len();
            (count, rest.omitted_count) =
                (count - removed_count, rest.omitted_count + removed_count as u64);
        }
    }
}

/// A row for each `value_type` in a lane's `cell_bytes`, with a column for each of `width` lanes.
fn split_lanes(
    width: usize,
    cell_bytes: usize,
    value_type: ValueType,
    get_bits: impl Fn(usize) -> Option<u64>,
) -> Vec<Vec<serde_json::Value>> {
    let get_value = |lane, byte: usize| -> Option<Number> {
        Some(value_type.decode(get_bits(lane)? >> (8 * byte)))
    };
    let bytes = (0..cell_bytes).step_by(value_type.get_size());
    bytes.map(|byte| (0..width).map(|lane| to_json(get_value(lane, byte))).collect()).collect()
}

impl Subscriber for GroupPrinter<'_> {
    fn start_group(&mut self, index: u64, id: [u32; 3]) {
        let Printer { options: PrintOptions { groups, .. }, dispatch, .. } = self.printer;
        self.group_index = is_group_selected(groups, id).then_some(index);
        self.threads.resize_with(dispatch.threads_per_group as usize, ThreadRecords::default);
    }

    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        if self.group_index.is_none() {
            return;
        }
        let find_target = || self.printer.find_target(site.address);
        let target = self.targets.entry(site.address).or_insert_with(find_target).clone();
        let (target, thread) = (target.as_ref(), &mut self.threads[site.thread as usize]);
        if target.is_none() && thread.pending.is_empty() {
            return;
        }
        match *event {
            Event::Operation(ref view) => self.record_operation(site, target, view),
            Event::RegisterCopy { ref from, .. } => thread.mark_read(target, from),
            Event::Message { space, ref view } => self.record_message(site, target, space, view),
            Event::Block { message, access, registers, payload_offset, data_offset, .. } => {
                let data = data_offset..data_offset + registers.len();
                thread.mark_read(
                    target,
                    &(payload_offset..payload_offset + size_of::<block::Payload>()),
                );
                match message.op {
                    block::Operation::Load => thread.mark_written(&data),
                    block::Operation::Store => thread.mark_read(target, &data),
                    block::Operation::Prefetch => return,
                }
                target.inspect(|target| {
                    self.record_block(site, target, &access.descriptor(), registers)
                });
            }
            Event::Dpas { dpas, d, .. } => {
                let operands = footprint(dpas);
                [operands.a, operands.b, operands.c]
                    .iter()
                    .for_each(|bytes| thread.mark_read(target, bytes));
                thread.mark_written(&operands.d);
                if let Some(target) = target {
                    let value_type = ValueType::from_operand(dpas.destination.ty);
                    self.add_record(
                        site,
                        target,
                        "dpas",
                        value_type,
                        Matrix::from_rows(d, value_type, DPAS_COLUMNS),
                    );
                }
            }
            Event::BasicBlockEnd { .. } => thread.finish_block(self.printer.options.limit),
            _ => {}
        }
    }

    fn finish_group(&mut self) {
        self.submit_group();
    }
}

/// A group that is stopped midway keeps what it has recorded.
impl Drop for GroupPrinter<'_> {
    fn drop(&mut self) {
        self.submit_group();
    }
}
