//! The TOML file of suppressions.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, de};
use toml::Spanned;

use super::{Error, Suppression, Suppressions};
use crate::Arch;

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<Entry> {
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    suppression: Vec<Entry>,
}

impl Suppressions {
    /// Reads a file of `[[suppression]]` tables.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = read_bytes(path).map_err(|cause| Error::Io { path: path.into(), cause })?;
        let newlines = Vec::from_iter((0..bytes.len()).filter(|&offset| bytes[offset] == b'\n'));
        let find_line = |offset| newlines.partition_point(|&newline| newline < offset) + 1;
        let malformed = |offset, cause: &str| Error::Malformed {
            path: path.into(),
            line: find_line(offset),
            cause: cause.into(),
        };
        let text = str::from_utf8(&bytes)
            .map_err(|error| malformed(error.valid_up_to(), "TOML must be saved as UTF-8"))?;
        let document: Document<Spanned<Suppression>> = toml::from_str(text).map_err(|error| {
            malformed(error.span().map_or(0, |span| span.start), error.message())
        })?;
        let entries = document.suppression.into_iter().map(|entry| {
            let (offset, mut entry) = (entry.span().start, entry.into_inner());
            entry.trim_and_validate().map_err(|cause| malformed(offset, &cause))?;
            entry.origin = Some(format!("{}:{}", path.display(), find_line(offset)));
            Ok(entry)
        });
        entries.collect()
    }

    /// The text that [`read`](Self::read) accepts.
    pub fn to_toml(&self) -> String {
        let document = Document { suppression: self.iter().collect() };
        toml::to_string(&document).expect("an entry has only strings, integers and lists")
    }
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(io::Error::other("a file of suppressions is limited to 16 MiB")),
    }
}

impl Suppression {
    fn trim_and_validate(&mut self) -> Result<(), String> {
        let strings = [
            ("kernel", self.kernel.as_mut()),
            ("file", self.file.as_mut()),
            ("text", self.text.as_mut()),
            ("reason", Some(&mut self.reason)),
        ];
        for (key, value) in strings.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            *value = value.trim().into();
            if value.is_empty() {
                return Err(format!("the entry's `{key}` is empty"));
            }
        }
        match self.line {
            Some(0) => Err("the entry's `line` is 0, but lines count from 1".into()),
            Some(_) if self.file.is_none() && self.kernel.is_none() => {
                Err("the entry has a `line`, which needs a `file` or a `kernel`".into())
            }
            _ => Ok(()),
        }
    }
}

/// Accepts one chip's name or a list of them, in any letter case.
pub(super) fn deserialize_archs<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Vec<Arch>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "`arch` must be a chip's name or a list of names")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    let names = match Names::deserialize(input)? {
        Names::One(name) => vec![name],
        Names::Many(names) if names.is_empty() => Err(de::Error::custom("`arch` is empty"))?,
        Names::Many(names) => names,
    };
    let archs = names.iter().map(|name| {
        let refuse = |_| format!("no chip is named `{name}`; {}", Arch::NAME_ERROR);
        name.trim().parse().map_err(refuse)
    });
    archs.collect::<Result<_, _>>().map_err(de::Error::custom)
}
