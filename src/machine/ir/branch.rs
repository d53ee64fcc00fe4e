//! Control flow. A thread has one program counter; a lane that goes another way is disabled, and
//! waits in the slot of the instruction where it will reconverge.

/// An index into a thread's masks of waiting lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

/// A branch, with its constant targets as indices of instructions.
#[derive(Debug)]
pub struct Branch {
    pub kind: BranchKind,
    /// The lanes that it applies to. A branch of one lane applies to all.
    pub scope: u32,
    pub channel: u8,
    /// Whether it may be part of a loop.
    pub is_backward: bool,
}

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum BranchKind {
    /// The whole thread jumps if lane 0's predicate holds.
    Jump(Destination),
    /// Lanes whose predicate is `when` wait at `resume`; the thread goes to `skip` if none is left.
    Leave {
        when: bool,
        resume: usize,
        skip: usize,
    },
    /// Lanes whose predicate holds jump, and the others wait after the branch.
    Repeat {
        to: usize,
        skip: usize,
    },
    /// Enables the lanes that wait here; the thread goes to `skip` if there are still none.
    Join {
        skip: usize,
    },
    Call {
        to: Destination,
        link: usize,
    },
    Return {
        link: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Destination {
    Index(usize),
    /// The offset in the register at `offset`, from the branch or from the instruction base.
    Register {
        offset: usize,
        absolute: bool,
    },
    /// An offset from the instruction base.
    Absolute(u32),
}

impl Branch {
    /// Whether it is no call or return, and all of its targets are constant.
    pub fn is_local(&self) -> bool {
        use BranchKind::*;
        matches!(
            self.kind,
            Jump(Destination::Index(_)) | Leave { .. } | Repeat { .. } | Join { .. }
        )
    }

    /// The instructions that can follow the branch at `index`, but for those that a register names.
    pub fn get_targets(&self, index: usize) -> [usize; 3] {
        use BranchKind::*;
        let next = index + 1;
        match self.kind {
            Jump(Destination::Index(to)) | Call { to: Destination::Index(to), .. } => {
                [next, to, to]
            }
            Leave { skip, .. } | Join { skip } => [next, skip, skip],
            Repeat { to, skip } => [next, to, skip],
            _ => [next; 3],
        }
    }

    /// Where the lanes that the branch at `index` disables wait.
    pub fn get_resume_index(&self, index: usize) -> Option<usize> {
        match self.kind {
            BranchKind::Leave { resume, .. } => Some(resume),
            BranchKind::Repeat { .. } | BranchKind::Call { .. } => Some(index + 1),
            _ => None,
        }
    }
}
