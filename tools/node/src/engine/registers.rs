//! An engine's registers and their arithmetic, with which the driver prepares indirect dispatches.

use std::collections::HashMap;

use crate::chip;
use crate::command::register::{CLOCKS, GENERAL};
use crate::error::DeviceError;

#[derive(Default)]
pub struct Registers(HashMap<u32, u32>);

impl Registers {
    pub fn get(&self, register: u32) -> u32 {
        match CLOCKS.contains(&(register & !4)) {
            true => (chip::read_ticks() >> (8 * (register & 4))) as u32,
            false => self.0.get(&register).copied().unwrap_or(0),
        }
    }

    pub fn is_set(&self, register: u32) -> bool {
        self.get(register) & 1 == 1
    }

    pub fn set(&mut self, register: u32, value: u32) {
        self.0.insert(register, value);
    }

    pub fn get_general(&self, number: u32) -> u64 {
        let low = GENERAL + 8 * number;
        u64::from(self.get(low + 4)) << 32 | u64::from(self.get(low))
    }

    pub fn set_general(&mut self, number: u32, value: u64) {
        self.set(GENERAL + 8 * number, value as u32);
        self.set(GENERAL + 8 * number + 4, (value >> 32) as u32);
    }

    /// Runs the instructions of one MI_MATH: an opcode and two operands each.
    pub fn execute_math(&mut self, instructions: &[u32]) -> Result<(), DeviceError> {
        const INVERT: u32 = 0x400;
        let [load, load_zero, store] = [0x080, 0x081, 0x180];
        let (mut sources, mut result, mut carry) = ([0u64; 2], 0, false);
        for &instruction in instructions {
            let (opcode, to, from) =
                (instruction >> 20, instruction >> 10 & 0x3ff, instruction & 0x3ff);
            let value = match from {
                _ if opcode & !INVERT == load_zero => 0,
                0x31 => result,
                0x32 => u64::from(result == 0).wrapping_neg(),
                0x33 => u64::from(carry).wrapping_neg(),
                number => self.get_general(number),
            };
            let (value, [a, b]) = (if opcode & INVERT == 0 { value } else { !value }, sources);
            match (opcode & !INVERT, to) {
                (0..=2, _) => {}
                (moves, 0x20 | 0x21) if moves == load || moves == load_zero => {
                    sources[to as usize & 1] = value
                }
                (moves, 0..16) if moves == store => self.set_general(to, value),
                (0x100, _) => (result, carry) = a.overflowing_add(b),
                (0x101, _) => (result, carry) = a.overflowing_sub(b),
                (0x102, _) => result = a & b,
                (0x103, _) => result = a | b,
                (0x104, _) => result = a ^ b,
                (0x105, _) => result = a.unbounded_shl(b as u32),
                (0x106, _) => result = a.unbounded_shr(b as u32),
                _ => return Err(DeviceError::UnsupportedMath(instruction)),
            }
        }
        Ok(())
    }
}
