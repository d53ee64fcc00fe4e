//! Executes commands in order: each has ended before the next starts.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use xesim::Arch;
use zerocopy::{FromBytes, IntoBytes};

use super::context::EngineContext;
use super::state::State;
use crate::chip;
use crate::command::register::PREDICATE;
use crate::command::{self, Atomic, Command, Condition, Operand, Rows, Walker, Write};
use crate::error::DeviceError;
use crate::launch::BatchOrigins;
use crate::memory::{AddressSpace, Span};

const MAX_CALL_DEPTH: usize = 3;
/// The most no-ops between a batch's last write and its end.
const MAX_LOOKAHEAD: usize = 32;

/// An engine shares this during consecutive writes, and a semaphore wait ends only between them. The
/// driver writes a counter for other engines and then its copy for the host, which must not go back.
static WRITE_GATE: RwLock<()> = RwLock::new(());

pub struct Batch {
    pub address: u64,
    /// GPU addresses, and the values to write there when the batch has ended.
    pub fences: Vec<(u64, u64)>,
    pub origins: BatchOrigins,
}

pub struct Streamer {
    context: &'static EngineContext,
    space: Arc<AddressSpace>,
    queue_liveness: Weak<()>,
    state: State,
    /// Those of the current batch.
    origins: BatchOrigins,
    /// The bytes of the command being decoded.
    fetch_buffer: Box<[u8; command::MAX_BYTES]>,
}

impl Streamer {
    pub fn new(
        context: &'static EngineContext,
        space: Arc<AddressSpace>,
        queue_liveness: Weak<()>,
    ) -> Self {
        Self {
            context,
            space,
            queue_liveness,
            state: State::default(),
            origins: BatchOrigins::default(),
            fetch_buffer: [0; _].into(),
        }
    }

    pub fn run_batch(&mut self, batch: Batch) -> Result<(), DeviceError> {
        self.origins = batch.origins;
        // The driver may free a fence's memory as soon as it sees the batch's last write.
        let translate = |&(address, value)| Ok((self.translate_range(address, 8)?, value));
        let fences: Vec<_> =
            batch.fences.iter().map(translate).collect::<Result<_, DeviceError>>()?;
        let (mut next, mut call_stack, mut is_skipping) = (batch.address, Vec::new(), false);
        let mut write_guard = None;
        loop {
            self.check_aborted()?;
            let command = match self.fetch_command(&mut next) {
                Err(error @ DeviceError::UnsupportedCommand(_)) => {
                    self.run_unless_draining(|_| Err(error))?;
                    continue;
                }
                command => command?,
            };
            match command {
                Command::Write(_) | Command::Store { .. } | Command::Atomic { .. } => {
                    _ = write_guard.get_or_insert_with(|| WRITE_GATE.read())
                }
                Command::Nothing => {}
                _ => write_guard = None,
            }
            match command {
                Command::SkipWhile(Condition::Constant(skips)) => is_skipping = skips,
                Command::SkipWhile(Condition::Bit { register, is_set }) => {
                    is_skipping = self.state.registers.is_set(register) == is_set;
                }
                _ if is_skipping => {}
                Command::Jump(target) => next = target,
                Command::Call(_) if call_stack.len() == MAX_CALL_DEPTH => {
                    return Err(DeviceError::CallDepth(MAX_CALL_DEPTH));
                }
                Command::Call(target) => call_stack.push(std::mem::replace(&mut next, target)),
                Command::End => match call_stack.pop() {
                    Some(caller) => next = caller,
                    None => break,
                },
                // The driver may reuse a batch as soon as it sees the last write, so its end is read first.
                command @ (Command::Write(_) | Command::Store { .. })
                    if call_stack.is_empty() && self.is_batch_end(next) =>
                {
                    break self.execute_command(command)?;
                }
                command => self.execute_command(command)?,
            }
        }
        for (span, value) in fences {
            span.bytes().update(|_| value);
        }
        self.context.activity.notify_waiters();
        Ok(())
    }

    /// Whether only no-ops lie between `next` and the end of the batch.
    fn is_batch_end(&mut self, mut next: u64) -> bool {
        let commands = std::iter::repeat_with(|| self.fetch_command(&mut next).ok());
        let first = commands.take(MAX_LOOKAHEAD).find(|command| *command != Some(Command::Nothing));
        first == Some(Some(Command::End))
    }

