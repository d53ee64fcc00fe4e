//! The arguments of a callback, and calls to the loader and the driver.

use std::ffi::{CStr, c_void};
use std::mem::transmute_copy;
use std::ptr::null_mut;
use std::sync::OnceLock;

pub type Handle = *mut c_void;
/// The address of each argument of a call.
pub type Arguments = *const *mut c_void;
/// A callback gets the call's arguments and its result.
pub type Callback = unsafe extern "C" fn(Arguments, u32, Handle, Handle);
/// A call's name without `ze`, [`BEFORE`] or [`AFTER`], and the callback.
pub type Registration = (&'static str, u32, Callback);
type GetTable = unsafe extern "C" fn(u32, *mut Handle) -> u32;

pub const SUCCESS: u32 = 0;
pub const BEFORE: u32 = 0;
pub const AFTER: u32 = 1;
const VERSION_1_0: u32 = 1 << 16;

/// Set once the callbacks are registered, or cannot be.
pub static DRIVER: OnceLock<Option<Driver>> = OnceLock::new();

/// The driver's own functions, which call no callback.
pub struct Driver {
    pub create_module:
        unsafe extern "C" fn(Handle, Handle, *const c_void, *mut Handle, *mut Handle) -> u32,
    pub destroy_module: unsafe extern "C" fn(Handle) -> u32,
    pub get_native_binary: GetBytes,
    pub get_kernel_name: GetBytes,
    pub allocate_shared:
        unsafe extern "C" fn(Handle, Handle, Handle, usize, usize, Handle, *mut Handle) -> u32,
    pub allocate_device:
        unsafe extern "C" fn(Handle, Handle, usize, usize, Handle, *mut Handle) -> u32,
    pub allocate_host: unsafe extern "C" fn(Handle, Handle, usize, usize, *mut Handle) -> u32,
    pub free_memory: unsafe extern "C" fn(Handle, Handle) -> u32,
}

/// The type of the functions that return a size, and then that many bytes.
pub type GetBytes = unsafe extern "C" fn(Handle, *mut usize, *mut u8) -> u32;

impl Driver {
    /// `path` is that of the loaded driver.
    pub fn load(path: &CStr) -> Option<Self> {
        let (modules, memory) = (c"zeGetModuleProcAddrTable", c"zeGetMemProcAddrTable");
        // SAFETY: the types and table positions are those of Level Zero's `ze_ddi.h`.
        unsafe {
            Some(Self {
                create_module: load_table_entry(path, modules, 0)?,
                destroy_module: load_table_entry(path, modules, 1)?,
                get_native_binary: load_table_entry(path, modules, 3)?,
                get_kernel_name: load_table_entry(path, c"zeGetKernelProcAddrTable", 11)?,
                allocate_shared: load_table_entry(path, memory, 0)?,
                allocate_device: load_table_entry(path, memory, 1)?,
                allocate_host: load_table_entry(path, memory, 2)?,
                free_memory: load_table_entry(path, memory, 3)?,
            })
        }
    }

    pub fn get() -> Option<&'static Self> {
        DRIVER.get()?.as_ref()
    }
}

/// # Safety
/// `object` is a handle that `function` takes.
pub unsafe fn query_bytes(function: GetBytes, object: Handle) -> Vec<u8> {
    let mut size = 0;
    // SAFETY: as the caller promises, and the buffer has the size that the driver gave.
    unsafe {
        function(object, &raw mut size, null_mut());
        let mut bytes = vec![0; size];
        function(object, &raw mut size, bytes.as_mut_ptr());
        bytes
    }
}

/// # Safety
/// `F` is the function's type.
pub unsafe fn load_symbol<F>(library: &CStr, name: &CStr) -> Option<F> {
    // SAFETY: as the caller promises. The library is never closed.
    unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY).as_mut()?;
        transmute_copy(&libc::dlsym(library, name.as_ptr()))
    }
}

/// A function from the table that the function `table` fills.
///
/// # Safety
/// `F` is its type.
pub unsafe fn load_table_entry<F>(library: &CStr, table: &CStr, index: usize) -> Option<F> {
    let mut functions = [null_mut(); 64];
    // SAFETY: as the caller promises, and no table is as long as the array.
    unsafe {
        load_symbol::<GetTable>(library, table)?(VERSION_1_0, functions.as_mut_ptr());
        transmute_copy(&functions[index])
    }
}

/// # Safety
/// The call has an argument of that type at that position.
pub unsafe fn read_argument<T>(arguments: Arguments, position: usize) -> T {
    // SAFETY: as the caller promises.
    unsafe { arguments.add(position).read().cast::<T>().read() }
}

/// # Safety
/// The argument at `position` is a count, and the next is null or an array of that many handles.
pub unsafe fn read_handles(arguments: Arguments, position: usize) -> Vec<usize> {
    // SAFETY: as the caller promises.
    unsafe {
        let (count, handles): (u32, *const usize) =
            (read_argument(arguments, position), read_argument(arguments, position + 1));
        std::ptr::slice_from_raw_parts(handles, count as usize).as_ref().unwrap_or_default().into()
    }
}
