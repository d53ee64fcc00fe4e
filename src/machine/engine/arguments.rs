//! Resolves the terms of a kernel's addresses to the buffers that this launch passes.

use crate::machine::bounds::Bounds;
use crate::machine::semantics::run_handlers;
use crate::machine::state::{Launch, Thread};
use crate::machine::tables::TableAccess;

/// Sets the launch's `bounds` and `table_accesses`.
pub fn resolve_bounds(launch: &mut Launch) {
    let (pointers, translation, dispatch) =
        (find_pointers(launch), launch.entry.0, launch.dispatch);
    let find_segment = |index| {
        let terms = translation.get_provenance().get_address_terms(index);
        let (pointer, _) = pointers.get(usize::from(terms))?.as_ref()?;
        dispatch.data_segments.iter().find(|segment| segment.0 == *pointer)
    };
    if !dispatch.data_segments.is_empty() {
        for (&index, &offset) in translation.find_table_accesses(|it| find_segment(it).is_some()) {
            let access = find_segment(index).and_then(|(address, segment)| {
                TableAccess::new((*address, segment), offset, launch.memory)
            });
            launch.table_accesses.extend(access.map(|access| (index, access)));
        }
    }
    launch.bounds = pointers.into_iter().map(|pointer| Some(pointer?.1)).collect();
}

/// For each set of terms, its one pointer and the bounds of that. A set with none or with several has none.
fn find_pointers<'a>(launch: &Launch<'a>) -> Vec<Option<(u64, Bounds<'a>)>> {
    let ((translation, entry), memory) = (launch.entry, launch.memory);
    let provenance = translation.get_provenance();
    if !launch.dispatch.checks_pointers
        || entry != translation.entry
        || provenance.list_term_sets().len() == 1
    {
        return Vec::new();
    }
    let mut threads = [Thread::new(launch, 0, 0)];
    Thread::start_all(&mut threads, launch, launch.dispatch.first_group);
    let registers = &mut threads[0].frame.registers;
    for index in provenance.prologue.clone() {
        run_handlers(translation.get_handlers(index..index + 1), registers);
        if let Some(load) = translation.instructions[index].get_argument_load()
            && let Some(response) = load.response
        {
            let address =
                launch.dispatch.bases.general.wrapping_add(load.get_address(0, registers));
            for offset in (0..load.get_span()).step_by(8) {
                let qword = memory.read::<u64>(address.wrapping_add(offset as u64));
                registers.write(response + offset, &qword.unwrap_or(0));
            }
        }
    }
    let find_only_pointer = |offsets| {
        let mut bounds = Iterator::filter_map(offsets, |offset| {
            let pointer = registers.read(offset);
            Some((pointer, Bounds::find(pointer, memory, &launch.dispatch.views)?))
        });
        bounds.next().filter(|_| bounds.next().is_none())
    };
    provenance.list_term_sets().map(find_only_pointer).collect()
}
