//! The machine's findings, with their messages and locations.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Frame, LaunchContext, Locate, Place, Sources};
use crate::block::{Descriptor, Field, Violation};
use crate::kernel_name::KernelName;
use crate::machine::{self, Buffer, Fault};
use crate::suppression::Subject;
use crate::zebin::SourceLine;
use crate::{Arch, RuleName, Severity};

/// Serde would borrow a field that is spelled `&str` from its input.
type StaticStr = &'static str;

/// One rule broken by one source line, or by one instruction in a binary without line tables.
///
/// It describes the first occurrence or, for a 2D block that overruns a buffer, the farthest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The rule's stable name.
    #[serde(deserialize_with = "deserialize_rule")]
    pub rule: StaticStr,
    /// Whether it fails the run.
    pub severity: Severity,
    /// Whether it is an error by the published rules, and by default only a warning in a launch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_tolerated: bool,
    /// Whether it is a warning that has been made an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_denied: bool,
    /// Whether it can make the kernel's outputs wrong.
    pub affects_outputs: bool,
    /// What happened, in a line.
    pub message: String,
    /// How many times it happened.
    pub count: u64,
    /// Where it happened; unknown for a failed assertion, whose message names its source.
    #[serde(flatten)]
    pub site: Option<Site>,
    /// The offsets of all the instructions at which it happened.
    pub offsets: BTreeSet<u64>,
    /// The field at fault, for a 2D message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Field>,
    /// That field's true value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<i128>,
    /// The nearest legal value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest: Option<i128>,
    /// The 2D message, decoded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub descriptor: Option<Descriptor>,
    /// The buffer concerned.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "buffer_json")]
    pub buffer: Option<Buffer>,
    /// The same line's occurrences on other buffers, one for each. `count` includes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_buffers: Vec<Finding>,
    /// A second instruction that has a part in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<Other>,
    /// The array of a `wrong-value` or the counter of a `budget`, which identifies it instead of its line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The numbers behind a `wrong-value` or a `nan`, as a JSON object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<serde_json::Value>,
    /// Background: the rule's source, and what hardware is reported to do.
    pub notes: Vec<String>,
    /// Ways to fix it.
    pub help: Vec<String>,
    /// The launch in which it occurred.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchContext>,
    /// The host's call stack at the allocation of `buffer`, innermost frame first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocation_backtrace: Vec<Frame>,
    /// The host's call stack at the deallocation of `buffer`, if it has been freed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub free_backtrace: Vec<Frame>,
    /// The reason of the entry that suppresses it, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suppression_reason: Option<String>,
}

/// An instruction, and the hardware thread that ran it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The instruction.
    #[serde(flatten)]
    pub place: Place,
    /// The text of its source line, if the source has been found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_text: Option<String>,
    /// The absolute path of the file in which that text was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_path: Option<String>,
    /// The work-group's id.
    #[serde(rename = "work_group")]
    pub group: [u32; 3],
    /// The thread's index in the group, which is its sub-group's id.
    pub thread: u32,
}

/// A second instruction that has a part in a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Other {
    /// Its part, such as a race's earlier store.
    pub message: String,
    /// Where it is.
    #[serde(flatten)]
    pub site: Site,
}

/// A name that [`RuleName`] lacks is leaked, since an error would lose the finding.
fn deserialize_rule<'de, D: Deserializer<'de>>(input: D) -> Result<&'static str, D::Error> {
    let name = String::deserialize(input)?;
    Ok(name.parse().map_or_else(|_| &*name.leak(), RuleName::as_str))
}

/// The address is a hex string, as a descriptor's is.
mod buffer_json {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use super::Buffer;

    #[derive(Serialize, Deserialize)]
    struct Fields {
        name: String,
        address: String,
        bytes: u64,
    }

    pub fn serialize<S: Serializer>(buffer: &Option<Buffer>, out: S) -> Result<S::Ok, S::Error> {
        let fields = buffer.as_ref().map(|Buffer { name, address, size }| Fields {
            name: name.to_string(),
            address: format!("{address:#x}"),
            bytes: *size,
        });
        fields.serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Buffer>, D::Error> {
        let Fields { name, address, bytes } = Fields::deserialize(input)?;
        let address = crate::parse_number(&address).map_err(de::Error::custom)?;
        Ok(Some(Buffer { name: name.into(), address, size: bytes }))
    }
}

impl Site {
    fn new(site: machine::Site, locate: Locate<'_>) -> Self {
        let machine::Site { address, group, thread } = site;
        Self { place: locate(address), source_text: None, source_path: None, group, thread }
    }

