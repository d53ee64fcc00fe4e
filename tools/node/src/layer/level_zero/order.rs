//! Passes the order of commands to the [`CommandGraph`]. A regular list's are submitted when it runs.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use xesim::machine::AccessKind;

use super::dispatch::{
    AFTER, Arguments, BEFORE, Handle, Registration, SUCCESS, read_argument, read_handles,
};
use crate::api::Api;
use crate::launch::BufferUse;
use crate::layer::transfer::{describe_pointer_range, record_transfer};
use crate::sync::CommandKind::{Barrier, Marker, Wait, Work};
use crate::sync::{CommandGraph, CommandKind, LAUNCH_COMMANDS};

/// The callbacks of a function that appends to the list in its first argument. The expression
/// describes the command.
macro_rules! register_appends {
    ($arguments:ident; $($name:literal => $command:expr,)*) => {
        &[$(
            ($name, BEFORE, {
                unsafe extern "C" fn before($arguments: Arguments, _: u32, _: Handle, _: Handle) {
                    // SAFETY: the row gives the positions of the call's arguments.
                    unsafe { append_command(read_argument($arguments, 0), ListCommand { call: concat!("ze", $name), ..$command }) }
                }
                before
            }),
            ($name, AFTER, after_append),
        )*]
    };
}

/// Older loaders lack some of these calls.
pub const APPEND_CALLBACKS: &[Registration] = register_appends! { arguments;
    "CommandListAppendBarrier" => read_command(arguments, Barrier, 1),
    "CommandListAppendMemoryRangesBarrier" => read_command(arguments, Barrier, 4),
    "CommandListAppendWriteGlobalTimestamp" => read_command(arguments, Barrier, 2),
    "CommandListAppendQueryKernelTimestamps" => read_command(arguments, Barrier, 5),
    "CommandListAppendHostFunction" => read_command(arguments, Barrier, 4),
    "CommandListAppendSignalExternalSemaphoreExt" => read_command(arguments, Barrier, 4),
    "CommandListAppendWaitExternalSemaphoreExt" => read_command(arguments, Barrier, 4),
    "CommandListAppendGraphExt" => read_command(arguments, Barrier, 3),
    "CommandListAppendMemoryCopy" => read_transfer(arguments, 4, Some(2), 3),
    "CommandListAppendMemoryCopyWithParameters" => read_transfer(arguments, 5, Some(2), 3),
    "CommandListAppendMemoryCopyFromContext" => read_transfer(arguments, 5, Some(3), 4),
    "CommandListAppendMemoryFill" => read_transfer(arguments, 5, None, 4),
    "CommandListAppendMemoryFillWithParameters" => read_transfer(arguments, 6, None, 4),
    "CommandListAppendMemoryCopyRegion" => read_command(arguments, Work, 9),
    "CommandListAppendImageCopy" => read_command(arguments, Work, 3),
    "CommandListAppendImageCopyRegion" => read_command(arguments, Work, 5),
    "CommandListAppendImageCopyToMemory" => read_command(arguments, Work, 4),
    "CommandListAppendImageCopyFromMemory" => read_command(arguments, Work, 4),
    "CommandListAppendImageCopyToMemoryExt" => read_command(arguments, Work, 6),
    "CommandListAppendImageCopyFromMemoryExt" => read_command(arguments, Work, 6),
    "CommandListAppendLaunchKernel" => read_launch(arguments, 3, 1),
    "CommandListAppendLaunchCooperativeKernel" => read_launch(arguments, 3, 1),
    "CommandListAppendLaunchKernelIndirect" => read_launch(arguments, 3, 1),
    "CommandListAppendLaunchKernelWithParameters" => read_launch(arguments, 4, 1),
    "CommandListAppendLaunchKernelWithArguments" => read_launch(arguments, 6, 1),
    "CommandListAppendLaunchMultipleKernelsIndirect" => read_launch(arguments, 5, read_argument(arguments, 1)),
    "CommandListAppendSignalEvent" => ListCommand { signal: read_argument(arguments, 1), ..ListCommand::new(Marker) },
    "CommandListAppendEventReset" => ListCommand { reset: read_argument(arguments, 1), ..ListCommand::new(Marker) },
    "CommandListAppendWaitOnEvents" => ListCommand { waits: read_handles(arguments, 1), ..ListCommand::new(Wait) },
    "CommandListImmediateAppendCommandListsExp" => read_lists(arguments, read_command(arguments, Barrier, 3)),
    "CommandListImmediateAppendCommandListsWithParameters" => read_lists(arguments, read_command(arguments, Barrier, 4)),
    // A fence counts as an event.
    "CommandQueueExecuteCommandLists" =>
        read_lists(arguments, ListCommand { signal: read_argument(arguments, 3), ..ListCommand::new(Barrier) }),
};

