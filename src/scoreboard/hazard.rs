//! A dependency that no wait covers, and its message.

use std::sync::Arc;

use super::dependencies::{Dependencies, Executor};
use crate::Severity;
use crate::isa::{Pipe, TokenUse};
use crate::machine::{Fault, Site};

/// How a consumer depends on a producer, with the number of the register concerned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    ReadAfterWrite(usize),
    WriteAfterWrite(usize),
    WriteAfterRead(usize),
    /// A write of `cr0` during a `dpas`.
    ControlWrite,
}

/// The wait that would cover a dependency.
#[derive(Clone, Copy)]
pub enum Wait {
    Distance(Pipe, usize),
    /// The number is `None` if the producer has no token.
    Token(TokenUse, Option<u8>),
}

pub struct Hazard {
    pub producer: Arc<Dependencies>,
    pub consumer: Arc<Dependencies>,
    pub conflict: Conflict,
    pub wait: Wait,
}

impl Hazard {
    pub fn get_rule(&self) -> &'static str {
        if self.conflict == Conflict::ControlWrite { "cr0-during-dpas" } else { "scoreboard" }
    }

    /// The fault of the thread at `site`.
    pub fn to_fault(&self, site: Site) -> Fault {
        let producer = match self.producer.executor {
            Executor::Send(unit) => format!("a send.{unit}"),
            Executor::InOrder(pipe) => format!("an instruction in pipe {pipe}"),
            Executor::Dpas | Executor::None => "a dpas".into(),
        };
        let describe = |register, access, pending_access| {
            format!("r{register} is {access} while {producer} may still be {pending_access} it")
        };
        let headline = match self.conflict {
            Conflict::ReadAfterWrite(register) => describe(register, "read", "writing"),
            Conflict::WriteAfterWrite(register) => describe(register, "written", "writing"),
            Conflict::WriteAfterRead(register) => describe(register, "written", "reading"),
            Conflict::ControlWrite => "cr0 is written while a dpas may still be running".into(),
        };
        let advise = |wait: String| {
            format!("add the wait {{{wait}}} to this instruction, or to a `sync.nop` before it")
        };
        let mut fault = Fault::error(self.get_rule(), headline).note(match self.wait {
            Wait::Distance(pipe, distance) => advise(format!("{pipe}@{distance}")),
            Wait::Token(usage, Some(token)) => advise(format!("${token}{usage}")),
            Wait::Token(usage, None) => format!(
                "the producer has no token: give it one, and wait for that token's `{usage}` here"
            ),
        });
        let producer_site = Site { address: self.producer.address, ..site };
        fault.other = Some((producer_site, "the producer is here".into()));
        if self.conflict != Conflict::ControlWrite {
            return fault.note("xesim finishes each instruction at once, but a device does not");
        }
        fault.severity = Severity::Warning;
        fault.note("IGC's commit b28516c5c adds this wait to prevent a GPU hang, and names no chip")
    }
}
