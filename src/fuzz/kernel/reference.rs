//! Comparing a launch's buffers with a reference function in Python.
//!
//! A request for `reference.py` is a line of JSON that describes the arguments, and then their
//! bytes: a value's once, and a buffer's before and after the launch.

use serde_json::{Value, json};

use super::Values;
use crate::data::{Inputs, Position, Spec};
use crate::machine::Fault;
use crate::report::Finding;

/// Calls `check_launch` of [`Reference::SCRIPT`] with a request, and returns its result.
pub type CheckLaunch<'a> = &'a dyn Fn(&[u8]) -> Result<Option<String>, String>;

/// A function that computes the expected contents of a launch's buffers.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    /// The call into Python.
    pub check_launch: CheckLaunch<'a>,
    /// The absolute tolerance. The default depends on the buffer's type.
    pub atol: Option<f64>,
    /// The relative tolerance, likewise.
    pub rtol: Option<f64>,
}

impl Reference<'_> {
    /// The Python module that decodes requests. As a program, it takes a file and a function's name.
    pub const SCRIPT: &'static str = include_str!("reference.py");
    /// The rule of the finding for a buffer that differs.
    pub const RULE: &'static str = "reference-mismatch";

    /// Compares `results` with what the reference computes from the `initial` inputs.
    pub(super) fn compare(
        &self,
        values: &Values,
        specs: &[Spec],
        [initial, results]: [&Inputs; 2],
    ) -> Result<Option<Finding>, String> {
        let (mut arguments, mut parts) = (Vec::new(), Vec::new());
        for (argument, spec) in specs.iter().enumerate() {
            let position = Position { argument, field: None };
            let (element, shape, bytes) =
                match (spec, initial.array(position), results.array(position)) {
                    (Spec::Buffer(..), Ok(before), Ok(after)) => (
                        before.element(),
                        before.shape().to_vec(),
                        vec![before.bytes(), after.bytes()],
                    ),
                    (Spec::Value(element, bytes), ..) => {
                        let (element, count) =
                            (element.component(), bytes.len() / element.component().size());
                        (
                            element,
                            Vec::from_iter((count != 1).then_some(count as u64)),
                            vec![&bytes[..]],
                        )
                    }
                    _ => {
                        arguments.push(Value::Null);
                        continue;
                    }
                };
            arguments.push(json!({
                "type": element.to_string(),
                "shape": shape,
                "bytes": bytes[0].len(),
                "is_buffer": bytes.len() == 2,
            }));
            parts.extend(bytes);
        }
        let header = json!({ "values": values, "arguments": arguments, "atol": self.atol, "rtol": self.rtol });
        let header = format!("{header}\n");
        parts.insert(0, header.as_bytes());
        let mismatch = (self.check_launch)(&parts.concat())?;
        Ok(mismatch.map(|message| Finding::from_fault(Fault::error(Self::RULE, message), 1)))
    }
}