pub const CALLBACKS: &[Registration] = &[
    ("CommandListCreate", AFTER, after_list_create),
    ("CommandListCreateImmediate", AFTER, after_queue_create::<true>),
    ("CommandQueueCreate", AFTER, after_queue_create::<false>),
    ("CommandListReset", BEFORE, before_list_reset),
    ("CommandListDestroy", BEFORE, before_destroy),
    ("CommandQueueDestroy", BEFORE, before_destroy),
    ("CommandListHostSynchronize", AFTER, after_queue_wait),
    ("CommandQueueSynchronize", AFTER, after_queue_wait),
    ("EventHostSynchronize", AFTER, after_event_wait),
    ("EventQueryStatus", AFTER, after_event_wait),
    ("EventQueryKernelTimestamp", AFTER, after_event_wait),
    ("FenceHostSynchronize", AFTER, after_event_wait),
    ("FenceQueryStatus", AFTER, after_event_wait),
    ("EventHostSignal", BEFORE, before_host_signal),
    ("EventHostReset", BEFORE, before_event_reset),
    ("EventDestroy", BEFORE, before_event_reset),
    ("FenceDestroy", BEFORE, before_event_reset),
];

#[derive(Clone)]
struct ListCommand {
    call: &'static str,
    kind: CommandKind,
    waits: Vec<usize>,
    /// Events, or 0.
    signal: usize,
    reset: usize,
    launch_count: u32,
    uses: Vec<BufferUse>,
    /// The regular lists that it runs.
    lists: Vec<usize>,
}

enum List {
    Regular {
        is_in_order: bool,
        commands: Vec<ListCommand>,
    },
    /// An immediate list or a queue.
    Immediate {
        is_synchronous: bool,
    },
}

/// By handle.
static LISTS: Mutex<BTreeMap<usize, List>> = Mutex::new(BTreeMap::new());

impl ListCommand {
    fn new(kind: CommandKind) -> Self {
        let (call, waits, signal, reset, launch_count, uses, lists) = Default::default();
        Self { call, kind, waits, signal, reset, launch_count, uses, lists }
    }
}

/// # Safety
/// The argument at `signal` is an event, and a wait list follows it.
unsafe fn read_command(arguments: Arguments, kind: CommandKind, signal: usize) -> ListCommand {
    // SAFETY: as the caller promises.
    let (waits, signal) =
        unsafe { (read_handles(arguments, signal + 1), read_argument(arguments, signal)) };
    ListCommand { waits, signal, ..ListCommand::new(kind) }
}

/// # Safety
/// As for [`read_command`].
unsafe fn read_launch(arguments: Arguments, signal: usize, launch_count: u32) -> ListCommand {
    // SAFETY: as the caller promises.
    ListCommand { launch_count, ..unsafe { read_command(arguments, Work, signal) } }
}

/// # Safety
/// As for [`read_command`]. The second argument is the target, and `source` and `size` are positions.
unsafe fn read_transfer(
    arguments: Arguments,
    signal: usize,
    source: Option<usize>,
    size: usize,
) -> ListCommand {
    // SAFETY: as the caller promises.
    unsafe {
        let describe = |(pointer, kind)| {
            let [pointer, size] = [pointer?, size].map(|index| read_argument(arguments, index));
            describe_pointer_range(Api::LevelZero, kind, pointer, size)
        };
        let sides = [(Some(1), AccessKind::Store), (source, AccessKind::Load)];
        let uses = sides.into_iter().filter_map(describe).collect();
        ListCommand { uses, ..read_command(arguments, Work, signal) }
    }
}

/// # Safety
/// The second and third arguments are an array of lists.
unsafe fn read_lists(arguments: Arguments, command: ListCommand) -> ListCommand {
    // SAFETY: as the caller promises.
    ListCommand { lists: unsafe { read_handles(arguments, 1) }, ..command }
}

fn append_command(list: usize, command: ListCommand) {
    let _ = LAUNCH_COMMANDS.try_with(|commands| commands.take());
    let mut lists = LISTS.lock();
    match lists.get_mut(&list) {
        Some(List::Regular { is_in_order, commands }) => {
            commands.push(ListCommand {
                kind: if *is_in_order { Barrier } else { command.kind },
                ..command
            });
        }
        _ => submit_command(list, &command, &lists),
    }
}

