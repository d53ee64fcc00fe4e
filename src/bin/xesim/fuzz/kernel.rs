//! `xesim fuzz FILE`.

use std::cell::RefCell;
use std::path::PathBuf;

use serde_json::{Value, json};
use xesim::data::Spec;
use xesim::fuzz::kernel::{self, Callbacks, Campaign, Error, Find, Reference, Summary};
use xesim::report::Session;
use xesim::runtime;
use xesim::zebin::{Module, SourceLine, demangle};

use super::args::{Args, Launch};
use super::reference::ReferenceProcess;
use crate::binary::Binary;
use crate::console;
use crate::launch::list_source_files;
use crate::progress::create_progress_bar;
use crate::runs::{ChipRun, run_on_chips};
use crate::verdict::CommandResult;

pub fn main(mut binary: Binary, args: &Args) -> CommandResult {
    if args.launch.variables.is_empty() {
        return Err("nothing varies: declare a variable, as in --let N=1..64".into());
    }
    let build_options = binary.options.clone().filter(|options| options.contains('{'));
    if let Some(template) = &build_options {
        binary.options = Some(kernel::substitute_smallest(template, &args.launch.variables)?);
    }
    // An argument whose path has an expression names no one file.
    let specs = Vec::from_iter(args.launch.arguments.iter().flat_map(|text| text.parse::<Spec>()));
    let mut inputs = list_source_files(&binary);
    inputs.extend(specs.iter().flat_map(Spec::input_paths).map(PathBuf::from));
    inputs.extend(args.reference.iter().map(|function| function.path.clone()));
    args.simulation.check_paths(&inputs, &[])?;

    let modules = args.archs.load_modules(&mut binary)?;
    let has_several_chips = modules.len() > 1;
    let render = |session: &Session| match session.format_finding_list() {
        list if has_several_chips && !list.is_empty() => format!("findings by chip:\n{list}"),
        _ => String::new(),
    };
    let run_chip =
        |module| run_campaign(&binary, &module, args, build_options.clone(), has_several_chips);
    run_on_chips(&args.simulation, modules, run_chip, render)
}

/// Fuzzes one chip's code, and prints what it finds unless JSON is requested.
fn run_campaign(
    binary: &Binary,
    module: &Module,
    args: &Args,
    build_options: Option<String>,
    names_chip: bool,
) -> Result<ChipRun<Value>, Box<dyn std::error::Error>> {
    let Launch { kernel, variables, global, local, offset, arguments } = &args.launch;
    let (arch, sources) = (module.arch, binary.sources());
    let name = &module.kernel(kernel.as_deref()).map_err(|error| binary.blame(error))?.name;
    let campaign = Campaign {
        module,
        sources: &sources,
        kernel: Some(name),
        variables: variables.clone(),
        launch: kernel::Launch {
            global: global.clone().unwrap_or_default(),
            local: local.clone(),
            offset: offset.clone(),
            arguments: arguments.clone(),
            build_options,
        },
        options: args.simulation.options(),
        seed: args.seed,
        cases: args.cases.unwrap_or(Campaign::DEFAULT_CASES),
        time_limit: args
            .time_limit
            .or(args.cases.is_none().then_some(Campaign::DEFAULT_TIME_LIMIT)),
        fail_fast: args.simulation.gate.fail_fast,
    };
    let summary = run_with_callbacks(&campaign, args).map_err(|error| match error {
        Error::Runtime(runtime::Error::Unsupported(stop)) => {
            console::Rendered(stop.render(&sources, console::style())).into()
        }
        Error::Runtime(error) => binary.blame(error),
        error => error.into(),
    })?;

    let Summary { cases, launches, finds, report, slow_case, .. } = &summary;

    let format_command = |launch: &kernel::Launch, denied_rule: Option<&str>| {
        let kernel = kernel.iter().map(|name| ["--kernel", name]);
        let deny = denied_rule.map(|rule| ["--deny", rule]);
        let chip = names_chip.then_some(["--arch", arch.into()]);
        args.typed.run_command(chip.into_iter().chain(kernel).chain(deny).chain(launch.options()))
    };
    let command = |Find { launch, finding, .. }: &Find| {
        format_command(launch, finding.is_tolerated.then_some(finding.rule))
    };
    if !args.simulation.json {
        for find in finds {
            console::err(&find.finding.render(&sources, console::style()));
            console::err(&format!("the smallest launch found has {}:\n", find.values));
            console::out(&(command(find) + "\n"))?;
            console::err("\n");
        }
        let found = match finds.len() {
            0 if report.suppressed.is_empty() => "no findings".into(),
            0 => "only suppressed findings".into(),
            1 => "1 kind of finding".into(),
            count => format!("{count} kinds of finding"),
        };
        let name = demangle(name);
        console::err(&format!("kernel `{name}` on {arch} has {found} in {launches} launches\n"));
        console::err(&format_unreached_lines(&summary));
        if let Some(slow) = slow_case {
            let (values, seconds, command) =
                (&slow.values, slow.seconds, format_command(&slow.launch, None));
            console::err(&format!(
                "warning: the time limit cancelled the launch with {values} after {seconds:.1} s:\n  {command}\n"
            ));
        }
        if *cases < campaign.cases && !(campaign.fail_fast && report.has_errors()) {
            console::err(&format!(
                "note: time ran out after {cases} cases; --time-limit allows more\n"
            ));
        }
        if summary.is_shrinking_incomplete {
            console::err("note: time ran out while shrinking, so smaller launches may fail too\n");
        }
    }
    let slow_case = slow_case.as_ref().map(|slow| {
        json!({"values": slow.values, "command": format_command(&slow.launch, None), "seconds": slow.seconds})
    });
    let unreached_lines = summary.unreached_lines.iter();
    let unreached_lines =
        unreached_lines.map(|source| json!({"file": source.file, "line": source.line}));
    let find = |f: &Find| json!({"values": f.values, "command": command(f), "finding": f.finding});
    let json = json!({
        "kernel": name,
        "arch": arch,
        "seed": args.seed,
        "cases": cases,
        "launches": launches,
        "finds": Vec::from_iter(finds.iter().map(find)),
        "suppressed": report.suppressed,
        "slow_case": slow_case,
        "is_shrinking_incomplete": summary.is_shrinking_incomplete,
        "line_count": summary.line_count,
        "unreached_lines": Vec::from_iter(unreached_lines),
    });
    let Summary { report, launches: launch_count, .. } = summary;
    Ok(ChipRun { report, launch_count, json, epilogue: String::new(), is_wrong: false })
}

