//! A hardware thread.

use std::hint::black_box;

use zerocopy::FromZeros;

use super::launch::Launch;
use super::payload::{build_payload, get_hardware_ids};
use crate::arch::REGISTER_BYTES;
use crate::host::{Body, Specialised};
use crate::machine::dispatch::Dispatch;
use crate::machine::jit::Frame;
use crate::machine::registers::*;
use crate::machine::shadow::Shadow;
use crate::machine::tier::Tier;
use crate::machine::translation::Translation;

/// The architecture registers that every start resets.
const RESET_BYTES: usize = (LANE_NUMBERS - FLAGS).next_multiple_of(REGISTER_BYTES);

pub struct Thread<'a> {
    pub frame: Box<Frame>,
    /// Which bits of its registers are undefined, if any can be.
    pub shadow: Option<Shadow>,
    pub translation: &'a Translation,
    /// The index of the next instruction.
    pub pc: usize,
    /// By slot, the disabled lanes that wait there. Generated code has its address.
    pub waiting_lanes: Vec<u32>,
    /// Empty until it is first used. Generated code has its address.
    pub scratch: Vec<u8>,
    /// Its number in the group.
    pub number: u32,
    /// The barrier that it waits at.
    pub waiting: Option<usize>,
    /// Its instruction count when its time slice began. A slice goes on across barriers, or a loop
    /// with one in it would never yield.
    pub slice_start: u64,
    /// The address that it last loaded from, and how often in this slice it has read the same again.
    pub last_read: u64,
    pub polls: u32,
    pub dpas_since_yield: u32,
    /// Where recent 2D loads began, by instruction.
    pub last_blocks: Box<[u64; 64]>,
    /// The general and architecture registers that it starts with.
    payload: Vec<u8>,
    architecture: [u8; RESET_BYTES],
}

impl<'a> Thread<'a> {
    /// Thread `number` of a group, in the chip's thread slot `slot`.
    pub fn new(launch: &Launch<'a>, number: u32, slot: u32) -> Self {
        let (mut frame, dispatch) =
            (Frame::new_box_zeroed().expect("the host has memory"), launch.dispatch);
        let is_last = number + 1 == dispatch.threads_per_group;
        let lanes = u32::MAX >> (32 - dispatch.lanes)
            & if is_last { dispatch.last_thread_mask } else { u32::MAX };
        let (state, subslice) = get_hardware_ids(dispatch.arch, slot);
        for (offset, value) in [
            (STATE, state),
            (MESSAGE_CONTROL, subslice),
            (DISPATCHED, lanes),
            (ENABLED, lanes),
            (EVERY_LANE, u32::MAX),
        ] {
            frame.registers.write(offset, &value);
        }
        frame.registers.write(LANE_NUMBERS, &std::array::from_fn::<u8, 32, _>(|lane| lane as u8));
        Self {
            architecture: frame.registers.read(FLAGS),
            payload: build_payload(dispatch, number),
            frame,
            shadow: None,
            translation: launch.entry.0,
            pc: 0,
            waiting_lanes: Vec::new(),
            scratch: Vec::new(),
            number,
            waiting: None,
            slice_start: 0,
            last_read: 0,
            polls: 0,
            dpas_since_yield: 0,
            last_blocks: Box::new([0; _]),
        }
    }

    /// Goes to the instruction at `index` of `translation`.
    #[inline(always)]
    pub fn enter(&mut self, translation: &'a Translation, index: usize) {
        (self.translation, self.pc) = (translation, index);
        if self.waiting_lanes.len() < translation.slot_count {
            self.waiting_lanes.resize(translation.slot_count, 0);
            // SAFETY: only this function resizes the masks, and it precedes a function's code.
            unsafe { self.frame.set_waiting_lanes(&mut self.waiting_lanes) };
        }
    }

    #[cold]
    pub fn allocate_scratch(&mut self, dispatch: &Dispatch) {
        self.scratch.resize(dispatch.scratch_bytes as usize, 0);
        // SAFETY: only this function resizes it, and the thread owns both.
        unsafe {
            self.frame
                .set_scratch_memory(self.scratch.as_mut_slice().into(), dispatch.scratch_surface)
        };
    }

    /// Readies the threads of a group for the group `id`, with nothing left over from the one before.
    pub fn start_all(threads: &mut [Self], launch: &Launch<'a>, id: [u32; 3]) {
        let ((translation, entry), simd) = (launch.entry, launch.options.simd);
        let optimized = translation
            .get_optimized()
            .filter(|_| entry == translation.entry && launch.options.tier != Tier::Interpreter);
        let live_in = optimized
            .map(|optimized| optimized.liveness.get_live_in_registers(threads[0].payload.len()));
        let unwritten = Unwritten {
            live_in,
            general: launch.dispatch.registers as usize * REGISTER_BYTES,
            simd,
        };
        Specialised::new::<Start>(simd).call(&(launch, unwritten, id), &mut &mut *threads);
        for thread in threads.iter_mut().filter(|_| launch.options.checks_uninitialised()) {
            thread.shadow.get_or_insert_with(Shadow::new).start(thread.payload.len(), unwritten);
        }
    }
}

struct Start;

impl<'a> Body<(&Launch<'a>, Unwritten<'_>, [u32; 3]), &mut [Thread<'a>]> for Start {
    #[inline(always)]
    fn run(
        &(launch, unwritten, [x, y, z]): &(&Launch<'a>, Unwritten, [u32; 3]),
        threads: &mut &mut [Thread<'a>],
    ) {
        for thread in threads.iter_mut() {
            let registers = &mut thread.frame.registers;
            if registers.read::<u32>(PARKED) != 0 {
                thread.waiting_lanes.fill(0);
            }
            unwritten.fill_inline::<0>(registers);
            // `black_box` keeps these few moves from becoming a call of `memcpy`.
            for (register, bytes) in
                thread.payload.as_chunks::<REGISTER_BYTES>().0.iter().enumerate()
            {
                registers.write(black_box(register) * REGISTER_BYTES, bytes);
            }
            registers.write(4, &x);
            registers.write(24, &[y, z]);
            registers.write(FLAGS, &thread.architecture);
            thread.enter(launch.entry.0, launch.entry.1);
            (thread.waiting, thread.frame.instruction_count, thread.last_read) = (None, 0, 0);
            (thread.slice_start, thread.polls, thread.dpas_since_yield) = (0, 0, 0);
            if !thread.scratch.is_empty() {
                thread.scratch.fill(0);
            }
            if !launch.options.checks_uninitialised() && thread.shadow.is_some() {
                thread.shadow = None;
            }
        }
    }
}
