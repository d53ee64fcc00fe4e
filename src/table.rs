//! Tables in plain text.

#[derive(Clone, Copy)]
pub enum Alignment {
    Left,
    Right,
}

/// Makes users' text safe for one line of a terminal.
pub fn replace_control_characters(text: &str) -> String {
    text.replace('\t', " ").replace(char::is_control, "\u{fffd}")
}

/// A line for each of `rows`, with two spaces between columns. `get_alignment` takes a column's index.
pub fn format_table(rows: &[Vec<String>], get_alignment: impl Fn(usize) -> Alignment) -> String {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (index, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[index] = cell.chars().count().clamp(widths[index], u16::MAX.into());
    }
    let format_row = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).enumerate().map(|(index, (cell, &width))| match get_alignment(
                index,
            ) {
                Alignment::Left => format!("{cell:<width$}  "),
                Alignment::Right => format!("{cell:>width$}  "),
            });
        replace_control_characters(String::from_iter(cells).trim_end()) + "\n"
    };
    rows.iter().map(format_row).collect()
}
