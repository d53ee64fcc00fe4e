//! D = alpha * A * B + beta * C over named indices, in the notation of AMD's Tensile or of einsum.

mod einsum;
mod identifier;
mod launch;
mod seed;
mod verify;

use serde::{Serialize, Serializer};

pub use identifier::{Identifier, Index, Operand, Role};
pub(super) use launch::TILE_COLUMNS;

use super::view::Axis;
use super::{Error, Scalar, Tensor, Type, View, invalid};
use crate::data::Element;
use crate::host::SharedBytesMut;

/// A problem: its indices, arithmetic and scales, and the layout of its four tensors.
#[derive(Clone, Debug, PartialEq)]
pub struct Contraction {
    identifier: Identifier,
    element: Type,
    views: [View; 4],
    sizes: Vec<usize>,
    alpha: Scalar,
    beta: Scalar,
}

/// A batch of column-major matrix products, as BLAS states it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names are those of BLAS")]
pub struct Blas {
    pub trans_a: bool,
    pub trans_b: bool,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub lda: usize,
    pub ldb: usize,
    pub ldc: usize,
    pub beta: Scalar,
    pub batch: usize,
}

impl Contraction {
    /// A problem on these views of A, B, C and D, whose axes are in the identifier's order.
    /// Alpha is 1 and beta is 0. With real floats, C and D may both hold f16 or bf16.
    pub fn new(identifier: Identifier, element: Type, views: [View; 4]) -> Result<Self, Error> {
        let output = match views[Operand::D as usize].element {
            narrow @ (Element::F16 | Element::Bf16) if element.output() == Element::F32 => narrow,
            _ => element.output(),
        };
        for (operand, view) in Operand::ALL.into_iter().zip(&views).rev() {
            let expected = if operand.is_factor() { element.input() } else { output };
            if view.element != expected {
                return invalid(format!(
                    "{operand} holds {}, but in {element} it must hold {expected}",
                    view.element
                ));
            }
            if identifier.is_conjugated(operand) && element != Type::C32 {
                return invalid(format!(
                    "{operand} is conjugated, which needs the type c32, not {element}"
                ));
            }
        }
        let sizes = identifier
            .sizes(&Operand::ALL.map(|operand| (operand, views[operand as usize].shape())))?;
        Ok(Self { identifier, element, views, sizes, alpha: 1.0.into(), beta: 0.0.into() })
    }

    /// A problem on dense tensors, given the size of each [index](Identifier::indices). In Tensile's
    /// notation the first index is the fastest, and in einsum's the last.
    pub fn from_sizes(
        identifier: Identifier,
        element: Type,
        sizes: &[usize],
    ) -> Result<Self, Error> {
        let [a, b, c, d] = Operand::ALL.map(|operand| {
            let stored = if operand.is_factor() { element.input() } else { element.output() };
            identifier.create_view(stored, &identifier.shape(operand, sizes)?, &[])
        });
        Self::new(identifier, element, [a?, b?, c?, d?])
    }

    /// A batched GEMM, whose D lies as its C does.
    pub fn gemm(element: Type, blas: Blas) -> Result<Self, Error> {
        let Blas { trans_a, trans_b, m, n, k, lda, ldb, ldc, beta, batch } = blas;
        let (a, b) = (if trans_a { "lik" } else { "ilk" }, if trans_b { "jlk" } else { "ljk" });
        let identifier = format!("Contraction_l_A{a}_B{b}_Cijk_Dijk").parse()?;
        let dense =
            Self::from_sizes(identifier, element, &[m, n, batch, k])?.with_scales(1.0, beta);
        let mut leading = Operand::ALL.into_iter().zip([lda, ldb, ldc, ldc]);
        leading
            .try_fold(dense?, |problem, (operand, leading)| problem.with_leading(operand, leading))
    }

    /// Sets the type of C and D. A product of real floats may be rounded to f16 or bf16.
    pub fn with_output(self, output: Element) -> Result<Self, Error> {
        let Self { identifier, element, mut views, alpha, beta, .. } = self;
        views[Operand::C as usize..].iter_mut().for_each(|view| view.element = output);
        Ok(Self { alpha, beta, ..Self::new(identifier, element, views)? })
    }

    /// Sets the strides of a tensor's fastest indices, in their written order. The rest are dense.
    pub fn with_strides(mut self, operand: Operand, strides: &[isize]) -> Result<Self, Error> {
        let view = &mut self.views[operand as usize];
        *view = self.identifier.create_view(view.element, &view.shape(), strides)?;
        Ok(self)
    }

    /// Sets the stride of a tensor's second-fastest index. The rest are dense.
    pub fn with_leading(self, operand: Operand, leading: usize) -> Result<Self, Error> {
        let mut shape = self.view(operand).shape();
        let mut strides = [1, leading.try_into().unwrap_or(isize::MAX)];
        let mut fastest = "first";
        if self.identifier.is_einsum() {
            shape.reverse();
            strides.reverse();
            fastest = "last";
        }
        match shape[..] {
            [extent, _, ..] if leading < extent => invalid(format!(
                "the leading dimension of {operand} is {leading}, below its {fastest} extent, {extent}"
            )),
            [_, _, ..] => self.with_strides(operand, &strides),
            _ => invalid(format!("{operand} has no second index, so no leading dimension")),
        }
    }

