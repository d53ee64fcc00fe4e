//! Views, plans, contractions and elementwise operations, through the library and the command line.

mod command;
mod contraction;
mod elementwise;
mod identifier;
mod plan;
mod view;

/// Every index of a shape, with the last axis fastest.
fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![Vec::new()], |heads, &extent| {
        heads
            .iter()
            .flat_map(|head| (0..extent).map(move |at| [head, &[at][..]].concat()))
            .collect()
    })
}
