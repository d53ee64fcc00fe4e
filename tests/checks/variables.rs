//! The bounds of program-scope variables and of local arguments.

use xesim::machine::Tier;
use xesim::runtime::{Argument, Grid, Options};

use crate::twins::{CHIPS, GROUP, Twins};

const OUTSIDE: &str = "out-of-bounds";

fn create_twins(kernel: &'static str) -> Twins {
    Twins::new("variables", kernel).by_default()
}

#[test]
fn an_index_is_held_to_its_program_scope_variable() {
    create_twins("into_the_next_table").give(|i| (i % 8).pow(2)).report(OUTSIDE);
    create_twins("past_the_last_table").give(|i| (i % 6).pow(3)).report(OUTSIDE);
    create_twins("global_variable").give(|_| 0).break_rule(OUTSIDE);
    create_twins("folded_offset").give(|i| (i % 6).pow(3));
    create_twins("selected_table").give(|i| (i % 6).pow(if i % 2 == 1 { 2 } else { 3 }));
}

#[test]
fn each_local_argument_has_its_exact_size() {
    let cases = [
        (0, 0, None),
        (0, 1, Some("offset 512 of the local variables and local argument 1 (a), which has 512")),
        (1, 1, Some("offset 256 of local argument 2 (b), which has 256 bytes")),
        (1, -1, Some("offset -4 of local argument 2 (b)")),
        (2, 1, Some("offset 256 of local argument 3 (c), which has 256 bytes")),
        (2, -1, Some("offset -4 of local argument 3 (c)")),
    ];
    let tiers =
        Tier::list_executors().map(|(tier, simd)| Options { tier, simd, ..Options::default() });
    let all_options =
        Vec::from_iter(tiers.chain([Options { check_all: true, ..Options::default() }]));
    for chip in CHIPS {
        let executable = create_twins("local_arguments").load(chip);
        let kernel = executable.kernel("local_arguments").unwrap();
        for (options, (faulty, fault, expected)) in
            all_options.iter().flat_map(|options| cases.map(|case| (options, case)))
        {
            let mut out = vec![0; 200 * GROUP];
            let grid = Grid::new([out.len() as u32]).local([GROUP as u32]);
            let mut arguments = vec![Argument::buffer(&mut out[..])];
            arguments.extend(vec![Argument::Local(4 * GROUP as u32); 3]);
            arguments.extend([faulty, fault].map(|value: i32| Argument::value(value)));
            let report = kernel.launch(&grid, &arguments, options).unwrap();
            assert!(options.check_all || options.tier.has_run(&report.statistics));
            let Some(expected) = expected else {
                assert!(report.findings.is_empty(), "{chip}: {report}");
                let get_sum = |i| 28 + 8 * (110 + if i % 2 == 1 { 100 } else { 1000 });
                assert_eq!(out, Vec::from_iter((0..out.len()).map(get_sum)));
                continue;
            };
            let overruns = report.findings.iter().filter(|finding| finding.rule == OUTSIDE);
            assert_eq!(Vec::from_iter(overruns.map(|finding| finding.count)), [1], "{report}");
            assert!(report.to_string().contains(expected), "{chip}: {report}");
        }
    }
}