    /// Sets alpha and beta, which are rounded to f32 or i32. With beta 0, C is not read.
    pub fn with_scales(
        self,
        alpha: impl Into<Scalar>,
        beta: impl Into<Scalar>,
    ) -> Result<Self, Error> {
        let element = self.element;
        let scale = |name, value: Scalar| {
            let rounded = Scalar { re: (value.re as f32).into(), im: (value.im as f32).into() };
            match element {
                Type::Int8 if value == f64::from(value.re as i32).into() => Ok(value),
                Type::Int8 => {
                    invalid(format!("{name} is {value}, but in int8 it must be a 32-bit integer"))
                }
                _ if !rounded.size().is_finite() => invalid(format!("{name} is not a finite f32")),
                _ if element == Type::C32 || value.im == 0.0 => Ok(rounded),
                _ => invalid(format!("{name} is {value}, but in {element} it must be real")),
            }
        };
        Ok(Self { alpha: scale("alpha", alpha.into())?, beta: scale("beta", beta.into())?, ..self })
    }

    /// Its identifier, which does not depend on beta.
    pub fn identifier(&self) -> &Identifier {
        &self.identifier
    }

    /// Its formula, as `D[ijk] = alpha * (Sum[l] A[ilk] * B[ljk]) + beta * C[ijk]`.
    pub fn description(&self) -> String {
        self.identifier.describe(self.reads_c())
    }

    /// Its arithmetic.
    pub fn element(&self) -> Type {
        self.element
    }

    /// The type of C and D.
    pub fn output(&self) -> Element {
        self.view(Operand::D).element
    }

    /// Alpha and beta.
    pub fn scales(&self) -> [Scalar; 2] {
        [self.alpha, self.beta]
    }

    /// The layout of a tensor, before any index is mirrored.
    pub fn view(&self, operand: Operand) -> &View {
        &self.views[operand as usize]
    }

    /// The size of each [index](Identifier::indices).
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// The product of the sizes of the indices in one role: BLAS's m, n, batch or k.
    pub fn size(&self, role: Role) -> usize {
        let sized = self.identifier.indices().iter().zip(&self.sizes);
        sized.filter(|(index, _)| index.role == role).map(|(_, size)| size).product()
    }

    /// The call of BLAS that it is, if it is one apart from mirroring and conjugation.
    pub fn blas(&self) -> Option<Blas> {
        // A matrix is transposed if its columns, not its rows, are the first and contiguous index.
        let matrix = |operand: Operand, roles: [Role; 2]| {
            let [rows, columns] = roles.map(|role| match self.indices(role)[..] {
                [index] => index.axes[operand as usize],
                _ => None,
            });
            let (rows, columns, axes) = (rows?, columns?, &self.view(operand).axes);
            let leading = usize::try_from(axes[rows.max(columns)].stride).ok()?;
            (axes[rows.min(columns)].stride == 1).then_some((columns < rows, leading))
        };
        let (trans_a, lda) = matrix(Operand::A, [Role::FreeA, Role::Bound])?;
        let (trans_b, ldb) = matrix(Operand::B, [Role::Bound, Role::FreeB])?;
        let (trans_c, ldc) = matrix(Operand::C, [Role::FreeA, Role::FreeB])?;
        let [m, n, k, batch] =
            [Role::FreeA, Role::FreeB, Role::Bound, Role::Batch].map(|role| self.size(role));
        (!trans_c).then_some(Blas {
            trans_a,
            trans_b,
            m,
            n,
            k,
            lda,
            ldb,
            ldc,
            beta: self.beta,
            batch,
        })
    }

    /// The indices in one role.
    pub fn indices(&self, role: Role) -> Vec<Index> {
        self.identifier.indices().iter().filter(|index| index.role == role).copied().collect()
    }

    /// The tensors that it reads or writes.
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        Operand::ALL.into_iter().filter(|&operand| operand != Operand::C || self.reads_c())
    }

    fn reads_c(&self) -> bool {
        self.beta != Scalar::default()
    }

    /// A tensor along some of its indices, each running the way that the identifier says.
    /// The others are fixed at index 0.
    fn along(&self, operand: Operand, indices: &[Index]) -> View {
        let mut view = self.view(operand).clone();
        for index in
            self.identifier.indices().iter().filter(|index| index.mirrored[operand as usize])
        {
            index.axes[operand as usize].inspect(|&axis| view.reverse(axis));
        }
        // A factor is broadcast along an index that only the other factor sums over.
        let get_axis = |index: &Index| match index.axes[operand as usize] {
            Some(axis) => view.axes[axis],
            None if index.role == Role::Bound && operand.is_factor() => {
                let position = self.identifier.indices().iter().position(|each| each == index);
                Axis { extent: position.map_or(1, |position| self.sizes[position]), stride: 0 }
            }
            None => Axis::UNIT,
        };
        view.with_axes(indices.iter().map(get_axis))
    }

    fn tensor<'a>(
        &self,
        operand: Operand,
        memory: [SharedBytesMut<'a>; 4],
    ) -> Result<Tensor<'a>, Error> {
        let tensor = Tensor::shared(self.view(operand).clone(), memory[operand as usize]);
        tensor.or_else(|error| invalid(format!("{operand}: {error}")))
    }
}

impl Serialize for Contraction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [a, b, c, d] = &self.views;
        serde_json::json!({
            "identifier": self.identifier.to_string(),
            "description": self.description(),
            "type": self.element,
            "alpha": self.alpha,
            "beta": self.beta,
            "indices": self.identifier.indices(),
            "sizes": self.sizes,
            "tensors": { "A": a, "B": b, "C": c, "D": d },
            "blas": self.blas(),
        })
        .serialize(serializer)
    }
}
