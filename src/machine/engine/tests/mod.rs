//! Holds generated code to the interpreter: the same memory, findings, counts and events.

mod events;
mod generate;

use std::io::Write;

use fastrand::Rng;
use zerocopy::IntoBytes;

use self::events::EventHashes;
use self::generate::{DATA_ADDRESS, Generator, LOCAL_BYTES, THREAD_BYTES};
use super::launch::run;
use crate::host::{Level, Simd};
use crate::isa::{Instruction, Operation};
use crate::machine::dispatch::{Bases, Dispatch};
use crate::machine::ir::{Action, Slot};
use crate::machine::lower::{Code, lower_function};
use crate::machine::memory::{Allocation, Memory};
use crate::machine::observer::Observer;
use crate::machine::options::Options;
use crate::machine::outcome::Statistics;
use crate::machine::tier::Tier;
use crate::machine::translation::Program;
use crate::{Arch, Checks};

const CODE_ADDRESS: u64 = 1 << 32;
/// Enough for the automatic tier to compile several versions of a segment.
const GROUP_COUNT: u32 = 260;

/// The program of `seed`, with a `nop` for each instruction that the simulator does not model.
fn create_code(seed: u64) -> Code {
    let addresses = (CODE_ADDRESS..).step_by(16);
    let mut code =
        Code::from_iter(addresses.zip(Generator::create_program(seed).into_iter().map(Ok)));
    let function = lower_function(&code, CODE_ADDRESS, Arch::Bmg, Simd::best(), |_| Slot(0));
    for ((_, decoded), lowered) in code.iter_mut().zip(&function.instructions) {
        if let (Ok(instruction), Action::Unsupported(_)) = (decoded, &lowered.action) {
            instruction.operation = Operation::Nop;
        }
    }
    code
}

/// Random dwords, and those at which arithmetic has special cases.
fn create_data(seed: u64) -> Vec<u8> {
    let mut random = Rng::with_seed(seed);
    let create_dword = |_| {
        let bits = random.u32(..);
        let special = [
            0,
            1,
            1 << 31,
            u32::MAX,
            0x7f80_0000,
            0x4f00_0000,
            0x4f80_0000,
            0x7ff0_0000,
            0x3c00_7c00,
            bits & 0x83ff_83ff,
        ];
        let usual = [bits, bits, bits & 0x3f, 0xcf00_0000 ^ bits >> 7, 0x4000_0000 ^ bits >> 4];
        if random.u8(..3) == 0 {
            special[random.usize(..special.len())]
        } else {
            usual[random.usize(..usual.len())]
        }
    };
    Vec::from_iter((0..GROUP_COUNT as usize * THREAD_BYTES / 4).map(create_dword))
        .as_bytes()
        .to_vec()
}

struct Run {
    data: Vec<u8>,
    findings: String,
    event_hashes: [u64; 2],
    statistics: Statistics,
}

fn run_program(
    code: &Code,
    mut data: Vec<u8>,
    group_count: u32,
    lanes: u32,
    options: &Options,
) -> Run {
    let dispatch = Dispatch {
        arch: Arch::Bmg,
        bases: Bases { instruction: CODE_ADDRESS, ..Bases::default() },
        entry: 0,
        indirect_data: 0,
        inline_data: None,
        local_ids: None,
        groups: [group_count, 1, 1],
        first_group: [0; 3],
        threads_per_group: 1,
        lanes: 32,
        last_thread_mask: lanes,
        registers: 128,
        local_bytes: LOCAL_BYTES,
        barrier_count: 0,
        scratch_bytes: 0,
        scratch_surface: 64,
        binding_table: 0,
        checks_pointers: false,
        checks_image_fetches: false,
        views: Vec::new(),
        local_arguments: Vec::new(),
        data_segments: Vec::new(),
        has_work_item_lanes: false,
        replay: None,
    };
    let allocate = |address, bytes| Allocation {
        name: "data".into(),
        address,
        bytes,
        initialised: true,
        written: None,
    };
    let entry = &mut [0][..];
    let memory = Memory::new(vec![
        allocate(CODE_ADDRESS, entry.into()),
        allocate(DATA_ADDRESS, data.as_mut_slice().into()),
    ]);
    let program = Program::from_code(code, Arch::Bmg, options.simd);
    let hashes = EventHashes::default();
    let observers =
        Vec::from_iter((options.checks != Checks::NONE).then_some(&hashes as &dyn Observer));
    let outcome = run(&program, &dispatch, &memory, options, &observers)
        .expect("every instruction is modelled");
    Run {
        event_hashes: hashes.finish(),
        findings: format!("{:?}", outcome.findings),
        statistics: outcome.statistics,
        data,
    }
}