/// Runs `campaign` with a progress bar, the compiler, and the reference process if there is one.
fn run_with_callbacks(campaign: &Campaign, args: &Args) -> Result<Summary, Error> {
    let compile = |options: &str| {
        let mut binary = args.typed.binary().ok_or("there is no file")?;
        (binary.arch, binary.options) = (Some(campaign.module.arch), Some(options.into()));
        binary.module().map_err(|cause| cause.to_string())
    };
    let process = args.reference.as_ref().map(ReferenceProcess::spawn).transpose();
    let process = process.map_err(Error::Invalid)?.map(RefCell::new);
    let check_launch =
        process.map(|process| move |request: &[u8]| process.borrow_mut().check_launch(request));
    let (atol, rtol, bar) =
        (args.atol, args.rtol, create_progress_bar("{spinner} {pos} launches", 0));
    campaign.run_with(Callbacks {
        progress: Some(&|launches| bar.set_position(launches)),
        compile: Some(&compile),
        reference: check_launch.as_ref().map(|check_launch| Reference { check_launch, atol, rtol }),
    })
}

/// A note that lists the unreached lines of each file, with consecutive ones as ranges.
fn format_unreached_lines(Summary { line_count, unreached_lines, .. }: &Summary) -> String {
    let format_range = |lines: &[SourceLine]| match lines {
        [first, .., last] => format!("{}-{}", first.line, last.line),
        _ => lines[0].line.to_string(),
    };
    let files = unreached_lines.chunk_by(|a, b| a.file == b.file).map(|lines| {
        let ranges = Vec::from_iter(lines.chunk_by(|a, b| a.line + 1 == b.line).map(format_range));
        format!("  {}:{}\n", lines[0].file.display(), ranges.join(", "))
    });
    match (unreached_lines.len(), line_count) {
        (_, 0) => "note: the binary has no line tables, so there is no coverage\n".into(),
        (0, _) => format!("the launches reached all {line_count} source lines that have code\n"),
        (count, _) => {
            format!("note: no launch reached {count} of {line_count} source lines:\n")
                + &String::from_iter(files)
        }
    }
}
