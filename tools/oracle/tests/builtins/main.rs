//! 2D block messages, as Intel's compiler emits them, move the bytes that their documents say.

mod case;
mod khronos;
mod visa;

use std::fs;

use case::{Case, LANES, Op, Place, Shape};
use xesim::runtime::{Argument, Executable, Grid, Kernel, Options, Report};
use xesim::{Arch, toolchain};

/// Each surface has room for any block, and bytes after each row that are not its own.
const WIDTH: usize = 136;
const PITCH: usize = 192;
const HEIGHT: usize = 44;
const SURFACE_BYTES: usize = PITCH * HEIGHT;

#[test]
fn every_builtin_gives_its_lanes_or_memory() {
    let cases = khronos::cases();
    assert_eq!(cases.len(), 117);
    for arch in [Arch::Pvc, Arch::Bmg, Arch::Ptl] {
        check(&cases, arch);
    }
}

#[test]
fn odd_shapes_and_64_bit_elements_give_their_registers_or_memory() {
    for arch in [Arch::Pvc, Arch::Bmg, Arch::Ptl] {
        check(&visa::cases(arch), arch);
    }
}

fn check(cases: &[Case], arch: Arch) {
    let source = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    fs::write(&source, cases.iter().map(Case::kernel).collect::<String>()).unwrap();
    let zebin = toolchain::compile(&source, arch, "").unwrap_or_else(|error| panic!("{error}"));
    let executable = Executable::load(&zebin).unwrap();
    for case in cases {
        let kernel = executable.kernel(case.name.as_str()).unwrap();
        check_bytes(case, kernel, arch);
        if case.shape.op == Op::Prefetch {
            check_reach(case, kernel, arch);
        }
    }
}

/// Sends the message at every corner, and compares all the lanes and all the memory.
fn check_bytes(case: &Case, kernel: Kernel<'_>, arch: Arch) {
    let corners = corners(case.shape);
    let mut random = fastrand::Rng::with_seed(0);
    let mut nonzero = |count| (0..count).map(|_| random.u8(1..)).collect::<Vec<_>>();
    let surfaces = nonzero(corners.len() * SURFACE_BYTES);
    let lanes = nonzero(corners.len() * case.places.len());
    let (mut surfaces_after, mut lanes_after) = (surfaces.clone(), lanes.clone());
    let report = launch(kernel, &mut surfaces_after, &corners, &mut lanes_after);
    assert!(!report.has_errors(), "{} on {arch}: {report:?}", case.name);

    let loads = !matches!(case.shape.op, Op::Write | Op::Prefetch);
    for (group, &corner) in corners.iter().enumerate() {
        let label = format!("{} on {arch} at {corner:?}", case.name);
        let mut surface = surfaces[group * SURFACE_BYTES..][..SURFACE_BYTES].to_vec();
        for (index, &place) in case.places.iter().enumerate() {
            let at = group * case.places.len() + index;
            let address = address(place, corner, case.shape);
            let expected = match (place, address) {
                (Place::Undefined, _) if loads => continue,
                (Place::Untouched, _) => lanes[at],
                (_, Some(address)) if loads => surface[address],
                (_, None) if loads => 0,
                _ => lanes[at],
            };
            assert_eq!(lanes_after[at], expected, "{label}: byte {index}, {place:?}");
            if let (Op::Write, Some(address)) = (case.shape.op, address) {
                surface[address] = lanes[at];
            }
        }
        assert!(surfaces_after[group * SURFACE_BYTES..].starts_with(&surface), "{label}: memory");
    }
}

/// A prefetch moves nothing, but a buffer that ends 8 bytes early shows how far it reaches.
fn check_reach(case: &Case, kernel: Kernel<'_>, arch: Arch) {
    let corner = [4, 2];
    let last = case.places.iter().filter_map(|&place| address(place, corner, case.shape)).max();
    let errs = |bytes| {
        launch(kernel, &mut vec![0; bytes], &[corner], &mut vec![0; case.places.len()]).has_errors()
    };
    let end = last.unwrap() + 1;
    assert!(errs(end - 8) && !errs(end), "{} on {arch}", case.name);
}

/// Inside the surface, flush with, across and beyond each edge, and every pairing of those.
fn corners(Shape { size, width, height, count, .. }: Shape) -> Vec<[i32; 2]> {
    let along = |surface: usize, block: usize, step: usize| {
        let (surface, block, step) = (surface as i32, block as i32, step as i32);
        [
            -block,
            step - block,
            -step,
            0,
            step,
            surface - block,
            surface - block + step,
            surface - step,
            surface,
        ]
    };
    let columns = along(WIDTH / size, width * count, 4usize.div_ceil(size));
    columns.into_iter().flat_map(|x| along(HEIGHT, height, 1).map(|y| [x, y])).collect()
}

/// The offset of a place from the surface's base, if it is inside.
fn address(place: Place, [x, y]: [i32; 2], shape: Shape) -> Option<usize> {
    let Place::Surface(bytes, rows) = place else { return None };
    let byte = bytes.checked_add_signed(x as isize * shape.size as isize)?;
    let row = rows.checked_add_signed(y as isize)?;
    (byte < WIDTH && row < HEIGHT).then_some(row * PITCH + byte)
}

fn launch(
    kernel: Kernel<'_>,
    surfaces: &mut [u8],
    corners: &[[i32; 2]],
    lanes: &mut [u8],
) -> Report {
    let grid = Grid::new([(corners.len() * LANES) as u32]).local([LANES as u32]);
    let mut corners = corners.to_vec();
    let buffers =
        [Argument::buffer(surfaces), Argument::buffer(&mut corners[..]), Argument::buffer(lanes)];
    let sizes = [WIDTH, HEIGHT, PITCH].map(|size| Argument::value(size as i32));
    kernel.launch(&grid, &[buffers, sizes].concat(), &Options::default()).unwrap()
}
