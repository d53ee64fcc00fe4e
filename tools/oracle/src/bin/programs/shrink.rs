//! Reduces a failing program to a small one that fails in the same way.

use crate::case::Case;
use crate::generate::Program;

/// The candidates that are compiled together.
const BATCH: usize = 6;

/// A program that no single step makes shorter. `first_failing` picks from some candidates.
pub fn shrink(mut program: Program, first_failing: impl Fn(&[Case]) -> Option<usize>) -> Program {
    // Steps that were of no use are tried again only when the others have had their turn.
    let (mut start, mut progressed) = (0, false);
    loop {
        let length = program.case().source.len();
        let trees = program.tree.simplifications().into_iter().enumerate().skip(start);
        let shorter = trees.filter(|(_, tree)| tree.render().len() < length).take(BATCH);
        let (steps, mut programs): (Vec<_>, Vec<_>) =
            shorter.map(|(step, tree)| (step, Program { tree, sizes: program.sizes })).unzip();
        let cases: Vec<_> = programs.iter().map(Program::case).collect();
        match steps.last() {
            None if progressed => (start, progressed) = (0, false),
            None => return program,
            Some(last) => match first_failing(&cases) {
                Some(index) => {
                    (program, start, progressed) =
                        (programs.swap_remove(index), steps[index], true);
                }
                None => start = last + 1,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_cause_remains() {
        let has_cause = |case: &Case| case.source.contains("popcount");
        let program = (0..).map(Program::from_seed).find(|p| has_cause(&p.case())).unwrap();
        let before = program.case().source.len();
        let small = shrink(program, |cases| cases.iter().position(has_cause)).case();
        assert!(has_cause(&small) && small.source.len() < before / 4, "{small}");
    }
}
