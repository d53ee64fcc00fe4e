//! From a view to descriptors. Every verdict is one of [`block`](crate::block)'s on a descriptor.

mod cover;
mod matrices;
mod packed;
mod verdict;

use serde::Serialize;

pub use cover::Tile;
pub(super) use matrices::Matrices;
pub use verdict::{Cure, Fault};

use self::cover::Cover;
use super::view::Axis;
use super::{Error, View, invalid};
use crate::Arch;
use crate::block::{Descriptor, ElementSize, Limits};

/// The width of the narrowest surface.
pub(super) const MIN_WIDTH_BYTES: usize = 64;

/// Whether a surface may include the padding after each row of a view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    Accessible,
    Inaccessible,
}

/// What one chip makes of a view.
#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    /// The chip.
    pub arch: Arch,
    /// What forbids the view and the tile as they stand.
    pub faults: Vec<Fault>,
    /// The cheapest changes that together remove every fault.
    pub cures: Vec<Cure>,
    #[serde(skip)]
    cover: Option<Cover>,
}

impl Plan {
    /// Whether messages can cover the view where it lies, perhaps after cures that move no data.
    pub fn in_place(&self) -> bool {
        self.cover.is_some()
    }

    /// Those messages, a matrix and a row of tiles at a time. Bases count from the allocation.
    /// After [`Cure::Shift`], the matrices that it shifts come first.
    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor> {
        self.cover.iter().flat_map(Cover::descriptors)
    }

    /// How many they are.
    pub fn count(&self) -> usize {
        self.cover.as_ref().map_or(0, Cover::count)
    }
}

impl View {
    /// Plans messages for the matrices in the last two axes. The other axes are the batch.
    ///
    /// A matrix whose columns are contiguous, and whose rows are not, takes transposed loads.
    pub fn plan(&self, tile: Tile, arch: Arch) -> Result<Plan, Error> {
        self.plan_with(tile, arch, Padding::Accessible)
    }

    pub(super) fn plan_with(
        &self,
        tile: Tile,
        arch: Arch,
        padding: Padding,
    ) -> Result<Plan, Error> {
        let Ok(element) = ElementSize::try_from(self.element.size() as u32) else {
            return invalid(format!(
                "no 2D block message has elements as large as {}",
                self.element
            ));
        };
        let cover = |matrices| Cover::new(matrices, element, tile, arch);
        let matrices = Matrices::of(self);
        let ideal = cover(Matrices::padded(self.element, &[], [1, 1])).retiled();
        if let Some(fault) = ideal.faults().first() {
            return invalid(format!("no view can take this tile: {fault}"));
        }

        let cure_in_place = |matrices: Matrices| {
            let mut widened = matrices.list_widenings().filter(|_| padding == Padding::Accessible);
            cover(matrices).cured().or_else(|| {
                widened.find_map(|(matrices, widen)| {
                    let (cover, cures) = cover(matrices).cured()?;
                    Some((cover, [vec![widen], cures].concat()))
                })
            })
        };
        let faults = cover(matrices.clone()).faults();
        if let Some((cover, cures)) = cure_in_place(matrices.clone()) {
            return Ok(Plan { arch, faults, cures, cover: Some(cover) });
        }
        let repitched = matrices
            .list_repitchings()
            .filter_map(|(matrices, pad)| Some([vec![pad], cure_in_place(matrices)?.1].concat()));
        let copied = || {
            let (_, cures) = cover(matrices.copied()).cured()?;
            Some([vec![Cure::copy(&matrices)], cures].concat())
        };
        let cures = repitched.min_by_key(Vec::len).or_else(copied).unwrap_or(vec![Cure::Divide]);
        Ok(Plan { arch, faults, cures, cover: None })
    }
}

impl Matrices {
    /// The same matrices with rows rounded up to whole dwords, and then to the minimum width.
    fn list_widenings(&self) -> impl Iterator<Item = (Self, Cure)> + use<> {
        let (matrices, size) = (self.clone(), self.batch.element.size());
        let Axis { extent, stride } = self.columns;
        let width = (extent * size).next_multiple_of(size_of::<u32>());
        let extents = [width, width.max(MIN_WIDTH_BYTES)].map(|width| width / size);
        let is_contiguous = extent == 1 || stride == 1;
        extents.into_iter().filter(move |&columns| is_contiguous && columns > extent).map(
            move |columns| {
                let widened =
                    Self { columns: Axis { extent: columns, stride: 1 }, ..matrices.clone() };
                (widened, Cure::Widen { columns, padding: columns - extent })
            },
        )
    }

    /// The same matrices with a dense batch, at this pitch and each slightly longer one. The first
    /// element keeps its row and column.
    fn list_repitchings(&self) -> impl Iterator<Item = (Self, Cure)> {
        let (Axis { extent: rows, stride }, size) = (self.rows, self.batch.element.size());
        // Padding does not help rows that overlap or have a negative stride.
        let pitch = usize::try_from(stride).ok().filter(|&pitch| pitch >= self.columns.extent);
        let row_count = self.batch.count() * rows;
        let pitch = pitch.filter(|pitch| pitch.saturating_mul(row_count) <= View::MAX_ELEMENTS);
        // A single row has no pitch to change.
        let max_padding =
            2 * Limits::STRICTEST.base_multiple as usize / size * usize::from(rows > 1);
        pitch.into_iter().flat_map(move |old| {
            (old..=old + max_padding).map(move |pitch| {
                let offset = self.batch.offset / old * pitch + self.batch.offset % old;
                let batch = View { offset, ..self.batch.packed(rows * pitch) };
                let matrices =
                    Self { batch, rows: Axis { extent: rows, stride: pitch as isize }, ..*self };
                let strides = matrices.strides();
                let cure = match pitch == old {
                    true => Cure::Restride { strides },
                    false => Cure::Pad { pitch_bytes: pitch * size, pitch, strides },
                };
                (matrices, cure)
            })
        })
    }
}
