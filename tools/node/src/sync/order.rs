//! The happens-before order of the program's commands, as its API calls state it.
//!
//! The driver often serializes more than that, so the order cannot be read from its batches. Where a
//! dependency is unknown, commands count as ordered.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, MutexGuard};
use xesim::Checks;
use xesim::toolchain::preload::Settings;

/// Past this many commands that the host has not waited for, all count as complete.
const MAX_PENDING_COMMANDS: usize = 1 << 17;
/// The most commands that one query visits.
const MAX_VISITS: usize = 1024;

static GRAPH: LazyLock<Option<Mutex<CommandGraph>>> = LazyLock::new(|| {
    Settings::from_environment()?.options.has_check(Checks::RACE).then(Mutex::default)
});

thread_local! {
    /// The command of each kernel that the API call in progress submits.
    pub static LAUNCH_COMMANDS: RefCell<Vec<Arc<ApiCommand>>> = const { RefCell::new(Vec::new()) };
}

pub struct ApiCommand {
    /// Ids ascend in the order of submission.
    pub id: u64,
    in_order_queue: Option<usize>,
    /// The first id after the host has seen it complete.
    retired_at: AtomicU64,
}

/// How a command relates to the others of an out-of-order queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommandKind {
    Work,
    /// It follows all earlier commands.
    Marker,
    /// It precedes all later commands.
    Wait,
    /// It does both.
    Barrier,
}

struct Node {
    command: Arc<ApiCommand>,
    dependencies: Vec<u64>,
    /// It stands for the signal of an event, which has not been submitted yet.
    is_unresolved: bool,
}

#[derive(Default)]
struct QueueState {
    is_in_order: bool,
    /// The command that precedes all later ones.
    last_wait: Option<u64>,
    /// The commands that no later one is known to follow.
    open_commands: Vec<u64>,
}

/// Queues and events are keyed by their handles.
#[derive(Default)]
pub struct CommandGraph {
    next_id: u64,
    /// The commands that the host has not seen complete.
    nodes: HashMap<u64, Node>,
    queues: HashMap<usize, QueueState>,
    signals: HashMap<usize, u64>,
}

