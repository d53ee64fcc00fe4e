//! The x86-64 back ends. AVX2 and AVX-512 differ only in their vector instructions.
//!
//! Generated code has its own convention. `rdi` holds the thread's frame and `rsi` the worker's
//! workspace, `rax` is scratch and returns the exit, and only `rbx`, `rbp` and `rsp` are preserved.
//! Segments jump to one another through a table, with nothing live in host registers.

mod allocator;
mod assembler;
mod emitter;
mod interleave;
mod scalar;
mod schedule;
mod vector;

use std::arch::asm;

pub use assembler::prepare_encoder;
use emitter::Emitter;

use super::frame::{Exit, Frame, Workspace};
use super::graph::Primitive;
use super::translate::Segment;

/// A function that returns at once, with the exit that its caller has put in `rax`.
pub const RETURN: &[u8] = &[0xc3];

/// Machine code that can be moved to any address that is a multiple of 64.
pub struct Code {
    pub bytes: Vec<u8>,
    pub entry_offset: usize,
}

/// Compiles `segment`, unless it needs more spill slots than there are. `link` gives the address of
/// the table entry for an exit to another segment, or `None` for one to this segment's own start.
pub fn compile(segment: &Segment, link: &dyn Fn(Exit) -> Option<usize>) -> Option<Code> {
    let schedule = schedule::order_nodes(segment);
    let mut emitter = Emitter::new(segment, &schedule, link);
    let entry_offset = emitter.assembler.get_position();
    for &id in &schedule.order {
        let (primitive, arguments) = segment.graph.get_node(id);
        emitter.allocator.begin_node(id);
        let is_vector = match primitive {
            Primitive::Store { .. } => segment.graph.is_vector(arguments[1]),
            Primitive::Extract(_) | Primitive::SignBits | Primitive::ExitIfNonzero(_) => {
                segment.graph.is_vector(arguments[0])
            }
            Primitive::Prefetch { .. }
            | Primitive::Scatter { .. }
            | Primitive::ExitIfDifferent(_)
            | Primitive::ExitIfAbove(_)
            | Primitive::Exit(_) => false,
            _ => segment.graph.is_vector(id),
        };
        if is_vector {
            emitter.emit_vector(primitive, arguments);
        } else {
            emitter.emit_scalar(primitive, arguments);
        }
        emitter.allocator.end_node();
    }
    Some(Code { bytes: emitter.finish()?, entry_offset })
}

/// Runs generated code from `address` until it returns. `exit` is what [`RETURN`] gives.
///
/// # Safety
/// `address` must be the entry of code from [`compile`] or be [`RETURN`], the host must have the
/// code's instructions, and the frame and the workspace must hold only valid host addresses.
#[inline(always)]
pub unsafe fn call(
    address: usize,
    exit: Exit,
    frame: &mut Frame,
    workspace: &mut Workspace,
) -> Exit {
    let mut bits = u64::from(exit);
    // SAFETY: the caller vouches for the code, which keeps the convention above.
    unsafe {
        asm!(
            "call {address}",
            "vzeroupper",
            address = in(reg) address,
            inout("rax") bits,
            in("rdi") frame,
            in("rsi") workspace,
            lateout("r12") _,
            lateout("r13") _,
            lateout("r14") _,
            lateout("r15") _,
            clobber_abi("sysv64"),
        );
    }
    bits.into()
}
