//! Reading a trace.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::line::{FirstLine, Form, Line, MAX_DATA_BYTES, MAX_LINE_BYTES, VERSION};
use super::recent::{DESCRIPTION_WEIGHT, Recent, data_weight};
use super::{Block, Body, Buffer, Dpas, Error, Finding, Header, Image, Launch, Place, Record};
use crate::block::Payload;

/// The findings that a reader keeps.
const MAX_FINDINGS: usize = 10_000;
const BUFFER_BYTES: usize = 256 << 10;

/// How a trace ends. Only a whole one can compare as equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// With every record that was written.
    Whole,
    /// Before its last line.
    #[default]
    CutShort,
    /// With a last line that counts another number of records.
    Miscounted,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Whole => "whole",
            Self::CutShort => "cut short",
            Self::Miscounted => "altered: its last line counts another number of records",
        })
    }
}

/// Streams a trace's records. When they run out, see [`Reader::ending`].
pub struct Reader {
    lines: Lines,
    header: Header,
    state: State,
    is_done: bool,
}

struct Lines {
    path: PathBuf,
    input: Box<dyn BufRead + Send>,
    text: Vec<u8>,
    number: u64,
    /// Whether the compressed stream stopped midway.
    is_broken_off: bool,
}

/// What the lines so far have said.
#[derive(Default)]
struct State {
    launch: Option<Arc<Launch>>,
    sites: Recent<(Option<Arc<Place>>, Form)>,
    buffers: Recent<Arc<Buffer>>,
    data: Recent<Arc<[u8]>>,
    nothing: Arc<[u8]>,
    findings: Vec<Finding>,
    /// For each finding, the launch that it follows, if that has its kernel.
    finding_launches: Vec<Option<u64>>,
    records: u64,
    ending: Ending,
}

type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

impl Reader {
    /// Opens a trace, compressed or not.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        let path = path.into();
        let file = File::open(&path).map_err(|cause| Error::file(&path, cause))?;
        Self::new(path, file)
    }

    /// Reads a trace from anywhere. Errors call it `name`.
    pub fn new(name: impl Into<PathBuf>, input: impl Read + Send + 'static) -> Result<Self, Error> {
        let path = name.into();
        let input = decompressed(input).map_err(|cause| Error::file(&path, cause))?;
        let mut lines = Lines { path, input, text: Vec::new(), number: 0, is_broken_off: false };
        lines.advance()?;
        let header = header(&lines.text).map_err(|cause| lines.blame(&*cause))?;
        Ok(Self { lines, header, state: State::default(), is_done: false })
    }

    /// The file's name.
    pub fn path(&self) -> &Path {
        &self.lines.path
    }

    /// What made the trace.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The findings passed so far, up to the first 10,000.
    pub fn findings(&self) -> &[Finding] {
        &self.state.findings
    }

    /// Each of the [findings](Self::findings), with the index of its launch if that is known.
    pub(super) fn list_findings_with_launches(
        &self,
    ) -> impl Iterator<Item = (&Finding, Option<u64>)> {
        self.state.findings.iter().zip(self.state.finding_launches.iter().copied())
    }

    /// The number of records passed so far.
    pub fn records(&self) -> u64 {
        self.state.records
    }

    /// How the trace ends. It is cut short until all of it has been read.
    pub fn ending(&self) -> Ending {
        if self.lines.is_broken_off { Ending::CutShort } else { self.state.ending }
    }

    fn read(&mut self) -> Result<Option<Record>, Error> {
        while self.lines.advance()? {
            let text = &self.lines.text;
            let record = match serde_json::from_slice(text) {
                _ if self.state.ending != Ending::CutShort => {
                    self.state.ending = Ending::CutShort;
                    Err("more follows the end of the trace".into())
                }
                Ok(line) => self.state.accept(line),
                Err(_) if !text.ends_with(b"\n") => break,
                Err(cause) => Err(cause.into()),
            };
            if let Some(record) = record.map_err(|cause| self.lines.blame(&*cause))? {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

impl Iterator for Reader {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.is_done { None } else { self.read().transpose() };
        self.is_done = !matches!(next, Some(Ok(_)));
        next
    }
}

fn decompressed(input: impl Read + Send + 'static) -> io::Result<Box<dyn BufRead + Send>> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    if !input.fill_buf()?.starts_with(&zstd::zstd_safe::MAGICNUMBER.to_le_bytes()) {
        return Ok(Box::new(input));
    }
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, zstd::Decoder::with_buffer(input)?)))
}

fn header(text: &[u8]) -> Parsed<Header> {
    #[derive(Deserialize)]
    struct Version {
        xesim_trace: u64,
    }
    let Version { xesim_trace: version } = serde_json::from_slice(text)
        .map_err(|cause| format!("this is not the header of a trace: {cause}"))?;
    if !(1..=VERSION).contains(&version) {
        return Err(
            format!("the trace has version {version}, and this xesim reads {VERSION}").into()
        );
    }
    Ok(serde_json::from_slice::<FirstLine>(text)?.header)
}

