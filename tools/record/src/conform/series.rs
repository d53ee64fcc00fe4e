//! A named sequence of records in the conformance suite.

use xesim::trace::Body;

/// The prefix of a probe's launch name in a trace. Stored traces depend on it.
pub(super) const PROBE_PREFIX: &str = "probe: ";

/// The records of one launch in the trace.
pub(super) struct Series {
    pub name: String,
    pub bodies: Vec<Body>,
}

impl Series {
    pub fn check(name: &str, bodies: Vec<Body>) -> Self {
        Self { name: name.into(), bodies }
    }

    pub fn probe(question: &str, bodies: Vec<Body>) -> Self {
        Self { name: format!("{PROBE_PREFIX}{question}"), bodies }
    }
}
