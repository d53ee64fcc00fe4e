//! A terse way to encode instructions.

use iced_x86::{Code, Encoder, Instruction, OpKind, Register};

/// `[base + index * scale + displacement]`. With `RIP` as its base, the displacement is an offset
/// from the start of the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub base: Register,
    pub index: Register,
    pub scale: u8,
    pub displacement: i32,
}

impl Address {
    pub fn new(base: Register, displacement: i32) -> Self {
        Self { base, index: Register::None, scale: 1, displacement }
    }

    pub fn with_index(self, index: Register, scale: u8) -> Self {
        Self { index, scale, ..self }
    }
}

/// An operand of a host instruction.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    Memory(Address),
    Byte(u8),
    Dword(u32),
    /// 32 bits that are sign-extended to 64.
    Signed(i32),
    Qword(u64),
    /// No operand, but the mask register of an AVX-512 instruction.
    Mask(Register),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<Address> for Operand {
    fn from(address: Address) -> Self {
        Self::Memory(address)
    }
}

/// `encode!(assembler, code, operands...)`.
macro_rules! encode {
    ($assembler:expr, $code:expr $(, $operand:expr)*) => {
        $assembler.encode($code, &[$($operand.into()),*])
    };
}
pub(super) use encode;

/// A position in the code.
#[derive(Clone, Copy)]
pub struct Label(usize);

pub struct Assembler {
    encoder: Encoder,
    len: usize,
    label_offsets: Vec<usize>,
    /// The end of each jump, and where it goes.
    jumps: Vec<(usize, Label)>,
}

/// Builds the encoder's tables, which otherwise delay the first compilation.
pub fn prepare_encoder() {
    drop(Encoder::new(64));
}

impl Assembler {
    /// Code that starts with `data`.
    pub fn new(data: Vec<u8>) -> Self {
        let (mut encoder, len) = (Encoder::new(64), data.len());
        encoder.set_buffer(data);
        Self { encoder, len, label_offsets: Vec::new(), jumps: Vec::new() }
    }

    pub fn get_position(&self) -> usize {
        self.len
    }

    /// A label here, until it is bound elsewhere.
    pub fn create_label(&mut self) -> Label {
        self.label_offsets.push(self.len);
        Label(self.label_offsets.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.label_offsets[label.0] = self.len;
    }

    /// Makes the next instruction atomic.
    pub fn add_lock_prefix(&mut self) {
        self.encoder.write_u8(0xf0);
        self.len += 1;
    }

    pub fn encode(&mut self, code: Code, operands: &[Operand]) {
        let mut instruction = Instruction::new();
        instruction.set_code(code);
        for (&operand, nth) in operands.iter().zip(0..) {
            if let Some(kind) = set_operand(&mut instruction, nth, operand) {
                instruction.set_op_kind(nth, kind);
            }
        }
        self.push(&instruction);
    }

    /// A jump, of a kind with a 32-bit distance.
    pub fn jump(&mut self, code: Code, to: Label) {
        self.push(&Instruction::with_branch(code, self.len as u64).expect("the code is a branch"));
        self.jumps.push((self.len, to));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut code = self.encoder.take_buffer();
        for (end, label) in self.jumps {
            let distance = self.label_offsets[label.0] as i32 - end as i32;
            code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        code
    }

    fn push(&mut self, instruction: &Instruction) {
        let encoded = self.encoder.encode(instruction, self.len as u64);
        self.len += encoded.unwrap_or_else(|error| panic!("{:?}: {error}", instruction.code()));
    }
}

fn set_operand(instruction: &mut Instruction, nth: u32, operand: Operand) -> Option<OpKind> {
    Some(match operand {
        Operand::Mask(register) => {
            instruction.set_op_mask(register);
            return None;
        }
        Operand::Register(register) => {
            instruction.set_op_register(nth, register);
            OpKind::Register
        }
        Operand::Memory(Address { base, index, scale, displacement }) => {
            instruction.set_memory_base(base);
            instruction.set_memory_index(index);
            instruction.set_memory_index_scale(scale.into());
            instruction.set_memory_displacement64(i64::from(displacement).cast_unsigned());
            instruction.set_memory_displ_size(if base == Register::RIP { 8 } else { 1 });
            OpKind::Memory
        }
        Operand::Byte(value) => {
            instruction.set_immediate8(value);
            OpKind::Immediate8
        }
        Operand::Dword(value) => {
            instruction.set_immediate32(value);
            OpKind::Immediate32
        }
        Operand::Signed(value) => {
            instruction.set_immediate32to64(value.into());
            OpKind::Immediate32to64
        }
        Operand::Qword(value) => {
            instruction.set_immediate64(value);
            OpKind::Immediate64
        }
    })
}
