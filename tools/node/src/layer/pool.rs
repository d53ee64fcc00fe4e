//! The functions that `xesim_pool.h` looks up.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::memory::{ApiAllocation, PoolPieces};

#[unsafe(export_name = "xesim_node_mark_allocated")]
extern "C" fn mark_allocated(pointer: usize, size: usize) {
    static PIECE_COUNT: AtomicU64 = AtomicU64::new(0);
    if pointer != 0 && size != 0 {
        let name = format!("pool piece #{}", PIECE_COUNT.fetch_add(1, Relaxed) + 1);
        PoolPieces::add_piece(pointer as u64, ApiAllocation::capture(name, size as u64));
    }
}

#[unsafe(export_name = "xesim_node_mark_freed")]
extern "C" fn mark_freed(pointer: usize) {
    PoolPieces::free_piece(pointer as u64);
}
