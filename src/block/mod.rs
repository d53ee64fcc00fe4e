//! 2D block messages: their bits, their rules and their effect.
//!
//! A [`Message`] and a [`Payload`] are the bits that a kernel sends. A [`Descriptor`] is both in
//! true values, and is checked against each [`Rule`]. A [`Site`] runs messages fast, and
//! [`reference`] says what they do, element by element.

mod descriptor;
mod encode;
mod engine;
mod field;
mod layout;
mod message;
mod payload;
mod rules;
mod window;
pub mod xetla;

pub use descriptor::{Descriptor, Encoding};
pub use engine::{Access, Site, reference};
pub use field::{DoesNotFit, Field};
pub use layout::{Element, Layout};
pub use message::{ElementSize, Message, Operation};
pub(crate) use payload::SURFACE_MAX;
pub use payload::{Payload, ShapeBits};
pub use rules::{
    Bound, Evidence, Faults, Limits, Rule, RuleSet, Slip, Tolerance, UnknownRule, Violation,
};
pub use window::{Footprint, Span};
