//! What subscribers receive.

use std::sync::Mutex;

use xesim::Arch;
use xesim::machine::{Event, EventMask, Findings, Observer, Site, Subscriber};

use crate::program::{File, Program};

/// Lists the events of the latest work-group.
struct EventLog {
    mask: EventMask,
    lines: Mutex<Vec<String>>,
}

impl Observer for EventLog {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        Some((Box::new(self), self.mask))
    }
}

impl Subscriber for &EventLog {
    fn start_group(&mut self, _: u64, _: [u32; 3]) {
        self.lines.lock().unwrap().clear();
    }

    fn handle_event(&mut self, _: Site, event: &Event, _: &mut Findings) {
        self.lines.lock().unwrap().push(match event {
            Event::Instruction { lanes, .. } => format!("{} lanes", lanes.count_ones()),
            Event::Access(access) => {
                let byte_count: usize = access.ranges.iter().map(|range| range.len).sum();
                let offset = access.ranges[0].offset;
                format!("{:?} {} of {byte_count} at {offset}", access.space, access.kind)
            }
            Event::Message { space, view } => {
                let byte_count = view.lanes.count_ones() as usize * view.get_span_bytes();
                format!("{space:?} {} of {byte_count}", view.get_kind())
            }
            _ => "other".into(),
        });
    }
}

#[test]
fn each_subscriber_gets_all_events_of_its_mask_and_no_others() {
    let text = "
        (W) send.dc0 (16|M0) null r0 r10:4 0x0 0x020F3002
        (W) send.dc0 (16|M0) r16 r0 null:0 0x0 0x022C2004";
    let empty = EventMask::new();
    let masks = [
        empty.with_instruction(true),
        empty.with_shared_access(true),
        empty.with_other_access(true),
    ];
    let logs = masks.map(|mask| EventLog { mask, lines: Mutex::default() });
    let observers = logs.each_ref().map(|log| log as &dyn Observer);
    Program { observers: &observers, ..Program::new(text).on(Arch::Pvc) }.apply(File::ZERO);

    let [instructions, shared, other] = logs.map(|log| log.lines.into_inner().unwrap());
    assert_eq!(
        instructions[instructions.len() - 6..][..4],
        ["1 lanes", "16 lanes", "16 lanes", "1 lanes"]
    );
    let accesses = |kind| [0, 512].map(|offset| format!("Global {kind} of 512 at {offset}"));
    assert_eq!(shared, [accesses("load"), accesses("store")].concat());
    assert_eq!(other, ["Scratch store of 256 at 64", "Scratch load of 128 at 128"]);
}

#[test]
fn message_events_cover_every_address_space() {
    let text = "
        (W) send.dc0 (16|M0) null r0 r10:4 0x0 0x020F3002
        (W) send.dc0 (16|M0) r16 r0 null:0 0x0 0x022C2004";
    let log = EventLog { mask: EventMask::new().with_message(true), lines: Mutex::default() };
    Program { observers: &[&log], ..Program::new(text).on(Arch::Pvc) }.apply(File::ZERO);

    let [load, store] = ["Global load of 512", "Global store of 512"];
    let expected = [load, load, "Scratch store of 256", "Scratch load of 128", store, store];
    assert_eq!(log.lines.into_inner().unwrap(), expected);
}
