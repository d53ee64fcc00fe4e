//! Connects an API call that enqueues a kernel to the walker that later runs it on another thread.
//!
//! A batch carries the origins of the call that submitted it. The driver's own kernels have none.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::Mutex;
use xesim::machine::Dispatch;
use xesim::report::{LaunchArgument, LaunchContext};

use super::arguments::KernelArguments;
use crate::caller::{Backtrace, get_current_test};
use crate::memory::PoolPieces;
use crate::sync::{ApiCommand, LAUNCH_COMMANDS};

thread_local! {
    /// The origins of the API call in progress.
    static CURRENT_CALL: RefCell<Option<CallState>> = const { RefCell::new(None) };
}

struct CallState {
    origins: Arc<CallOrigins>,
    has_submitted: bool,
}

/// What is known of a launch at its API call.
#[derive(Clone)]
pub struct LaunchOrigin {
    pub kernel: Arc<str>,
    pub global_size: Option<[u64; 3]>,
    pub local_size: Option<[u32; 3]>,
    pub arguments: KernelArguments,
    pub backtrace: Arc<Backtrace>,
    pub pieces: PoolPieces,
    /// Its command, once it is submitted and if races are checked.
    pub command: Option<Arc<ApiCommand>>,
}

impl LaunchOrigin {
    /// A launch that this thread enqueues now, of unknown size. `name` ends in a NUL.
    pub fn capture(name: &[u8], arguments: KernelArguments) -> Self {
        let kernel = CStr::from_bytes_until_nul(name).unwrap_or_default().to_string_lossy().into();
        let (backtrace, pieces) = (Backtrace::capture(), PoolPieces::capture());
        let (global_size, local_size, command) = Default::default();
        Self { kernel, global_size, local_size, arguments, backtrace, pieces, command }
    }
}

/// The launches of one API call that have not started, in order. It may submit several batches.
#[derive(Default)]
pub struct CallOrigins {
    test: Option<Arc<str>>,
    pending: Mutex<VecDeque<LaunchOrigin>>,
}

/// The test and the origin of a running launch.
#[derive(Clone, Default)]
pub struct Attribution {
    test: Option<Arc<str>>,
    origin: Option<LaunchOrigin>,
}

/// Launches that the driver holds back until a user event completes, by kernel name.
#[derive(Default)]
pub struct DeferredLaunches(Mutex<HashMap<Arc<str>, DeferredQueue>>);

struct DeferredQueue {
    /// The handle of their API queue; `None` if they have several, which may run in any order.
    queue_handle: Option<usize>,
    launches: VecDeque<Attribution>,
}

impl CallOrigins {
    fn new(pending: VecDeque<LaunchOrigin>) -> Arc<Self> {
        Arc::new(Self { test: get_current_test().map(Into::into), pending: pending.into() })
    }

    /// Attaches `origins` to the batches that this thread submits until [`end_call`](Self::end_call).
    pub fn begin_call(origins: impl IntoIterator<Item = LaunchOrigin>) {
        let mut commands = LAUNCH_COMMANDS.try_with(RefCell::take).unwrap_or_default().into_iter();
        let origins = origins.into_iter().map(|it| LaunchOrigin { command: commands.next(), ..it });
        let origins = Self::new(origins.collect());
        let state = CallState { origins, has_submitted: false };
        let _ = CURRENT_CALL.try_with(|call| call.replace(Some(state)));
    }

    /// Returns the call's origins if it has submitted no batch.
    pub fn end_call() -> Option<Arc<Self>> {
        let state = CURRENT_CALL.try_with(RefCell::take).ok()??;
        (!state.has_submitted).then_some(state.origins)
    }

    pub fn take_pending(&self) -> VecDeque<LaunchOrigin> {
        std::mem::take(&mut self.pending.lock())
    }

    /// The origins of a batch that this thread submits now.
    fn capture() -> Arc<Self> {
        let origins = CURRENT_CALL.try_with(|call| {
            let mut call = call.borrow_mut();
            let state = call.as_mut()?;
            state.has_submitted = true;
            Some(state.origins.clone())
        });
        origins.ok().flatten().unwrap_or_else(|| Self::new(VecDeque::new()))
    }

