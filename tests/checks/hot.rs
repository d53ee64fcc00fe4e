//! A kernel that has run long enough to become host code is checked as exactly as before.

use xesim::host::{Level, Simd};
use xesim::machine::Statistics;
use xesim::runtime::{Argument, Executable, Grid, Options};

const SIMPLE: [&[u8]; 2] = [
    include_bytes!("../../benches/kernels/bin/simple.bmg.zebin"),
    include_bytes!("../../benches/kernels/bin/simple.pvc.zebin"),
];
const COUNT: usize = 1 << 18;

#[test]
fn the_last_element_of_a_long_launch_is_still_checked() {
    let options = Options { threads: 1, ..Options::default() };
    for zebin in SIMPLE {
        let executable = Executable::load(zebin).unwrap();
        for short in [None, Some(0), Some(1), Some(2)] {
            let mut arrays = [0, 1, 2].map(|nth| {
                let count = if short == Some(nth) { COUNT - 2 } else { COUNT };
                Vec::from_iter((0..count).map(|i| (i % 1000 + nth) as f32))
            });
            let arguments = arrays.each_mut().map(|array| Argument::buffer(&mut array[..]));
            let grid = Grid::new([COUNT as u32]).local([256]);
            let report =
                executable.kernel("axpy").unwrap().launch(&grid, &arguments, &options).unwrap();
            let Statistics { instructions, compiled_instructions, .. } = report.statistics;
            let has_back_end = Simd::best().level() > Level::Portable;
            assert_eq!(10 * compiled_instructions > 9 * instructions, has_back_end);
            let found: Vec<_> = report.findings.iter().map(|f| (f.rule, f.count)).collect();
            assert_eq!(found, Vec::from_iter(short.map(|_| ("out-of-bounds", 1))));
            let [x, y, out] = arrays;
            assert!((0..COUNT - 2).all(|i| out[i] == 2.0 * x[i] + y[i]));
        }
    }
}
