//! The profile's counts, against values derived from the source of `inspected.cl`.

use half::bf16;
use xesim::Arch;
use xesim::inspection::InspectionOptions;
use xesim::machine::Tier;
use xesim::profile::{
    Comparison, Counters, KernelProfile, OccupancyLimit, Profile, ProfileOptions,
};
use xesim::runtime::{Argument, Options, Report};

use crate::assert_refused;
use crate::inspected::{ARCHS, Launch, find_line, list_multiply_arguments};

fn run_profiled(
    launch: Launch,
    options: ProfileOptions,
    arguments: &[Argument],
) -> (Report, Profile) {
    let inspection = InspectionOptions { profile: Some(options), print: None };
    let tier = launch.options.tier;
    let (report, results) = Launch { inspection, ..launch }.run(arguments);
    let profile = results.profile.unwrap();
    assert_eq!(profile.totals.instructions, report.statistics.instructions);
    assert!(tier.has_run(&report.statistics));
    (report, profile)
}

fn profile_kernel(launch: Launch, arguments: &[Argument]) -> KernelProfile {
    let (report, mut profile) = run_profiled(launch, ProfileOptions::default(), arguments);
    assert!(report.findings.is_empty(), "{report}");
    profile.kernels.remove(0)
}

fn get_line_counters(profile: &KernelProfile, comment: &str) -> Counters {
    profile
        .lines
        .iter()
        .find(|line| line.location.line == Some(find_line(comment)))
        .unwrap()
        .counters
}

fn find_advice_line(profile: &KernelProfile, kind: &str) -> Option<u32> {
    profile.advice.iter().find(|advice| advice.kind == kind)?.location.line
}

fn profile_strided(launch: Launch, strides: [i32; 2]) -> KernelProfile {
    let (mut input, mut output) = (vec![0f32; 1 << 16], vec![0f32; 1 << 16]);
    let [in_stride, out_stride] = strides.map(Argument::value);
    profile_kernel(
        launch,
        &[
            Argument::buffer(&mut input[..]),
            Argument::buffer(&mut output[..]),
            in_stride,
            out_stride,
        ],
    )
}

#[test]
fn bytes_and_cache_lines_follow_from_the_strides() {
    for arch in ARCHS {
        let profile = profile_strided(Launch::new(arch, "strided", 256), [16, 2]);
        let (load, store) = (
            get_line_counters(&profile, "strided load"),
            get_line_counters(&profile, "strided store"),
        );
        assert_eq!(
            (load.global_bytes_read, load.cache_lines_read, load.excess_cache_lines),
            (1024, 256, 240)
        );
        assert_eq!(
            (store.global_bytes_written, store.cache_lines_written, store.partial_line_stores),
            (1024, 32, 32)
        );
        assert_eq!(
            (profile.totals.global_bytes_read, profile.totals.global_bytes_written),
            (1024, 1024)
        );
        let buffers = Vec::from_iter(
            profile.buffers.iter().map(|buffer| (&*buffer.name, buffer.distinct_bytes)),
        );
        assert_eq!(buffers, [("argument 0 (in)", 256 * 64), ("argument 1 (out)", 32 * 64)]);
        assert_eq!(find_advice_line(&profile, "uncoalesced"), Some(find_line("strided load")));

        let dense = profile_strided(Launch::new(arch, "strided", 256), [1, 1]);
        assert_eq!(
            (dense.totals.cache_lines_read, dense.totals.partial_line_stores, dense.advice.len()),
            (16, 0, 0)
        );
    }
}

#[test]
fn the_profile_does_not_depend_on_threads_tier_or_checks() {
    let profile_with = |options| {
        profile_strided(Launch { options, ..Launch::new(Arch::Bmg, "strided", 16384) }, [3, 2])
    };
    let expected =
        profile_with(Options { threads: 1, tier: Tier::Interpreter, ..Options::default() });
    assert_eq!(
        profile_with(Options { threads: 5, tier: Tier::Compiled, ..Options::default() }),
        expected
    );
    assert_eq!(
        profile_with(Options { threads: 2, check_all: true, ..Options::default() }),
        expected
    );
}

#[test]
fn only_runs_that_start_off_a_dword_are_misaligned() {
    for (offset, expected) in [(0, 0), (1, 64), (2, 0)] {
        let (mut input, mut output) = ([0u16; 128], [0u16; 64]);
        let arguments =
            [Argument::buffer(&mut input), Argument::buffer(&mut output), Argument::value(offset)];
        let profile = profile_kernel(Launch::new(Arch::Bmg, "unaligned", 64), &arguments);
        assert_eq!(profile.totals.misaligned_accesses, expected, "offset {offset}");
    }
}

fn profile_banked(arch: Arch, stride: i32, options: ProfileOptions) -> (Report, Profile) {
    run_profiled(
        Launch::new(arch, "banked", 64),
        options,
        &[Argument::buffer(&mut [0f32; 64]), Argument::value(stride)],
    )
}

#[test]
fn bank_conflicts_follow_from_the_stride_and_the_model() {
    // Sixteen words with a stride of n lie in 16 / gcd(n, 16) of 16 banks.
    let cases =
        [("16x4", 1, 0), ("16x4", 2, 1), ("16x4", 16, 15), ("16x4", 17, 0), ("32x8", 16, 3)];
    for (arch, (model, stride, conflicts)) in
        ARCHS.into_iter().flat_map(|arch| cases.map(|case| (arch, case)))
    {
        let options =
            ProfileOptions { bank_model: model.parse().unwrap(), ..ProfileOptions::default() };
        let profile = &profile_banked(arch, stride, options).1.kernels[0];
        let (store, load) =
            (get_line_counters(profile, "banked store"), get_line_counters(profile, "banked load"));
        assert_eq!(
            [store.bank_conflicts, load.bank_conflicts],
            [4 * conflicts; 2],
            "{model}, stride {stride}"
        );
        assert_eq!(
            (store.local_bytes_written, load.local_bytes_read, profile.totals.barriers),
            (256, 256, 4)
        );
        assert_eq!(find_advice_line(profile, "bank-conflict").is_some(), conflicts > 0);
    }
}