    /// Whether the device is lost, and batches only signal their completion.
    fn is_draining(&self) -> bool {
        self.context.activity.is_lost() && self.space.api.layer_reports_loss()
    }

    fn check_aborted(&self) -> Result<(), DeviceError> {
        let is_cancelled = self.context.activity.is_cancelled() && !self.is_draining();
        let is_aborted = is_cancelled || self.queue_liveness.strong_count() == 0;
        if is_aborted { Err(DeviceError::Aborted) } else { Ok(()) }
    }

    /// Runs `work`, which draining skips. If it fails, the batch continues only by draining.
    fn run_unless_draining(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        if !self.is_draining() {
            let context = self.context;
            context.catch_errors(|| work(self));
        }
        self.check_aborted()
    }

    /// Reads no further than the command, since earlier ones may patch later ones.
    fn fetch_command(&mut self, next: &mut u64) -> Result<Command, DeviceError> {
        let length = command::length(self.load(*next)?);
        self.translate_range(*next, length)?.bytes().read_into(0, &mut self.fetch_buffer[..length]);
        *next = next.wrapping_add(length as u64);
        Ok(command::read(self.context.chip.arch, &self.fetch_buffer[..length])?)
    }

    fn execute_command(&mut self, command: Command) -> Result<(), DeviceError> {
        let (chip, state) = (&self.context.chip, &mut self.state);
        match command {
            Command::Predicated(command) if state.registers.is_set(PREDICATE) => {
                self.execute_command(*command)?
            }
            Command::SetBases(new) => {
                let bases = &mut state.bases;
                let old = [
                    &mut bases.general,
                    &mut bases.instruction,
                    &mut bases.surface,
                    &mut bases.bindless,
                    &mut bases.sampler,
                ];
                for (old, new) in old.into_iter().zip(new) {
                    *old = new.map_or(*old, |new| chip.canonical(new));
                }
            }
            Command::SetBindingTablePool(pool) => {
                state.binding_table_pool = Some(chip.canonical(pool))
            }
            Command::SetScratch(surface) => state.scratch_surface = surface,
            Command::SetLargeRegisterFile(large) => state.large_register_file = large,
            Command::Math(instructions) => state.registers.execute_math(&instructions)?,
            Command::Load(loads) => {
                for (register, operand) in loads {
                    let value = self.read_operand(operand)?;
                    self.state.registers.set(register, value);
                }
            }
            Command::StoreRegister { register, address } => {
                self.store(address, self.state.registers.get(register).as_bytes())?;
            }
            Command::Store { address, bytes } => self.store(address, &bytes)?,
            Command::Write(Write::Value { address, value }) => {
                self.store(address, value.as_bytes())?
            }
            Command::Write(Write::Timestamp { address }) => {
                self.store(address, chip::read_ticks().as_bytes())?
            }
            Command::Atomic { address, bytes, operation, operands, returns } => {
                let [a, b] = operands.unwrap_or([0, 1].map(|n| state.registers.get_general(n)));
                let target = self.translate_range(address, bytes)?;
                let (old, _) = target.bytes().update(|old| match operation {
                    Atomic::Move => a,
                    Atomic::Increment => old.wrapping_add(1),
                    Atomic::Decrement => old.wrapping_sub(1),
                    Atomic::Add => old.wrapping_add(a),
                    Atomic::CompareAndWrite if old == a => b,
                    Atomic::CompareAndWrite => old,
                });
                if returns {
                    self.state.registers.set_general(4, old);
                }
                self.context.activity.notify_waiters();
            }
            Command::Wait { address, comparison, value, high } => {
                let high = high.map(|high| self.read_operand(high)).transpose()?;
                let value =
                    u64::from(high.unwrap_or(0)) << 32 | u64::from(self.read_operand(value)?);
                let poll = || -> Result<_, DeviceError> {
                    self.check_aborted()?;
                    let memory = if high.is_some() {
                        self.load(address)?
                    } else {
                        self.load::<u32>(address)?.into()
                    };
                    let is_met = comparison.holds(memory, value);
                    Ok((is_met || self.is_draining()).then_some(()))
                };
                self.context.activity.wait_until(|| poll().transpose())?;
                drop(WRITE_GATE.write());
                fence(SeqCst);
            }
            Command::Copy { from, to } => {
                self.run_unless_draining(|this| this.copy_rows(from, to))?
            }
            Command::Fill { to, pattern } => {
                self.run_unless_draining(|this| this.fill_rows(to, &pattern))?
            }
            Command::Walk(walker) => self.execute_walker(&walker)?,
            _ => {}
        }
        Ok(())
    }

