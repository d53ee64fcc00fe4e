//! A launch as `xesim run` spells it.

use super::Values;
use crate::data::Spec;
use crate::parse_number;
use crate::runtime::Grid;

const BRACES_HINT: &str = "expressions go in braces, as in {N}";

/// The text of a launch's grid and arguments. In a campaign, it holds `{expressions}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// Work-items along each axis, between commas.
    pub global: String,
    /// Work-items in a work-group.
    pub local: Option<String>,
    /// The global id of the first work-item.
    pub offset: Option<String>,
    /// A [`Spec`] for each parameter.
    pub arguments: Vec<String>,
    /// The build options, if they have expressions.
    pub build_options: Option<String>,
}

impl Launch {
    /// The options that make `xesim run` launch it, each with its value.
    pub fn options(&self) -> impl Iterator<Item = [&str; 2]> {
        let grid = [
            ("--options", self.build_options.as_ref()),
            ("--global", Some(&self.global)),
            ("--local", self.local.as_ref()),
            ("--offset", self.offset.as_ref()),
        ];
        let arguments = self.arguments.iter().map(|argument| ["--arg", argument]);
        grid.into_iter().filter_map(|(name, value)| Some([name, value?])).chain(arguments)
    }

    pub(super) fn substitute(&self, values: &Values) -> Result<Self, String> {
        let fill = |text: &String| values.fill(text);
        Ok(Self {
            global: fill(&self.global)?,
            local: self.local.as_ref().map(fill).transpose()?,
            offset: self.offset.as_ref().map(fill).transpose()?,
            arguments: self.arguments.iter().map(fill).collect::<Result<_, _>>()?,
            build_options: self.build_options.as_ref().map(fill).transpose()?,
        })
    }

    /// Its grid, or `None` if that is empty.
    pub(super) fn parse_grid(&self) -> Result<Option<Grid>, String> {
        let parse_axes = |text: Option<&String>| {
            let axes = text.iter().flat_map(|text| text.split(',')).map(parse_number::<u32>);
            let axes: Result<Vec<_>, _> = axes.collect();
            axes.map_err(|cause| format!("in the grid, {cause}; {BRACES_HINT}"))
        };
        let global = parse_axes(Some(&self.global))?;
        if global.contains(&0) {
            return Ok(None);
        }
        let (local, offset) = (parse_axes(self.local.as_ref())?, parse_axes(self.offset.as_ref())?);
        Ok(Some(Grid::new(global).local(local).offset(offset)))
    }

    pub(super) fn parse_arguments(&self) -> Result<Vec<Spec>, String> {
        let parse = |text: &String| {
            text.parse().map_err(|cause| format!("in `{text}`, {cause}; {BRACES_HINT}"))
        };
        self.arguments.iter().map(parse).collect()
    }
}
