//! A launch's arrays at their guest addresses.

use super::Error;
use super::argument::Bindings;
use crate::GuestArray;
use crate::debug::{ExpectationCheck, HostArray};
use crate::machine::Allocation;
use crate::zebin::Kernel;

impl<'a> Bindings<'a> {
    /// The buffer that has all of `array`, and `array` in guest memory.
    fn find_array(
        &self,
        kernel: &Kernel,
        array: &HostArray,
    ) -> Option<(&Allocation<'a>, GuestArray)> {
        let mut name =
            GuestArray::format_name(array.argument, kernel.parameters.get(array.argument)?);
        if let Some(field) = array.field {
            name = format!("field {field} of {name}");
        }
        self.buffers.iter().find_map(|buffer| {
            let offset = array.host_address.checked_sub(buffer.bytes.pointer(0, 0).addr())?;
            let room = buffer.bytes.len().checked_sub(offset)?;
            let (address, layout) = (buffer.address + offset as u64, &array.layout);
            (layout.get_span_bytes() <= room as u64).then(|| {
                (buffer, GuestArray { name: name.clone(), address, layout: layout.clone() })
            })
        })
    }

    /// The caller's `arrays`, and then each buffer argument in its parameter's type.
    pub fn list_arrays(&self, kernel: &Kernel, arrays: &[HostArray]) -> Vec<GuestArray> {
        let described = arrays.iter().filter_map(|array| Some(self.find_array(kernel, array)?.1));
        let windows = self.arguments.iter().map(|bound| bound.window).enumerate();
        let declared = windows.filter(|(_, window)| window.len > 0).map(|(index, window)| {
            GuestArray::from_parameter(
                index,
                &kernel.parameters[index],
                window.address(),
                window.len - window.offset,
            )
        });
        described.chain(declared).collect()
    }

    /// A check for each of `arrays` that has expected values.
    pub fn create_expectation_checks(
        &self,
        kernel: &Kernel,
        arrays: &[HostArray<'a>],
    ) -> Result<Vec<ExpectationCheck<'a>>, Error> {
        let checks = arrays.iter().filter_map(|array| Some((array, array.expected?))).map(
            |(array, expected)| {
                let refuse = |cause| {
                    Error::Arguments(format!("cannot compare argument {}: {cause}", array.argument))
                };
                let (buffer, guest) = self
                    .find_array(kernel, array)
                    .ok_or_else(|| refuse("it is in no buffer".into()))?;
                let (count, expected_count) = (
                    guest.layout.count_elements(),
                    expected.bytes.len() / expected.value_type.get_size(),
                );
                if count != expected_count as u64 {
                    return Err(refuse(format!(
                        "it has {count} elements, and {expected_count} are expected"
                    )));
                }
                let memory = (*buffer.bytes, (guest.address - buffer.address) as usize);
                ExpectationCheck::new(guest, memory, expected)
                    .ok_or(Error::Allocation(count.saturating_mul(4)))
            },
        );
        checks.collect()
    }
}
