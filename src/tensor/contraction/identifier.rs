//! Tensile's names for contractions, such as `Contraction_l_Ailk_Bljk_Cijk_Dijk`, and einsum's.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::einsum::parse_subscripts;
use crate::data::Element;
use crate::tensor::{Error, View, invalid};

/// One of a contraction's tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[expect(missing_docs, reason = "D = alpha * A * B + beta * C")]
pub enum Operand {
    A,
    B,
    C,
    D,
}

impl Operand {
    /// The four, in order.
    pub const ALL: [Self; 4] = [Self::A, Self::B, Self::C, Self::D];

    /// Whether it is A or B.
    pub(super) fn is_factor(self) -> bool {
        matches!(self, Self::A | Self::B)
    }
}

/// What an index does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// It is in A, C and D: part of BLAS's m.
    #[strum(to_string = "free in A")]
    FreeA,
    /// It is in B, C and D: part of BLAS's n.
    #[strum(to_string = "free in B")]
    FreeB,
    /// It is in all four.
    #[strum(to_string = "batch")]
    Batch,
    /// It is in A and B, and is summed over: part of BLAS's k.
    #[strum(to_string = "bound")]
    Bound,
}

/// One index of a contraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Index {
    /// Its letter.
    pub name: char,
    /// What it does.
    pub role: Role,
    /// Its axis in each of A, B, C and D that has it.
    pub axes: [Option<usize>; 4],
    /// Whether it runs backwards through each.
    pub mirrored: [bool; 4],
}

/// The indices of each tensor, and those that are summed over.
///
/// In Tensile's notation, a capital index is mirrored, and a `C` after a tensor's indices conjugates
/// it. Einsum's, such as `bik,bkj->bij`, has neither, and C has the indices of D.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identifier {
    bound: String,
    letters: [String; 4],
    conjugated: [bool; 4],
    indices: Vec<Index>,
    is_einsum: bool,
}

impl Identifier {
    /// Every index, in the order of sizes: those of D, then the bound ones.
    pub fn indices(&self) -> &[Index] {
        &self.indices
    }

    /// The indices of a tensor, as they are written.
    pub fn letters(&self, operand: Operand) -> &str {
        &self.letters[operand as usize]
    }

    /// Whether it is in einsum notation, whose tensors are row-major by default.
    pub fn is_einsum(&self) -> bool {
        self.is_einsum
    }

