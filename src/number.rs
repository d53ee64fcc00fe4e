//! Whole numbers as people type them.

/// Why some text is not the number that was wanted.
#[derive(Debug, thiserror::Error)]
pub enum NumberError {
    /// It does not fit its type.
    #[error("{0} is out of range")]
    Range(String),
    /// It is something else.
    #[error("`{0}` is not a whole number")]
    Form(String),
}

/// Parses a whole number, in decimal or after `0x` in hexadecimal, with any underscores.
pub fn parse_number<T: TryFrom<i128>>(text: &str) -> Result<T, NumberError> {
    let plain = text.trim().replace('_', "").to_ascii_lowercase();
    let value = match plain.split_once("0x") {
        Some((sign @ ("" | "-" | "+"), digits)) if !digits.starts_with(['-', '+']) => {
            i128::from_str_radix(&format!("{sign}{digits}"), 16)
        }
        _ => plain.parse(),
    };
    match value.map(T::try_from) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(_)) => Err(NumberError::Range(text.trim().into())),
        Err(_) => Err(NumberError::Form(text.into())),
    }
}

/// Parses whole numbers between commas, or between `x`s unless the first is hexadecimal. They may be
/// in brackets, as Python prints a shape.
pub fn parse_numbers<T: TryFrom<i128>>(text: &str) -> Result<Vec<T>, NumberError> {
    if matches!(text.trim(), "()" | "[]") {
        return Ok(Vec::new());
    }
    let text = text.trim_matches(['[', ']', '(', ')', ' ']).to_ascii_lowercase();
    let separator = if text.contains(',') || text.starts_with("0x") { ',' } else { 'x' };
    text.strip_suffix(',').unwrap_or(&text).split(separator).map(parse_number).collect()
}

#[cfg(test)]
mod tests {
    use super::parse_numbers;

    #[test]
    fn a_list_is_read_however_it_is_typed_unless_a_number_is_missing() {
        for text in ["16x3", "16X3", "16,3", "(16, 3)", "[16, 3,]", "0x10,3"] {
            assert_eq!(parse_numbers::<u8>(text).unwrap(), [16, 3], "{text}");
        }
        assert_eq!(parse_numbers::<u8>("0x10").unwrap(), [16]);
        assert_eq!(parse_numbers::<u8>("()").unwrap(), [0; 0]);
        for text in ["", "16x", "x3", "16,,3", "16,256"] {
            assert!(parse_numbers::<u8>(text).is_err(), "{text}");
        }
    }
}