#[test]
fn generated_code_equals_the_interpreter() {
    compare_tiers(Checks::NONE, 2000);
}

/// Local memory and two flag registers start undefined.
#[test]
fn instrumented_code_equals_the_interpreter() {
    compare_tiers(Checks::UNINITIALISED, 400);
}

/// `XESIM_TEST_PROGRAMS` replaces `program_count`.
fn compare_tiers(checks: Checks, program_count: u64) {
    let program_count = std::env::var("XESIM_TEST_PROGRAMS")
        .map_or(program_count, |text| text.parse().expect("it is a number"));
    let levels = Vec::from_iter(Simd::available().filter(|simd| simd.level() > Level::Portable));
    for level in
        [Level::Avx2, Level::Avx512].into_iter().filter(|&level| Simd::new(level).is_none())
    {
        // Written directly, since the test harness would capture `eprintln!`.
        writeln!(std::io::stderr(), "this host lacks {level}, so that back end is not tested")
            .unwrap();
    }
    let datasets = Vec::from_iter((0..4).map(create_data));
    let (mut failures, mut statistics) = (Vec::new(), Statistics::default());
    for seed in 0..program_count {
        let (code, lanes) =
            (create_code(seed), [u32::MAX, u32::MAX, 0x001f_ffff][seed as usize % 3]);
        let (tier, group_count) =
            if seed % 4 == 0 { (Tier::Auto, GROUP_COUNT) } else { (Tier::Compiled, 8) };
        let data = &datasets[seed as usize / 4 % 4][..group_count as usize * THREAD_BYTES];
        let launch = |tier, simd| {
            run_program(
                &code,
                data.to_vec(),
                group_count,
                lanes,
                &Options { tier, simd, checks, threads: 1, ..Options::default() },
            )
        };
        let expected = launch(Tier::Interpreter, Simd::best());
        assert_eq!(expected.statistics.compiled_instructions, 0);
        for &simd in &levels {
            let actual = launch(tier, simd);
            statistics += actual.statistics;
            if (&actual.data, &actual.findings, actual.statistics, actual.event_hashes)
                != (&expected.data, &expected.findings, expected.statistics, expected.event_hashes)
            {
                let byte = actual.data.iter().zip(&expected.data).position(|(a, b)| a != b);
                failures.push((
                    code.len(),
                    seed,
                    simd.level(),
                    byte.map(|byte| (byte / THREAD_BYTES, byte % THREAD_BYTES / 64, byte % 64)),
                ));
            }
        }
    }
    // The rest is profiling, faults, undefined data and declined operations.
    let min_percentage = if checks == Checks::NONE { 66 } else { 50 };
    assert!(
        100 * statistics.compiled_instructions >= min_percentage * statistics.instructions,
        "{statistics:?}"
    );
    failures.sort();
    let describe = |&(_, seed, level, position): &(_, _, _, _)| {
        let list = |(address, instruction): &(u64, Result<Instruction, _>)| {
            Some(format!("{}\n", instruction.as_ref().ok()?.listing((address - CODE_ADDRESS) as _)))
        };
        let listing = String::from_iter(create_code(seed).iter().filter_map(list));
        format!("seed {seed} at {level}, at group, register and byte {position:?}:\n{listing}")
    };
    assert!(
        failures.is_empty(),
        "{} programs differ; the shortest are:\n{}",
        failures.len(),
        String::from_iter(failures.iter().take(5).map(describe))
    );
}

#[test]
fn the_ir_prints_as_text() {
    let code = create_code(4);
    let program = Program::from_code(&code, Arch::Bmg, Simd::best());
    insta::assert_snapshot!(program.print_ir());
}
