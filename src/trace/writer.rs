//! Writing a trace.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use super::line::{FirstLine, Form, Line, MAX_DATA_BYTES, MAX_LINE_BYTES, VERSION};
use super::recent::{DESCRIPTION_WEIGHT, Ids, data_weight};
use super::{Body, Buffer, Ending, Error, Finding, Header, Launch, Place, Reader, Record};
use crate::host::output::OutputFile;

/// Streams records to a file. The trace reads as cut short until [`Writer::finish`].
///
/// Records pair up by launch and [`Position`](super::Position), so write them in that order.
pub struct Writer {
    path: PathBuf,
    /// Held back until there is more to write.
    header: Option<Header>,
    out: BufWriter<Sink>,
    line: Vec<u8>,
    launch: Option<Arc<Launch>>,
    sites: Ids<(Option<Arc<Place>>, Form)>,
    buffers: Ids<Arc<Buffer>>,
    data: Ids<u128>,
    records: u64,
    is_cut_short: bool,
}

enum Sink {
    Plain(OutputFile),
    Compressed(zstd::Encoder<'static, OutputFile>),
}

impl Sink {
    fn create(path: &Path) -> io::Result<Self> {
        let file = OutputFile::new(path)?;
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zst")) {
            return Ok(Self::Plain(file));
        }
        let mut encoder = zstd::Encoder::new(file, 1)?;
        encoder.include_checksum(true)?;
        Ok(Self::Compressed(encoder))
    }

    fn inner(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(file) => file,
            Self::Compressed(encoder) => encoder,
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner().flush()
    }
}

impl Writer {
    /// Starts a trace, compressed if its name ends in `.zst`. An unwritable `path` fails now,
    /// but an old file stays intact until the first record, finding, `flush` or `finish`.
    pub fn create(path: impl Into<PathBuf>, header: &Header) -> Result<Self, Error> {
        let path = path.into();
        let sink = Sink::create(&path).map_err(|cause| Error::file(&path, cause))?;
        let (line, launch, sites, buffers, data, records, is_cut_short) = Default::default();
        let out = BufWriter::with_capacity(256 << 10, sink);
        let header = Some(header.clone());
        Ok(Self { path, header, out, line, launch, sites, buffers, data, records, is_cut_short })
    }

    pub(super) fn is_started(&self) -> bool {
        self.header.is_none()
    }

    /// The [`Launch::index`] that follows those written.
    pub fn next_launch(&self) -> u64 {
        self.launch.as_ref().map_or(0, |launch| launch.index.saturating_add(1))
    }

    /// Adds a record.
    pub fn write(&mut self, record: &Record) -> Result<(), Error> {
        self.attempt(|writer| writer.put_record(record))
    }

    /// Adds a finding, for the page to show.
    pub fn finding(&mut self, finding: Finding) -> Result<(), Error> {
        self.attempt(|writer| writer.put(&Line::Finding(finding)))
    }

    /// Adds all of another trace as further launches. If it was cut short, so is this one.
    pub fn append(&mut self, mut part: Reader) -> Result<(), Error> {
        let (first, mut finding_count) = (self.next_launch(), 0);
        loop {
            // Each finding stays after the records of its launch.
            let record = part.next().transpose()?;
            let findings = &part.findings()[finding_count..];
            finding_count += findings.len();
            findings.iter().try_for_each(|finding| self.finding(finding.clone()))?;
            let Some(mut record) = record else { break };
            let launch = Arc::make_mut(&mut record.launch);
            launch.index = launch.index.saturating_add(first);
            self.write(&record)?;
        }
        self.is_cut_short |= part.ending() != Ending::Whole;
        Ok(())
    }

    /// Notes that records are missing, so that the trace reads as cut short even when finished.
    pub fn cut_short(&mut self) {
        self.is_cut_short = true;
    }

