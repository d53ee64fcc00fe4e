//! Plans for 4-bit elements, which messages move in pairs, as bytes.

use super::{Cure, Fault, Matrices, Plan, Tile};
use crate::Arch;
use crate::data::Element;
use crate::tensor::view::Axis;
use crate::tensor::{Error, View, invalid};

impl View {
    /// Like [`plan`](Self::plan), as if each element had 4 bits, whatever the view's type. The tile
    /// and the cures count such elements, and the descriptors count bytes.
    pub fn plan_4bit(&self, tile: Tile, arch: Arch) -> Result<Plan, Error> {
        let view = Self { element: Element::U8, ..self.clone() };
        let matrices = Matrices::of(&view);
        let mut plan = match pack_pairs(&matrices) {
            Ok(packed) => plan_packed(&packed, &matrices, tile, arch)?,
            Err(fault) => {
                let cures = vec![Cure::Copy { pitch_bytes: 0 }];
                Plan { arch, faults: vec![fault], cures, cover: None }
            }
        };
        // A copy is row-major, so its pairs may lie along the other axis.
        if let Some(Cure::Copy { .. }) = plan.cures.first() {
            let [rows, columns] = matrices.oriented([matrices.rows, matrices.columns]);
            let copy =
                Matrices::padded(Element::U8, &[], [rows.extent, columns.extent.div_ceil(2)]);
            let packed = copy.batch.with_axes([copy.rows, copy.columns]);
            let layout = Matrices { columns: Axis { extent: 2, stride: 1 }, ..copy.clone() };
            plan.cures = plan_packed(&packed, &layout, tile, arch)?.cures;
            plan.cures.insert(0, Cure::copy(&copy));
        }
        Ok(plan)
    }
}

/// The view whose bytes are the pairs of elements along each row of `matrices`.
fn pack_pairs(matrices: &Matrices) -> Result<View, Fault> {
    let Matrices { batch, rows, columns, .. } = matrices;
    if columns.extent > 1 && columns.stride != 1 {
        let stride = columns.stride;
        return Err(Fault::new(format!(
            "the stride along a row is {stride}, but a surface needs 1"
        )));
    }
    let mut outer_axes = batch.axes.iter().chain([rows]);
    if batch.offset % 2 == 1 || outer_axes.any(|axis| axis.extent > 1 && axis.stride % 2 != 0) {
        return Err(Fault::new("a row starts in the middle of a byte"));
    }
    let halve = |axis: &Axis| Axis { stride: axis.stride / 2, ..*axis };
    let pairs = Axis { extent: columns.extent.div_ceil(2), stride: 1 };
    let axes = batch.axes.iter().map(halve).chain(matrices.oriented([halve(rows), pairs]));
    Ok(View { offset: batch.offset / 2, ..batch.with_axes(axes) })
}

/// Plans `packed`, which holds the pairs of `matrices`, and converts the cures to 4-bit elements.
fn plan_packed(
    packed: &View,
    matrices: &Matrices,
    mut tile: Tile,
    arch: Arch,
) -> Result<Plan, Error> {
    let (pair_axis, extent) = (usize::from(!matrices.transposed), matrices.columns.extent);
    if let Some(shape) = &mut tile.shape {
        if shape[pair_axis] % 2 == 1 {
            let count = shape[pair_axis];
            return invalid(format!("a tile's row of {count} 4-bit elements is not whole bytes"));
        }
        shape[pair_axis] /= 2;
    }
    let double_strides = |strides: &mut Vec<isize>| {
        let contiguous_axis = strides.len() - 2 + pair_axis;
        strides.iter_mut().for_each(|stride| *stride *= 2);
        strides[contiguous_axis] = 1;
    };
    let mut plan = packed.plan(tile, arch)?;
    let mut includes_padding = false;
    for cure in &mut plan.cures {
        includes_padding |= matches!(cure, Cure::Widen { .. } | Cure::Copy { .. });
        match cure {
            Cure::Retile { shape } => shape[pair_axis] *= 2,
            Cure::Widen { columns, padding } => {
                (*columns, *padding) = (2 * *columns, 2 * *columns - extent)
            }
            Cure::Restride { strides } => double_strides(strides),
            Cure::Pad { pitch, strides, .. } => {
                *pitch *= 2;
                double_strides(strides);
            }
            Cure::Shift | Cure::TransposeDwords | Cure::Copy { .. } | Cure::Divide => {}
        }
    }
    if extent % 2 == 1 && !includes_padding {
        plan.faults
            .push(Fault::new(format!("a row of {extent} elements ends in the middle of a byte")));
        plan.cures.push(Cure::Widen { columns: extent + 1, padding: 1 });
    }
    Ok(plan)
}
