//! Prefetching a tensor.

use super::kernels::{Call, ELEMENTWISE};
use super::stage::{self, Access, Stage};
use super::{Launcher, Run, Tensor};
use crate::Arch;
use crate::runtime::Argument;

/// The bytes of a row that a work-group covers.
const GROUP_BYTES: usize = 1024;

impl Tensor<'_> {
    /// Runs a kernel that sends prefetch messages for every element. If no legal surface holds the
    /// view, they are for a padded copy.
    pub fn prefetch<L: Launcher>(&self, arch: Arch, launcher: &L) -> Result<Run, L::Error> {
        let mut view = self
            .view
            .with_axes(self.view.memory_order().into_iter().map(|axis| self.view.axes[axis]));
        view.axes.retain(|axis| axis.reach() != 0);
        let mut batch = view.clone();
        let (columns, rows) = (batch.pop().extent, batch.pop().extent);
        let stage =
            Stage::new("the view", view, batch.rank(), [rows, columns], Access::Load, arch)?;

        let width = columns * batch.element.size();
        let sizes = [rows as i32, width as i32, stage.matrices.pitch_bytes() as i32];
        let shape = [batch.count(), rows, width];
        let call = Call {
            binaries: &ELEMENTWISE,
            name: "prefetch_view",
            shape,
            group_columns: GROUP_BYTES,
        };
        stage::run(&[(stage, self.clone())], &[Some(0)], |pointers| {
            call.launch(arch, &[pointers, &sizes.map(Argument::value)].concat(), launcher)
        })
    }
}
