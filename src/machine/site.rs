//! Where and in which thread something happens.

/// An instruction, as one thread ran it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The instruction's guest address.
    pub address: u64,
    /// The work-group's id.
    pub group: [u32; 3],
    /// The thread's number in its group.
    pub thread: u32,
}

impl Site {
    /// Sorts threads in the order that they start.
    pub(crate) fn start_order(&self) -> [u32; 4] {
        let [x, y, z] = self.group;
        [z, y, x, self.thread]
    }
}
