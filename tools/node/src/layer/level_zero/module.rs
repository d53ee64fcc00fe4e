//! Modules: adds line tables to those from OpenCL C, and records their binaries.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::slice;

use super::dispatch::{
    AFTER, Arguments, BEFORE, Driver, Handle, Registration, SUCCESS, query_bytes, read_argument,
};
use crate::launch::SourceTexts;
use crate::layer::line_tables::append_line_tables;
use crate::layer::tracking;

pub const CALLBACKS: &[Registration] =
    &[("ModuleCreate", BEFORE, before_create), ("ModuleCreate", AFTER, after_create)];

const NATIVE: u32 = 1;
/// Intel's format for source text.
const OPENCL_C: u32 = 3;

/// `ze_module_desc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Description {
    structure_type: u32,
    extension: *const c_void,
    format: u32,
    input_size: usize,
    input: *const u8,
    options: *const c_char,
    constants: *const c_void,
}

/// A description that replaces the program's for one call, and the binary that it points to.
type Replacement = (Description, Vec<u8>);

/// Builds OpenCL C with line tables, and has the call load the result. If that build fails, as it does
/// on a few valid sources, the call proceeds unchanged.
unsafe extern "C" fn before_create(arguments: Arguments, _: u32, _: Handle, call_data: Handle) {
    // SAFETY: the arguments start with a context, a device and the description. The loader lets a
    // callback replace them, and keeps one pointer in `call_data` for the callback after the call.
    unsafe {
        let description = arguments.add(2).read().cast::<*const Description>();
        let replacement = (*description).as_ref().and_then(|description| {
            build_with_line_tables(
                read_argument(arguments, 0),
                read_argument(arguments, 1),
                description,
            )
        });
        if let Some(replacement) = &replacement {
            *description = &raw const replacement.0;
        }
        call_data.cast::<Option<Box<Replacement>>>().write(replacement);
    }
}

unsafe fn build_with_line_tables(
    context: Handle,
    device: Handle,
    description: &Description,
) -> Option<Box<Replacement>> {
    let Description { format, extension, input, input_size, options, .. } = *description;
    let driver =
        Driver::get().filter(|_| format == OPENCL_C && extension.is_null() && !input.is_null())?;
    // SAFETY: the program's own arguments.
    unsafe {
        let own_options = if options.is_null() { c"" } else { CStr::from_ptr(options) };
        // A library has no native binary.
        (!own_options.to_string_lossy().contains("-create-library")).then_some(())?;
        let options: CString = append_line_tables(own_options).unwrap_or(own_options.into());
        let (source, mut module) =
            (Description { options: options.as_ptr(), ..*description }, null_mut());
        let status = (driver.create_module)(
            context,
            device,
            (&raw const source).cast(),
            &raw mut module,
            null_mut(),
        );
        (status == SUCCESS).then_some(())?;
        let mut binary = query_bytes(driver.get_native_binary, module);
        (driver.destroy_module)(module);
        let text = String::from_utf8_lossy(slice::from_raw_parts(input, input_size));
        binary
            .extend(SourceTexts::from_program(text.trim_end_matches('\0').into()).encode_trailer());
        let (input, input_size) = (binary.as_ptr(), binary.len());
        Some(
            (
                Description {
                    format: NATIVE,
                    input,
                    input_size,
                    constants: null(),
                    ..*description
                },
                binary,
            )
                .into(),
        )
    }
}

unsafe extern "C" fn after_create(arguments: Arguments, result: u32, _: Handle, call_data: Handle) {
    // SAFETY: `before_create` has set `call_data`, and the fourth argument receives the module.
    unsafe {
        drop(call_data.cast::<Option<Box<Replacement>>>().read());
        if let (SUCCESS, Some(driver)) = (result, Driver::get()) {
            let module = *read_argument::<*const Handle>(arguments, 3);
            tracking::record_binary(
                &query_bytes(driver.get_native_binary, module),
                SourceTexts::default(),
            );
        }
    }
}
