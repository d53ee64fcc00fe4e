//! The executable and the shared libraries that this process has loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{env, slice};

pub struct LoadedModule {
    pub path: PathBuf,
    /// The difference between an address in memory and the same address in the file.
    pub load_bias: usize,
    pub addresses: Range<usize>,
}

/// The executable comes first.
pub fn list_modules() -> Vec<LoadedModule> {
    unsafe extern "C" fn add_module(
        info: *mut libc::dl_phdr_info,
        _: usize,
        modules: *mut c_void,
    ) -> c_int {
        // SAFETY: the dynamic linker passes a valid description, and `modules` is the vector below.
        let (name, load_bias, headers, modules) = unsafe {
            let info = &*info;
            let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let modules = &mut *modules.cast::<Vec<LoadedModule>>();
            (CStr::from_ptr(info.dlpi_name), info.dlpi_addr as usize, headers, modules)
        };
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let start = segments.clone().map(|header| header.p_vaddr).min();
        let end = segments.map(|header| header.p_vaddr + header.p_memsz).max();
        let [start, end] =
            [start, end].map(|address| load_bias.wrapping_add(address.unwrap_or(0) as usize));
        let path = match name.to_bytes() {
            [] => env::current_exe().unwrap_or_default(),
            name => OsStr::from_bytes(name).into(),
        };
        modules.push(LoadedModule { path, load_bias, addresses: start..end });
        0
    }
    let mut modules = Vec::<LoadedModule>::new();
    // SAFETY: the callback expects this vector.
    unsafe { libc::dl_iterate_phdr(Some(add_module), (&raw mut modules).cast()) };
    modules
}

/// The addresses of the module that contains `address`; empty if there is none.
pub fn find_module_addresses(address: usize) -> Range<usize> {
    let mut ranges = list_modules().into_iter().map(|module| module.addresses);
    ranges.find(|range| range.contains(&address)).unwrap_or_default()
}
