//! Profiles as text.

use std::fmt::{self, Formatter};

use super::advice::estimate_cost;
use super::{Counters, KernelProfile, Location, Occupancy, Profile, Roofline};
use crate::table::{Alignment, format_table, replace_control_characters};
use crate::zebin::demangle;

/// The most rows in a kernel's table of lines, and in that of its buffers.
const MAX_ROW_COUNT: usize = 20;
/// The most kernels that are shown in full.
const MAX_KERNEL_COUNT: usize = 10;
const MAX_TEXT_LENGTH: usize = 64;

/// A heading, and the counter under it.
type Column = (&'static str, fn(&Counters) -> u64);

const GLOBAL_COLUMNS: [Column; 5] = [
    ("read", |counters| counters.global_bytes_read),
    ("written", |counters| counters.global_bytes_written),
    ("cache lines", |counters| {
        counters.cache_lines_read.saturating_add(counters.cache_lines_written)
    }),
    ("misaligned", |counters| counters.misaligned_accesses),
    ("atomics", |counters| counters.atomics),
];
const INSTRUCTION_COLUMNS: [Column; 5] = [
    ("instructions", |counters| counters.instructions),
    ("dpas ops", |counters| counters.dpas_operations),
    ("spill", |counters| counters.spill_bytes),
    ("local", |counters| counters.local_bytes_read.saturating_add(counters.local_bytes_written)),
    ("conflicts", |counters| counters.bank_conflicts),
];

/// The most costly kernels first.
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut kernels = Vec::from_iter(&self.kernels);
        kernels.sort_by(|a, b| estimate_cost(&b.totals).total_cmp(&estimate_cost(&a.totals)));
        let texts = kernels.iter().take(MAX_KERNEL_COUNT).map(ToString::to_string);
        f.write_str(&Vec::from_iter(texts).join("\n"))?;
        match kernels.len().saturating_sub(MAX_KERNEL_COUNT) {
            0 => Ok(()),
            count => writeln!(f, "\n... and {count} more in JSON"),
        }
    }
}

impl fmt::Display for KernelProfile {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let launches = if self.launches == 1 {
            String::new()
        } else {
            format!(", {} launches", self.launches)
        };
        let name = replace_control_characters(&demangle(&self.kernel));
        writeln!(f, "profile of `{name}` on {}{launches}\n", self.arch)?;
        for advice in &self.advice {
            writeln!(f, "advice[{}]: {}", advice.kind, advice.message)?;
            if advice.location != Location::default() {
                let line = format!("{}  {}", advice.location, format_text(&advice.location));
                writeln!(f, "  most at {}", replace_control_characters(line.trim_end()))?;
            }
            writeln!(f, "  help: {}\n", advice.help)?;
        }
        self.list_totals().iter().try_for_each(|(label, text)| writeln!(f, "{label:<13}{text}"))?;
        self.write_lines(f)?;
        self.write_buffers(f)?;
        self.write_unexecuted_lines(f)
    }
}

/// The nonzero `counts`, as `3 float, 2 integer`.
fn join_counts(counts: &[(u64, &str)]) -> String {
    let texts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| format!("{count} {noun}"));
    texts.reduce(|text, next| format!("{text}, {next}")).unwrap_or("none".into())
}

/// As `1.23 µs`.
pub fn format_seconds(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) =
        units.into_iter().find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    format!("{:.2} {unit}", seconds / scale)
}