    fn copy_rows(&self, from: Rows, to: Rows) -> Result<(), DeviceError> {
        let (source, target) = (self.translate_rows(from)?, self.translate_rows(to)?);
        let width = to.width as usize;
        for (from, to) in iter_row_offsets(from).zip(iter_row_offsets(to)) {
            let (from, to) =
                (source.bytes().pointer(from, width), target.bytes().pointer_mut(to, width));
            // SAFETY: both ranges are checked, and no reference points into them.
            unsafe { to.copy_from(from, width) };
        }
        Ok(())
    }

    fn fill_rows(&self, to: Rows, pattern: &[u8]) -> Result<(), DeviceError> {
        let (target, row) =
            (self.translate_rows(to)?, pattern.repeat(to.width as usize / pattern.len()));
        iter_row_offsets(to).for_each(|offset| target.bytes().write(offset, &row[..]));
        Ok(())
    }

    fn execute_walker(&mut self, walker: &Walker) -> Result<(), DeviceError> {
        let (EngineContext { chip, launcher, .. }, start) = (self.context, chip::read_ticks());
        let dispatch = self.state.dispatch(chip, &self.space, walker);
        self.run_unless_draining(|this| {
            launcher.run_kernel(&this.space, dispatch, &mut this.origins)
        })?;
        let end = chip::read_ticks();
        for command in &walker.afterwards {
            if let &(Command::Write(Write::Timestamp { address } | Write::Value { address, .. })
            | Command::Store { address, .. }
            | Command::Atomic { address, .. }) = command
            {
                self.translate_range(address, 4)?;
            }
        }
        // Once the host has seen a counter it may read the timestamps, and reuse their memory.
        let (timestamps, others): (Vec<_>, Vec<_>) = walker
            .afterwards
            .iter()
            .partition(|command| matches!(command, Command::Write(Write::Timestamp { .. })));
        let _write_guard = WRITE_GATE.read();
        let mut results = timestamps.into_iter().chain(others).map(|command| match *command {
            Command::Write(Write::Timestamp { address }) => {
                let size = if chip.arch == Arch::Pvc { 4 } else { 8 };
                // The driver waits on the third, so that is written last.
                [(0, start), (1, start), (3, end), (2, end)].into_iter().try_for_each(
                    |(index, time)| {
                        self.store(
                            address.wrapping_add(index * size),
                            &time.as_bytes()[..size as usize],
                        )
                    },
                )
            }
            _ => self.execute_command(command.clone()),
        });
        // A device writes them at once. Here the host may see the first, and free the others' memory.
        let first = results.next().unwrap_or(Ok(()));
        results.for_each(drop);
        first
    }

    fn read_operand(&self, operand: Operand) -> Result<u32, DeviceError> {
        match operand {
            Operand::Constant(value) => Ok(value),
            Operand::Register(register) => Ok(self.state.registers.get(register)),
            Operand::Memory(address) => self.load(address),
        }
    }

    fn translate_range(&self, address: u64, length: usize) -> Result<Span, DeviceError> {
        self.space.translate_range(self.context.chip.canonical(address), length)
    }

    fn translate_rows(&self, rows: Rows) -> Result<Span, DeviceError> {
        let length =
            iter_row_offsets(rows).next_back().map_or(0, |last| last + rows.width as usize);
        self.translate_range(rows.address, length)
    }

    fn load<T: FromBytes>(&self, address: u64) -> Result<T, DeviceError> {
        Ok(self.translate_range(address, size_of::<T>())?.bytes().read(0))
    }

    /// Writes a dword or qword atomically, and after all earlier writes: another thread may poll it.
    fn store(&self, address: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        let mut value = 0u64;
        value.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
        self.translate_range(address, bytes.len())?.bytes().update(|_| value);
        self.context.activity.notify_waiters();
        Ok(())
    }
}

fn iter_row_offsets(rows: Rows) -> impl DoubleEndedIterator<Item = usize> {
    (0..rows.height as usize).map(move |row| row * rows.pitch as usize)
}
