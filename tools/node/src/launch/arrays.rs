//! A launch's buffer arguments as arrays, for profiles and findings that name elements.

use xesim::GuestArray;
use xesim::host::SharedBytes;
use xesim::machine::{Dispatch, Memory};
use xesim::report::Resident;

/// Each buffer argument in its parameter's type, up to the end of its allocation. A sub-buffer
/// precedes any argument that starts before it.
pub fn list_arrays(
    kernel: &Resident,
    dispatch: &Dispatch,
    indirect: SharedBytes<'_>,
    memory: &Memory,
) -> Vec<GuestArray> {
    let arrays = kernel.list_buffer_pointers(dispatch, indirect).filter_map(|(index, address)| {
        let byte_count = memory.find(address)?.extent().end - address;
        Some(GuestArray::from_parameter(
            index,
            &kernel.get_parameters()[index],
            address,
            byte_count,
        ))
    });
    let mut arrays = Vec::from_iter(arrays);
    arrays.sort_by_key(|array| std::cmp::Reverse(array.address));
    arrays
}
