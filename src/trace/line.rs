//! The lines of a trace file, as `spec/trace.schema.json` describes them.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{DpasForm, Finding, Header, Launch, Place, Position};
use crate::block::{ElementSize, Message, Operation};

/// The version that this release writes, and the newest that it reads.
pub const VERSION: u64 = 1;
/// The longest line, with its ending.
pub(super) const MAX_LINE_BYTES: usize = 1 << 20;
/// The most bytes in a `data` line: 32 registers.
pub(super) const MAX_DATA_BYTES: usize = 2048;

#[derive(Serialize, Deserialize)]
pub(super) struct FirstLine {
    pub xesim_trace: u64,
    #[serde(flatten)]
    pub header: Header,
}

/// Any later line. Records refer to `site`, `buffer` and `data` lines by their ids.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Line<'a> {
    Launch(Launch),
    Site {
        id: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        place: Option<Place>,
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<MessageLine>,
        #[serde(skip_serializing_if = "Option::is_none")]
        dpas: Option<DpasForm>,
    },
    Buffer {
        id: u64,
        name: String,
        address: String,
        bytes: u64,
    },
    Data {
        id: u64,
        #[serde(borrow)]
        base64: Cow<'a, str>,
    },
    Block {
        site: u64,
        at: Position,
        payload: [u32; 8],
        #[serde(skip_serializing_if = "Option::is_none")]
        buffer: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        memory: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        registers: Option<u64>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        undefined_memory: Vec<Range<usize>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        undefined_registers: Vec<Range<usize>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        strays: Vec<i64>,
    },
    Dpas {
        site: u64,
        at: Position,
        a: Option<u64>,
        b: Option<u64>,
        c: Option<u64>,
        d: Option<u64>,
    },
    LeftOut {
        site: u64,
        at: Position,
        reason: String,
    },
    Finding(Finding),
    End {
        records: u64,
    },
}

/// The part of a record that is the same each time that its instruction runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Block(Message),
    Dpas(DpasForm),
    LeftOut,
}

/// A [`Message`], field by field, because `send` cannot encode them all.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MessageLine {
    op: Operation,
    elem_bytes: ElementSize,
    transpose: bool,
    vnni: bool,
    cache: u8,
    registers: Option<u8>,
    immediate: [i16; 2],
    /// The same as `desc` and `exdesc`, for other programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    send: Option<[String; 2]>,
}

impl From<Message> for MessageLine {
    fn from(message: Message) -> Self {
        let Message { op, element, transpose, vnni, cache, registers, .. } = message;
        let immediate = [message.immediate_x, message.immediate_y];
        let send = message.to_send().ok();
        let send = send.map(|words| <[u32; 2]>::from(words).map(|word| format!("{word:#010x}")));
        Self { op, elem_bytes: element, transpose, vnni, cache, registers, immediate, send }
    }
}

impl From<MessageLine> for Message {
    fn from(line: MessageLine) -> Self {
        let MessageLine { op, elem_bytes: element, transpose, vnni, cache, registers, .. } = line;
        let [immediate_x, immediate_y] = line.immediate;
        Self { op, element, transpose, vnni, cache, registers, immediate_x, immediate_y }
    }
}

/// The types of `dpas` operands, by their names in assembly.
pub(super) mod named {
    use std::fmt::Display;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::isa::{Precision as P, Type as T};

    pub trait Named: Copy + Display + 'static {
        const ALL: &[Self];
    }

    impl Named for P {
        const ALL: &[Self] = &[
            P::U2,
            P::S2,
            P::U4,
            P::S4,
            P::U8,
            P::S8,
            P::E2m1,
            P::Bf8,
            P::Hf8,
            P::Hf,
            P::Bf,
            P::Tf32,
        ];
    }

    impl Named for T {
        const ALL: &[Self] = &[T::D, T::Ud, T::F, T::Hf, T::Bf];
    }

    pub fn serialize<S: Serializer>(ty: &impl Named, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(ty)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, N: Named>(from: D) -> Result<N, D::Error> {
        let name = String::deserialize(from)?;
        let ty = N::ALL.iter().find(|ty| ty.to_string() == name);
        ty.copied().ok_or_else(|| D::Error::custom(format_args!("dpas has no type `{name}` there")))
    }
}