impl CommandGraph {
    /// The process's graph, if races are checked.
    pub fn lock() -> Option<MutexGuard<'static, Self>> {
        GRAPH.as_ref().map(Mutex::lock)
    }

    pub fn add_queue(&mut self, queue: usize, is_in_order: bool) {
        self.queues.entry(queue).or_default().is_in_order = is_in_order;
    }

    pub fn remove_queue(&mut self, queue: usize) {
        self.retire_queue(queue);
        self.queues.remove(&queue);
    }

    /// Whether two commands can be unordered with the queues that exist now.
    pub fn allows_concurrency(&self) -> bool {
        self.queues.len() > 1 || self.queues.values().any(|queue| !queue.is_in_order)
    }

    /// Adds a command to `queue` that waits for the events in `waits`.
    pub fn submit_command(
        &mut self,
        queue: usize,
        kind: CommandKind,
        waits: &[usize],
    ) -> Arc<ApiCommand> {
        if self.nodes.len() >= MAX_PENDING_COMMANDS {
            self.retire_all();
        }
        let mut dependencies = Vec::from_iter(waits.iter().map(|&event| self.find_signal(event)));
        let (id, unknown) =
            (self.next_id, || QueueState { is_in_order: true, ..Default::default() });
        let state = self.queues.entry(queue).or_insert_with(unknown);
        let kind = if state.is_in_order { CommandKind::Barrier } else { kind };
        dependencies.extend(state.last_wait);
        if matches!(kind, CommandKind::Marker | CommandKind::Barrier) {
            dependencies.append(&mut state.open_commands);
        }
        if matches!(kind, CommandKind::Wait | CommandKind::Barrier) {
            state.last_wait = Some(id);
        }
        if state.open_commands.len() == state.open_commands.capacity() {
            state.open_commands.retain(|id| self.nodes.contains_key(id));
            state.open_commands.reserve(state.open_commands.len());
        }
        state.open_commands.push(id);
        let in_order_queue = state.is_in_order.then_some(queue);
        dependencies.retain(|id| self.nodes.contains_key(id));
        self.add_node(in_order_queue, dependencies, false)
    }

    fn add_node(
        &mut self,
        in_order_queue: Option<usize>,
        dependencies: Vec<u64>,
        is_unresolved: bool,
    ) -> Arc<ApiCommand> {
        let (id, retired_at) = (self.next_id, u64::MAX.into());
        let command = Arc::new(ApiCommand { id, in_order_queue, retired_at });
        self.nodes.insert(id, Node { command: command.clone(), dependencies, is_unresolved });
        self.next_id += 1;
        command
    }

    fn find_signal(&mut self, event: usize) -> u64 {
        self.signals.get(&event).copied().unwrap_or_else(|| {
            let id = self.add_node(None, Vec::new(), true).id;
            *self.signals.entry(event).or_insert(id)
        })
    }

    /// Records that the command `id` signals `event`.
    pub fn set_signal(&mut self, event: usize, id: u64) {
        let previous = self.signals.insert(event, id).and_then(|id| self.nodes.get_mut(&id));
        if let Some(node) = previous.filter(|node| node.is_unresolved) {
            (node.dependencies, node.is_unresolved) = (vec![id], false);
        }
    }

    pub fn signal_from_host(&mut self, event: usize) {
        let id = self.add_node(None, Vec::new(), false).id;
        self.set_signal(event, id);
    }

    /// Forgets the signal of an event that is reset or destroyed.
    pub fn clear_signal(&mut self, event: usize) {
        self.signals.remove(&event);
    }

    /// Records that the host has seen `event` signalled.
    pub fn retire_event(&mut self, event: usize) {
        match self.signals.get(&event) {
            Some(&id) => self.retire_commands(vec![id]),
            None => self.retire_all(),
        }
    }

    /// Records that the host has seen `queue` empty.
    pub fn retire_queue(&mut self, queue: usize) {
        match self.queues.get_mut(&queue).map(|state| std::mem::take(&mut state.open_commands)) {
            Some(ids) => self.retire_commands(ids),
            None => self.retire_all(),
        }
    }

    /// Records that the host has seen these commands complete, and so those that they depend on.
    pub fn retire_commands(&mut self, mut ids: Vec<u64>) {
        while let Some(id) = ids.pop() {
            let Some(node) = self.nodes.remove(&id) else { continue };
            node.command.retired_at.store(self.next_id, Relaxed);
            if node.is_unresolved {
                ids.extend(self.nodes.keys());
            }
            ids.extend(node.dependencies);
        }
    }

    fn retire_all(&mut self) {
        self.retire_commands(self.nodes.keys().copied().collect());
    }

    /// Whether either command may happen before the other.
    pub fn may_be_ordered(&self, a: &ApiCommand, b: &ApiCommand) -> bool {
        let (first, second) = if a.id < b.id { (a, b) } else { (b, a) };
        a.in_order_queue.is_some() && a.in_order_queue == b.in_order_queue
            || self.may_precede(first, second)
            || self.may_precede(second, first)
    }

    fn may_precede(&self, first: &ApiCommand, second: &ApiCommand) -> bool {
        let retired_at = first.retired_at.load(Relaxed);
        let (mut pending, mut visited) = (VecDeque::from([second.id]), HashSet::new());
        while let Some(id) = pending.pop_front() {
            if id == first.id || id >= retired_at || visited.len() > MAX_VISITS {
                return true;
            }
            match self.nodes.get(&id) {
                Some(node) if node.is_unresolved => return true,
                Some(node) => {
                    pending.extend(node.dependencies.iter().filter(|&&id| visited.insert(id)));
                }
                // A retired command has lost its dependencies, which are all retired too.
                None if retired_at != u64::MAX => return true,
                None => {}
            }
        }
        false
    }
}