fn submit_command(queue: usize, command: &ListCommand, lists: &BTreeMap<usize, List>) {
    // A list's wait stalls its engine, and so delays the commands that follow too.
    if !command.waits.is_empty() {
        update_graph(|graph| graph.submit_command(queue, Wait, &command.waits));
    }
    for list in &command.lists {
        update_graph(|graph| graph.submit_command(queue, Barrier, &[]));
        if let Some(List::Regular { commands, .. }) = lists.get(list) {
            commands.iter().for_each(|command| submit_command(queue, command, &BTreeMap::new()));
        }
    }
    let submitted = update_graph(|graph| {
        let submitted = graph.submit_command(queue, command.kind, &[]);
        graph.clear_signal(command.reset);
        if command.signal != 0 {
            graph.set_signal(command.signal, submitted.id);
        }
        submitted
    });
    if let Some(submitted) = submitted {
        record_transfer(command.call, &submitted, command.uses.clone());
        let launches = std::iter::repeat_n(submitted, command.launch_count as usize);
        let _ = LAUNCH_COMMANDS.try_with(|commands| commands.borrow_mut().extend(launches));
    }
}

fn update_graph<T>(update: impl FnOnce(&mut CommandGraph) -> T) -> Option<T> {
    CommandGraph::lock().map(|mut graph| update(&mut graph))
}

unsafe extern "C" fn after_append(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    // SAFETY: the first argument is a list or a queue.
    let list = unsafe { read_argument(arguments, 0) };
    match LISTS.lock().get_mut(&list) {
        Some(List::Regular { commands, .. }) if result != SUCCESS => _ = commands.pop(),
        Some(List::Immediate { is_synchronous: true }) => {
            _ = update_graph(|it| it.retire_queue(list))
        }
        _ => {}
    }
}

unsafe extern "C" fn after_list_create(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    const IN_ORDER: u32 = 1 << 3;
    if result == SUCCESS {
        // SAFETY: the third argument is a `ze_command_list_desc_t`, and the fourth receives the list.
        let ([.., flags], list): ([u32; 6], usize) = unsafe {
            (*read_argument::<*const _>(arguments, 2), *read_argument::<*const _>(arguments, 3))
        };
        let (is_in_order, commands) = (flags & IN_ORDER != 0, Vec::new());
        LISTS.lock().insert(list, List::Regular { is_in_order, commands });
    }
}

unsafe extern "C" fn after_queue_create<const IS_LIST: bool>(
    arguments: Arguments,
    result: u32,
    _: Handle,
    _: Handle,
) {
    const IN_ORDER: u32 = 1 << 1;
    const SYNCHRONOUS: u32 = 1;
    if result == SUCCESS {
        // SAFETY: the third argument is null or a `ze_command_queue_desc_t`, and the fourth receives
        // the queue.
        let (description, queue) = unsafe {
            let description = read_argument::<*const [u32; 8]>(arguments, 2).as_ref();
            (description, *read_argument::<*const usize>(arguments, 3))
        };
        let (flags, mode) = description.map_or((IN_ORDER, 0), |&[.., flags, mode]| (flags, mode));
        LISTS.lock().insert(queue, List::Immediate { is_synchronous: mode == SYNCHRONOUS });
        update_graph(|graph| graph.add_queue(queue, IS_LIST && flags & IN_ORDER != 0));
    }
}

unsafe extern "C" fn before_list_reset(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is a list.
    let list = unsafe { read_argument(arguments, 0) };
    if let Some(List::Regular { commands, .. }) = LISTS.lock().get_mut(&list) {
        commands.clear();
    }
}

unsafe extern "C" fn before_destroy(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is a list or a queue.
    let list = unsafe { read_argument(arguments, 0) };
    if let Some(List::Immediate { .. }) = LISTS.lock().remove(&list) {
        update_graph(|graph| graph.remove_queue(list));
    }
}

unsafe extern "C" fn after_queue_wait(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    if result == SUCCESS {
        // SAFETY: the first argument is a list or a queue.
        update_graph(|graph| graph.retire_queue(unsafe { read_argument(arguments, 0) }));
    }
}

unsafe extern "C" fn after_event_wait(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    if result == SUCCESS {
        // SAFETY: the first argument is an event or a fence.
        update_graph(|graph| graph.retire_event(unsafe { read_argument(arguments, 0) }));
    }
}

unsafe extern "C" fn before_host_signal(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is an event.
    update_graph(|graph| graph.signal_from_host(unsafe { read_argument(arguments, 0) }));
}

unsafe extern "C" fn before_event_reset(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is an event or a fence.
    update_graph(|graph| graph.clear_signal(unsafe { read_argument(arguments, 0) }));
}