    fn attach_source(&mut self, sources: &Sources) {
        if let Some((text, path)) = self.place.source.as_ref().and_then(|at| sources.find_line(at))
        {
            self.source_text = Some(text);
            self.source_path = path.map(|path| path.to_string_lossy().into_owned());
        }
    }
}

/// Something that a kernel does and xesim does not model. It ends the run.
#[derive(Clone, Debug)]
pub struct Unsupported {
    /// What it is.
    pub message: String,
    /// Where the kernel does it.
    pub place: Place,
}

impl std::error::Error for Unsupported {}

impl Unsupported {
    /// Locates what stopped the machine.
    pub fn new(stop: machine::Unsupported, locate: Locate<'_>) -> Self {
        Self { message: stop.to_string(), place: locate(stop.site.address) }
    }
}

impl Finding {
    pub(crate) fn new(finding: machine::Finding, locate: Locate<'_>) -> Self {
        let machine::Finding { site, count, mut fault } = finding;
        let other = fault.other.take();
        let site = Site::new(site, locate);
        Self {
            offsets: [site.place.offset].into(),
            site: Some(site),
            other: other.map(|(site, message)| Other { message, site: Site::new(site, locate) }),
            ..Self::from_fault(fault, count)
        }
    }

    /// A finding with no location.
    pub fn from_fault(fault: Fault, count: u64) -> Self {
        let violation = fault.block.as_ref().and_then(|block| block.1.as_ref());
        Self {
            rule: fault.rule,
            severity: fault.severity,
            is_tolerated: fault.is_tolerated,
            is_denied: fault.is_denied,
            affects_outputs: fault.affects_outputs(),
            count,
            site: None,
            offsets: BTreeSet::new(),
            field: violation.map(|violation| violation.field),
            value: violation.map(|violation| violation.value),
            nearest: violation.and_then(|violation| violation.nearest),
            descriptor: fault.block.as_ref().map(|block| block.0),
            help: violation.map(Violation::help).unwrap_or_default(),
            message: fault.headline,
            buffer: fault.buffer,
            other_buffers: Vec::new(),
            other: None,
            subject: None,
            values: None,
            notes: fault.notes,
            launch: None,
            allocation_backtrace: Vec::new(),
            free_backtrace: Vec::new(),
            suppression_reason: None,
        }
    }

    /// The finding for a kernel's failed assertions, which `text` lists a line each, if it has any.
    pub fn failed_assertions(text: &str) -> Option<Self> {
        let fault = Fault::error("assertion", text.lines().min()?.into());
        Some(Self::from_fault(fault, text.lines().count() as u64))
    }

    /// Its source file and line, if the binary has line tables.
    pub fn get_source(&self) -> Option<&SourceLine> {
        self.site.as_ref()?.place.source.as_ref()
    }

    pub(super) fn attach_sources(&mut self, sources: &Sources) {
        let other_site = self.other.as_mut().map(|other| &mut other.site);
        self.site.iter_mut().chain(other_site).for_each(|site| site.attach_source(sources));
        self.other_buffers.iter_mut().for_each(|other| other.attach_sources(sources));
    }

    /// The attributes that suppressions are compared with.
    pub(super) fn to_subject<'a>(
        &'a self,
        kernel: &'a KernelName,
        archs: &'a [Arch],
    ) -> Subject<'a> {
        let site = self.site.as_ref();
        let found_path = site.and_then(|site| site.source_path.as_ref()).map(PathBuf::from);
        Subject {
            rule: self.rule,
            severity: if self.is_denied { Severity::Warning } else { self.severity },
            kernel,
            archs,
            location: self.get_source().map(|at| (found_path.unwrap_or(at.file.clone()), at.line)),
            text: site.and_then(|site| site.source_text.as_deref()),
        }
    }
}