fn format_text(location: &Location) -> String {
    let text = location.text.as_deref().unwrap_or_default().trim();
    match text.char_indices().nth(MAX_TEXT_LENGTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

impl KernelProfile {
    fn list_totals(&self) -> Vec<(&'static str, String)> {
        let totals = &self.totals;
        let pipes = join_counts(&[
            (totals.float_instructions, "float"),
            (totals.integer_instructions, "integer"),
            (totals.long_instructions, "long"),
            (totals.math_instructions, "math"),
            (totals.dpas_instructions, "dpas"),
            (totals.send_instructions, "send"),
            (totals.control_instructions, "control"),
        ]);
        let mut operations =
            join_counts(&[(totals.float_operations, "float"), (totals.dpas_operations, "dpas")]);
        if totals.dpas_padding_operations > 0 {
            operations += &format!(", of which {:.1}% padding", 100.0 * totals.get_padding_share());
        }
        let global_bytes = join_counts(&[
            (totals.global_bytes_read, "read"),
            (totals.global_bytes_written, "written"),
            (totals.global_bytes_prefetched, "prefetched"),
            (totals.clipped_bytes, "clipped"),
            (self.distinct_bytes, "distinct"),
        ]);
        let cache_lines = join_counts(&[
            (totals.cache_lines_read, "read"),
            (totals.cache_lines_written, "written"),
            (totals.partial_line_stores, "of those in part"),
            (totals.unused_prefetch_lines, "prefetched and never loaded"),
        ]);
        let mut local_bytes = join_counts(&[
            (totals.local_bytes_read, "read"),
            (totals.local_bytes_written, "written"),
        ]);
        if self.occupancy.local_bytes > 0 {
            local_bytes += &format!(
                "; {} bank conflicts under model {}",
                totals.bank_conflicts, self.bank_model
            );
        }
        let other = join_counts(&[
            (totals.barriers, "barriers"),
            (totals.atomics, "atomics"),
            (totals.misaligned_accesses, "misaligned accesses"),
        ]);
        let rows = [
            ("instructions", format!("{}: {pipes}", totals.instructions)),
            ("lane use", format!("{:.1}%", 100.0 * totals.get_lane_use())),
            ("operations", operations),
            ("global bytes", global_bytes),
            ("cache lines", cache_lines),
            ("local bytes", local_bytes),
            ("spill bytes", totals.spill_bytes.to_string()),
            ("other", other),
            ("occupancy", format_occupancy(&self.occupancy)),
        ];
        rows.into_iter()
            .chain(self.roofline.as_ref().map(|roofline| ("roofline", format_roofline(roofline))))
            .collect()
    }

    /// Writes the most costly lines, in source order.
    fn write_lines(&self, f: &mut Formatter) -> fmt::Result {
        let mut lines = Vec::from_iter(&self.lines);
        lines.sort_by(|a, b| estimate_cost(&b.counters).total_cmp(&estimate_cost(&a.counters)));
        lines.truncate(MAX_ROW_COUNT);
        lines.sort_by_key(|line| &line.location);
        let rows = lines
            .iter()
            .map(|line| (line.location.to_string(), &line.counters, format_text(&line.location)));
        let columns = INSTRUCTION_COLUMNS.iter().chain(&GLOBAL_COLUMNS);
        write_counter_table(f, ["line", "source"], columns, rows.collect(), self.lines.len())
    }

    fn write_buffers(&self, f: &mut Formatter) -> fmt::Result {
        let rows = self.buffers.iter().take(MAX_ROW_COUNT);
        let rows = rows.map(|buffer| {
            (buffer.name.clone(), &buffer.counters, buffer.distinct_bytes.to_string())
        });
        write_counter_table(
            f,
            ["buffer", "distinct bytes"],
            GLOBAL_COLUMNS.iter(),
            rows.collect(),
            self.buffers.len(),
        )
    }

    fn write_unexecuted_lines(&self, f: &mut Formatter) -> fmt::Result {
        if !self.unexecuted_lines.is_empty() {
            writeln!(f)?;
        }
        self.unexecuted_lines.chunk_by(|a, b| a.file == b.file).try_for_each(|lines| {
            let rest = lines[1..]
                .iter()
                .flat_map(|location| location.line)
                .map(|line| format!(", {line}"));
            let first = replace_control_characters(&lines[0].to_string());
            writeln!(f, "never executed: {first}{}", String::from_iter(rest))
        })
    }
}

/// Writes `rows` of `row_count` in all. Each has a first cell, the `columns` that are not all zero, and a last cell.
fn write_counter_table<'a>(
    f: &mut Formatter,
    [first_heading, last_heading]: [&str; 2],
    columns: impl Iterator<Item = &'a Column>,
    rows: Vec<(String, &Counters, String)>,
    row_count: usize,
) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    let columns =
        Vec::from_iter(columns.filter(|column| rows.iter().any(|row| column.1(row.1) > 0)));
    let headings = [first_heading]
        .into_iter()
        .chain(columns.iter().map(|column| column.0))
        .chain([last_heading]);
    let mut table = vec![Vec::from_iter(headings.map(String::from))];
    let hidden_count = row_count - rows.len();
    table.extend(rows.into_iter().map(|(first, counters, last)| {
        let values = columns.iter().map(|column| column.1(counters));
        let cells = values.map(|value| if value == 0 { "-".into() } else { value.to_string() });
        [first].into_iter().chain(cells).chain([last]).collect()
    }));
    let get_alignment = |index| {
        if (1..=columns.len()).contains(&index) { Alignment::Right } else { Alignment::Left }
    };
    write!(f, "\n{}", format_table(&table, get_alignment))?;
    if hidden_count > 0 { writeln!(f, "... and {hidden_count} more in JSON") } else { Ok(()) }
}

fn format_occupancy(occupancy: &Occupancy) -> String {
    let Occupancy { threads_per_core, max_threads_per_core, registers, local_bytes, waves, .. } =
        occupancy;
    let limit = String::from_iter(occupancy.limit.map(|limit| format!(", limited by {limit}")));
    format!(
        "{threads_per_core} of {max_threads_per_core} threads on a core{limit}; \
         {registers} registers, {local_bytes} local bytes, {waves:.3} waves"
    )
}

fn format_roofline(roofline: &Roofline) -> String {
    let terms = [
        (roofline.dpas_seconds, "dpas"),
        (roofline.float_seconds, "float arithmetic"),
        (roofline.memory_seconds, "memory"),
    ];
    let (_, limit) = terms.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let caveat = match roofline.peak_bytes_per_second {
        Some(_) => "",
        None => "; its memory bandwidth is not known",
    };
    let (time, name) = (format_seconds(roofline.lower_bound_seconds), roofline.product.get_name());
    format!("at least {time} on {name}, bound by {limit}{caveat}")
}
