//! Random OpenCL C programs, free of undefined behaviour and races.

mod statement;
mod value;

use fastrand::Rng;
use strum::VariantArray;

use crate::case::{Case, Sizes};
use crate::data::{EXACT_START, RECORD_BYTES};
use crate::tree::{Node, Role};
use crate::types::{Scalar, Type, UINT};

/// The deepest nesting of statements.
const NESTING: usize = 3;
/// The most work-items in a group.
const GROUP: usize = 72;
/// Where a record keeps the two 8-byte cells that its work-item updates atomically.
const CELLS: usize = EXACT_START;

/// A kernel with its functions, and how it is launched.
#[derive(Clone)]
pub struct Program {
    pub tree: Node,
    pub sizes: Sizes,
}

impl Program {
    pub fn from_seed(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let local = [16, 32, 32, 64, random.usize(1..=GROUP), random.usize(1..=GROUP)];
        let local = local[random.usize(..local.len())];
        let remainder = if random.u8(..8) == 0 { random.usize(..local) } else { 0 };
        let sizes = Sizes { global: local * (64 / local).clamp(1, 3) + remainder, local };
        // A few types meet often enough for the compiler to combine their operations.
        let palette = [(); 4].map(|()| Scalar::VARIANTS[random.usize(..Scalar::VARIANTS.len())]);
        let (functions, scope) = (Vec::new(), Scope::default());
        let mut generator = Generator { random, palette, functions, scope, free: CELLS + 16 };

        let count = generator.pick(&[0, 0, 1, 2]);
        let mut parts: Vec<Node> = (0..count).map(|_| generator.function()).collect();
        parts.push(generator.kernel());
        Self { tree: Node::block(parts), sizes }
    }

    pub fn case(&self) -> Case {
        Case { source: self.tree.render(), sizes: self.sizes }
    }
}

struct Generator {
    random: Rng,
    palette: [Scalar; 4],
    functions: Vec<Function>,
    scope: Scope,
    /// The first byte of the output record that is not yet in use.
    free: usize,
}

#[derive(Clone)]
struct Function {
    name: String,
    result: Type,
    parameters: [Type; 2],
}

/// The function that is being written. Everything is declared and initialised at its top.
#[derive(Default)]
struct Scope {
    /// The types of `v0` onwards.
    variables: Vec<Type>,
    /// The element types and lengths of the private arrays `a0` onwards.
    arrays: Vec<(Type, usize)>,
    /// What it returns, unless it is the kernel.
    result: Option<Type>,
}

/// What a statement may do where it stands.
#[derive(Clone, Copy, Default)]
struct Place {
    nesting: usize,
    /// The whole work-group comes here together.
    converged: bool,
    in_loop: bool,
    /// No barrier or sub-group operation follows.
    may_return: bool,
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    fn any_scalar(&mut self) -> Scalar {
        if self.one_in(4) { self.pick(Scalar::VARIANTS) } else { self.pick(&self.palette.clone()) }
    }

    fn any_type(&mut self) -> Type {
        let scalar = self.any_scalar();
        let lanes = if self.one_in(6) { self.pick(&[2, 2, 3, 4, 8]) } else { 1 };
        scalar.times(lanes.min(32 / scalar.bytes()))
    }

    fn function(&mut self) -> Node {
        let name = format!("NAME_f{}", self.functions.len());
        let (result, parameters) = (self.any_type(), [self.any_type(), self.any_type()]);
        let [first, second] = parameters;
        let mut body = self.open_scope(&parameters, 1, Some(result));
        body.extend(self.statements(3, Place { nesting: 1, may_return: true, ..Place::default() }));
        body.push(Node::new(Role::Fixed, "*tally += $0;", [self.value(UINT, 1)]));
        body.push(Node::new(Role::Fixed, "return $0;", [self.value(result, 2)]));
        let kind = self.pick(&["SUBROUTINE", "STACK_CALL"]);
        let text = format!(
            "{kind} {result} {name}(global const uchar *in, global uchar *out, uint three, \
             uint id, private uint *tally, {first} v0, {second} v1) $0"
        );
        self.functions.push(Function { name: name.clone(), result, parameters });
        Node::new(Role::Declaration(name), text, [Node::block(body)])
    }

    fn kernel(&mut self) -> Node {
        let mut body = vec![
            declaration("shared", format!("local ulong shared[{}];", 4 * GROUP)),
            declaration("lid", "uint lid = get_local_id(0);"),
        ];
        body.extend(self.open_scope(&[], 5, None));
        let results: Vec<_> = (0..self.scope.variables.len()).flat_map(|v| self.keep(v)).collect();
        body.extend(self.statements(10, Place { converged: true, ..Place::default() }));
        if self.one_in(24) {
            body.push(self.register_pressure());
        }
        body.extend(results);
        body.extend(self.statements(2, Place { may_return: true, ..Place::default() }));
        Node::new(Role::Fixed, "KERNEL(NAME) $0", [Node::block(body)])
    }

    /// Starts a function with these parameters, a `uint` variable and `count` others.
    fn open_scope(&mut self, parameters: &[Type], count: usize, result: Option<Type>) -> Vec<Node> {
        let mut variables = parameters.to_vec();
        variables.push(UINT);
        variables.extend((0..count).map(|_| self.any_type()));
        // Unoptimised, Intel's GPU compiler overlaps arrays that are not a whole number of dwords.
        let arrays: Vec<_> = (0..self.random.usize(..3))
            .map(|_| (self.any_scalar().times(1), self.pick(&[4, 4, 8, 12, 68])))
            .collect();

        // Intel's compiler and driver give a function a wrong global id in a smaller last group.
        let id = result.is_none().then(|| declaration("id", "uint id = get_global_id(0);"));
        let mut lines = Vec::from_iter(id);
        for name in (0..NESTING).map(|nesting| format!("i{nesting}")) {
            lines.push(declaration(&name, format!("uint {name} = 0;")));
        }
        for (index, ty) in variables.iter().enumerate().skip(parameters.len()) {
            let value = ty.load(&self.input_index());
            lines.push(declaration(&format!("v{index}"), format!("{ty} v{index} = {value};")));
        }
        for (index, (ty, length)) in arrays.iter().enumerate() {
            let (name, value) = (format!("a{index}"), ty.load("id + i"));
            let fill = format!("for (int i = 0; i < {length}; i++) {name}[i] = {value};");
            lines.push(declaration(&name, format!("{ty} {name}[{length}];\n{fill}")));
        }
        self.scope = Scope { variables, arrays, result };
        lines
    }

    /// Writes a variable to a place of its own in the output, while there is room.
    fn keep(&mut self, variable: usize) -> Option<Node> {
        let ty = self.scope.variables[variable];
        let (bits, byte) = (ty.unsigned(), self.free.next_multiple_of(ty.scalar.bytes()));
        let end = byte + ty.scalar.bytes() * ty.lanes;
        self.free = (end <= RECORD_BYTES).then_some(end)?;
        let (value, element) = match ty.scalar.is_float() {
            true => (format!("BITS({bits}, v{variable})"), bits.scalar),
            false => (format!("v{variable}"), ty.scalar),
        };
        let text = match ty.lanes {
            1 => format!("*OUT({element}, {byte}) = {value};"),
            lanes => format!("vstore{lanes}({value}, 0, OUT({element}, {byte}));"),
        };
        Some(Node::new(Role::Statement, text, []))
    }
}

fn declaration(name: &str, text: impl Into<String>) -> Node {
    Node::new(Role::Declaration(name.into()), text, [])
}
