//! `NAME=VALUE` options of the tensor commands.

use std::error::Error;
use std::str::FromStr;

use xesim::{parse_number, parse_numbers};

type ParseError = Box<dyn Error + Send + Sync>;

/// A setting for one named tensor, scalar or index.
#[derive(Clone)]
pub struct Named<T>(pub String, pub T);

impl<T: FromStr<Err: Error + Send + Sync + 'static>> FromStr for Named<T> {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
        Ok(Self(name.trim().to_ascii_uppercase(), value.trim().parse()?))
    }
}

/// The setting, if any, for each of `names`.
pub fn order_by_name<T>(
    settings: impl IntoIterator<Item = Named<T>>,
    names: &[&str],
) -> Result<Vec<Option<T>>, String> {
    let mut values: Vec<_> = names.iter().map(|_| None).collect();
    for Named(name, value) in settings {
        let index = names.iter().position(|known| *known == name);
        let index = index.ok_or_else(|| format!("{name} is not one of [{}]", names.join(", ")))?;
        if values[index].replace(value).is_some() {
            return Err(format!("{name} is given twice"));
        }
    }
    Ok(values)
}

/// The value of `--sizes`: `5,6,4`, or `i=5,j=6,k=4` in any order.
#[derive(Clone)]
pub enum Sizes {
    Positional(Vec<usize>),
    Named(Vec<Named<usize>>),
}

impl FromStr for Sizes {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if !text.contains('=') {
            return Ok(Self::Positional(parse_numbers(text)?));
        }
        let parse_entry = |entry: &str| -> Result<_, ParseError> {
            let (name, size) = entry.split_once('=').ok_or("name every size, as in i=5,j=6")?;
            Ok(Named(name.trim().into(), parse_number(size)?))
        };
        Ok(Self::Named(text.split(',').map(parse_entry).collect::<Result<_, _>>()?))
    }
}

impl Sizes {
    /// The sizes, in the order of the letters of `indices`.
    pub fn resolve(&self, indices: &str) -> Result<Vec<usize>, String> {
        let named = match self {
            Self::Positional(sizes) => return Ok(sizes.clone()),
            Self::Named(named) => named,
        };
        let names = Vec::from_iter(indices.matches(|_| true));
        let sizes =
            order_by_name(named.clone(), &names).map_err(|cause| format!("--sizes: {cause}"))?;
        let require = |(size, name): (Option<usize>, _)| {
            size.ok_or_else(|| format!("--sizes has no size for index {name}"))
        };
        sizes.into_iter().zip(names).map(require).collect()
    }
}
