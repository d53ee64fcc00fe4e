//! The fast path of a work-group whose threads run generated code from one plain barrier to the
//! next. A barrier then costs only the switch to the next thread.

use crate::machine::barrier::Signal;
use crate::machine::interpreter::ExecutionContext;
use crate::machine::ir::{Action, Message};
use crate::machine::jit::{CodeCache, Exit, ExitReason};
use crate::machine::log::BatchEnd;
use crate::machine::site::Site;
use crate::machine::state::{Launch, Thread, WorkGroupState, Worker};

/// Runs the threads until all have ended, or until one leaves by an exit that differs from the
/// others', which is returned. The barriers are then as if each signal had been sent on its own.
#[inline(never)]
pub fn run_in_lockstep<'a>(
    launch: &'a Launch<'a>,
    code: &CodeCache,
    threads: &mut [Thread<'a>],
    group: &mut WorkGroupState<'a>,
    worker: &mut Worker,
    slice: u64,
) -> Option<Exit> {
    let plain_signal = Signal::create_plain(launch.dispatch.threads_per_group).into_bits();
    worker.workspace.plain_signal =
        if launch.dispatch.barrier_count > 0 { plain_signal.into() } else { u64::MAX };
    let mut count_before = 0;
    for thread in &mut *threads {
        thread.frame.deadline = launch.options.step_limit.min(thread.slice_start + slice);
        ExecutionContext { launch, thread, group, worker }.pass_barrier();
        count_before += thread.frame.instruction_count;
    }
    let has_log = group.has_log();
    let pending = loop {
        let result = if has_log {
            run_phase::<true>(launch, code, threads, group, worker)
        } else {
            run_phase::<false>(launch, code, threads, group, worker)
        };
        if has_log {
            let end = match result {
                Ok(ExitReason::End) => BatchEnd::GroupEnd,
                Ok(_) => BatchEnd::Barrier,
                Err(_) => BatchEnd::Interrupted,
            };
            group.deliver_log(launch, worker, end);
        }
        match result {
            Ok(ExitReason::End) => break None,
            Ok(_) => group.signal_count += threads.len() as u64,
            Err((number, reason, exit)) => {
                threads[..number].iter_mut().for_each(|thread| replay(thread, reason, group));
                break Some(exit);
            }
        }
    };
    let count: u64 = threads.iter().map(|thread| thread.frame.instruction_count).sum();
    let compiled = &mut worker.statistics.compiled_instructions;
    *compiled = compiled.wrapping_add(count - count_before);
    pending
}

/// Runs each thread past its next barrier, or each to its end, and gives which. Otherwise it gives
/// the number of the thread that differs, what those before it did, and its exit.
#[inline(always)]
fn run_phase<'a, const HAS_LOG: bool>(
    launch: &'a Launch<'a>,
    code: &CodeCache,
    threads: &mut [Thread<'a>],
    group: &mut WorkGroupState<'a>,
    worker: &mut Worker,
) -> Result<ExitReason, (usize, ExitReason, Exit)> {
    let (mut reason, mut barrier_index) = (ExitReason::Barrier, 0);
    for (number, thread) in threads.iter_mut().enumerate() {
        let mut exit =
            code.run(ExitReason::NoCode.at(thread.pc), &mut thread.frame, &mut worker.workspace);
        if exit.reason() != reason && exit.reason() != ExitReason::End {
            exit = ExecutionContext { launch, thread, group, worker }.resume_code(code, exit);
        }
        if number == 0 {
            (reason, barrier_index) = (
                if exit.reason() == ExitReason::End { ExitReason::End } else { reason },
                exit.index(),
            );
        }
        // Only the run loop reports threads that meet at different barriers.
        let is_in_step =
            exit.reason() == reason && (exit.index() == barrier_index || reason == ExitReason::End);
        if HAS_LOG && let Some(log) = &mut worker.log {
            let signals = is_in_step && reason == ExitReason::Barrier;
            let signal =
                signals.then(|| thread.translation.instructions[exit.index()].address as u32);
            log.mark_thread(&worker.workspace, thread.number, signal);
        }
        if !is_in_step {
            return Err((number, reason, exit));
        }
        // The wait counts too.
        thread.frame.instruction_count += u64::from(reason == ExitReason::Barrier);
        thread.pc = exit.index() + 2;
    }
    Ok(reason)
}

/// Records that `thread` has ended, or has signalled its barrier and waits.
#[cold]
fn replay(thread: &mut Thread, reason: ExitReason, group: &mut WorkGroupState) {
    if reason == ExitReason::End {
        group.barriers.ended |= 1 << thread.number;
    } else if let Action::Send(Message::Signal(payload)) =
        thread.translation.instructions[thread.pc - 2].action
    {
        let address = thread.translation.instructions[thread.pc - 2].address;
        group.barriers.find_mismatch(Site { address, group: group.id, thread: thread.number });
        group
            .barriers
            .signal(thread.number, thread.frame.registers.read::<u32>(payload + 8).into());
        (group.signal_count, thread.waiting) = (group.signal_count + 1, Some(0));
    }
}
