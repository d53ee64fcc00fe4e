//! Allocates registers in one pass over straight-line code. When none is free, the value whose next
//! use is the furthest away gives up its own.

use iced_x86::Register;

use super::assembler::Address;
use crate::machine::bits::lanes_in;
use crate::machine::jit::frame::SPILL_BYTES;
use crate::machine::jit::graph::{Graph, Id};

pub const FRAME: Register = Register::RDI;
pub const WORKSPACE: Register = Register::RSI;
/// The general registers that hold values: `rcx`, `rdx` and `r8` up.
const SCALAR_REGISTERS: u32 = 0xff06;
const NEVER: u32 = u32::MAX;

/// Where a value can be loaded from.
#[derive(Clone, Copy)]
pub enum Home {
    Constant(u64),
    Memory { address: Address, bytes: u8 },
}

#[derive(Clone, Copy)]
struct Placement {
    register: Option<u8>,
    home: Option<Home>,
    is_spilled: bool,
    next_use: u32,
}

/// A register whose value the caller must first store at `spill_to`, if that is given.
pub struct Allocation {
    pub number: u8,
    pub spill_to: Option<Address>,
}

pub struct Allocator<'a> {
    graph: &'a Graph,
    placements: Vec<Placement>,
    occupants: [[Option<Id>; 32]; 2],
    /// The registers that the current node's instructions use.
    locked: [u32; 2],
    /// For each remaining node, last first: the next use of each argument after it.
    later_uses: Vec<[u32; 3]>,
    current: Id,
    free_slots: Vec<i32>,
    slots_end: usize,
}

impl<'a> Allocator<'a> {
    pub fn new(graph: &'a Graph, order: &[Id], reserved_bytes: usize) -> Self {
        let unplaced = Placement { register: None, home: None, is_spilled: false, next_use: NEVER };
        let (mut placements, mut later_uses) = (vec![unplaced; graph.node_count()], Vec::new());
        for (position, &id) in order.iter().enumerate().rev() {
            let (arguments, mut uses) = (graph.get_node(id).1, [NEVER; 3]);
            for (next_use, argument) in uses.iter_mut().zip(arguments) {
                *next_use = placements[argument.0 as usize].next_use;
            }
            arguments
                .iter()
                .for_each(|argument| placements[argument.0 as usize].next_use = position as u32);
            later_uses.push(uses);
        }
        for (id, register) in [(Graph::FRAME, FRAME), (Graph::WORKSPACE, WORKSPACE)] {
            placements[id.0 as usize].register = Some(register as u8 - Register::RAX as u8);
        }
        let (occupants, locked, free_slots) = Default::default();
        Self {
            graph,
            placements,
            occupants,
            locked,
            later_uses,
            current: Graph::ZERO,
            free_slots,
            slots_end: reserved_bytes,
        }
    }

    /// Whether every spill has had a slot.
    pub fn has_enough_slots(&self) -> bool {
        self.slots_end <= SPILL_BYTES
    }

    fn get_class(&self, id: Id) -> usize {
        self.graph.is_vector(id).into()
    }

    pub fn get_current(&self) -> Id {
        self.current
    }

    pub fn get_register(&self, id: Id) -> Option<u8> {
        self.placements[id.0 as usize].register
    }

    pub fn get_home(&self, id: Id) -> Option<Home> {
        self.placements[id.0 as usize].home
    }

    pub fn set_home(&mut self, id: Id, home: Home) {
        self.placements[id.0 as usize].home = Some(home);
    }

    /// Whether the current node is the last to use `id`.
    pub fn is_last_use(&self, id: Id) -> bool {
        self.placements[id.0 as usize].next_use == NEVER && id > Graph::WORKSPACE
    }

    pub fn begin_node(&mut self, id: Id) {
        let later_uses = self.later_uses.pop().expect("nodes come in the order given");
        (self.current, self.locked) = (id, [0; 2]);
        for (&argument, next_use) in self.graph.get_node(id).1.iter().zip(later_uses) {
            self.placements[argument.0 as usize].next_use = next_use;
            self.locked[self.get_class(argument)] |=
                self.get_register(argument).map_or(0, |number| 1 << number);
        }
    }

    pub fn end_node(&mut self) {
        for &argument in self.graph.get_node(self.current).1 {
            if self.is_last_use(argument) {
                self.release_register(argument);
                let placement = &mut self.placements[argument.0 as usize];
                if let (true, Some(Home::Memory { address, .. })) =
                    (std::mem::take(&mut placement.is_spilled), placement.home)
                {
                    self.free_slots.push(address.displacement);
                }
            }
        }
    }

    fn release_register(&mut self, id: Id) -> Option<u8> {
        let number = self.placements[id.0 as usize].register.take()?;
        self.occupants[self.get_class(id)][usize::from(number)] = None;
        Some(number)
    }

    /// Gives the current node the register of `argument`, if this is that one's last use.
    pub fn reuse_register(&mut self, argument: Id) -> Option<u8> {
        let is_free =
            self.is_last_use(argument) && self.get_class(argument) == self.get_class(self.current);
        let number = is_free.then(|| self.release_register(argument))??;
        self.assign(self.current, number);
        Some(number)
    }

    pub fn assign(&mut self, id: Id, number: u8) {
        self.occupants[self.get_class(id)][usize::from(number)] = Some(id);
        self.placements[id.0 as usize].register = Some(number);
    }

    /// A register that the current node does not use yet.
    pub fn allocate(&mut self, is_vector: bool) -> Allocation {
        let class = usize::from(is_vector);
        // AVX2 has 16 vector registers, and AVX-512 has 32.
        let vector_registers = u32::MAX >> (32 - 2 * self.graph.lane_count);
        let registers = if is_vector { vector_registers } else { SCALAR_REGISTERS };
        let candidates = lanes_in(registers & !self.locked[class]);
        // A value that is also in memory costs nothing to evict, and can be an operand from there.
        let priority = |&number: &usize| match self.occupants[class][number] {
            None => (2, 0),
            Some(id) => {
                (self.get_home(id).is_some().into(), self.placements[id.0 as usize].next_use)
            }
        };
        let number = candidates.max_by_key(priority).expect("a node locks only a few registers");
        self.locked[class] |= 1 << number;
        let evicted = self.occupants[class][number];
        let spill_to =
            evicted.filter(|&id| self.get_home(id).is_none()).map(|id| self.create_slot(id));
        evicted.and_then(|id| self.release_register(id));
        Allocation { number: number as u8, spill_to }
    }

    /// Gives `id` a home in the spill area, where the caller must store it.
    pub fn create_slot(&mut self, id: Id) -> Address {
        let offset = self.free_slots.pop().unwrap_or_else(|| {
            self.slots_end += self.graph.vector_bytes();
            (self.slots_end - self.graph.vector_bytes()) as i32
        });
        let address = Address::new(WORKSPACE, offset);
        let bytes = if self.graph.is_vector(id) { self.graph.vector_bytes() as u8 } else { 8 };
        self.placements[id.0 as usize].is_spilled = true;
        self.set_home(id, Home::Memory { address, bytes });
        address
    }
}
