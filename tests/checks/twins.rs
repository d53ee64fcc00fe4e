//! Runs the kernels of `kernels/`, each of which is correct until its last argument is set.

use std::collections::BTreeSet;

use xesim::machine::Tier;
use xesim::runtime::{Argument, Executable, Grid, Options, Report};

pub const CHIPS: [&str; 3] = ["bmg", "pvc", "ptl"];
pub const GROUP: usize = 64;
const HOT_GROUPS: usize = 1000;

pub struct Twins {
    pub file: &'static str,
    pub kernel: &'static str,
    pub groups: usize,
    pub options: Options,
}

pub struct Run {
    pub report: Report,
    pub out: Vec<i32>,
}

impl Run {
    pub fn rules(&self) -> BTreeSet<&str> {
        self.report.findings.iter().map(|finding| finding.rule).collect()
    }
}

impl Twins {
    /// Four work-groups, with every check on.
    pub fn new(file: &'static str, kernel: &'static str) -> Self {
        let options = Options { check_all: true, ..Options::default() };
        Self { file, kernel, groups: 4, options }
    }

    /// The fault needs no option to find.
    pub fn by_default(self) -> Self {
        Self { options: Options::default(), ..self }
    }

    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    pub fn load(&self, chip: &str) -> Executable {
        let path = format!("tests/checks/kernels/bin/{}.{chip}.zebin", self.file);
        Executable::load(&std::fs::read(path).unwrap()).unwrap()
    }

    pub fn run(&self, chip: &str, threads: usize, fault: bool) -> Run {
        self.launch(&self.load(chip), threads, fault)
    }

    /// The same, once enough launches of the correct twin have made the kernel hot.
    fn run_hot(&self, chip: &str, fault: bool) -> Run {
        let executable = self.load(chip);
        let warming = Self { options: Options::default(), ..*self };
        for _ in 0..HOT_GROUPS.div_ceil(self.groups) {
            warming.launch(&executable, 1, false);
        }
        self.launch(&executable, 1, fault)
    }

    pub fn launch(&self, executable: &Executable, threads: usize, fault: bool) -> Run {
        let items = self.groups * GROUP;
        let (mut input, mut out): (Vec<i32>, _) = ((0..items as i32).collect(), vec![0; items]);
        let (mut work, mut flags) = (vec![0; 8 * items], vec![0; self.groups]);
        let buffers = [&mut input, &mut out, &mut work, &mut flags];
        let mut arguments = Vec::from(buffers.map(|buffer| Argument::buffer(&mut buffer[..])));
        arguments.push(Argument::value(i32::from(fault)));
        let grid = Grid::new([items as u32]).local([GROUP as u32]);
        let options = Options { threads, ..self.options.clone() };
        let kernel = executable.kernel(self.kernel).unwrap();
        Run { report: kernel.launch(&grid, &arguments, &options).unwrap(), out }
    }

    /// The same in each tier and at each SIMD level; with the optional checks, on the first chip alone.
    fn run_on_executors(
        &self,
        chip: &'static str,
        fault: bool,
    ) -> impl Iterator<Item = (&str, Run)> {
        let is_selected = move |_: &_| !self.options.check_all || chip == CHIPS[0];
        Tier::list_executors().filter(is_selected).map(move |(tier, simd)| {
            let run = Self { options: Options { tier, simd, ..self.options.clone() }, ..*self }
                .run(chip, 1, fault);
            assert!(tier.has_run(&run.report.statistics), "{} in {tier}", self.kernel);
            (if tier == Tier::Compiled { "compiled" } else { "interpreted" }, run)
        })
    }

    fn runs(&self, fault: bool) -> impl Iterator<Item = (String, Run)> {
        CHIPS.into_iter().flat_map(move |chip| {
            [
                ("1 thread", self.run(chip, 1, fault)),
                ("3 threads", self.run(chip, 3, fault)),
                ("hot", self.run_hot(chip, fault)),
            ]
            .into_iter()
            .chain(self.run_on_executors(chip, fault))
            .map(move |(how, run)| (format!("{} on {chip}, {how}", self.kernel), run))
        })
    }

    /// The correct twin has no finding under any check, and writes `out(i)` at each index `i`.
    pub fn give(self, out: impl Fn(i32) -> i32) -> Self {
        let expected: Vec<_> = (0..(self.groups * GROUP) as i32).map(out).collect();
        let strict = Self { options: Options { check_all: true, ..self.options.clone() }, ..self };
        for (case, run) in
            strict.runs(false).chain(self.runs(false).filter(|_| !self.options.check_all))
        {
            assert!(run.report.findings.is_empty(), "{case}:\n{}", run.report);
            assert_eq!(run.out, expected, "{case}");
        }
        self
    }

    /// The faulty twin breaks `rule` and no other.
    pub fn break_rule(self, rule: &str) -> Self {
        for (case, run) in self.runs(true) {
            assert_eq!(run.rules(), [rule].into(), "{case}:\n{}", run.report);
        }
        // The first group is always checked in full, so only a count shows that the others are too.
        let get_counts =
            |(_, run): (_, Run)| Vec::from_iter(run.report.findings.iter().map(|it| it.count));
        let counts = Vec::from_iter(self.run_on_executors(CHIPS[0], true).map(get_counts));
        assert!(counts.iter().all(|each| *each == counts[0]), "{}: {counts:?}", self.kernel);
        self
    }

    /// The faulty twin breaks `rule`, in the words of its snapshot.
    pub fn report(self, rule: &str) {
        let twins = self.break_rule(rule);
        let text = format_without_launch(twins.run(CHIPS[0], 1, true).report);
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(format!("{}.{}", twins.file, twins.kernel), text);
        });
    }
}

/// A report's text without its launch, which names the calling thread and source line.
pub fn format_without_launch(mut report: Report) -> String {
    report.findings.iter_mut().for_each(|finding| finding.launch = None);
    report.to_string()
}
