//! Random programs of arithmetic, divergent control flow and messages, on few registers so that
//! operands often overlap.

use fastrand::Rng;

use crate::isa::Condition::*;
use crate::isa::Function::*;
use crate::isa::Type::*;
use crate::isa::{
    Alu, Branch, BranchKind, Combine, Destination, Function, Instruction, Location, MathFunction,
    Operation, Predicate, Region, Register, Schedule, Send, SendDescriptor, SendPayload, Source,
    Target, Type, Unit, Value,
};

/// The guest address of the threads' data. Each has `THREAD_BYTES`: its registers, and then memory.
pub const DATA_ADDRESS: u64 = 2 << 32;
pub const THREAD_BYTES: usize = 4096;
pub const LOCAL_BYTES: u32 = 2048;

/// The first of the 16 registers that are loaded, computed on and stored.
const FIRST: u8 = 8;
/// The registers of the thread's address, the lane numbers, indices, addresses and loop counts.
const BASE: u8 = 40;
const LANES: u8 = 42;
const INDICES: u8 = 44;
const ADDRESSES: u8 = 48;
const COUNTS: u8 = 60;

pub struct Generator {
    random: Rng,
    pub instructions: Vec<Instruction>,
}

fn locate(register: u8, byte: u8) -> Location {
    Location::Direct { register: Register::General(register.into()), byte }
}

fn read(location: Location, ty: Type, stride: u8) -> Source {
    let region = Region { vertical: Some(stride), width: 1, horizontal: 0 };
    Source { ty, value: Value::Registers(location, region), negate: false, absolute: false }
}

fn constant(value: u64, ty: Type) -> Source {
    Source { ty, value: Value::Immediate(value), negate: false, absolute: false }
}

fn create_instruction(width: u8, no_mask: bool, operation: Operation) -> Instruction {
    Instruction {
        size: 16,
        width,
        channel_offset: 0,
        no_mask,
        predicate: None,
        flag: 0,
        operation,
        schedule: Schedule::default(),
    }
}

impl Generator {
    pub fn create_program(seed: u64) -> Vec<Instruction> {
        let mut generator = Self { random: Rng::with_seed(seed), instructions: Vec::new() };
        generator.add_prologue();
        let count = generator.random.usize(1..12);
        generator.add_statements(count, 0);
        generator.add_epilogue();
        generator.instructions
    }

    fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.random.usize(..values.len())]
    }

    fn add_alu(
        &mut self,
        width: u8,
        function: Function,
        (location, ty): (Location, Type),
        sources: &[Source],
    ) -> &mut Instruction {
        let destination = Destination { ty, location, stride: 1 };
        let alu = Alu {
            function,
            destination,
            sources: sources.iter().copied().collect(),
            saturate: false,
            condition: None,
            extra_precision: [None; 4],
        };
        self.instructions.push_mut(create_instruction(width, true, Operation::Alu(alu)))
    }

    fn add_send(
        &mut self,
        width: u8,
        unit: Unit,
        descriptor: u32,
        [response, address, data]: [Option<u8>; 3],
    ) -> &mut Instruction {
        let register = |number: Option<u8>| {
            number.map_or(Register::Null, |number| Register::General(number.into()))
        };
        let send = Send {
            unit,
            destination: register(response),
            address: SendPayload::Registers(register(address)),
            data: register(data),
            data_length: Some(0),
            descriptor: SendDescriptor::Immediate(descriptor | u32::from(response.is_some()) << 20),
            extended: SendDescriptor::Immediate(if width == 1 {
                0
            } else {
                self.pick(&[0, 0, 8, 64]) << 12
            }),
            extended_offset: 0,
            end_of_thread: unit == Unit::Gtwy,
            bindless_offset: false,
            conditional: false,
        };
        self.instructions.push_mut(create_instruction(width, true, Operation::Send(send)))
    }

    /// Loads or stores the two registers at `register`, in their part of the thread's data.
    fn add_register_transfer(&mut self, register: u8, is_store: bool) {
        let offset = constant(u64::from(register - FIRST) * 64, Ud);
        self.add_alu(1, Add, (locate(ADDRESSES, 0), Uq), &[read(locate(BASE, 0), Uq, 0), offset]);
        let payloads = if is_store {
            [None, Some(ADDRESSES), Some(register)]
        } else {
            [Some(register), Some(ADDRESSES), None]
        };
        self.add_send(1, Unit::Ugm, 0xe580 | u32::from(is_store) << 2, payloads);
    }

    fn add_prologue(&mut self) {
        let mode = self.pick(&[0x4c0, 0x4c0, 0x4c0, 0x4c0, 0x4f0, 0x4d0, 0x4e0, 0x14c0, 0x14e0, 0]);
        self.add_alu(
            1,
            Mov,
            (Location::Direct { register: Register::Control, byte: 0 }, Ud),
            &[constant(mode, Ud)],
        );
        self.add_alu(
            1,
            Mul,
            (locate(BASE, 0), Ud),
            &[read(locate(0, 4), Ud, 0), constant(THREAD_BYTES as u64, Uw)],
        );
        self.add_alu(1, Mov, (locate(BASE, 4), Ud), &[constant(DATA_ADDRESS >> 32, Ud)]);
        for first in [0, 8, 16, 24] {
            self.add_alu(
                8,
                Add,
                (locate(LANES, 2 * first), Uw),
                &[constant(0x7654_3210, Uv), constant(first.into(), Uw)],
            );
        }
        (FIRST..FIRST + 16)
            .step_by(2)
            .for_each(|register| self.add_register_transfer(register, false));
        for flag in 0..2 {
            self.add_alu(
                1,
                Mov,
                (Location::Direct { register: Register::Flag(flag), byte: 0 }, Ud),
                &[read(locate(FIRST + 15, 4 * flag), Ud, 0)],
            );
        }
    }

    /// Stores only some registers, so that others are dead.
    fn add_epilogue(&mut self) {
        if self.random.bool() {
            let flags = Location::Direct { register: Register::Flag(self.random.u8(..2)), byte: 0 };
            self.add_alu(1, Mov, (locate(FIRST + 15, 0), Ud), &[read(flags, Ud, 0)]);
        }
        for register in (FIRST..FIRST + 16).step_by(2) {
            match self.random.u8(..6) {
                0 => {}
                1 | 2 => {
                    self.add_alu(
                        32,
                        Mov,
                        (locate(INDICES, 0), Ud),
                        &[read(locate(register, 0), Ud, 1)],
                    )
                    .no_mask = false;
                    self.add_alu(
                        32,
                        Shl,
                        (locate(ADDRESSES + 4, 0), Ud),
                        &[read(locate(LANES, 0), Uw, 1), constant(2, Uw)],
                    );
                    let start = constant(u64::from(register - FIRST) * 64, Ud);
                    self.add_alu(
                        32,
                        Add3,
                        (locate(ADDRESSES, 0), Uq),
                        &[
                            read(locate(BASE, 0), Uq, 0),
                            read(locate(ADDRESSES + 4, 0), Ud, 1),
                            start,
                        ],
                    );
                    self.add_send(32, Unit::Ugm, 0x584, [None, Some(ADDRESSES), Some(INDICES)])
                        .no_mask = false;
                }
                _ => self.add_register_transfer(register, true),
            }
        }
        self.add_send(1, Unit::Gtwy, 0, [None, Some(0), None]);
    }

    fn add_statements(&mut self, count: usize, depth: u8) {
        for _ in 0..count {
            match self.random.u8(..20) {
                0 | 1 if depth < 2 => self.add_conditional(depth),
                2 if depth < 2 => self.add_loop(depth),
                3..6 => self.add_message(),
                6 => self.add_multiplication(),
                7 if self.random.bool() => self.add_math_macro(),
                8 => self.add_flag_logic(),
                _ => self.add_arithmetic(),
            }
        }
    }

    /// Logic on whole flag registers or their halves, or a comparison that writes only some flags.
    fn add_flag_logic(&mut self) {
        let (ty, function) = (self.pick(&[Uw, Ud]), self.pick(&[Not, And, Or, Xor, Mov, Cmp, Cmp]));
        let [result, a, b] = [(); 3].map(|()| {
            let byte = if ty == Uw { 2 * self.random.u8(..2) } else { 0 };
            Location::Direct { register: Register::Flag(self.random.u8(..3)), byte }
        });
        let data = locate(FIRST + self.random.u8(..8), 0);
        if function == Cmp {
            let (width, flag) = (self.pick(&[1, 32]), 2 * self.random.u8(..3));
            let null = Location::Direct { register: Register::Null, byte: 0 };
            let instruction =
                self.add_alu(width, Cmp, (null, D), &[read(data, D, 1), constant(0, D)]);
            (instruction.no_mask, instruction.flag) = (width == 1, flag);
            if let Operation::Alu(alu) = &mut instruction.operation {
                alu.condition = Some(Ge);
            }
            return;
        }
        let sources = [a, self.pick(&[b, b, data])].map(|location| read(location, ty, 0));
        self.add_alu(
            1,
            function,
            (result, ty),
            &sources[..if matches!(function, Not | Mov) { 1 } else { 2 }],
        );
    }

    fn pick_predicate(&mut self) -> Option<Predicate> {
        let combine = self.pick(&[
            Combine::PerLane,
            Combine::PerLane,
            Combine::PerLane,
            Combine::Any,
            Combine::All,
        ]);
        Some(Predicate { combine, invert: self.random.bool() })
    }

    /// Appends a branch with no target yet, and gives its index.
    fn add_branch(&mut self, kind: BranchKind, predicate: Option<Predicate>, flag: u8) -> usize {
        let branch = Branch {
            kind,
            jip: Target::Immediate(16),
            uip: None,
            branch_control: false,
            link: None,
        };
        self.instructions.push(Instruction {
            predicate,
            flag,
            ..create_instruction(32, false, Operation::Branch(branch))
        });
        self.instructions.len() - 1
    }

    fn set_targets(&mut self, index: usize, jip: usize, uip: usize) {
        let Operation::Branch(branch) = &mut self.instructions[index].operation else {
            unreachable!()
        };
        let get_offset = |target: usize| 16 * (target as i32 - index as i32);
        (branch.jip, branch.uip) = (Target::Immediate(get_offset(jip)), Some(get_offset(uip)));
    }

    fn add_conditional(&mut self, depth: u8) {
        let (predicate, flag, count) =
            (self.pick_predicate(), self.pick(&[0, 0, 0, 2, 2, 2, 4]), self.random.usize(1..4));
        let first = self.add_branch(BranchKind::Goto, predicate, flag);
        self.add_statements(count, depth + 1);
        let second = self.random.bool().then(|| self.add_branch(BranchKind::Goto, None, 0));
        let join = self.add_branch(BranchKind::Join, None, 0);
        self.set_targets(first, join, join);
        if let Some(second) = second {
            self.add_statements(count, depth + 1);
            let end = self.add_branch(BranchKind::Join, None, 0);
            self.set_targets(second, join, end);
            self.set_targets(join, end, end);
        }
    }

    /// A loop of up to four iterations, by lane.
    fn add_loop(&mut self, depth: u8) {
        let (counts, count) = (locate(COUNTS + 2 * depth, 0), self.random.usize(1..4));
        let initial = read(locate(FIRST + self.random.u8(..8), 0), D, self.pick(&[0, 1]));
        self.add_alu(32, And, (counts, D), &[initial, constant(3, D)]).no_mask = false;
        let start = self.instructions.len();
        self.add_statements(count, depth + 1);
        let decrement =
            self.add_alu(32, Add, (counts, D), &[read(counts, D, 1), constant(0xffff, W)]);
        (decrement.no_mask, decrement.flag) = (false, 6);
        if let Operation::Alu(alu) = &mut decrement.operation {
            alu.condition = Some(Ge);
        }
        let end = self.add_branch(
            BranchKind::Goto,
            Some(Predicate { combine: Combine::PerLane, invert: false }),
            6,
        );
        let join = self.add_branch(BranchKind::Join, None, 0);
        self.set_targets(end, join, start);
    }

    /// A load, store, prefetch or atomic, at regular or random addresses that may be out of bounds.
    fn add_message(&mut self) {
        let (is_local, width) = (self.random.bool(), self.pick(&[16, 32, 32]));
        let (data_size, shift) = self.pick(&[(2, 2), (2, 2), (2, 2), (3, 3), (4, 0), (5, 1)]);
        let indices = (locate(INDICES, 0), D);
        let data = read(locate(FIRST + self.random.u8(..8), 0), D, self.pick(&[0, 1]));
        let mask = self.pick(&[15, 63, 63, 0xffff_f83f]);
        self.add_alu(32, And, indices, &[data, constant(mask, D)]);
        if self.random.bool() {
            let lanes = read(locate(LANES, 0), Uw, 1);
            let (function, operand) = self.pick(&[
                (Mul, 1),
                (Mul, 1),
                (Mul, 2),
                (Mul, 4),
                (And, 7),
                (Shr, 4),
                (Xor, 1),
                (Xor, 31),
            ]);
            self.add_alu(
                32,
                function,
                (locate(INDICES + 2, 0), D),
                &[lanes, constant(operand, Uw)],
            );
            self.add_alu(1, Mov, (locate(BASE, 16), D), &[read(indices.0, D, 0)]);
            self.add_alu(
                32,
                Add,
                indices,
                &[read(locate(INDICES + 2, 0), D, 1), read(locate(BASE, 16), D, 0)],
            );
        }
        let (shift, ty) =
            (constant(if self.random.u8(..16) == 0 { 0 } else { shift }, Uw), self.pick(&[D, Ud]));
        let addresses = (locate(ADDRESSES, 0), if is_local { Ud } else { Q });
        self.add_alu(32, Shl, addresses, &[read(indices.0, ty, 1), shift]);
        if !is_local {
            self.add_alu(
                32,
                Add3,
                addresses,
                &[read(addresses.0, Q, 1), read(locate(BASE, 0), Q, 0), constant(1024, Uw)],
            );
        }
        // An action between them has the addresses stored and loaded again.
        if self.random.u8(..4) == 0 {
            self.add_conditional(2);
        }
        let (opcode, register) = (
            self.pick(&[0, 0, 0, 0, 0, 4, 4, 4, 4, 0x08, 0x0c, 0x0e, 0x0f, 0x10, 0x11, 0x1a]),
            Some(FIRST + self.random.u8(..8)),
        );
        let vector = if opcode > 4 || data_size > 3 { 0 } else { self.pick(&[0, 0, 1, 3]) };
        let descriptor = opcode | if is_local { 2 } else { 3 } << 7 | data_size << 9 | vector << 12;
        let response = register
            .filter(|_| opcode != 4 && self.random.u8(..8) >= if opcode > 4 { 4 } else { 1 });
        let (predicate, no_mask) =
            (self.pick_predicate().filter(|_| self.random.u8(..4) == 0), self.random.u8(..4) == 0);
        let send = self.add_send(
            width,
            if is_local { Unit::Slm } else { Unit::Ugm },
            descriptor,
            [response, Some(ADDRESSES), register.filter(|_| opcode != 0)],
        );
        (send.predicate, send.no_mask) = (predicate, no_mask);
    }

    /// A seed or a refinement, of values that are mostly moderate.
    fn add_math_macro(&mut self) {
        let ty = self.pick(&[F, Df]);
        let macros = [(Math(MathFunction::Invm), 2), (Math(MathFunction::Rsqtm), 1), (Madm, 3)];
        let (function, source_count) = self.pick(&macros);
        let registers = [(); 4].map(|()| locate(FIRST + 2 * self.random.u8(..4), 0));
        for register in registers {
            if self.random.u8(..8) != 0 {
                let integers =
                    read(locate(FIRST + 8 + self.random.u8(..4), 0), self.pick(&[B, Uw]), 1);
                self.add_alu(16, Mov, (register, ty), &[integers]);
            }
        }
        let (sources, extensions) = (
            registers.map(|register| read(register, ty, 1)),
            [(); 4].map(|()| self.pick(&[None, Some(0), Some(1)])),
        );
        let instruction = self.add_alu(16, function, (registers[3], ty), &sources[..source_count]);
        instruction.no_mask = false;
        if let Operation::Alu(alu) = &mut instruction.operation {
            (alu.extra_precision, alu.condition) = (extensions, (function != Madm).then_some(Eo));
        }
    }

    /// The compiler's sequence for a product of dwords.
    fn add_multiplication(&mut self) {
        let ([a, b, result], ty, stride) = (
            [(); 3].map(|()| locate(FIRST + self.random.u8(..8), 0)),
            self.pick(&[D, Ud]),
            self.pick(&[0, 1]),
        );
        let (accumulator, width) =
            (Location::Direct { register: Register::Accumulator(0), byte: 0 }, self.pick(&[1, 16]));
        self.add_alu(width, Mul, (accumulator, ty), &[read(a, ty, 1), read(b, Uw, 2 * stride)]);
        let function = self.pick(&[Mach, Macl]);
        self.add_alu(width, function, (result, D), &[read(a, ty, 1), read(b, ty, stride)])
            .no_mask = self.random.bool();
    }

    fn pick_location(&mut self, ty: Type) -> Location {
        let register = match self.random.u8(..32) {
            0 => Register::Flag(0),
            1 => Register::Accumulator(0),
            _ => Register::General((FIRST + self.random.u8(..8)).into()),
        };
        Location::Direct { register, byte: self.pick(&[0, 0, 0, 1, 3]) * ty.bytes() as u8 }
    }

    fn pick_source(&mut self, types: &[Type]) -> Source {
        let ty = self.pick(types);
        let (vertical, width, horizontal) = self.pick(&[
            (0, 1, 0),
            (1, 1, 0),
            (1, 1, 0),
            (1, 1, 0),
            (2, 1, 0),
            (4, 1, 0),
            (1, 4, 0),
            (8, 2, 1),
        ]);
        let region = Region { vertical: Some(vertical), width, horizontal };
        let value = match self.random.u8(..32) {
            0..8 => Value::Immediate(
                self.random.u64(..) >> self.random.u8(64 - 8 * ty.bytes() as u8..64),
            ),
            8 => {
                let addresses = (Location::Direct { register: Register::Address, byte: 0 }, Uw);
                self.add_alu(
                    32,
                    And,
                    addresses,
                    &[read(locate(FIRST, 0), Uw, 1), constant(0xf8, Uw)],
                );
                let vertical = self.pick(&[None, region.vertical]);
                Value::Registers(
                    Location::Indirect { word: 0, offset: 64 * i16::from(FIRST) },
                    Region { vertical, ..region },
                )
            }
            _ => Value::Registers(self.pick_location(ty), region),
        };
        Source { ty, value, negate: self.random.u8(..5) == 0, absolute: self.random.u8(..10) == 0 }
    }

    fn add_arithmetic(&mut self) {
        use MathFunction::*;
        let table = self.random.u8(..);
        let common = [
            (Mov, 1),
            (Mov, 1),
            (Mov, 1),
            (Add, 2),
            (Mul, 2),
            (Mad, 3),
            (Sel, 2),
            (Sel, 2),
            (Cmp, 2),
            (Csel, 3),
        ];
        let integer = [
            (Not, 1),
            (And, 2),
            (Or, 2),
            (Xor, 2),
            (Bfn(table), 3),
            (Add3, 3),
            (Mach, 2),
            (Macl, 2),
            (Shl, 2),
            (Shr, 2),
            (Asr, 2),
            (Rol, 2),
            (Ror, 2),
            (Cbit, 1),
            (Lzd, 1),
            (Fbl, 1),
            (Bfe, 3),
            (Avg, 2),
            (Addc, 2),
            (Subb, 2),
            (Dp4a, 3),
        ];
        let float = [
            (Rnde, 1),
            (Rndd, 1),
            (Rndu, 1),
            (Rndz, 1),
            (Frc, 1),
            (Math(Inv), 1),
            (Math(Sqt), 1),
            (Math(Rsqt), 1),
            (Math(Exp), 1),
            (Math(Log), 1),
        ];
        let integers: [&[Type]; 4] =
            [&[Ub, B, Uw, W, Ud, D, Uq, Q], &[D, Ud], &[D, Ud, Uw, W], &[Q, Uq, D]];
        let floats: [&[Type]; 7] =
            [&[F], &[F], &[Df], &[Hf], &[Hf, F, Bf], &[F, F, D, Ud, W, Ub, Hf], &[Df, F, D, Ud]];
        let (types, special) = if self.random.bool() {
            (self.pick(&integers), &integer[..])
        } else {
            (self.pick(&floats), &float[..])
        };
        let functions = self.pick(&[special, &common]);
        let (function, source_count) = self.pick(functions);
        let ty = self.pick(types);
        let location = if self.random.u8(..10) == 0 {
            Location::Direct { register: Register::Null, byte: 0 }
        } else {
            self.pick_location(ty)
        };
        let has_condition = matches!(function, Cmp | Csel) || self.random.u8(..4) == 0;
        let alu = Alu {
            function,
            destination: Destination { ty, location, stride: self.pick(&[1, 1, 1, 2, 4]) },
            sources: (0..source_count).map(|_| self.pick_source(types)).collect(),
            saturate: self.random.u8(..8) == 0,
            condition: has_condition.then(|| self.pick(&[Eq, Ne, Gt, Ge, Lt, Le, Un])),
            extra_precision: [None; 4],
        };
        let width = self.pick(&[1, 1, 2, 4, 8, 16, 16, 32, 32]);
        let instruction = Instruction {
            channel_offset: if width < 32 { self.pick(&[0, 16]) } else { 0 },
            predicate: self.pick_predicate().filter(|_| self.random.u8(..3) == 0),
            flag: 2 * self.random.u8(..2),
            ..create_instruction(width, self.random.u8(..3) == 0, Operation::Alu(alu))
        };
        self.instructions.push(instruction);
    }
}