#[test]
fn local_memory_limits_occupancy() {
    let occupancy =
        profile_banked(Arch::Bmg, 1, ProfileOptions::default()).1.kernels.remove(0).occupancy;
    // A core has 128 KiB, and each group of one thread takes 16.
    assert_eq!(
        (occupancy.threads_per_core, occupancy.limit),
        (8, Some(OccupancyLimit::LocalMemory))
    );
    assert_eq!(occupancy.waves, 4.0 / (8.0 * 20.0));
}

#[test]
fn an_exceeded_budget_is_an_error_at_its_line() {
    let run = |budget: &str| {
        let options =
            ProfileOptions { budgets: vec![budget.parse().unwrap()], ..ProfileOptions::default() };
        let mut data = [0f32; 16];
        let arguments = [Argument::buffer(&mut data), Argument::value(100)];
        run_profiled(Launch::new(Arch::Bmg, "spilling", 16), options, &arguments).0
    };
    // Each of 16 work-items stores 100 floats, and loads one.
    assert!(run("spill_bytes=6464").findings.is_empty());
    let report = run("Spill-Bytes=0");
    assert!(report.has_errors() && !report.has_unreliable_outputs());
    assert_eq!(report.findings[0].message, "spill_bytes is 6464, but its budget is 0");
    assert_eq!(report.findings[0].get_source().unwrap().line, find_line("private store"));
    assert_refused("spills=0".parse::<xesim::profile::Budget>(), "no counter is named `spills`");
}

#[test]
fn divergence_atomics_and_unexecuted_lines_are_counted() {
    for arch in ARCHS {
        let mut counts = [0i32; 32];
        let arguments = [Argument::buffer(&mut counts), Argument::value(4), Argument::value(0)];
        let profile = profile_kernel(Launch::new(arch, "divergent", 32), &arguments);
        let line = get_line_counters(&profile, "divergent atomic");
        assert_eq!((line.atomics, line.get_lane_use()), (2 * 4 * 4, 0.25));
        let unexecuted =
            Vec::from_iter(profile.unexecuted_lines.iter().flat_map(|location| location.line));
        assert_eq!(unexecuted, [find_line("rare line")]);
    }
}

fn profile_multiply(arch: Arch, value: bf16, sizes: [i32; 3]) -> KernelProfile {
    let (mut factors, mut c) = ([[value; 1024]; 2], [0.0; 128]);
    profile_kernel(
        Launch::new(arch, "multiply", 16),
        &list_multiply_arguments(&mut factors, &mut c, sizes),
    )
}

#[test]
fn dpas_padding_and_prefetches_follow_from_the_surfaces() {
    for arch in ARCHS {
        let totals = profile_multiply(arch, bf16::ONE, [5, 13, 0]).totals;
        assert_eq!((totals.dpas_instructions, totals.dpas_operations), (1, 2 * 8 * 16 * 16));
        assert_eq!(totals.dpas_operations - totals.dpas_padding_operations, 2 * 5 * 16 * 13);
        assert_eq!((totals.global_bytes_read, totals.clipped_bytes), ((5 + 13) * 32, (3 + 3) * 32));
        // Rows 12 to 19 of B are prefetched, and rows 0 to 12 loaded.
        assert_eq!((totals.global_bytes_prefetched, totals.unused_prefetch_lines), (8 * 64, 7));
        assert_eq!(
            profile_multiply(arch, bf16::ZERO, [8, 16, 0]).totals.dpas_padding_operations,
            0
        );
    }
}

#[test]
fn the_roofline_has_the_published_peaks() {
    // From `gpu_info.json` of Intel's Triton back end, in TFLOP/s and GB/s.
    for (arch, operation_rate, byte_rate) in [(Arch::Bmg, 116.7, 456.0), (Arch::Pvc, 355.5, 1229.0)]
    {
        let roofline = profile_multiply(arch, bf16::ONE, [8, 16, 0]).roofline.unwrap();
        assert!((4096.0 / roofline.dpas_seconds / 1e12 - operation_rate).abs() < 0.1);
        assert_eq!(roofline.lower_bound_seconds, (8.0 + 16.0 + 8.0) * 64.0 / (byte_rate * 1e9));
    }
}

#[test]
fn profiles_are_merged_saved_and_compared() {
    let [before, after] =
        [16, 17].map(|stride| profile_banked(Arch::Bmg, stride, ProfileOptions::default()).1);
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("profile.json");
    before.write(&path).unwrap();
    let comparison = Comparison::new(&Profile::read(&path).unwrap(), &after);
    let changes = Vec::from_iter(
        comparison.totals.iter().map(|(&name, change)| (name, change.before, change.after)),
    );
    assert_eq!(changes, [("bank_conflicts", 120, 0)]);

    let mut merged = before.clone();
    merged.merge(after);
    assert_eq!(
        (merged.kernels.len(), merged.kernels[0].launches, merged.totals.barriers),
        (1, 2, 8)
    );
    assert_eq!(merged.kernels[0].lines.len(), before.kernels[0].lines.len());
    std::fs::write(&path, r#"{"findings": []}"#).unwrap();
    assert_refused(Profile::read(&path), "it has no profile");
}