impl Lines {
    /// Moves to the next line that is not blank, if there is one.
    fn advance(&mut self) -> Result<bool, Error> {
        loop {
            self.text.clear();
            self.number += 1;
            let mut line = self.input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            match line.read_until(b'\n', &mut self.text) {
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                    self.is_broken_off = true;
                    return Ok(false);
                }
                Err(cause) => return Err(Error::file(&self.path, cause)),
                Ok(0) => return Ok(false),
                Ok(len) if len > MAX_LINE_BYTES => {
                    return Err(self.blame(&"the line exceeds the limit of 1 MiB"));
                }
                Ok(_) if self.text.trim_ascii_start().is_empty() => {}
                Ok(_) => return Ok(true),
            }
        }
    }

    fn blame(&self, cause: &dyn fmt::Display) -> Error {
        // serde_json counts lines from the start of this one.
        let cause = cause.to_string().replace(" at line 1 column ", " at column ");
        Error::Line { path: self.path.clone(), line: self.number, cause }
    }
}

impl State {
    fn accept(&mut self, line: Line) -> Parsed<Option<Record>> {
        let (site, position) = match line {
            Line::Block { site, at, .. }
            | Line::Dpas { site, at, .. }
            | Line::LeftOut { site, at, .. } => (site, at),
            _ => return self.note(line).map(|()| None),
        };
        let launch = self.launch.clone().ok_or("a record comes before any launch")?;
        let (place, form) = find(&self.sites, "site", site)?;
        let body = self.body(line, form)?;
        self.records += 1;
        Ok(Some(Record { launch, place, position, body }))
    }

    /// Takes in a line that is not a record.
    fn note(&mut self, line: Line) -> Parsed<()> {
        match line {
            Line::Launch(launch) => self.launch = Some(launch.into()),
            Line::Site { id, place, message, dpas } => {
                let form = message.map(|message| Form::Block(message.into()));
                let form = form.or(dpas.map(Form::Dpas)).unwrap_or(Form::LeftOut);
                define(&mut self.sites, id, (place.map(Arc::new), form), DESCRIPTION_WEIGHT)?;
            }
            Line::Buffer { id, name, address, bytes } => {
                let digits = address.strip_prefix("0x").ok_or("an address starts with 0x")?;
                let buffer = Buffer { name, address: u64::from_str_radix(digits, 16)?, bytes };
                define(&mut self.buffers, id, buffer.into(), DESCRIPTION_WEIGHT)?;
            }
            Line::Data { id, base64 } => {
                let bytes = BASE64_STANDARD.decode(&*base64).map_err(|e| format!("base64: {e}"))?;
                if bytes.len() > MAX_DATA_BYTES {
                    return Err(format!("data exceeds the limit of {MAX_DATA_BYTES} bytes").into());
                }
                define(&mut self.data, id, bytes[..].into(), data_weight(bytes.len()))?;
            }
            Line::Finding(finding) if self.findings.len() < MAX_FINDINGS => {
                let launch = self.launch.as_ref().filter(|launch| launch.kernel == finding.kernel);
                self.finding_launches.push(launch.map(|launch| launch.index));
                self.findings.push(finding);
            }
            Line::End { records } if records == self.records => self.ending = Ending::Whole,
            Line::End { .. } => self.ending = Ending::Miscounted,
            _ => {}
        }
        Ok(())
    }

    fn body(&self, line: Line, form: Form) -> Parsed<Body> {
        let data = |id: Option<u64>| match id {
            Some(id) => find(&self.data, "data", id),
            None => Ok(self.nothing.clone()),
        };
        let image = |id, undefined: Vec<Range<usize>>| -> Parsed<Image> {
            let bytes = data(id)?;
            let fits = |end, range: &Range<usize>| {
                (end <= range.start && !range.is_empty() && range.end <= bytes.len())
                    .then_some(range.end)
            };
            let misfit = "undefined ranges must rise, and lie within their image";
            undefined.iter().try_fold(0, fits).ok_or(misfit)?;
            Ok(Image { bytes, undefined })
        };
        Ok(match (line, form) {
            (
                Line::Block {
                    payload,
                    buffer,
                    memory,
                    registers,
                    undefined_memory,
                    undefined_registers,
                    strays,
                    ..
                },
                Form::Block(message),
            ) => Body::Block(Block {
                message,
                payload: Payload::from_dwords(payload),
                buffer: buffer.map(|id| find(&self.buffers, "buffer", id)).transpose()?,
                memory: image(memory, undefined_memory)?,
                registers: image(registers, undefined_registers)?,
                strays,
            }),
            (Line::Dpas { a, b, c, d, .. }, Form::Dpas(form)) => {
                Body::Dpas(Dpas { form, a: data(a)?, b: data(b)?, c: data(c)?, d: data(d)? })
            }
            (Line::LeftOut { reason, .. }, _) => Body::LeftOut(reason),
            _ => return Err("the record's site is another kind of instruction".into()),
        })
    }
}

fn define<T>(recent: &mut Recent<T>, id: u64, value: T, weight: usize) -> Parsed<()> {
    if id != recent.next_id() {
        return Err(format!("id {id} stands where {} is due", recent.next_id()).into());
    }
    recent.push(value, weight, drop);
    Ok(())
}

fn find<T: Clone>(recent: &Recent<T>, kind: &str, id: u64) -> Parsed<T> {
    let value = recent.get(id).cloned();
    value.ok_or_else(|| format!("{kind} {id} is not defined, or is out of reach").into())
}
