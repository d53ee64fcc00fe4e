//! Kernel launches. An immediate list submits one at once, and a regular list each time that it runs.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::dispatch::{
    AFTER, Arguments, BEFORE, Driver, Handle, Registration, SUCCESS, query_bytes, read_argument,
    read_handles,
};
use crate::launch::{CallOrigins, KernelArgument, KernelArguments, LaunchOrigin};

pub const CALLBACKS: &[Registration] = &[
    ("KernelSetGroupSize", AFTER, after_set_group_size),
    ("KernelSetArgumentValue", AFTER, after_set_argument),
    ("KernelDestroy", BEFORE, before_kernel_destroy),
    ("CommandListCreate", AFTER, after_list_create),
    ("CommandListReset", BEFORE, before_list_reset),
    ("CommandListDestroy", BEFORE, before_list_destroy),
    ("CommandListAppendLaunchKernel", BEFORE, before_launch::<false>),
    ("CommandListAppendLaunchKernel", AFTER, after_launch),
    ("CommandListAppendLaunchCooperativeKernel", BEFORE, before_launch::<false>),
    ("CommandListAppendLaunchCooperativeKernel", AFTER, after_launch),
    ("CommandListAppendLaunchKernelIndirect", BEFORE, before_launch::<false>),
    ("CommandListAppendLaunchKernelIndirect", AFTER, after_launch),
    ("CommandListAppendLaunchMultipleKernelsIndirect", BEFORE, before_multiple_launches),
    ("CommandListAppendLaunchMultipleKernelsIndirect", AFTER, after_launch),
    ("CommandQueueExecuteCommandLists", BEFORE, before_execute),
    ("CommandQueueExecuteCommandLists", AFTER, after_execute),
];
/// Calls that older loaders do not have.
pub const RECENT_CALLBACKS: &[Registration] = &[
    ("CommandListAppendLaunchKernelWithParameters", BEFORE, before_launch::<false>),
    ("CommandListAppendLaunchKernelWithParameters", AFTER, after_launch),
    ("CommandListAppendLaunchKernelWithArguments", BEFORE, before_launch::<true>),
    ("CommandListAppendLaunchKernelWithArguments", AFTER, after_launch),
    ("CommandListImmediateAppendCommandListsExp", BEFORE, before_execute),
    ("CommandListImmediateAppendCommandListsExp", AFTER, after_execute),
    ("CommandListImmediateAppendCommandListsWithParameters", BEFORE, before_execute),
    ("CommandListImmediateAppendCommandListsWithParameters", AFTER, after_execute),
];

/// By kernel handle.
static GROUP_SIZES: Mutex<BTreeMap<usize, [u32; 3]>> = Mutex::new(BTreeMap::new());
static KERNEL_ARGUMENTS: Mutex<BTreeMap<usize, KernelArguments>> = Mutex::new(BTreeMap::new());
/// The launches in each regular command list, by its handle.
static REGULAR_LISTS: Mutex<BTreeMap<usize, Vec<LaunchOrigin>>> = Mutex::new(BTreeMap::new());

unsafe extern "C" fn after_set_group_size(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    if result == SUCCESS {
        // SAFETY: the arguments are a kernel and three sizes.
        let (kernel, size) = unsafe {
            (read_argument(arguments, 0), [1, 2, 3].map(|index| read_argument(arguments, index)))
        };
        GROUP_SIZES.lock().insert(kernel, size);
    }
}

unsafe extern "C" fn before_kernel_destroy(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is a kernel.
    let kernel = unsafe { read_argument(arguments, 0) };
    GROUP_SIZES.lock().remove(&kernel);
    KERNEL_ARGUMENTS.lock().remove(&kernel);
}

unsafe extern "C" fn after_set_argument(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    // SAFETY: the arguments are a kernel, an index, a size and a pointer.
    let (kernel, index, size, value): (usize, u32, u64, Handle) = unsafe {
        (
            read_argument(arguments, 0),
            read_argument(arguments, 1),
            read_argument(arguments, 2),
            read_argument(arguments, 3),
        )
    };
    if result == SUCCESS && value.is_null() {
        KERNEL_ARGUMENTS
            .lock()
            .entry(kernel)
            .or_default()
            .insert(index as usize, KernelArgument::Local(size));
    }
}

unsafe extern "C" fn after_list_create(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    if result == SUCCESS {
        // SAFETY: the fourth argument receives the list.
        let list = unsafe { *read_argument::<*const usize>(arguments, 3) };
        REGULAR_LISTS.lock().insert(list, Vec::new());
    }
}

unsafe extern "C" fn before_list_reset(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is a list.
    REGULAR_LISTS.lock().entry(unsafe { read_argument(arguments, 0) }).and_modify(Vec::clear);
}

unsafe extern "C" fn before_list_destroy(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is a list.
    REGULAR_LISTS.lock().remove(&unsafe { read_argument(arguments, 0) });
}

/// # Safety
/// `kernel` is null or a kernel.
unsafe fn capture_origin(kernel: Handle) -> Option<LaunchOrigin> {
    let driver = Driver::get().filter(|_| !kernel.is_null())?;
    // SAFETY: as the caller promises.
    let name = unsafe { query_bytes(driver.get_kernel_name, kernel) };
    let local_size = GROUP_SIZES.lock().get(&kernel.addr()).copied();
    let arguments = KERNEL_ARGUMENTS.lock().get(&kernel.addr()).cloned().unwrap_or_default();
    Some(LaunchOrigin { local_size, ..LaunchOrigin::capture(&name, arguments) })
}

unsafe extern "C" fn before_launch<const HAS_GROUP_SIZE: bool>(
    arguments: Arguments,
    _: u32,
    _: Handle,
    _: Handle,
) {
    // SAFETY: the second argument is the kernel, and the fourth the group size if the call has one.
    unsafe {
        let mut origin = capture_origin(read_argument(arguments, 1));
        if let Some(origin) = origin.as_mut().filter(|_| HAS_GROUP_SIZE) {
            // This call passes all of the arguments itself.
            (origin.local_size, origin.arguments) =
                (Some(read_argument(arguments, 3)), KernelArguments::new());
        }
        CallOrigins::begin_call(origin);
    }
}

unsafe extern "C" fn before_multiple_launches(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the second and third arguments are an array of kernels.
    CallOrigins::begin_call(unsafe {
        read_handles(arguments, 1).into_iter().filter_map(|it| capture_origin(it as _))
    });
}

unsafe extern "C" fn after_launch(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    if let (Some(call), SUCCESS) = (CallOrigins::end_call(), result)
        // SAFETY: the first argument is a list.
        && let Some(launches) = REGULAR_LISTS.lock().get_mut(&unsafe { read_argument(arguments, 0) })
    {
        launches.extend(call.take_pending());
    }
}

unsafe extern "C" fn before_execute(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    let lists = REGULAR_LISTS.lock();
    // SAFETY: the second and third arguments are an array of lists.
    let launches =
        unsafe { read_handles(arguments, 1) }.into_iter().filter_map(|list| lists.get(&list));
    CallOrigins::begin_call(launches.flatten().cloned());
}

extern "C" fn after_execute(_: Arguments, _: u32, _: Handle, _: Handle) {
    CallOrigins::end_call();
}
