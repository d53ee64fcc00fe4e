//! The pieces that a program's own pool has marked inside its allocations.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rpds::RedBlackTreeMapSync;

use super::allocations::{ApiAllocation, BufferHistory};
use crate::caller::Backtrace;

static CURRENT: LazyLock<Mutex<PoolPieces>> = LazyLock::new(Mutex::default);

/// Disjoint pieces by address, freed ones included. A pool may reuse a piece while earlier launches
/// are still queued, so each launch keeps a copy, which costs nothing.
#[derive(Clone, Default)]
pub struct PoolPieces(RedBlackTreeMapSync<u64, ApiAllocation>);

impl PoolPieces {
    pub fn capture() -> Self {
        CURRENT.lock().clone()
    }

    /// Adds a piece, which replaces those that it overlaps.
    pub fn add_piece(address: u64, piece: ApiAllocation) {
        let mut pieces = CURRENT.lock();
        pieces.remove_overlapping(address..address.saturating_add(piece.size));
        pieces.0.insert_mut(address, piece);
    }

    /// Marks the piece that starts at `address` as freed.
    pub fn free_piece(address: u64) {
        let freed_at = Backtrace::capture().into();
        if let Some(piece) = CURRENT.lock().0.get_mut(&address) {
            let allocated_at = piece.history.allocated_at.clone();
            piece.history = Arc::new(BufferHistory { allocated_at, freed_at });
        }
    }

    /// Removes the pieces of an allocation that is freed.
    pub fn remove_range(range: Range<u64>) {
        CURRENT.lock().remove_overlapping(range);
    }

    fn remove_overlapping(&mut self, range: Range<u64>) {
        while let Some((&start, piece)) = self.0.range(..range.end).next_back()
            && start.saturating_add(piece.size) > range.start
        {
            self.0.remove_mut(&start);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The piece that contains `address`, and its start.
    pub fn find_piece(&self, address: u64) -> Option<(u64, &ApiAllocation)> {
        let (&start, piece) = self.0.range(..=address).next_back()?;
        (address - start < piece.size).then_some((start, piece))
    }
}
