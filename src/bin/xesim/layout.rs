//! The options that describe a strided view, which `xesim plan` and `xesim tensor` share.

use std::error::Error;

use xesim::data::Element;
use xesim::parse_number;
use xesim::tensor::View;

use crate::job::List;

#[derive(clap::Args)]
#[command(next_help_heading = "View (--slice, --clone and --permute apply in that order)")]
pub struct Layout {
    /// The extents. The last two axes are the rows and the columns, and the others are the batch.
    #[arg(long, value_name = "N,...")]
    shape: Option<List<usize>>,
    /// The strides, in elements [default: dense, with the last axis fastest].
    #[arg(long, value_name = "N,...", allow_hyphen_values = true)]
    strides: Option<List<isize>>,
    /// Elements from an aligned allocation's start to the first one [default: the least possible].
    #[arg(long, value_name = "N", value_parser = parse_number::<usize>)]
    offset: Option<usize>,
    /// What to keep of each axis: INDEX, or [START]:[END][:STEP]. A negative index counts from the end.
    #[arg(long, value_name = "PART,...", value_delimiter = ',', allow_hyphen_values = true)]
    slice: Vec<String>,
    /// Add an axis of stride 0 at this position. May be repeated.
    #[arg(long, value_name = "AXIS,EXTENT")]
    clone: Vec<List<usize>>,
    /// Put the axes in this order.
    #[arg(long, value_name = "AXIS,...")]
    permute: Option<List<usize>>,
}

impl Layout {
    /// The view that the options describe. `default_shape` applies if there is no `--shape`.
    pub fn create_view(
        &self,
        element: Element,
        default_shape: &[usize],
    ) -> Result<View, Box<dyn Error>> {
        let shape = self.shape.as_ref().map_or(default_shape, |List(shape)| shape);
        let mut view = match &self.strides {
            Some(List(strides)) => View::strided(element, shape, strides)?,
            None => View::row_major(element, shape)?,
        };
        if let Some(offset) = self.offset {
            view = View::new(element, shape, &view.strides(), offset)?;
        }
        // In reverse, so that dropping an axis does not renumber those that remain to be sliced.
        for (axis, part) in self.slice.iter().enumerate().rev() {
            view = slice_axis(view, axis, part)?;
        }
        for List(pair) in &self.clone {
            let [axis, extent] = pair[..] else {
                return Err("--clone takes an axis and an extent, as 0,2".into());
            };
            view = view.clone_axis(axis, extent)?;
        }
        Ok(match &self.permute {
            Some(List(order)) => view.permute(order)?,
            None => view,
        })
    }
}

/// Applies an index or a slice as NumPy does, but rejects indices outside the axis. `START:END` in
/// ascending order with a negative step, which is empty in NumPy, is that range reversed.
fn slice_axis(view: View, axis: usize, part: &str) -> Result<View, Box<dyn Error>> {
    let Some(&extent) = view.shape().get(axis) else {
        return Err(format!("a view of rank {} has no axis {axis}", view.rank()).into());
    };
    let parse_index = |text: &str| -> Result<usize, Box<dyn Error>> {
        let index: isize = parse_number(text)?;
        let origin = if index < 0 { extent } else { 0 };
        let error = || format!("index {index} is outside axis {axis} of extent {extent}").into();
        origin.checked_add_signed(index).ok_or_else(error)
    };
    let parse_bound = |text: &str| (!text.is_empty()).then(|| parse_index(text)).transpose();
    let (start, end, step) = match part.split(':').map(str::trim).collect::<Vec<_>>()[..] {
        [index] => return Ok(view.select(axis, parse_index(index)?)?),
        [start, end] | [start, end, ""] => (start, end, 1),
        [start, end, step] => (start, end, parse_number(step)?),
        _ => return Err(format!("`{part}` is not INDEX or START:END:STEP").into()),
    };
    let range = match (parse_bound(start)?, parse_bound(end)?) {
        (Some(start), Some(end)) if start < end => start..end,
        (start, end) if step < 0 => {
            end.map_or(0, |end| end + 1)..start.map_or(extent, |start| start + 1)
        }
        (start, end) => start.unwrap_or(0)..end.unwrap_or(extent),
    };
    Ok(view.slice(axis, range)?.step(axis, step)?)
}
