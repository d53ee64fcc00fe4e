//! The descriptors that cover a batch of matrices with tiles.

use serde::{Deserialize, Serialize};

use super::{Cure, Fault, Matrices};
use crate::block::{Descriptor, ElementSize, Field, Limits, Operation, Rule, Violation};
use crate::tensor::view::Axis;
use crate::{Arch, Severity};

/// The message that a kernel would send for each tile of a view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tile {
    /// Load, store or prefetch.
    pub op: Operation,
    /// Its extent along the view's last two axes. The default is the largest legal block.
    pub shape: Option<[u32; 2]>,
    /// Whether adjacent rows are packed into dwords.
    pub vnni: bool,
}

/// Messages of one shape over a batch of matrices. They need not be legal.
#[derive(Clone, Debug)]
pub(super) struct Cover {
    arch: Arch,
    matrices: Matrices,
    /// The first message, for a matrix at address 0.
    first: Descriptor,
    /// Whether the caller chose its shape.
    chosen: bool,
    /// Whether each base's remainder moves into x and the width.
    shifted: bool,
}

impl Cover {
    pub fn new(matrices: Matrices, element: ElementSize, tile: Tile, arch: Arch) -> Self {
        let [block_height, block_width] =
            matrices.oriented(tile.shape.unwrap_or([u8::MAX.into(); 2]));
        let first = Descriptor {
            op: tile.op,
            element,
            width_bytes: matrices.columns.extent as i64 * i64::from(element.bytes()),
            height: matrices.rows.extent as i64,
            pitch_bytes: matrices.pitch_bytes(),
            block_width,
            block_height,
            array_len: 1,
            transpose: matrices.transposed && tile.op != Operation::Prefetch,
            vnni: tile.vnni,
            ..Descriptor::default()
        };
        let cover = Self { arch, matrices, first, chosen: tile.shape.is_some(), shifted: false };
        if cover.chosen { cover } else { cover.retiled() }
    }

    /// This with the nearest legal block.
    pub fn retiled(mut self) -> Self {
        for Violation { field, nearest, .. } in self.errors(self.first) {
            match (field, nearest) {
                (Field::BlockWidth, Some(width)) => self.first.block_width = width as u32,
                (Field::BlockHeight, Some(height)) => self.first.block_height = height as u32,
                _ => {}
            }
        }
        self
    }

    /// Each rule that a message breaks. The base's is reported for the view, and for its batch.
    pub fn faults(&self) -> Vec<Fault> {
        let Axis { extent, stride } = self.matrices.columns;
        if extent > 1 && stride != 1 {
            let why = format!("the stride along a row is {stride}, but a surface needs 1");
            return vec![Fault::new(why)];
        }
        let mut faults: Vec<Fault> = Vec::new();
        for (sample, (index, start)) in self.matrices.samples().into_iter().enumerate() {
            let batch = (sample > 0).then_some(index);
            for violation in self.errors(self.placed(start)) {
                let repeats = |reported: &Fault| {
                    reported.rule == Some(violation.rule)
                        && (violation.field != Field::Base || reported.batch.is_some())
                };
                if !faults.iter().any(repeats) {
                    faults.push(Fault::broken(&violation, batch.clone()));
                }
            }
        }
        faults
    }

    /// This made legal without moving any data, if it can be.
    pub fn cured(mut self) -> Option<(Self, Vec<Cure>)> {
        let (mut cures, faults) = (Vec::new(), self.faults());
        let breaks = |rule| faults.iter().any(|fault| fault.rule == Some(rule));
        let Descriptor { element, block_width, block_height, .. } = self.first;
        if breaks(Rule::BaseAlignment) {
            self.shifted = true;
            cures.push(Cure::Shift);
        }
        let packing = if breaks(Rule::TransposeElement) { element.per_dword() } else { 1 };
        if packing > 1 {
            let block_width = block_width.div_ceil(packing);
            self.first =
                Descriptor { element: ElementSize::D32, block_width, vnni: false, ..self.first };
            cures.push(Cure::TransposeDwords);
        }
        self = self.retiled();
        let block = [self.first.block_height, self.first.block_width * packing];
        if self.chosen && block != [block_height, block_width] {
            cures.push(Cure::Retile { shape: self.matrices.oriented(block) });
        }
        let size = u64::from(self.first.element.bytes());
        let whole = self.matrices.samples().iter().all(|(_, start)| start.is_multiple_of(size));
        (whole && self.faults().is_empty()).then_some((self, cures))
    }

    pub fn count(&self) -> usize {
        let [down, across] = self.tiles();
        self.matrices.batch.count() * (down * across) as usize
    }

    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor> {
        let [down, across] = self.tiles();
        self.list_starts().flat_map(move |start| {
            let first = self.placed(start);
            (0..down * across).map(move |tile| Descriptor {
                x: first.x + (tile % across * u64::from(first.block_width)) as i64,
                y: (tile / across * u64::from(first.block_height)) as i64,
                ..first
            })
        })
    }

    /// The byte offset of each matrix, with the shifted ones first.
    fn list_starts(&self) -> impl Iterator<Item = u64> {
        let base_multiple = if self.shifted { Limits::of(self.arch).base_multiple } else { 1 };
        let is_aligned = move |offset: i64| offset % base_multiple == 0;
        // Misaligned axes vary fastest, so the search for a shifted matrix is short.
        let mut matrices = self.matrices.clone();
        let size = matrices.batch.element.size() as isize;
        matrices.batch.axes.sort_by_key(|axis| !is_aligned((axis.stride * size) as i64));
        let shifted = self.shifted.then(|| matrices.starts()).into_iter().flatten();
        let aligned = matrices.starts().filter(move |&start| is_aligned(start as i64));
        shifted.filter(move |&start| !is_aligned(start as i64)).chain(aligned)
    }

    /// The tiles down and across a matrix.
    fn tiles(&self) -> [u64; 2] {
        let Descriptor { element, width_bytes, height, block_width, block_height, .. } = self.first;
        [(height, block_height), (width_bytes, block_width * element.bytes())]
            .map(|(whole, part)| (whole as u64).div_ceil(part.into()))
    }

    /// The first message for the matrix that starts at byte `start`.
    fn placed(&self, start: u64) -> Descriptor {
        let remainder =
            if self.shifted { start as i64 % Limits::of(self.arch).base_multiple } else { 0 };
        Descriptor {
            base: start - remainder as u64,
            width_bytes: self.first.width_bytes + remainder,
            x: remainder / i64::from(self.first.element.bytes()),
            ..self.first
        }
    }

    fn errors(&self, descriptor: Descriptor) -> impl Iterator<Item = Violation> + use<> {
        let violations = descriptor.violations(self.arch, None).into_iter();
        violations.filter(|violation| violation.severity == Severity::Error)
    }
}
