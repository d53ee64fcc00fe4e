//! Instructions as text, in the syntax of Intel's assembler, iga64.

use std::fmt::{self, Display, Formatter, from_fn};

use super::*;

impl Instruction {
    /// The instruction at byte `offset` of its code, as one line of assembly.
    ///
    /// A branch names its target `L` and the target's offset. The alternate form, `{:#}`, aligns
    /// the columns and adds the scoreboard and every other option.
    pub fn listing(&self, offset: usize) -> impl Display {
        from_fn(move |f| {
            let full = f.alternate();
            let (mask, mnemonic) = (self.mask().to_string(), self.mnemonic().to_string());
            let (lanes, operands) = (self.lanes().to_string(), self.operands(offset));
            let (head, options) = (format!("{mnemonic}{lanes}"), self.options(full));
            let mut line = match full {
                true => format!("{mask:<9} {head:<22} {}", operands.join("  ")),
                false => format!("{mask} {head} {}", operands.join(" ")).trim_start().to_owned(),
            };
            line.truncate(line.trim_end().len());
            f.write_str(&line)?;
            if options.is_empty() { Ok(()) } else { write!(f, " {{{}}}", options.join(",")) }
        })
    }

    /// The offsets to which the instruction at `offset` may lead, as far as they are constants.
    pub fn targets(&self, offset: usize) -> impl Iterator<Item = i64> + use<> {
        let (origin, jip, uip) = match self.operation {
            Operation::Branch(Branch { kind, jip: Target::Immediate(jip), uip, .. }) => {
                (if kind == BranchKind::Calla { 0 } else { offset as i64 }, Some(jip), uip)
            }
            _ => (0, None, None),
        };
        jip.into_iter().chain(uip).map(move |target| origin + i64::from(target))
    }

    fn flag_name(&self) -> impl Display {
        from_fn(|f| write!(f, "f{}.{}", self.flag / 2, self.flag % 2))
    }

    /// `(W&~f0.1)`.
    fn mask(&self) -> impl Display {
        from_fn(|f| {
            let Some(Predicate { combine, invert }) = self.predicate else {
                return f.write_str(text_if(self.no_mask, "(W)"));
            };
            let combine = match combine {
                Combine::PerLane => "",
                Combine::Any => ".any",
                Combine::All => ".all",
            };
            let (no_mask, invert) = (text_if(self.no_mask, "W&"), text_if(invert, "~"));
            write!(f, "({no_mask}{invert}{}{combine})", self.flag_name())
        })
    }

    fn mnemonic(&self) -> impl Display {
        from_fn(|f| match &self.operation {
            Operation::Alu(alu) => match alu.function {
                Function::Bfn(table) => write!(f, "bfn.0x{table:02X}"),
                Function::Math(function) => write!(f, "math.{function}"),
                Function::Lfsr(32) => f.write_str("lfsr.b32"),
                Function::Lfsr(bits) => write!(f, "lfsr.b{bits}v{}", 32 / bits),
                Function::Shfl => f.write_str("shfl.idx4"),
                Function::Dnscl(Downscale { from, to, packing, is_biased }) => {
                    let to = if to == Precision::S4 { "int4" } else { "e2m1" };
                    let rounding = if is_biased { "srnd" } else { "rne" };
                    write!(f, "dnscl.{from}to{to}.mode{packing}.{rounding}")
                }
                function => f.write_str(function.into()),
            },
            Operation::Dpas(dpas) => {
                write!(
                    f,
                    "{}dpas.{}x{}",
                    text_if(dpas.scales.is_some(), "b"),
                    dpas.depth,
                    dpas.rows
                )
            }
            Operation::Send(send) => {
                let form = match send.descriptor {
                    SendDescriptor::Sendg(sendg) if sendg.is_extended => "gx",
                    SendDescriptor::Sendg(_) => "g",
                    _ => "",
                };
                write!(f, "send{form}{}.{}", text_if(send.conditional, "c"), send.unit)
            }
            Operation::Branch(branch) => {
                write!(f, "{}{}", branch.kind, text_if(branch.branch_control, ".b"))
            }
            Operation::Sync(function, _) => write!(f, "sync.{function}"),
            Operation::Nop => f.write_str("nop"),
            Operation::Illegal => f.write_str("illegal"),
        })
    }

    /// ` (16|M0)`, for the instructions that have lanes.
    fn lanes(&self) -> impl Display {
        from_fn(|f| match self.operation {
            Operation::Sync(..)
            | Operation::Nop
            | Operation::Illegal
            | Operation::Branch(Branch { kind: BranchKind::Jmpi, .. }) => Ok(()),
            _ => write!(f, " ({}|M{})", self.width, self.channel_offset),
        })
    }

