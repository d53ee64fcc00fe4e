//! The text of a function: an instruction's index, its operations, and then its action.

use std::fmt::{self, Display, Formatter};

use super::function::{Action, Function};
use super::message::Message;
use super::op::{ExecutionMask, Input, Op, OpKind};
use crate::machine::registers::name_offset;

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for block in self.get_blocks() {
            let slot = self.instructions[block.start].slot;
            writeln!(
                f,
                "block {}:{}",
                block.start,
                slot.map_or_else(String::new, |slot| format!(" slot {}", slot.0))
            )?;
            for index in block {
                self.get_ops(index).iter().try_for_each(|op| writeln!(f, "{index:5}  {op}"))?;
                let instruction = &self.instructions[index];
                if !matches!(instruction.action, Action::None) {
                    writeln!(f, "{index:5}  {} {}", instruction.mask, instruction.action)?;
                }
            }
        }
        Ok(())
    }
}

impl Display for ExecutionMask {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "({}", self.all.count_ones())?;
        if self.is_masked() {
            write!(f, " ce>>{}", self.channel)?;
        }
        if self.is_predicated() {
            write!(
                f,
                " {}{}",
                if self.invert == 0 { "" } else { "~" },
                name_offset(self.flags.into())
            )?;
        }
        f.write_str(")")
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.size == 0 {
            return write!(f, "{:#x}", self.xor_mask);
        }
        write!(f, "{}<{}>:{}", name_offset(self.offset.into()), self.stride, self.size)?;
        let sign = 1 << (8 * self.size - 1);
        match (self.and_mask == u64::MAX >> (64 - 8 * self.size), self.xor_mask, self.bias) {
            (true, 0, 0) => Ok(()),
            (true, xor_mask, bias) if (xor_mask, bias) == (sign, sign) => f.write_str("s"),
            (_, xor_mask, bias) => write!(f, "&{:#x}^{xor_mask:#x}-{bias:#x}", self.and_mask),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { mask, inputs, output, kind } = self;
        let output =
            format!("{}<{}>:{}", name_offset(output.offset.into()), output.stride, output.size);
        match kind {
            OpKind::Lanewise(computation) => {
                write!(f, "{mask} {output} = {:?}.{}", computation.opcode, computation.ty)?;
                if computation.parameter != 0 {
                    write!(f, "[{:#x}]", computation.parameter)?;
                }
                let count =
                    inputs.iter().rposition(|input| *input != Input::default()).unwrap_or(0);
                inputs[..=count].iter().try_for_each(|input| write!(f, " {input}"))
            }
            OpKind::Gather(access) => write!(f, "{mask} {output} = Gather {access:?}"),
            OpKind::Scatter(access) => write!(f, "{mask} Scatter {access:?} = {output}"),
        }
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Branch(branch) => write!(f, "{:?}", branch.kind),
            Self::Dpas(dpas) => {
                write!(f, "Dpas {} rows to {}", dpas.dpas.rows, dpas.dpas.destination.register)
            }
            Self::Send(Message::Untyped(message)) => {
                let (count, data) = (
                    message.components.count_ones(),
                    name_offset(message.response.unwrap_or(message.data)),
                );
                write!(
                    f,
                    "{:?} {:?} {:?}{:+} {count}x{} {data}",
                    message.effect, message.space, message.addresses, message.offset, message.size
                )
            }
            Self::Send(Message::Block(block)) => {
                write!(
                    f,
                    "Block {:?} {} {}",
                    block.message.op,
                    name_offset(block.payload),
                    name_offset(block.data)
                )
            }
            Self::Send(Message::Fence { local, .. }) => {
                write!(f, "Fence {}", if *local { "local" } else { "global" })
            }
            Self::Send(Message::Signal(payload)) => write!(f, "Signal {}", name_offset(*payload)),
            Self::Send(Message::Image(image)) => {
                write!(f, "Image {:?} {:?}", image.operation, image.space)
            }
            Self::Send(Message::End) => f.write_str("End"),
            Self::Send(Message::Indirect(_)) => f.write_str("IndirectSend"),
            Self::Wait(number) => write!(f, "Wait {number:?}"),
            Self::UpdateTimestamp => f.write_str("UpdateTimestamp"),
            Self::Unsupported(feature) => write!(f, "Unsupported: {feature}"),
        }
    }
}
