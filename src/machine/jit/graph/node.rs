//! Nodes and their storage.

use std::collections::HashMap;

use arrayvec::ArrayVec;
use foldhash::fast::FixedState;

use crate::machine::jit::frame::Exit;
use crate::machine::semantics::Rounding;

/// A node of a [`Graph`]. Its arguments have lower ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u32);

/// The size of a scalar, or of a vector's lanes. The upper half of a `Dword` scalar is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Dword,
    Qword,
}

impl Width {
    pub fn bits(self) -> u64 {
        if self == Self::Dword { 32 } else { 64 }
    }

    pub fn all_ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }
}

/// Integer operations of two arguments. A shift count is below the width, and a comparison gives
/// all ones or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Integer {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    GreaterSigned,
    /// These and the rest exist only for vectors.
    Minimum {
        signed: bool,
    },
    Maximum {
        signed: bool,
    },
    /// `!a & b`.
    AndNot,
    /// The 64-bit products of the even dwords.
    MultiplyEven,
    SubtractWords,
    /// The sum of the products of each dword's two signed words.
    MultiplyAddWords,
}

/// Floating-point operations on vectors, with the host's choice of NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Add,
    Subtract,
    Multiply,
    Divide,
    SquareRoot,
    /// `a + b * c`, fused.
    MultiplyAdd,
    /// These two give the second argument if the first is not strictly beyond it.
    Minimum,
    Maximum,
    /// Whether one of these outcomes, as in [`crate::machine::ir::outcome`], holds.
    Compare(u32),
    ToIntegral(Rounding),
}

/// Conversions of vectors. The narrower side fills the low part of its vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    ByteToDword,
    WordToDword,
    DwordToSingle,
    /// Truncates. A value out of range gives `i32::MIN`.
    SingleToDword,
    HalfToSingle,
    SingleToHalf(Rounding),
    SingleToDouble,
    DoubleToSingle,
}

/// What a lane of a scatter does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    Store,
    /// A dword becomes its sum, difference, AND, OR, XOR, minimum or maximum with the data: atomically
    /// if it `is_shared`.
    Combine {
        operation: Integer,
        is_shared: bool,
    },
}

/// What a node computes or does. `None` for a rounding mode means that the result is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Constant(u64),
    /// An index into [`Graph::vector_constants`].
    VectorConstant(u32),
    /// The addresses of the thread's frame and of the worker's workspace.
    Frame,
    Workspace,
    /// A scalar of 1, 2, 4 or 8 bytes at an offset from the argument, zero-extended.
    Load {
        offset: i32,
        bytes: u8,
    },
    /// A vector, or its low half or quarter.
    LoadVector {
        offset: i32,
        bytes: u8,
    },
    LoadBroadcast {
        offset: i32,
        width: Width,
    },
    /// Dwords at `base + offset + index * scale`, for the lanes of a mask; the rest are zero.
    Gather {
        offset: i32,
        scale: u8,
    },
    Integer(Integer, Width),
    /// Unary operations on a scalar's low dword.
    SignExtend,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    Float(Float, Width, Option<Rounding>),
    Convert(Conversion, Option<Rounding>),
    /// The second argument in the dwords where the first is all ones, and elsewhere the third.
    Select,
    Broadcast(Width),
    /// One dword of a vector.
    Extract(u8),
    /// The sign bit of each dword.
    SignBits,
    /// The dwords of the second argument that those of the first name.
    Permute,
    /// These four work within each 16 bytes.
    ShuffleBytes,
    ShuffleDwords(u8),
    InterleaveLow,
    InterleaveHigh,
    /// The low halves of two vectors.
    Concatenate,

    /// Writes the low `bytes` of the second argument at an offset from the first.
    Store {
        offset: i32,
        bytes: u8,
    },
    /// Asks the host to cache a line, which may be anywhere.
    Prefetch {
        offset: i32,
    },
    /// For each set bit of the second argument: applies that lane's staged data at the first
    /// argument plus `offset` and the lane's staged index times `scale`.
    Scatter {
        update: Update,
        offset: i32,
        scale: u8,
        bytes: u8,
        indices: i32,
        data: i32,
    },
    /// Exits if the scalar or vector argument has a set bit.
    ExitIfNonzero(Exit),
    ExitIfDifferent(Exit),
    /// Exits if the first argument is above the second, as unsigned 64-bit integers.
    ExitIfAbove(Exit),
    Exit(Exit),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub primitive: Primitive,
    pub arguments: ArrayVec<Id, 3>,
}