    /// A view whose fastest axes have `strides`, and whose others are dense.
    pub(super) fn create_view(
        &self,
        element: Element,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<View, Error> {
        let create = if self.is_einsum { View::row_major_with } else { View::column_major };
        create(element, shape, strides)
    }

    /// Whether a tensor is conjugated.
    pub fn is_conjugated(&self, operand: Operand) -> bool {
        self.conjugated[operand as usize]
    }

    /// The shape of a tensor, given the size of each index.
    pub fn shape(&self, operand: Operand, sizes: &[usize]) -> Result<Vec<usize>, Error> {
        if sizes.len() != self.indices.len() {
            let names: String = self.indices.iter().map(|index| index.name).collect();
            return invalid(format!(
                "{self} takes {} sizes, for {names}, and was given {}",
                names.len(),
                sizes.len()
            ));
        }
        let mut shape = vec![0; self.letters(operand).len()];
        for (index, &size) in self.indices.iter().zip(sizes) {
            if size == 0 {
                return invalid(format!("index {} has size 0", index.name));
            }
            index.axes[operand as usize].inspect(|&axis| shape[axis] = size);
        }
        Ok(shape)
    }

    /// The size of each index, given the shapes of enough tensors. They must agree.
    pub fn sizes(&self, shapes: &[(Operand, Vec<usize>)]) -> Result<Vec<usize>, Error> {
        for (operand, shape) in shapes {
            let letters = self.letters(*operand);
            if letters.len() != shape.len() {
                return invalid(format!(
                    "{operand}[{letters}] has {} indices, but its shape is {shape:?}",
                    letters.len()
                ));
            }
        }
        let size = |index: &Index| {
            let mut extents = shapes.iter().filter_map(|(operand, shape)| {
                Some((operand.to_string(), shape[index.axes[*operand as usize]?]))
            });
            let Some(first) = extents.next() else {
                return invalid(format!("nothing gives the size of index {}", index.name));
            };
            match extents.find(|other| other.1 != first.1) {
                Some(second) => Err(Error::Extents { index: index.name.into(), first, second }),
                None => Ok(first.1),
            }
        };
        self.indices.iter().map(size).collect()
    }

    fn from_einsum(text: &str) -> Result<Self, Error> {
        let [a, b, d] = parse_subscripts(text)?;
        let letters = [a, b, d.clone(), d];
        let mut indices: Vec<Index> = Vec::new();
        for name in [3, 0, 1].into_iter().flat_map(|operand| letters[operand].chars()) {
            let axes = letters.each_ref().map(|list| list.find(name));
            let role = match axes {
                [.., None] => Role::Bound,
                [_, None, ..] => Role::FreeA,
                [None, ..] => Role::FreeB,
                _ => Role::Batch,
            };
            if indices.iter().all(|index| index.name != name) {
                indices.push(Index { name, role, axes, mirrored: [false; 4] });
            }
        }
        let bound = indices.iter().filter(|index| index.role == Role::Bound);
        let bound = bound.map(|index| index.name).collect();
        Ok(Self { bound, letters, conjugated: [false; 4], indices, is_einsum: true })
    }

    /// The formula, with or without the term in C.
    pub(super) fn describe(&self, with_c: bool) -> String {
        let [a, b, c, d] = &self.letters;
        let sum =
            if self.bound.is_empty() { String::new() } else { format!("Sum[{}] ", self.bound) };
        let c = if with_c { format!(" + beta * C[{c}]") } else { String::new() };
        format!("D[{d}] = alpha * ({sum}A[{a}] * B[{b}]){c}")
    }
}

impl FromStr for Identifier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if text.contains([',', '>']) {
            return Self::from_einsum(text);
        }
        let refuse = |why: &str| invalid(format!("`{text}` is not an identifier: {why}"));
        let parts = match text.split('_').collect::<Vec<_>>()[..] {
            ["Contraction", bound, a, b, c, d] => {
                let tensors = [(a, 'A'), (b, 'B'), (c, 'C'), (d, 'D')]
                    .map(|(part, name)| part.strip_prefix(name));
                tensors.into_iter().collect::<Option<Vec<_>>>().map(|tensors| (bound, tensors))
            }
            _ => None,
        };
        let Some((bound, tensors)) = parts else {
            return refuse(
                "the form is that of Contraction_l_Ailk_Bljk_Cijk_Dijk, or of ik,kj->ij",
            );
        };
        let conjugated = [0, 1, 2, 3].map(|tensor| tensors[tensor].ends_with('C'));
        let letters = [0, 1, 2, 3]
            .map(|tensor| tensors[tensor].strip_suffix('C').unwrap_or(tensors[tensor]).to_owned());
        let lower = letters.each_ref().map(|letters| letters.to_ascii_lowercase());
        for list in lower.iter().map(String::as_str).chain([bound]) {
            if let Some(other) = list.chars().find(|name| !name.is_ascii_lowercase()) {
                return refuse(&format!("`{other}` is not an index from a to z"));
            }
            if let Some(name) = list.chars().find(|&name| list.find(name) != list.rfind(name)) {
                return refuse(&format!("index {name} is twice in `{list}`"));
            }
        }

        let mut indices: Vec<Index> = Vec::new();
        for name in [&lower[3], bound, &lower[0], &lower[1], &lower[2]].concat().chars() {
            let axes = lower.each_ref().map(|list| list.find(name));
            let role = match (axes.map(|axis| axis.is_some()), bound.contains(name)) {
                ([true, false, true, true], false) => Role::FreeA,
                ([false, true, true, true], false) => Role::FreeB,
                ([true, true, true, true], false) => Role::Batch,
                ([true, true, false, false], true) => Role::Bound,
                (_, true) => {
                    return refuse(&format!(
                        "index {name} is summed, so it must be in A and B alone"
                    ));
                }
                _ => {
                    return refuse(&format!(
                        "index {name} is not summed, so it must be in C, in D, and in A or B"
                    ));
                }
            };
            let mirrored = letters.each_ref().map(|list| list.contains(name.to_ascii_uppercase()));
            if indices.iter().all(|index| index.name != name) {
                indices.push(Index { name, role, axes, mirrored });
            }
        }
        Ok(Self { bound: bound.into(), letters, conjugated, indices, is_einsum: false })
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let ([a, b, _, d], true) = (&self.letters, self.is_einsum) {
            return write!(f, "{a},{b}->{d}");
        }
        write!(f, "Contraction_{}", self.bound)?;
        Operand::ALL.into_iter().try_for_each(|operand| {
            let suffix = if self.is_conjugated(operand) { "C" } else { "" };
            write!(f, "_{operand}{}{suffix}", self.letters(operand))
        })
    }
}
