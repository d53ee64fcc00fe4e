//! Calls from the layer to the driver.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::transmute_copy;
use std::ptr::{self, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::RwLock;

use crate::api::{self, Api};

pub type Handle = *mut c_void;
/// The type of the functions that query an object.
pub type GetInfo = unsafe extern "C" fn(Handle, u32, usize, *mut c_void, *mut usize) -> i32;
/// A dispatch table index, and the address of the layer's function for it.
pub type Override = (usize, usize);

pub const SUCCESS: i32 = 0;
pub const INVALID_VALUE: i32 = -30;

pub const GET_BUFFER_INFO: Slot<GetInfo> = Slot::new(20);
pub const GET_KERNEL_INFO: Slot<GetInfo> = Slot::new(39);

/// The addresses of the functions below this layer, in the order of Khronos' `cl_icd_dispatch`.
pub static NEXT_TABLE: RwLock<Vec<usize>> = RwLock::new(Vec::new());

/// A function's index in the dispatch table, and its type.
pub struct Slot<F>(usize, PhantomData<F>);

impl<F: Copy> Slot<F> {
    pub const fn new(index: usize) -> Self {
        Self(index, PhantomData)
    }

    /// The function below this layer.
    pub fn get_next(&self) -> F {
        // SAFETY: a slot's type is that of its function.
        unsafe { transmute_copy(&NEXT_TABLE.read()[self.0]) }
    }

    pub fn override_with(&self, function: F) -> Override {
        // SAFETY: a slot's type is a function pointer.
        (self.0, unsafe { transmute_copy(&function) })
    }
}

impl Slot<GetInfo> {
    /// A property of an object; empty if it has none.
    ///
    /// # Safety
    /// The handle is what the program passed to, or got from, a call of the same kind.
    pub unsafe fn query<T: Clone + Default>(&self, object: Handle, property: u32) -> Vec<T> {
        let (get_info, mut size) = (self.get_next(), 0);
        // SAFETY: as the caller promises, and the buffer has the size that is passed.
        unsafe {
            get_info(object, property, 0, null_mut(), &raw mut size);
            let mut values = vec![T::default(); size / size_of::<T>()];
            get_info(
                object,
                property,
                size_of_val(&*values),
                values.as_mut_ptr().cast(),
                null_mut(),
            );
            values
        }
    }
}

/// An extension function of type `F`, which the program looks up by name.
pub struct Extension<F> {
    name: &'static CStr,
    driver_address: OnceLock<usize>,
    signature: PhantomData<F>,
}

impl<F: Copy> Extension<F> {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, driver_address: OnceLock::new(), signature: PhantomData }
    }

    /// The driver's function.
    pub fn get_next(&self) -> F {
        // SAFETY: an extension's type is that of its function.
        unsafe { transmute_copy(self.driver_address.wait()) }
    }

    /// The address of `wrapper`, if the driver's function `name` at `address` is this extension.
    pub fn wrap_with(&self, wrapper: F, name: &CStr, address: usize) -> Option<usize> {
        let matches = name == self.name && *self.driver_address.get_or_init(|| address) == address;
        // SAFETY: an extension's type is a function pointer.
        matches.then(|| unsafe { transmute_copy(&wrapper) })
    }
}

/// Whether an object is the GPU driver's. Intel's runtime for CPUs may be present too.
///
/// # Safety
/// The handle is null, or starts with the address of its driver's dispatch table.
pub unsafe fn is_simulated(object: Handle) -> bool {
    // SAFETY: as the caller promises.
    let Some(&table) = (unsafe { object.cast::<*const c_void>().as_ref() }) else { return false };
    // Searching the libraries takes microseconds, and every launch asks.
    static DRIVER_TABLE: AtomicUsize = AtomicUsize::new(usize::MAX);
    let is_simulated = DRIVER_TABLE.load(Relaxed) == table.addr()
        || api::find_library(table).and_then(Api::from_library).is_some();
    if is_simulated {
        DRIVER_TABLE.store(table.addr(), Relaxed);
    }
    is_simulated
}

/// Returns `value` as the result of a `clGet*Info` query.
///
/// # Safety
/// Each pointer is null or writable, `output` for `capacity` bytes.
pub unsafe fn write_info(
    value: &[u8],
    capacity: usize,
    output: *mut c_void,
    size: *mut usize,
) -> i32 {
    if !output.is_null() && capacity < value.len() {
        return INVALID_VALUE;
    }
    // SAFETY: as the caller promises.
    unsafe {
        if !output.is_null() {
            ptr::copy_nonoverlapping(value.as_ptr(), output.cast(), value.len());
        }
        size.as_mut().into_iter().for_each(|size| *size = value.len());
    }
    SUCCESS
}
