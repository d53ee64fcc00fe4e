//! Holds the engine to a device's trace. Each record has its inputs, so no second trace is needed.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use xesim::block::Operation;
use xesim::trace::{Agreement, Body, Count, Ending, Launch, Reader, Record, Source};

use super::model;
use super::series::PROBE_PREFIX;
use crate::replay::UNTOUCHED;

pub struct Verdict {
    source: Source,
    ending: Ending,
    /// One for each launch.
    rows: Vec<Row>,
    messages: Count,
    dpas: Count,
    left_out: u64,
    /// The first record that disagrees, described.
    first: Option<String>,
}

struct Row {
    launch: Arc<Launch>,
    count: Count,
    /// What a probe showed.
    seen: Option<String>,
}

impl Row {
    fn probe(&self) -> Option<&str> {
        self.launch.kernel.strip_prefix(PROBE_PREFIX)
    }
}

fn add(count: &mut Count, agrees: bool) {
    count.agree += u64::from(agrees);
    count.total += 1;
}

impl Verdict {
    pub fn of(mut trace: Reader) -> Result<Self> {
        let (ending, rows, messages, dpas, left_out, first) = Default::default();
        let source = trace.header().source.clone();
        let mut verdict = Self { source, ending, rows, messages, dpas, left_out, first };
        while let Some(record) = trace.next().transpose()? {
            let at = || format!("{}: record {}", trace.path().display(), trace.records());
            let body = model::simulate(&record.body, record.launch.arch);
            verdict.add(&record.with(body.map_err(|why| anyhow!("{}: {why}", at()))?), &record);
        }
        Ok(Self { ending: trace.ending(), ..verdict })
    }

    /// Whether the trace is whole, and something was checked, and all of that agrees.
    pub fn agrees(&self) -> bool {
        let checked = self.messages.total + self.dpas.total;
        self.ending == Ending::Whole && checked != 0 && self.first.is_none()
    }

    fn add(&mut self, model: &Record, device: &Record) {
        let agreement = model.compare(device);
        if agreement == Agreement::LeftOut {
            return self.left_out += 1;
        }
        let launch = &device.launch;
        let row = match self.rows.last_mut() {
            Some(row) if row.launch == *launch => row,
            _ => self.rows.push_mut(Row {
                launch: launch.clone(),
                count: Count::default(),
                seen: None,
            }),
        };
        if row.probe().is_some() {
            let is_same = agreement == Agreement::Equal;
            if row.count.agree == row.count.total && (!is_same || row.seen.is_none()) {
                row.seen = observation(&model.body, &device.body, &agreement);
            }
            return add(&mut row.count, is_same);
        }

        let agrees = !matches!(agreement, Agreement::Differs(_));
        add(&mut row.count, agrees);
        let is_dpas = matches!(device.body, Body::Dpas(_));
        add(if is_dpas { &mut self.dpas } else { &mut self.messages }, agrees);
        if let (Agreement::Differs(difference), None) = (agreement, &self.first) {
            let Record { position, body, .. } = device;
            self.first = Some(format!(
                "first     {}: {position} (A is the model, B the device)\nmessage   {body}\n{difference}",
                launch.kernel
            ));
        }
    }
}

/// What one record of a probe shows, beyond whether it is as the model says.
fn observation(model: &Body, device: &Body, agreement: &Agreement) -> Option<String> {
    match (model, device, agreement) {
        (Body::Dpas(model), Body::Dpas(device), _) if device.form.rows == 1 => {
            let size = device.form.d.bytes();
            let [model, device] = [model, device].map(|dpas| {
                let digits = dpas.d.iter().take(size).rev().map(|byte| format!("{byte:02x}"));
                digits.collect::<String>()
            });
            let other = (model != device).then(|| format!(", where the model has 0x{model}"));
            Some(format!("0x{device}{}", other.unwrap_or_default()))
        }
        (_, _, Agreement::WithinBound) => Some("within the bound".into()),
        (_, _, Agreement::Differs(difference)) => {
            let [model, device] = &difference.values;
            Some(format!("{} {device}, where the model has {model}", difference.what))
        }
        (Body::Block(model), Body::Block(device), _) if model.message.op == Operation::Load => {
            let ranges = model.registers.undefined.iter().cloned();
            let open: Vec<_> =
                ranges.flatten().filter_map(|at| device.registers.bytes.get(at)).collect();
            let are = |value| open.iter().all(|&&byte| byte == value);
            let state = match (are(UNTOUCHED), are(0)) {
                (true, true) => return None,
                (true, _) => "left alone",
                (_, true) => "zeroed",
                _ => "overwritten",
            };
            Some(format!("the undefined bytes are {state}"))
        }
        _ => None,
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "source    {}", self.source)?;
        for row in &self.rows {
            let Count { agree, total } = row.count;
            let Some(question) = row.probe() else {
                writeln!(f, "checked   {}: {agree} of {total} agree", row.launch.kernel)?;
                continue;
            };
            let seen = row.seen.as_ref().map(|seen| format!("; {seen}")).unwrap_or_default();
            writeln!(f, "observed  {question}: {agree} of {total} as modelled{seen}")?;
        }
        if let Some(first) = &self.first {
            write!(f, "\n{first}")?;
        }
        let (subject, caveat) = match self.source {
            Source::Native(_) => ("hardware", ""),
            Source::Emulation(_) => ("the emulation", "; no Xe message was sent"),
            _ => ("the simulator", "; this is no evidence about hardware"),
        };
        let Self { messages, dpas, .. } = self;
        write!(
            f,
            "\nresult    {subject} agrees on {} of {} messages",
            messages.agree, messages.total
        )?;
        write!(f, " and {} of {} dpas", dpas.agree, dpas.total)?;
        if self.left_out != 0 {
            write!(f, "; {} left out", self.left_out)?;
        }
        if self.ending != Ending::Whole {
            write!(f, "; the records are {}", self.ending)?;
        }
        writeln!(f, "{caveat}")
    }
}