    /// Makes all that has been written readable, whatever becomes of this process.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.attempt(|writer| writer.put_header().and_then(|()| writer.out.flush()))
    }

    /// Ends the trace.
    pub fn finish(mut self) -> Result<(), Error> {
        self.attempt(|writer| {
            writer.put_header()?;
            if !writer.is_cut_short {
                writer.put(&Line::End { records: writer.records })?;
            }
            writer.out.flush()?;
            match writer.out.get_mut() {
                Sink::Plain(_) => Ok(()),
                Sink::Compressed(encoder) => encoder.do_finish(),
            }
        })
    }

    /// Does some writing. A failure leaves the trace cut short.
    pub(super) fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> io::Result<T>,
    ) -> Result<T, Error> {
        work(self).map_err(|cause| {
            self.cut_short();
            Error::file(&self.path, cause)
        })
    }

    pub(super) fn put_record(&mut self, record: &Record) -> io::Result<()> {
        if self.launch.as_ref() != Some(&record.launch) {
            self.put(&Line::Launch(Launch::clone(&record.launch)))?;
            self.launch = Some(record.launch.clone());
        }
        let at = record.position;
        let line = match &record.body {
            Body::Block(block) => Line::Block {
                site: self.site(record, Form::Block(block.message))?,
                at,
                payload: block.payload.dwords(),
                buffer: block.buffer.as_ref().map(|buffer| self.buffer(buffer)).transpose()?,
                memory: self.data(&block.memory.bytes)?,
                registers: self.data(&block.registers.bytes)?,
                undefined_memory: block.memory.undefined.clone(),
                undefined_registers: block.registers.undefined.clone(),
                strays: block.strays.clone(),
            },
            Body::Dpas(dpas) => Line::Dpas {
                site: self.site(record, Form::Dpas(dpas.form))?,
                at,
                a: self.data(&dpas.a)?,
                b: self.data(&dpas.b)?,
                c: self.data(&dpas.c)?,
                d: self.data(&dpas.d)?,
            },
            Body::LeftOut(reason) => Line::LeftOut {
                site: self.site(record, Form::LeftOut)?,
                at,
                reason: reason.clone(),
            },
        };
        self.records += 1;
        self.put(&line)
    }

    fn site(&mut self, record: &Record, form: Form) -> io::Result<u64> {
        let (id, is_new) = self.sites.of(&(record.place.clone(), form), DESCRIPTION_WEIGHT);
        if is_new {
            let (message, dpas) = match form {
                Form::Block(message) => (Some(message.into()), None),
                Form::Dpas(dpas) => (None, Some(dpas)),
                Form::LeftOut => (None, None),
            };
            self.put(&Line::Site { id, place: record.place.as_deref().cloned(), message, dpas })?;
        }
        Ok(id)
    }

    fn buffer(&mut self, buffer: &Arc<Buffer>) -> io::Result<u64> {
        let (id, is_new) = self.buffers.of(buffer, DESCRIPTION_WEIGHT);
        if is_new {
            let Buffer { name, address, bytes } = Buffer::clone(buffer);
            self.put(&Line::Buffer { id, name, address: format!("{address:#x}"), bytes })?;
        }
        Ok(id)
    }

    fn data(&mut self, bytes: &[u8]) -> io::Result<Option<u64>> {
        if bytes.is_empty() {
            return Ok(None);
        } else if bytes.len() > MAX_DATA_BYTES {
            return Err(io::Error::other(format!("an image exceeds {MAX_DATA_BYTES} bytes")));
        }
        let (id, is_new) = self.data.of(&xxh3_128(bytes), data_weight(bytes.len()));
        if is_new {
            // As `Line::Data`, without searching the text for characters to escape.
            let base64 = BASE64_STANDARD.encode(bytes);
            writeln!(self.out, r#"{{"data":{{"id":{id},"base64":"{base64}"}}}}"#)?;
        }
        Ok(Some(id))
    }

    /// Replaces any old file with the first line, unless that is already done.
    fn put_header(&mut self) -> io::Result<()> {
        let Some(header) = self.header.take() else { return Ok(()) };
        self.put(&FirstLine { xesim_trace: VERSION, header })?;
        self.out.flush()
    }

    fn put(&mut self, line: &impl Serialize) -> io::Result<()> {
        self.put_header()?;
        self.line.clear();
        serde_json::to_writer(&mut self.line, line)?;
        self.line.push(b'\n');
        if self.line.len() > MAX_LINE_BYTES {
            return Err(io::Error::other("a line would exceed the limit of 1 MiB"));
        }
        self.out.write_all(&self.line)
    }
}
