//! A queue of batches. They wait on other queues and on the host, so each queue has its own thread.

use std::mem::MaybeUninit;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::context::EngineContext;
use super::streamer::{Batch, Streamer};
use super::submitter::Submitter;
use crate::memory::AddressSpace;

const STACK_BYTES: usize = 8 << 20;

pub struct Queue {
    pub address_space: Arc<AddressSpace>,
    /// The first batch starts the thread, because the driver creates queues that it never uses.
    sender: OnceLock<Sender<(Batch, Option<Submitter>)>>,
    /// The thread aborts its batches once this is dropped.
    liveness: Arc<()>,
}

impl Queue {
    pub fn new(address_space: Arc<AddressSpace>) -> Self {
        Self { address_space, sender: OnceLock::new(), liveness: Arc::default() }
    }

    pub fn submit_batch(&self, context: &'static EngineContext, batch: Batch) {
        let sender = self.sender.get_or_init(|| self.spawn_thread(context));
        context.activity.begin_batch();
        sender.send((batch, Submitter::capture())).expect("a queue's thread outlives it");
    }

    fn spawn_thread(&self, context: &'static EngineContext) -> Sender<(Batch, Option<Submitter>)> {
        let (sender, receiver) = channel::<(Batch, Option<Submitter>)>();
        let mut streamer =
            Streamer::new(context, self.address_space.clone(), Arc::downgrade(&self.liveness));
        let run_batches = move || {
            block_asynchronous_signals();
            for (batch, submitter) in receiver {
                let may_start = || submitter.as_ref().is_none_or(Submitter::has_returned);
                context.activity.wait_until(|| may_start().then_some(()));
                context.catch_errors(|| streamer.run_batch(batch));
                context.activity.end_batch();
            }
        };
        let builder = thread::Builder::new().name("xesim-queue".into()).stack_size(STACK_BYTES);
        builder.spawn(run_batches).expect("the host can start threads");
        sender
    }
}

/// Keeps signal handlers off this thread and the workers that it starts, since they may wait for both.
fn block_asynchronous_signals() {
    let mut signals = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initializes the set.
    unsafe {
        libc::sigfillset(signals.as_mut_ptr());
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGPROF] {
            libc::sigdelset(signals.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), std::ptr::null_mut());
    }
}
