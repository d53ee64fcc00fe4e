//! The work-items of a launch, and their division into work-groups.

use super::Error;
use crate::zebin::Kernel;

const MAX_GROUP_ITEMS: u32 = 1024;
const MAX_GRID_ITEMS: u128 = 1 << 40;
/// The size that a work-group aims for when the caller leaves it open.
const USUAL_GROUP_ITEMS: u32 = 256;

/// The work-items to run, along one to three axes, as in OpenCL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    global: Vec<u32>,
    local: Vec<u32>,
    offset: Vec<u32>,
}

impl Grid {
    /// So many work-items along each axis, in groups of the kernel's required size, if it has
    /// one, or else of a size that divides the grid.
    pub fn new(global: impl Into<Vec<u32>>) -> Self {
        Self { global: global.into(), local: Vec::new(), offset: Vec::new() }
    }

    /// Sets the size of a work-group. Where it does not divide the grid, the last group is smaller.
    pub fn local(self, local: impl Into<Vec<u32>>) -> Self {
        Self { local: local.into(), ..self }
    }

    /// Sets the global id of the first work-item.
    pub fn offset(self, offset: impl Into<Vec<u32>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    pub(super) fn resolve(&self, kernel: &Kernel) -> Result<Shape, Error> {
        let refuse = |why: String| Err(Error::Grid(why));
        let dimensions = self.global.len();
        if !(1..=3).contains(&dimensions) {
            return refuse(format!("the global size has {dimensions} axes; give 1, 2 or 3"));
        }
        for (name, given) in [("local size", &self.local), ("offset", &self.offset)] {
            if !given.is_empty() && given.len() != dimensions {
                let (global, given) = (spell(&self.global), spell(given));
                return refuse(format!(
                    "the global size {global} and the {name} {given} differ in their number of axes"
                ));
            }
        }
        let axes = |given: &[u32], rest| [0, 1, 2].map(|axis| *given.get(axis).unwrap_or(&rest));
        let (global, offset) = (axes(&self.global, 1), axes(&self.offset, 0));
        if product(global) > MAX_GRID_ITEMS {
            return refuse(format!(
                "a grid of {} is past the limit of 2^40 work-items",
                spell(&self.global)
            ));
        }

        let most = max_group_items(kernel);
        let local = match (&self.local[..], kernel.required_group_size) {
            ([], Some(required)) => required,
            ([], None) => choose(global, kernel.simd, most.min(USUAL_GROUP_ITEMS)),
            (given, _) => axes(given, 1),
        };
        let (name, simd, registers) = (&kernel.name, kernel.simd, kernel.registers);
        match (kernel.required_group_size, product(local)) {
            (Some(required), _) if required != local => refuse(format!(
                "kernel `{name}` requires a local size of {}, not {}",
                spell(&required),
                spell(&self.local)
            )),
            (_, 0) => refuse("the local size has an axis of 0".into()),
            (_, items) if items > most.into() => refuse(format!(
                "a work-group of {items} work-items is too large: kernel `{name}` \
                 (SIMD {simd}, {registers} registers) allows {most}"
            )),
            _ => Ok(Shape { dimensions: dimensions as u32, global, local, offset }),
        }
    }
}

fn product(size: [u32; 3]) -> u128 {
    size.into_iter().map(u128::from).product()
}

fn spell(size: &[u32]) -> String {
    size.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

/// A group must fit one Xe core: 8 engines, each with 1024 registers for at most 8 threads.
fn max_group_items(kernel: &Kernel) -> u32 {
    (8 * (1024 / kernel.registers).min(8) * kernel.simd).min(MAX_GROUP_ITEMS)
}

/// The largest size that divides the grid, axis by axis, with whole sub-groups if it can.
fn choose(global: [u32; 3], simd: u32, most: u32) -> [u32; 3] {
    let mut items = 1;
    global.map(|extent| {
        let divisors = (1..=most / items).filter(|&size| extent.is_multiple_of(size));
        let size = divisors.max_by_key(|size| ((items * size).is_multiple_of(simd), *size));
        items *= size.unwrap_or(1);
        size.unwrap_or(1)
    })
}

/// A grid that suits its kernel.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub dimensions: u32,
    pub global: [u32; 3],
    pub local: [u32; 3],
    pub offset: [u32; 3],
}

/// A box of work-groups that have one size.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub first_group: [u32; 3],
    pub groups: [u32; 3],
    pub local: [u32; 3],
}

impl Shape {
    pub fn groups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub fn group_count(&self) -> u64 {
        product(self.groups()) as u64
    }

    /// The whole groups, then the smaller ones at each far face, edge and corner.
    pub fn parts(self) -> impl Iterator<Item = Part> {
        let parts = (0..8).map(move |remainders| {
            let axes = [0, 1, 2].map(|axis| {
                let (global, local) = (self.global[axis], self.local[axis]);
                match remainders >> axis & 1 {
                    0 => [0, global / local, local],
                    _ => [global / local, 1, global % local],
                }
            });
            let [first_group, groups, local] = [0, 1, 2].map(|field| axes.map(|axis| axis[field]));
            Part { first_group, groups, local }
        });
        parts.filter(|part| !part.groups.contains(&0) && !part.local.contains(&0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_size_divides_the_grid_in_whole_sub_groups() {
        assert_eq!(choose([4096, 1, 1], 16, 256), [256, 1, 1]);
        assert_eq!(choose([400, 6, 1], 16, 256), [80, 3, 1]);
        assert_eq!(choose([257, 7, 2], 32, 256), [1, 7, 2]);
    }
}
