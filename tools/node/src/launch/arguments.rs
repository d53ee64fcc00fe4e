//! What an API knows of a kernel's arguments, and the device's commands do not say.

use std::collections::BTreeMap;

use xesim::host::SharedBytes;
use xesim::machine::{Dispatch, Memory, Permissions, View};
use xesim::report::Resident;

use crate::memory::PoolPieces;

/// More than the driver allows a kernel's explicit and implicit arguments.
const MAX_ARGUMENT_BYTES: usize = 4096;

/// By index, the arguments that narrow what a kernel may access.
pub type KernelArguments = BTreeMap<usize, KernelArgument>;

#[derive(Clone, Copy)]
pub enum KernelArgument {
    /// So many bytes of local memory, or else a null pointer.
    Local(u64),
    Buffer(BufferAccess),
}

#[derive(Clone, Copy)]
pub struct BufferAccess {
    pub size: u64,
    pub is_sub_buffer: bool,
    /// It counts as mapped only if all of it is.
    pub permissions: Permissions,
}

/// The bytes of the argument at `index`, if it is local memory.
pub fn get_local_size(arguments: &KernelArguments, index: usize) -> Option<u64> {
    match arguments.get(&index)? {
        KernelArgument::Local(size) => Some(*size),
        KernelArgument::Buffer(_) => None,
    }
}

/// Gives `dispatch` the views of its buffers.
pub fn apply_arguments(
    dispatch: &mut Dispatch,
    arguments: &KernelArguments,
    (kernel, indirect): (&Resident, SharedBytes),
    memory: &Memory,
) {
    if !arguments.values().any(|argument| matches!(argument, KernelArgument::Buffer(_))) {
        return;
    }
    // An unrestricted argument gets a view too, since it may overlap one that is restricted.
    let create_view = |(index, pointer): (usize, u64)| {
        let allocation = memory.find(pointer)?;
        let (name, extent) = (allocation.name.clone(), allocation.extent());
        let Some(KernelArgument::Buffer(access)) = arguments.get(&index) else {
            return Some(View { name, extent, permissions: Permissions::UNRESTRICTED });
        };
        let BufferAccess { size, is_sub_buffer, permissions } = *access;
        let name = if is_sub_buffer { format!("a sub-buffer of {name}").into() } else { name };
        let extent = pointer..pointer.saturating_add(size);
        Some(View { name, extent, permissions })
    };
    let views = kernel.list_buffer_pointers(dispatch, indirect).filter_map(create_view).collect();
    dispatch.views = views;
}

/// Adds a view for each of the `pieces` that an argument, or a member of one, points into.
pub fn apply_pieces(dispatch: &mut Dispatch, indirect: SharedBytes, pieces: &PoolPieces) {
    let inline_data = dispatch.inline_data.clone().unwrap_or_default();
    let inline_words = inline_data.as_chunks().0.iter().copied().map(u64::from_le_bytes);
    let word_count = indirect.len().min(MAX_ARGUMENT_BYTES) / 8;
    let words = inline_words.chain((0..word_count).map(|index| indirect.read(8 * index)));
    for (start, piece) in words.filter_map(|word| pieces.find_piece(word)) {
        let is_freed = piece.history.freed_at.get().is_some();
        let permissions = Permissions { is_freed, ..Permissions::UNRESTRICTED };
        let extent = start..start.saturating_add(piece.size);
        dispatch.views.retain(|view| !view.extent.contains(&start));
        dispatch.views.push(View { name: piece.name.clone(), extent, permissions });
    }
}
