//! Comparing two traces.

use std::cmp::Ordering;
use std::sync::mpsc;
use std::{fmt, thread};

use serde::Serialize;

use super::{
    Agreement, Body, Difference, Ending, Error, Header, Launch, Place, Position, Reader, Record,
};

/// What two traces have in common. It serialises to what `xesim diff --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The two traces.
    pub traces: [Summary; 2],
    /// 2D messages.
    pub messages: Count,
    /// `dpas` instructions.
    pub dpas: Count,
    /// Those of them that agree only within the bound.
    pub within_bound: u64,
    /// Records that a replay did not send. They are in no count above.
    pub left_out: u64,
    /// Records that only A has, and that only B has. They count as disagreeing.
    pub unpaired: [u64; 2],
    /// The first record that differs.
    pub first: Option<Mismatch>,
}

/// A trace that has been read to its end.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The file's name.
    pub path: String,
    /// What made it.
    #[serde(flatten)]
    pub header: Header,
    /// The records that it has.
    pub records: u64,
    /// How it ends.
    pub ending: Ending,
}

impl Summary {
    pub(super) fn of(reader: &Reader) -> Self {
        let (path, header) = (reader.path().display().to_string(), reader.header().clone());
        Self { path, header, records: reader.records(), ending: reader.ending() }
    }
}

/// How many records agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[allow(missing_docs)]
pub struct Count {
    pub agree: u64,
    pub total: u64,
}

/// A record that differs, as the first trace that has it describes it.
#[derive(Clone, Debug, Serialize)]
pub struct Mismatch {
    /// Its number in that trace, from 1.
    pub record: u64,
    /// Its launch.
    pub launch: Launch,
    /// Its instruction.
    pub place: Option<Place>,
    /// Where it comes in the launch.
    #[serde(flatten)]
    pub position: Position,
    /// The message or `dpas`, in a line.
    pub message: String,
    /// How it differs.
    #[serde(flatten)]
    pub difference: Difference,
}

/// Reads two traces to their ends, and compares the records that have the same launch and position.
pub fn compare(a: Reader, b: Reader) -> Result<Comparison, Error> {
    compare_with(&mut [a, b], 1, |_| {})
}

/// A record of the first trace that has it, and its counterpart.
pub(super) struct Pair<'a> {
    pub number: u64,
    /// The index of the trace that `record` is from.
    pub side: usize,
    pub record: &'a Record,
    pub other: Option<&'a Record>,
    pub differs: bool,
    pub mismatch: Option<&'a Mismatch>,
}

/// A reader's records, parsed on a thread of their own.
fn read_ahead<'s>(
    reader: &'s mut Reader,
    scope: &'s thread::Scope<'s, '_>,
) -> impl Iterator<Item = Result<Record, Error>> + use<> {
    const BATCH: usize = 256;
    let (sender, batches) = mpsc::sync_channel(4);
    scope.spawn(move || {
        let batches = std::iter::repeat_with(|| reader.take(BATCH).collect::<Vec<_>>());
        batches.take_while(|batch| !batch.is_empty()).try_for_each(|batch| sender.send(batch).ok())
    });
    batches.into_iter().flatten()
}

