//! Source text that the program gave the driver as strings.
//!
//! A framework may save a binary and load it later, even in another process. So the binaries that it
//! gets end in a trailer with their source, which the driver ignores: JSON, its length and [`MAGIC`].

use std::collections::BTreeMap;

use xesim::report::{Resident, Sources};

const MAGIC: &[u8] = b"xesim source v1\0";

/// Texts, by the file names that line tables give them.
#[derive(Clone, Default)]
pub struct SourceTexts(pub BTreeMap<String, String>);

impl SourceTexts {
    /// A program's main source, unless that is empty.
    pub fn from_program(text: String) -> Self {
        Self((!text.is_empty()).then(|| (Resident::SOURCE.into(), text)).into_iter().collect())
    }

    /// Empty if there are no texts.
    pub fn encode_trailer(&self) -> Vec<u8> {
        let json = serde_json::to_vec(&self.0).ok().filter(|_| !self.0.is_empty());
        json.map_or_default(|json| [&json, &(json.len() as u64).to_le_bytes()[..], MAGIC].concat())
    }

    /// Splits a binary into its zebin and the texts in its trailer, if it has one.
    pub fn split_trailer(binary: &[u8]) -> (&[u8], Self) {
        let split = || {
            let (rest, length) = binary.strip_suffix(MAGIC)?.split_last_chunk()?;
            let (zebin, json) =
                rest.split_at(rest.len().checked_sub(u64::from_le_bytes(*length) as usize)?);
            Some((zebin, Self(serde_json::from_slice(json).ok()?)))
        };
        split().unwrap_or((binary, Self::default()))
    }

    pub fn into_sources(self) -> Sources {
        self.0.into_iter().fold(Sources::default(), |all, (name, text)| all.with_text(name, text))
    }
}
