//! Statements: assignments, control flow, calls, and work-items working together.

use super::{CELLS, Function, Generator, NESTING, Place};
use crate::data::APPROXIMATIONS;
use crate::tree::{Node, Role};
use crate::types::{Scalar, Type, UINT};

/// Atomic operations whose final result does not depend on their order.
const COMMUTING: [&str; 7] = ["add", "sub", "min", "max", "and", "or", "xor"];
/// The types that OpenCL's sub-group functions take without a further extension.
const SHARED_TYPES: [Scalar; 6] =
    [Scalar::Int, Scalar::Uint, Scalar::Long, Scalar::Ulong, Scalar::Float, Scalar::Double];

impl Generator {
    pub(super) fn statements(&mut self, count: usize, place: Place) -> Vec<Node> {
        (0..count).flat_map(|_| self.statement(place)).collect()
    }

    fn statement(&mut self, place: Place) -> Vec<Node> {
        let variable = self.random.usize(..self.scope.variables.len());
        let assignment = match self.random.u8(..32) {
            0..=6 if place.nesting < NESTING => return vec![self.control(place)],
            7..=10 if place.in_loop => return vec![self.jump()],
            11 | 12 if place.may_return => return vec![self.early_return()],
            13 => return vec![self.atomic(variable)],
            14 => return vec![self.approximation()],
            15 | 16 if !self.scope.arrays.is_empty() => self.array_update(variable),
            17..=19 if !self.functions.is_empty() => self.call(variable),
            20 | 21 if place.converged => self.sub_group_operation(variable),
            22 if place.converged => self.exchange(variable),
            23 if place.converged && self.one_in(2) => self.local_atomic(variable),
            _ => self.assignment(variable),
        };
        let kept = if self.one_in(4) { None } else { self.keep(variable) };
        [assignment].into_iter().chain(kept).collect()
    }

    fn line(&mut self, text: &str, types: &[Type]) -> Node {
        self.fill(Role::Statement, text, types, 1)
    }

    /// A statement that sets the variable from `value`, which has the type `from`.
    fn set(&self, variable: usize, from: Type, value: &str) -> String {
        let ty = self.scope.variables[variable];
        let scalar = if from.lanes == 1 { value.into() } else { format!("({value}).s1") };
        let converted = if from == ty {
            value.into()
        } else if from.scalar.is_float() && !ty.scalar.is_float() {
            from.scalar.times(1).saturate(&scalar, ty.scalar, "")
        } else {
            format!("convert_{}({scalar})", ty.scalar)
        };
        format!("v{variable} = ({ty})({converted});")
    }

    fn assignment(&mut self, variable: usize) -> Node {
        let (ty, depth) = (self.scope.variables[variable], self.random.usize(1..=3));
        // Mixing in the old value keeps integers from decaying to constants.
        let operator = if ty.scalar.is_float() || self.one_in(2) { "=" } else { "^=" };
        self.fill(Role::Statement, &format!("v{variable} {operator} $0;"), &[ty], depth)
    }

    fn array_update(&mut self, variable: usize) -> Node {
        let array = self.random.usize(..self.scope.arrays.len());
        let (ty, length) = self.scope.arrays[array];
        let read = self.set(variable, ty, &format!("a{array}[($2 + id) % {length}]"));
        self.line(&format!("a{array}[$0 % {length}] = $1;\n{read}"), &[UINT, ty, UINT])
    }

    fn approximation(&mut self) -> Node {
        let index = self.random.usize(..APPROXIMATIONS.len());
        let (form, scalar, _) = APPROXIMATIONS[index];
        let (ty, bits) = (scalar.times(1), scalar.times(1).unsigned());
        let store = format!("*OUT({bits}, {}) = BITS({bits}, x);", 8 * index);
        self.line(&format!("{{ {ty} x = {form}; {store} }}"), &[ty; 2])
    }