/// What is known of a node's value.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub is_vector: bool,
    /// All dwords of the vector are equal.
    pub is_splat: bool,
    /// The scalar derives from comparisons, whose lane masks can be recovered.
    pub has_comparison: bool,
    /// The bits that may be set: of a scalar, or of each dword of a vector.
    pub possible_bits: u64,
}

pub struct Graph {
    /// Dwords in a host vector.
    pub lane_count: usize,
    pub vector_constants: Vec<[u32; 16]>,
    nodes: Vec<(Node, Facts)>,
    interned: HashMap<Node, Id, FixedState>,
    /// For a float vector, one that differs at most in the bits of its NaNs and is cheaper.
    pub(super) any_nan_forms: HashMap<(Id, Width), Id, FixedState>,
    pub(super) lane_masks: HashMap<(Id, i32), Id, FixedState>,
}

impl Graph {
    pub const FRAME: Id = Id(0);
    pub const WORKSPACE: Id = Id(1);
    pub const ZERO: Id = Id(2);

    pub fn new(lane_count: usize) -> Self {
        let (vector_constants, any_nan_forms, lane_masks) = Default::default();
        let interned = HashMap::with_capacity_and_hasher(256, FixedState::default());
        let nodes = Vec::with_capacity(256);
        let mut graph =
            Self { lane_count, vector_constants, nodes, interned, any_nan_forms, lane_masks };
        for primitive in [Primitive::Frame, Primitive::Workspace, Primitive::Constant(0)] {
            graph.add(primitive, &[]);
        }
        graph
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn vector_bytes(&self) -> usize {
        4 * self.lane_count
    }

    /// A bit for each lane of a host vector.
    pub fn all_lanes(&self) -> u32 {
        (1 << self.lane_count) - 1
    }

    pub fn get_node(&self, id: Id) -> (Primitive, &[Id]) {
        let node = &self.nodes[id.0 as usize].0;
        (node.primitive, &node.arguments)
    }

    pub(super) fn get_facts(&self, id: Id) -> Facts {
        self.nodes[id.0 as usize].1
    }

    pub fn is_vector(&self, id: Id) -> bool {
        self.get_facts(id).is_vector
    }

    pub fn get_possible_bits(&self, id: Id) -> u64 {
        self.get_facts(id).possible_bits
    }

    /// The value of a constant scalar.
    pub fn get_constant(&self, id: Id) -> Option<u64> {
        match self.get_node(id) {
            (Primitive::Constant(value), _) => Some(value),
            _ => None,
        }
    }

    pub fn constant(&mut self, value: impl Into<u64>) -> Id {
        self.add(Primitive::Constant(value.into()), &[])
    }

    /// The constant vector whose dwords `lane` gives.
    pub fn vector_constant(&mut self, lane: impl Fn(usize) -> u32) -> Id {
        let lanes = std::array::from_fn(|index| lane(index % self.lane_count));
        let known = self.vector_constants.iter().position(|known| *known == lanes);
        let index = known.unwrap_or_else(|| {
            self.vector_constants.push(lanes);
            self.vector_constants.len() - 1
        });
        self.add(Primitive::VectorConstant(index as u32), &[])
    }

    pub fn load(&mut self, base: Id, offset: impl TryInto<i32>, bytes: usize) -> Id {
        let offset = offset.try_into().ok().expect("offsets fit 32 bits");
        self.add(Primitive::Load { offset, bytes: bytes as u8 }, &[base])
    }

    /// The node, exactly as it is given.
    pub fn add(&mut self, primitive: Primitive, arguments: &[Id]) -> Id {
        let node = Node { primitive, arguments: arguments.iter().copied().collect() };
        let next = Id(self.nodes.len() as u32);
        let id = *self.interned.entry(node.clone()).or_insert(next);
        if id == next {
            self.nodes.push((node, self.derive_facts(primitive, arguments)));
        }
        id
    }

    /// A node with a side effect, which is distinct from any like it.
    pub fn add_effect(&mut self, primitive: Primitive, arguments: &[Id]) -> Id {
        let node = Node { primitive, arguments: arguments.iter().copied().collect() };
        self.nodes.push((node, self.derive_facts(primitive, arguments)));
        Id(self.nodes.len() as u32 - 1)
    }

    fn derive_facts(&self, primitive: Primitive, arguments: &[Id]) -> Facts {
        use {Integer::*, Primitive as P};
        let facts = |nth: usize| self.get_facts(arguments[nth]);
        let bits = |nth: usize| facts(nth).possible_bits;
        let is_vector = match primitive {
            P::Integer(..) => facts(0).is_vector,
            P::Constant(_) | P::Frame | P::Workspace | P::Load { .. } => false,
            P::SignExtend | P::CountOnes | P::LeadingZeros | P::TrailingZeros => false,
            P::Extract(_) | P::SignBits => false,
            _ => true,
        };
        let is_splat = match primitive {
            P::Broadcast(width) | P::LoadBroadcast { width, .. } => width == Width::Dword,
            P::Integer(MultiplyEven, _) => false,
            P::Integer(_, Width::Dword)
            | P::Float(_, Width::Dword, _)
            | P::Convert(Conversion::DwordToSingle | Conversion::SingleToDword, _)
            | P::Select => (0..arguments.len()).all(|nth| facts(nth).is_splat),
            _ => false,
        };
        let has_comparison = match primitive {
            P::SignBits | P::Integer(Equal | GreaterSigned, _) => true,
            P::Integer(And | Or | Xor | ShiftLeft | ShiftRight, _) => {
                facts(0).has_comparison || facts(1).has_comparison
            }
            _ => false,
        };
        let count = || {
            let count = self.get_node(arguments[1]);
            let scalar =
                if count.0 == P::Broadcast(Width::Dword) { count.1[0] } else { arguments[1] };
            self.get_constant(scalar).filter(|&count| count < 64)
        };
        let up_to =
            |limit: u128| u64::try_from((limit + 1).next_power_of_two() - 1).unwrap_or(u64::MAX);
        let possible_bits = match primitive {
            P::Constant(value) => value,
            P::Load { bytes, .. } => u64::MAX >> (64 - 8 * bytes),
            P::Integer(_, Width::Qword) if is_vector => u64::MAX,
            P::Integer(operation, width) => {
                let (a, b) = (bits(0) & width.all_ones(), bits(1) & width.all_ones());
                width.all_ones()
                    & match operation {
                        And => a & b,
                        Or | Xor => a | b,
                        Add => up_to(u128::from(a) + u128::from(b)),
                        Multiply if a | b <= u32::MAX.into() => up_to((a * b).into()),
                        ShiftLeft => count().map_or(u64::MAX, |count| a << count),
                        ShiftRight => count().map_or(u64::MAX, |count| a >> count),
                        _ => u64::MAX,
                    }
            }
            P::Broadcast(Width::Dword) | P::Extract(_) => bits(0) & Width::Dword.all_ones(),
            P::SignBits => self.all_lanes().into(),
            P::CountOnes | P::LeadingZeros | P::TrailingZeros => 63,
            P::Convert(Conversion::ByteToDword, _) => 0xff,
            P::Convert(Conversion::WordToDword, _) => 0xffff,
            P::Select => bits(1) | bits(2),
            P::Permute => bits(1),
            _ => u64::MAX,
        };
        let possible_bits = possible_bits & if is_vector { u32::MAX.into() } else { u64::MAX };
        Facts { is_vector, is_splat, has_comparison, possible_bits }
    }
}