    fn operands(&self, offset: usize) -> Vec<String> {
        match &self.operation {
            Operation::Alu(alu) => {
                let condition = alu.condition.map(|test| format!("({test}){}", self.flag_name()));
                let sources = (0..alu.sources.len()).map(|index| alu_source(alu, index));
                condition.into_iter().chain([alu_destination(alu)]).chain(sources).collect()
            }
            Operation::Dpas(dpas) => dpas_operands(dpas),
            Operation::Send(send) => send_operands(send),
            Operation::Branch(branch) => {
                let register = match branch.jip {
                    Target::Register(location) => Some(location),
                    Target::Immediate(_) => None,
                };
                let registers = branch.link.into_iter().chain(register);
                let labels = self.targets(offset).map(|target| format!("L{target}"));
                registers.map(|location| place(location, Type::D)).chain(labels).collect()
            }
            Operation::Sync(_, None) => vec![Register::Null.to_string()],
            Operation::Sync(
                SyncFunction::Allrd | SyncFunction::Allwr,
                Some(Source { value: Value::Immediate(mask), .. }),
            ) => {
                let tokens = (0..32).filter(|token| mask >> token & 1 != 0);
                let tokens: Vec<_> = tokens.map(|token| format!("${token}")).collect();
                vec![format!("({})", tokens.join(","))]
            }
            Operation::Sync(_, Some(Source { ty, value, .. })) => vec![match *value {
                Value::Immediate(bits) if *ty == Type::Ud => format!("0x{bits:X}"),
                Value::Immediate(bits) => immediate(bits, *ty),
                Value::Registers(location, _) => format!("{}:{ty}", place(location, *ty)),
            }],
            Operation::Nop | Operation::Illegal => Vec::new(),
        }
    }

    fn options(&self, full: bool) -> Vec<String> {
        let Schedule { distance, token, untracked_accumulator, atomic, forwards, breakpoint } =
            self.schedule;
        let (ends, bindless) = match self.operation {
            Operation::Send(send) => (send.end_of_thread, send.bindless_offset),
            _ => (false, false),
        };
        let named = [
            (atomic && full, "Atomic"),
            (breakpoint && full, "Breakpoint"),
            (self.size == 8 && full, "Compacted"),
            (ends, "EOT"),
            (bindless, "ExBSO"),
            (forwards && full, "Fwd"),
            (untracked_accumulator && full, "NoAccSBSet"),
        ];
        let named = named.into_iter().filter(|&(set, _)| set).map(|(_, name)| name.to_owned());
        let waits = [
            distance.map(|(pipe, distance)| format!("{pipe}@{distance}")),
            token.map(|(usage, token)| format!("${token}{usage}")),
        ];
        named.chain(waits.into_iter().flatten().filter(|_| full)).collect()
    }
}