    /// Removes the next launch of a kernel with one of `kernel_names`.
    fn take_launch(&self, kernel_names: &[String], deferred: &DeferredLaunches) -> Attribution {
        if kernel_names.is_empty() {
            return Attribution { test: self.test.clone(), origin: None };
        }
        let mut pending = self.pending.lock();
        let is_match = |origin: &LaunchOrigin| kernel_names.iter().any(|it| **it == *origin.kernel);
        let origin = pending.iter().position(is_match).and_then(|it| pending.remove(it));
        let deferred = origin.is_none().then(|| deferred.take_launch(kernel_names)).flatten();
        deferred.unwrap_or(Attribution { test: self.test.clone(), origin })
    }
}

impl DeferredLaunches {
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn add_call(&self, queue_handle: usize, call: &CallOrigins) {
        for origin in call.take_pending() {
            let (mut queues, queue_handle) = (self.0.lock(), Some(queue_handle));
            let queue = (queues.entry(origin.kernel.clone()))
                .or_insert(DeferredQueue { queue_handle, launches: VecDeque::new() });
            queue.queue_handle.take_if(|handle| Some(*handle) != queue_handle);
            queue.launches.push_back(Attribution { test: call.test.clone(), origin: Some(origin) });
        }
    }

    fn take_launch(&self, kernel_names: &[String]) -> Option<Attribution> {
        let mut queues = self.0.lock();
        let name =
            kernel_names.iter().map(String::as_str).find(|name| queues.contains_key(*name))?;
        let queue = queues.get_mut(name)?;
        let launch = queue.launches.pop_front().filter(|_| queue.queue_handle.is_some());
        if queue.launches.is_empty() {
            queues.remove(name);
        }
        launch
    }
}

impl Attribution {
    pub fn get_origin(&self) -> Option<&LaunchOrigin> {
        self.origin.as_ref()
    }

    pub fn get_kernel_name(&self) -> Option<&str> {
        self.origin.as_ref().map(|origin| &*origin.kernel)
    }

    /// The context of `dispatch`, which supplies the sizes that the API call left open.
    pub fn build_context(
        &self,
        dispatch: &Dispatch,
        arguments: Vec<LaunchArgument>,
    ) -> LaunchContext {
        let origin = self.origin.as_ref();
        let (global_size, groups) = (origin.and_then(|it| it.global_size), dispatch.groups);
        let divide_grid = |size: [u64; 3]| {
            std::array::from_fn(|axis| (size[axis] / u64::from(groups[axis])) as u32)
        };
        let item_count = dispatch.threads_per_group.saturating_sub(1) * dispatch.lanes
            + dispatch.last_thread_mask.count_ones();
        let local_size = (origin.and_then(|origin| origin.local_size))
            .or(dispatch.local_ids.map(|ids| ids.size))
            .or(global_size.map(divide_grid))
            .unwrap_or([item_count, 1, 1]);
        let dispatched_size =
            std::array::from_fn(|axis| u64::from(groups[axis]) * u64::from(local_size[axis]));
        LaunchContext {
            test: self.test.as_deref().map(Into::into),
            global_size: global_size.unwrap_or(dispatched_size),
            local_size,
            arguments,
            backtrace: origin.map(|origin| origin.backtrace.symbolize()).unwrap_or_default(),
        }
    }
}

/// The origins of one batch's walkers.
#[derive(Default)]
pub struct BatchOrigins {
    call: Arc<CallOrigins>,
    previous: Attribution,
}

impl BatchOrigins {
    /// Those of a batch that this thread submits now.
    pub fn capture() -> Self {
        Self { call: CallOrigins::capture(), previous: Attribution::default() }
    }

    /// The launch that `dispatch` belongs to. Its code is that of the kernels in `kernel_names`.
    pub fn attribute_dispatch(
        &mut self,
        dispatch: &Dispatch,
        kernel_names: &[String],
        deferred: &DeferredLaunches,
    ) -> &Attribution {
        // The driver splits a grid with partial work-groups into several walkers.
        if dispatch.first_group == [0; 3] {
            self.previous = self.call.take_launch(kernel_names, deferred);
        }
        &self.previous
    }
}