    /// The result is volatile because Intel's GPU compiler otherwise lets the arguments of a second
    /// stack call overwrite it.
    fn call(&mut self, variable: usize) -> Node {
        let Function { name, result, parameters } = self.pick(&self.functions.clone());
        let call = format!("volatile {result} result = {name}(in, out, three, id, &sum, $0, $1);");
        let (set, tally) = (self.set(variable, result, "result"), CELLS + 4);
        let text = format!("{{ uint sum = id; {call} {set} *OUT(uint, {tally}) += sum; }}");
        self.line(&text, &parameters)
    }

    /// A branch or loop. Where the group is converged, it sometimes stays so inside.
    fn control(&mut self, place: Place) -> Node {
        let converged = place.converged && self.one_in(3);
        let (i, kind) = (format!("i{}", place.nesting), self.random.u8(..7));
        let test = match converged {
            true => Node::new(Role::Fixed, "((get_group_id(0) + three) % 2)", []),
            false => self.condition(),
        };
        let count = match converged {
            true => Node::new(Role::Fixed, "(get_group_id(0) + three) % 5", []),
            false => self.fill(Role::Fixed, "($0 + id) % 5", &[UINT], 1),
        };
        let (text, head, blocks) = match kind {
            0 | 1 => ("if ($0) $1".into(), test, 1),
            2 => ("if ($0) $1 else $2".into(), test, 2),
            3 => ("switch ($0) {\ncase 0: $1 break;\ncase 3: $2\ndefault: $3\n}".into(), count, 3),
            4 | 5 => (format!("for ({i} = 0; {i} < $0; {i}++) $1"), count, 1),
            _ => (format!("{i} = 0;\ndo $1 while (++{i} < $0);"), count, 1),
        };
        let in_loop = !converged && (place.in_loop || kind >= 4);
        let inner = Place { nesting: place.nesting + 1, converged, in_loop, ..place };
        let mut children = vec![head];
        for _ in 0..blocks {
            let count = self.random.usize(1..=4 - blocks);
            children.push(Node::block(self.statements(count, inner)));
        }
        Node::new(Role::Statement, text, children)
    }

    fn jump(&mut self) -> Node {
        let text = self.pick(&["if ($0) break;", "if ($0) continue;"]);
        Node::new(Role::Statement, text, [self.condition()])
    }

    fn early_return(&mut self) -> Node {
        let test = self.condition();
        match self.scope.result {
            Some(ty) => Node::new(Role::Statement, "if ($0) return $1;", [test, self.value(ty, 1)]),
            None => Node::new(Role::Statement, "if ($0) return;", [test]),
        }
    }

    /// An integer type that has atomics, and the prefix of their names.
    fn atomic_type(&mut self) -> (Type, &'static str) {
        let scalar = self.pick(&SHARED_TYPES[..4]);
        (scalar.times(1), if scalar.bytes() == 4 { "atomic" } else { "atom" })
    }

    /// Any operation on a cell of the work-item's own, or a commuting one on a shared cell.
    fn atomic(&mut self, variable: usize) -> Node {
        let (ty, prefix) = self.atomic_type();
        let index = self.random.usize(..COMMUTING.len());
        if self.one_in(2) {
            // Each operation and type has a cell to itself.
            let byte = CELLS + 8 * (4 * index + (ty.scalar as usize - Scalar::Int as usize));
            let text = format!("{prefix}_{}(SHARED({ty}, {byte}), $0);", COMMUTING[index]);
            return self.line(&text, &[ty]);
        }
        let cell = format!("OUT({ty}, {})", CELLS + 2 * (ty.scalar.bytes() - 4));
        let operation = match self.random.u8(..8) {
            0 => format!("{}({cell})", self.pick(&["inc", "dec"])),
            1 => format!("xchg({cell}, $0)"),
            2 => format!("cmpxchg({cell}, id % 2 ? first : $0, $1)"),
            _ => format!("{}({cell}, $0)", COMMUTING[index]),
        };
        let update = self.set(variable, ty, &format!("{prefix}_{operation}"));
        let first = ty.load("id");
        self.line(
            &format!("{{ {ty} first = {first}; {prefix}_xchg({cell}, first); {update} }}"),
            &[ty; 2],
        )
    }

