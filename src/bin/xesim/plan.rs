//! `xesim plan`.

use std::fmt::Write;

use serde_json::json;
use xesim::Arch;
use xesim::block::Operation;
use xesim::data::{Element, TypeNameError, parse_type};
use xesim::parse_number;
use xesim::tensor::{Cure, Fault, Plan, Tile, View};

use crate::console;
use crate::job::{List, one_of};
use crate::layout::Layout;
use crate::verdict::{CommandResult, Verdict};

/// The most descriptors that are listed for a chip.
const MAX_LISTED: usize = 1 << 20;
/// The types that are packed two to a byte.
const FOUR_BIT_TYPES: [&str; 3] = ["i4", "u4", "f4e2m1"];

/// Find the descriptors that cover a strided view on each chip, or the rule that forbids it and the cure.
#[derive(clap::Args)]
#[command(
    mut_arg("shape", |shape| shape.required(true)),
    after_help = "For a contraction's operands, use `xesim contract --plan`."
)]
pub struct Args {
    /// The type of an element, such as i4, i8, bf16, f16, f32, i32 or f64.
    #[arg(long = "type", value_name = "TYPE", default_value = "f32", value_parser = parse_plan_type)]
    element: PlanType,
    /// The rows and columns of a message [default: the largest legal block].
    #[arg(long, value_name = "ROWSxCOLUMNS")]
    tile: Option<List<u32>>,
    /// load, store or prefetch.
    #[arg(long, default_value = "load", value_parser = one_of([Operation::Load, Operation::Store, Operation::Prefetch]))]
    op: Operation,
    /// Pack adjacent rows into dwords.
    #[arg(long)]
    vnni: bool,
    /// Only these chips: pvc, bmg, lnl, ptl, cri or nvl-p.
    #[arg(long, value_name = "CHIP", value_delimiter = ',', value_parser = one_of(Arch::ALL))]
    arch: Vec<Arch>,
    /// List at most this many descriptors for a chip [default: 4, or 4096 with --json].
    #[arg(long, value_name = "N", value_parser = parse_number::<usize>)]
    limit: Option<usize>,
    /// Print one JSON object instead of text.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    layout: Layout,
}

#[derive(Clone, Copy)]
enum PlanType {
    WholeBytes(Element),
    FourBit(&'static str),
}

fn parse_plan_type(name: &str) -> Result<PlanType, TypeNameError> {
    if let Ok(packed) = parse_type(name, FOUR_BIT_TYPES) {
        return Ok(PlanType::FourBit(packed));
    }
    name.parse().map(PlanType::WholeBytes).map_err(|error| error.with_choices(FOUR_BIT_TYPES))
}

pub fn main(args: Args) -> CommandResult {
    let (element, type_name, plan_view): (_, _, fn(&View, _, _) -> _) = match args.element {
        PlanType::WholeBytes(element) => (element, element.to_string(), View::plan),
        PlanType::FourBit(name) => (Element::U8, name.into(), View::plan_4bit),
    };
    let view = args.layout.create_view(element, &[])?;
    let shape = args
        .tile
        .map(|List(tile)| tile.try_into().map_err(|_| "a tile has rows and columns, as 8x16"));
    let tile = Tile { op: args.op, shape: shape.transpose()?, vnni: args.vnni };
    let chips = if args.arch.is_empty() { Arch::ALL.into() } else { args.arch };
    let plans = chips
        .into_iter()
        .map(|arch| plan_view(&view, tile, arch))
        .collect::<Result<Vec<_>, _>>()?;
    let limit = args.limit.unwrap_or(if args.json { 4096 } else { 4 });
    if limit > MAX_LISTED {
        return Err(format!("--limit is at most {MAX_LISTED}").into());
    }

    if args.json {
        let plans = plans.iter().map(|plan @ Plan { arch, faults, cures, .. }| {
            let descriptors: Vec<_> = plan.descriptors().take(limit).collect();
            json!({
                "arch": arch, "in_place": plan.in_place(), "faults": faults, "cures": cures,
                "count": plan.count(), "descriptors": descriptors,
            })
        });
        let mut view = json!(view);
        view["type"] = type_name.into();
        console::json(&json!({ "view": view, "tile": tile, "plans": Vec::from_iter(plans) }))?;
    } else {
        let sections = plans.iter().map(|plan| {
            (
                plan.arch,
                format_verdict("  ", &plan.faults, &plan.cures) + &format_descriptors(plan, limit),
            )
        });
        let view = view.to_string().replacen(&element.to_string(), &type_name, 1);
        console::out(&format!("{view}\n{}", group_by_chip(sections)))?;
    }
    Ok(if plans.iter().all(|plan| plan.faults.is_empty()) {
        Verdict::Clean
    } else {
        Verdict::Faulty
    })
}

fn format_descriptors(plan: &Plan, limit: usize) -> String {
    let lines = plan.descriptors().take(limit).map(|descriptor| format!("    {descriptor}\n"));
    let listed = lines.collect::<String>() + if plan.count() > limit { "    ...\n" } else { "" };
    match (plan.count(), &plan.cures[..]) {
        (0, _) => String::new(),
        (count, []) => format!("  legal; descriptors: {count}\n{listed}"),
        (count, _) => format!("  then legal; descriptors: {count}\n{listed}"),
    }
}

/// A line for each fault, and one for the cures.
pub fn format_verdict(indent: &str, faults: &[Fault], cures: &[Cure]) -> String {
    let mut text: String = faults.iter().map(|fault| format!("{indent}fault  {fault}\n")).collect();
    if !cures.is_empty() {
        let _ = writeln!(
            text,
            "{indent}cure   {}",
            Vec::from_iter(cures.iter().map(Cure::to_string)).join(", and ")
        );
    }
    text
}

/// Each text once, under the chips that have it.
pub fn group_by_chip(sections: impl Iterator<Item = (Arch, String)>) -> String {
    let sections: Vec<_> = sections.collect();
    let shared = |alike: &[(Arch, String)]| {
        let chips: Vec<&str> = alike.iter().map(|(arch, _)| arch.into()).collect();
        format!("\n{}\n{}", chips.join(", "), alike[0].1)
    };
    sections.chunk_by(|one, other| one.1 == other.1).map(shared).collect()
}
