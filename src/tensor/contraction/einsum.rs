//! NumPy's einsum notation for two operands.

use crate::tensor::{Error, invalid};

/// The subscripts of A, B and D in text such as `bik,bkj->bij`. With no `->`, D has the subscripts
/// that occur once, in alphabetical order.
pub(super) fn parse_subscripts(text: &str) -> Result<[String; 3], Error> {
    let refuse = |cause: String| invalid(format!("in the einsum `{text}`, {cause}"));
    let compact = text.replace(char::is_whitespace, "");
    let (inputs, output) = match compact.split_once("->") {
        Some((inputs, output)) => (inputs, output.to_owned()),
        None => {
            let is_unique = |&name: &char| name != ',' && compact.find(name) == compact.rfind(name);
            let mut unique_names = Vec::from_iter(compact.chars().filter(is_unique));
            unique_names.sort_unstable();
            (compact.as_str(), String::from_iter(unique_names))
        }
    };
    let [a, b] = inputs.split(',').collect::<Vec<_>>()[..] else {
        return refuse(format!(
            "the operand count is {}, and must be 2",
            inputs.split(',').count()
        ));
    };
    for list in [a, b, &output] {
        if list.contains("...") {
            return refuse("`...` is not supported: give each axis a letter".into());
        }
        if let Some(other) = list.chars().find(|name| !name.is_ascii_alphabetic()) {
            return refuse(format!("`{other}` is not a letter"));
        }
        if let Some(name) = list.chars().find(|&name| list.find(name) != list.rfind(name)) {
            return refuse(format!(
                "index {name} is twice in `{list}`: diagonals are not supported"
            ));
        }
    }
    match output.chars().find(|&name| !inputs.contains(name)) {
        Some(name) => refuse(format!("output index {name} is in neither operand")),
        None => Ok([a.into(), b.into(), output]),
    }
}