/// Compares two traces, showing each pair to `visit`. Explaining a difference is slow, so only `explained` are.
pub(super) fn compare_with(
    readers: &mut [Reader; 2],
    mut explained: usize,
    mut visit: impl FnMut(&Pair),
) -> Result<Comparison, Error> {
    let (messages, dpas, within_bound, left_out, unpaired, first) = Default::default();
    let traces = readers.each_ref().map(Summary::of);
    let mut all = Comparison { traces, messages, dpas, within_bound, left_out, unpaired, first };
    thread::scope(|scope| {
        let (mut heads, mut numbers) = ([None, None], [0, 0]);
        let mut streams = readers.each_mut().map(|reader| read_ahead(reader, scope));
        loop {
            for side in 0..2 {
                if heads[side].is_none() {
                    heads[side] = streams[side].next().transpose()?;
                    numbers[side] += 1;
                }
            }
            let order = match &heads {
                [Some(a), Some(b)] => Record::key(a).cmp(&b.key()),
                [a, b] => a.is_none().cmp(&b.is_none()),
            };
            let side = usize::from(order == Ordering::Greater);
            let Some(record) = &heads[side].take() else { return Ok::<_, Error>(()) };
            let other = heads[1].take_if(|_| order == Ordering::Equal);
            let agreement = match &other {
                Some(other) => record.judge(other, explained != 0),
                None => {
                    all.unpaired[side] += 1;
                    let values =
                        [0, 1].map(|each| if each == side { "has it" } else { "lacks it" });
                    Agreement::Differs(Difference::of("record", values).into())
                }
            };
            all.count(record, &agreement);
            let (number, differs) = (numbers[side], matches!(agreement, Agreement::Differs(_)));
            let mismatch = match agreement {
                Agreement::Differs(difference) if explained != 0 => {
                    explained -= 1;
                    Some(Mismatch::new(number, record, *difference))
                }
                _ => None,
            };
            visit(&Pair {
                number,
                side,
                record,
                other: other.as_ref(),
                differs,
                mismatch: mismatch.as_ref(),
            });
            if all.first.is_none() {
                all.first = mismatch;
            }
        }
    })?;
    Ok(Comparison { traces: readers.each_ref().map(Summary::of), ..all })
}

impl Comparison {
    /// Whether both traces are whole and nothing differs. At least one record must have been compared.
    pub fn is_equal(&self) -> bool {
        let compared_any = self.messages.total + self.dpas.total != 0;
        let are_whole = self.traces.iter().all(|trace| trace.ending == Ending::Whole);
        self.first.is_none() && are_whole && compared_any
    }

    /// The outcome and the counts, in a line.
    pub fn verdict(&self) -> String {
        let Self { messages, dpas, within_bound, left_out, unpaired, .. } = *self;
        let outcome = if self.is_equal() { "equal" } else { "NOT equal" };
        let mut text =
            format!("{outcome}: {} of {} messages agree", messages.agree, messages.total);
        if dpas.total != 0 {
            text += &format!(", and {} of {} dpas", dpas.agree, dpas.total);
        }
        let notes = [
            (within_bound, "within the bound but not exactly"),
            (left_out, "left out"),
            (unpaired[0], "only in A"),
            (unpaired[1], "only in B"),
        ];
        let notes = notes.into_iter().filter(|&(count, _)| count != 0);
        text.extend(notes.map(|(count, what)| format!("; {count} {what}")));
        if self.traces.iter().all(|trace| trace.records == 0) {
            text += "; neither trace has a record";
        }
        let broken =
            ["A", "B"].iter().zip(&self.traces).filter(|each| each.1.ending != Ending::Whole);
        text.extend(broken.map(|(side, trace)| format!("; {side} is {}", trace.ending)));
        text
    }

    fn count(&mut self, record: &Record, agreement: &Agreement) {
        let count =
            if let Body::Dpas(_) = record.body { &mut self.dpas } else { &mut self.messages };
        let add = |count: &mut u64, holds: bool| *count += u64::from(holds);
        add(&mut count.total, *agreement != Agreement::LeftOut);
        add(&mut count.agree, matches!(agreement, Agreement::Equal | Agreement::WithinBound));
        add(&mut self.within_bound, *agreement == Agreement::WithinBound);
        add(&mut self.left_out, *agreement == Agreement::LeftOut);
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (side, Summary { path, header, records, .. }) in ["A", "B"].iter().zip(&self.traces) {
            writeln!(f, "{side:10}{path}: {records} records from {}", header.source)?;
        }
        writeln!(f, "result    {}", self.verdict())?;
        self.first.as_ref().map_or(Ok(()), |first| write!(f, "\n{first}"))
    }
}

impl Mismatch {
    fn new(number: u64, record: &Record, difference: Difference) -> Self {
        Self {
            record: number,
            launch: Launch::clone(&record.launch),
            place: record.place.as_deref().cloned(),
            position: record.position,
            message: record.body.to_string(),
            difference,
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { record, launch: Launch { index, kernel, .. }, position, message, .. } = self;
        writeln!(f, "first     record {record}: launch {index} ({kernel}), {position}")?;
        if let Some(place) = &self.place {
            writeln!(f, "place     {place}")?;
        }
        write!(f, "message   {message}\n{}", self.difference)
    }
}