    fn local_atomic(&mut self, variable: usize) -> Node {
        let ((ty, prefix), mut operation) = (self.atomic_type(), self.pick(&COMMUTING));
        // The CPU runtime's minimum and maximum of 64 bits in local memory are wrong.
        if ty.scalar.bytes() == 8 && operation.starts_with('m') {
            operation = "add";
        }
        let cell = |index: &str| format!("((local {ty} *)shared)[{index} % get_local_size(0)]");
        let (own, target) = (cell("lid"), cell("$1 % 4"));
        let (update, read) =
            (format!("{prefix}_{operation}(&{target}, $2)"), self.set(variable, ty, &own));
        let text = format!("{own} = $0; SYNC;\nif (id % 5) {update};\nSYNC; {read} SYNC;");
        self.line(&text, &[ty, UINT, ty])
    }

    /// Each work-item reads what another left in local memory.
    fn exchange(&mut self, variable: usize) -> Node {
        let ty = self.scope.variables[variable];
        let (cells, other) =
            (format!("(local {} *)shared", ty.scalar), "($1 + lid) % get_local_size(0)");
        let (write, read) = match ty.lanes {
            1 => (format!("({cells})[lid] = $0"), format!("({cells})[{other}]")),
            n => (format!("vstore{n}($0, lid, {cells})"), format!("vload{n}({other}, {cells})")),
        };
        self.line(&format!("{write}; SYNC;\nv{variable} = {read}; SYNC;"), &[ty, UINT])
    }

    fn sub_group_operation(&mut self, variable: usize) -> Node {
        let any = self.pick(&SHARED_TYPES);
        let (scalar, value) = match self.random.u8(..9) {
            0 => (any, "sub_group_broadcast($0, three * 3 % get_sub_group_size())".into()),
            1 | 2 => (any, "intel_sub_group_shuffle($0, ($1 + id) % get_sub_group_size())".into()),
            3 => (Scalar::Int, "!sub_group_all(($0 ^ id) % 29)".into()),
            4 => (Scalar::Int, "!sub_group_any(($0 ^ id) % 29 == 0)".into()),
            // Float sums depend on their order, and signed ones could overflow.
            _ => {
                let scalar = self.pick(&SHARED_TYPES[..4]);
                let group = if self.one_in(6) { "work" } else { "sub" };
                let kind = self.pick(&["reduce", "reduce", "scan_inclusive", "scan_exclusive"]);
                let adds = !scalar.is_signed() && self.one_in(2);
                let operation = if adds { "add" } else { self.pick(&["min", "max"]) };
                (scalar, format!("{group}_group_{kind}_{operation}($0)"))
            }
        };
        let ty = scalar.times(1);
        self.line(&self.set(variable, ty, &value), &[ty, UINT])
    }

    /// More values alive at once than a thread has registers for.
    pub(super) fn register_pressure(&mut self) -> Node {
        let count = format!("({} / LANES)", self.pick(&[1088, 1088, 2112]));
        let text = format!(
            "{{\n    ulong r[{count}], sum = 0;\n    \
             UNROLLED(i, {count}) r[i] = IN(ulong)[id % 64 + i];\n    \
             for (uint turn = 0; turn < three + id % 2; turn++)\n        \
             UNROLLED(i, {count}) r[i] ^= r[(i + 1) % {count}] >> 1;\n    \
             UNROLLED(i, {count}) sum += r[i];\n    \
             *OUT(ulong, {}) += sum;\n}}",
            CELLS + 8
        );
        self.line(&text, &[])
    }
}