fn text_if(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

/// `r2.4` or `r[a0.1,-8]`.
fn place(location: Location, ty: Type) -> String {
    match location {
        Location::Direct { register, byte } => match (register, usize::from(byte) / ty.bytes()) {
            (Register::Null | Register::ChannelEnable | Register::Other(0xa0), 0) => {
                register.to_string()
            }
            (_, element) => format!("{register}.{element}"),
        },
        Location::Indirect { word, offset: 0 } => format!("r[a0.{word}]"),
        Location::Indirect { word, offset } => format!("r[a0.{word},{offset}]"),
    }
}

/// Signed integers in decimal, and the bits of anything else.
fn immediate(bits: u64, ty: Type) -> String {
    if ty.is_signed() && ty != Type::V {
        let unused = 64 - 8 * ty.bytes();
        format!("{}:{ty}", (bits << unused).cast_signed() >> unused)
    } else {
        format!("0x{bits:X}:{ty}")
    }
}

/// The operand in `slot`, counting from the destination. A math macro's has no region.
fn alu_operand(alu: &Alu, slot: usize, location: Location, region: &str, ty: Type) -> String {
    match (location, alu.extra_precision[slot]) {
        (Location::Direct { register, .. }, Some(mme)) => format!("{register}.mme{mme}:{ty}"),
        (Location::Direct { register, .. }, None) if alu.function.is_math_macro() => {
            format!("{register}.nomme:{ty}")
        }
        _ => format!("{}<{region}>:{ty}", place(location, ty)),
    }
}

fn alu_destination(alu: &Alu) -> String {
    let Destination { ty, location, stride } = alu.destination;
    text_if(alu.saturate, "(sat)").to_owned()
        + &alu_operand(alu, 0, location, &stride.to_string(), ty)
}

fn alu_source(alu: &Alu, index: usize) -> String {
    use Function::*;
    let Source { ty, value, negate, absolute } = alu.sources[index];
    let (location, Region { vertical, width, horizontal }) = match value {
        Value::Registers(location, region) => (location, region),
        Value::Immediate(bits) => return immediate(bits, ty),
    };
    let region = match vertical {
        None => format!("{width},{horizontal}"),
        Some(vertical) if index == 2 => vertical.to_string(),
        Some(vertical) if alu.sources.len() == 3 => format!("{vertical};{horizontal}"),
        Some(vertical) => format!("{vertical};{width},{horizontal}"),
    };
    let minus = if matches!(alu.function, Not | And | Or | Xor) && !absolute { "~" } else { "-" };
    let operand = alu_operand(alu, 1 + index, location, &region, ty);
    format!("{}{}{operand}", text_if(negate, minus), text_if(absolute, "(abs)"))
}

fn dpas_operands(&Dpas { destination, c, b, a, scales, .. }: &Dpas) -> Vec<String> {
    let matrix = |register: Register, element: usize, ty: &str, shows_zero: bool| match element {
        0 if !shows_zero => format!("{register}:{ty}"),
        _ => format!("{register}.{element}:{ty}"),
    };
    let sum = |Matrix { register, byte, ty }: Matrix<Type>| {
        matrix(register, usize::from(byte) / ty.bytes(), &ty.to_string(), false)
    };
    let factor = |Matrix { register, byte, ty }: Matrix<Precision>, shows_zero| {
        let name = match ty {
            Precision::U8 => Type::Ub.to_string(),
            Precision::S8 => Type::B.to_string(),
            _ => ty.to_string(),
        };
        matrix(register, 8 * usize::from(byte) / ty.bits(), &name, shows_zero)
    };
    let scales = scales.into_iter().flat_map(|scales| [scales.b, scales.a]).map(|scale| {
        let is_general = scale.register != Register::Null;
        matrix(scale.register, scale.byte.into(), &scale.ty.to_string(), is_general)
    });
    [sum(destination), sum(c), factor(b, false), factor(a, true)]
        .into_iter()
        .chain(scales)
        .collect()
}

fn send_operands(send: &Send) -> Vec<String> {
    let format_length = |length: Option<u8>| length.map_or_default(|length| format!(":{length}"));
    let (address_length, descriptors) = match send.descriptor {
        SendDescriptor::Immediate(bits) => {
            (None, vec![format_extended(send), format!("0x{bits:08X}")])
        }
        SendDescriptor::Address(element) => {
            (None, vec![format_extended(send), format!("a0.{element}")])
        }
        SendDescriptor::Sendg(SendgDescriptor { bits, indirect, address_length, .. }) => {
            let indirect = indirect.into_iter().flatten().map(|byte| format!("s0.{byte}"));
            (Some(address_length), indirect.chain([format!("0x{bits:X}")]).collect())
        }
    };
    let (address_length, data_length) =
        (format_length(address_length), format_length(send.data_length));
    let payloads = match send.address {
        SendPayload::Gather(byte) => vec![format!("r[s0.{byte}]{address_length}")],
        SendPayload::Registers(register) => {
            vec![format!("{register}{address_length}"), format!("{}{data_length}", send.data)]
        }
    };
    [vec![send.destination.to_string()], payloads, descriptors].concat()
}

fn format_extended(send: &Send) -> String {
    match (send.extended, send.extended_offset) {
        (SendDescriptor::Immediate(bits), _) => format!("0x{bits:X}"),
        (SendDescriptor::Address(element), 0) => format!("a0.{element}"),
        (SendDescriptor::Address(element), offset) => format!("0x{offset:X}:a0.{element}"),
        (SendDescriptor::Sendg(_), _) => String::new(),
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::General(number) => write!(f, "r{number}"),
            Self::Address => f.write_str("a0"),
            Self::Accumulator(number) => write!(f, "acc{number}"),
            // iga64 names them as the upper accumulators.
            Self::MathMacro(number) => write!(f, "acc{}", 8 + u16::from(number)),
            Self::Flag(number) => write!(f, "f{number}"),
            Self::ChannelEnable => f.write_str("ce"),
            Self::MessageControl(number) => write!(f, "msg{number}"),
            Self::Scalar => f.write_str("s0"),
            Self::State(number) => write!(f, "sr{number}"),
            Self::Control => f.write_str("cr0"),
            Self::Timestamp => f.write_str("tm0"),
            Self::Other(0x90) => f.write_str("n0"),
            Self::Other(0xa0) => f.write_str("ip"),
            Self::Other(0xb0) => f.write_str("tdr0"),
            Self::Other(number @ 0xd0..=0xdf) => write!(f, "fc{}", number & 15),
            Self::Other(0xf0) => f.write_str("dbg0"),
            Self::Other(number) => write!(f, "arf{number:#x}"),
        }
    }
}
