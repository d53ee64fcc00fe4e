//! One offline page that shows a trace, how another differs from it, and a profile.

mod contents;
mod table;

use std::collections::BTreeMap;

use contents::{Contents, MAX_LISTED};
use serde_json::{Value, json};

use super::compare::compare_with;
use super::{Error, Reader};

/// The HTML of a page that shows `trace`, compared with `other` if there is one.
pub fn page(trace: Reader, other: Option<Reader>) -> Result<String, Error> {
    Page { trace: Some(trace), other, ..Page::default() }.render()
}

/// What a page shows.
#[derive(Default)]
pub struct Page {
    /// The trace.
    pub trace: Option<Reader>,
    /// A second trace, to compare with the first.
    pub other: Option<Reader>,
    /// The JSON of each kernel's profile.
    pub profiles: Vec<Value>,
    /// The text of source files, by the name that the profiles give them.
    pub sources: BTreeMap<String, String>,
}

impl Page {
    /// Reads the traces to their ends, and returns the HTML.
    pub fn render(self) -> Result<String, Error> {
        let mut contents = Contents::default();
        match (self.trace, self.other) {
            (Some(trace), Some(other)) => {
                let mut readers = [trace, other];
                let comparison =
                    compare_with(&mut readers, MAX_LISTED, |pair| contents.add_pair(pair))?;
                contents.set_verdict(&comparison);
                readers.iter().for_each(|reader| contents.add_trace(reader));
            }
            (Some(mut trace), None) | (None, Some(mut trace)) => {
                while let Some(record) = trace.next().transpose()? {
                    contents.add_record(trace.records(), &record);
                }
                contents.add_trace(&trace);
            }
            (None, None) => {}
        }
        let mut data = json!(contents);
        (data["profiles"], data["sources"]) = (self.profiles.into(), json!(self.sources));
        Ok(format!(
            include_str!("page.html"),
            style = include_str!("page.css"),
            script = concat!(
                include_str!("dom.js"),
                include_str!("model.js"),
                include_str!("values.js"),
                include_str!("surface.js"),
                include_str!("maps.js"),
                include_str!("profile.js"),
                include_str!("page.js")
            ),
            // With no `<`, nothing in the data can end its script element.
            data = data.to_string().replace('<', "\\u003c"),
        ))
    }
}
