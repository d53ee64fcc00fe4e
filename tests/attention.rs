//! `opencl/attention.cl`, as Intel's compiler built it, against attention in host arithmetic.

use fastrand::Rng;
use half::bf16;
use xesim::machine::Tier;
use xesim::runtime::{Argument, Executable, Grid, Options};

const HEAD: usize = 64;
const HEADS: usize = 2;
/// The queries and keys of each sequence.
const LENGTHS: [(usize, usize); 6] = [(64, 64), (1, 1), (77, 77), (5, 131), (40, 19), (3, 0)];

struct Problem {
    queries: Vec<bf16>,
    keys: Vec<bf16>,
    values: Vec<bf16>,
    query_starts: Vec<u32>,
    key_starts: Vec<u32>,
    scale: f32,
    causal: bool,
}

impl Problem {
    fn new(scale: f32, causal: bool) -> Self {
        let (mut query_starts, mut key_starts) = (vec![0], vec![0]);
        let (mut queries, mut keys) = (0, 0);
        for (more_queries, more_keys) in LENGTHS {
            (queries, keys) = (queries + more_queries, keys + more_keys);
            query_starts.push(queries as u32);
            key_starts.push(keys as u32);
        }
        let mut random = Rng::with_seed(0);
        let [queries, keys, values] = [queries, keys, keys].map(|tokens| {
            (0..tokens * HEADS * HEAD).map(|_| bf16::from_f32(4.0 * random.f32() - 2.0)).collect()
        });
        Self { queries, keys, values, query_starts, key_starts, scale, causal }
    }

    fn simulate(&mut self, executable: &Executable, options: &Options) -> Vec<bf16> {
        let mut output = vec![bf16::NAN; self.queries.len()];
        let longest = LENGTHS.iter().map(|(queries, _)| queries).max().unwrap();
        let grid = [longest.next_multiple_of(64), HEADS, LENGTHS.len()].map(|size| size as u32);
        let arguments = [
            Argument::buffer(&mut self.queries[..]),
            Argument::buffer(&mut self.keys[..]),
            Argument::buffer(&mut self.values[..]),
            Argument::buffer(&mut output[..]),
            Argument::buffer(&mut self.query_starts[..]),
            Argument::buffer(&mut self.key_starts[..]),
            Argument::value(self.scale),
            Argument::value(i32::from(self.causal)),
        ];

        let kernel = executable.kernel("attention").unwrap();
        let report = kernel.launch(&Grid::new(grid), &arguments, options).unwrap();
        assert!(options.tier.has_run(&report.statistics));
        assert!(report.findings.is_empty(), "{report}");
        output
    }

    /// Each output, and the same mean of the values' magnitudes, which rounding errors scale with.
    fn expected(&self) -> Vec<(f64, f64)> {
        let row = |tensor: &[bf16], token: usize, head: usize| -> [f64; HEAD] {
            std::array::from_fn(|column| tensor[(token * HEADS + head) * HEAD + column].to_f64())
        };
        let mut output = Vec::new();
        for (sequence, (queries, keys)) in LENGTHS.into_iter().enumerate() {
            let first_query = self.query_starts[sequence] as usize;
            let first_key = self.key_starts[sequence] as usize;
            for (query, head) in (0..queries * HEADS).map(|index| (index / HEADS, index % HEADS)) {
                let asked = row(&self.queries, first_query + query, head);
                let hidden = if self.causal { queries - 1 - query } else { 0 };
                let seen = first_key..first_key + keys.saturating_sub(hidden);
                let weight = |key| {
                    let products = row(&self.keys, key, head).into_iter().zip(asked);
                    (products.map(|(k, q)| k * q).sum::<f64>() * f64::from(self.scale)).exp()
                };
                let total: f64 = seen.clone().map(weight).sum();
                let mut means = [(0.0, 0.0); HEAD];
                for key in seen {
                    let share = weight(key) / total;
                    for (mean, value) in means.iter_mut().zip(row(&self.values, key, head)) {
                        *mean = (mean.0 + share * value, mean.1 + share * value.abs());
                    }
                }
                output.extend(means);
            }
        }
        output
    }
}

fn matches_the_host(zebin: &[u8]) {
    let executable = Executable::load(zebin).unwrap();
    // The larger scale makes most weights tiny or zero.
    for (scale, causal) in [(0.125, false), (0.125, true), (4.0, true)] {
        let mut problem = Problem::new(scale, causal);
        let output = problem.simulate(&executable, &Options::default());
        for (index, (got, (want, size))) in output.iter().zip(problem.expected()).enumerate() {
            // The weights and the output are each rounded to bf16, by up to 2^-8.
            let close = (got.to_f64() - want).abs() <= size / 120.0;
            assert!(close, "element {index} is {got}, not {want} (scale {scale}, causal {causal})");
        }
        let strict = Options { check_all: true, ..Options::default() };
        assert!(problem.simulate(&executable, &strict) == output, "the checks changed the result");
        for (tier, simd) in Tier::list_executors().filter(|_| scale > 1.0) {
            let options = Options { tier, simd, ..Options::default() };
            assert!(problem.simulate(&executable, &options) == output, "{tier} with {simd:?}");
        }
    }
}

#[test]
fn pvc() {
    matches_the_host(include_bytes!("../opencl/bin/attention.pvc.zebin"));
}

#[test]
fn bmg() {
    matches_the_host(include_bytes!("../opencl/bin/attention.bmg.zebin"));
}

#[test]
fn ptl() {
    matches_the_host(include_bytes!("../opencl/bin/attention.ptl.zebin"));
}
