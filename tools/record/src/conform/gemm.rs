//! The suite's GEMM tiles: all that Intel's compiler makes our kernels send and multiply.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use xesim::Arch;
use xesim::runtime::{Argument, Grid, Kernel, Options, Report, Watch};
use xesim::tensor::{Comparison, Gemm, Launcher, NarrowGemm, NarrowType, Type};
use xesim::trace::{Filter, Header, Reader, Recording, Source, Writer};

use super::series::Series;

struct Tracing(RefCell<Recording>);

impl Launcher for Tracing {
    type Error = anyhow::Error;

    fn launch(&self, kernel: &Kernel, grid: &Grid, arguments: &[Argument]) -> Result<Report> {
        let watch = Watch { recording: Some(&mut self.0.borrow_mut()), ..Watch::default() };
        Ok(kernel.launch_watched(grid, arguments, &Options::default(), watch)?)
    }
}

/// One sub-group's tile, over two steps of k, ragged on every side.
fn tile(element: Type, transpose_b: bool, chip: Arch) -> Result<Series> {
    let gemm = Gemm { transpose_b, pad: true, ..Gemm::new(27, 52, 112 / element.size(), element) };
    let name =
        format!("a GEMM tile of {element}{}", if transpose_b { ", B transposed" } else { "" });
    record_series(&name, |tracing| gemm.verify(chip, 0, tracing))
}

/// The same, for a type that only Xe3p has.
fn record_narrow_tile(element: NarrowType, chip: Arch) -> Result<Series> {
    let gemm = NarrowGemm { m: 27, n: 52, k: 112, element, transpose_b: false, pad: true };
    record_series(&format!("a GEMM tile of {element}"), |tracing| gemm.verify(chip, 0, tracing))
}

fn record_series(
    name: &str,
    verify: impl FnOnce(&Tracing) -> Result<(Report, Comparison)>,
) -> Result<Series> {
    let file = tempfile::NamedTempFile::new()?;
    let writer = Writer::create(file.path(), &Header::new(Source::Simulator))?;
    let tracing =
        Tracing(Recording::new(writer, Filter { dpas: true, ..Filter::default() }).into());
    let (report, product) = verify(&tracing)?;
    ensure!(!report.has_errors() && product.wrong == 0, "the simulator gets {name} wrong");
    tracing.0.into_inner().finish()?;

    let bodies = Reader::open(file.path())?.map(|record| Ok(record?.body));
    Ok(Series::check(name, bodies.collect::<Result<_>>()?))
}

pub fn checks(chip: Arch) -> Result<Vec<Series>> {
    let kernels = Type::DPAS.into_iter().flat_map(|element| [(element, false), (element, true)]);
    let narrow_types = NarrowType::ALL.into_iter().filter(|_| chip.is_xe3p());
    let narrow_tiles = narrow_types.map(|element| record_narrow_tile(element, chip));
    kernels
        .map(|(element, transpose_b)| tile(element, transpose_b, chip))
        .chain(narrow_tiles)
        .collect()
}
