//! The order of cases, and the candidates that shrinking tries.

/// Shrinking tries each of a variable's first values, since faults come and go with alignment.
const SCANNED_CHOICES: u64 = 64;

/// For each variable, the index of its value among those that it may take. A smaller point is a
/// smaller launch, and stays in range when later ranges depend on earlier values.
pub(super) type Point = Vec<u64>;

/// The key by which one point is smaller than another.
pub(super) fn get_size(point: &Point) -> (u128, &Point) {
    (point.iter().copied().map(u128::from).sum(), point)
}

/// Points with lower choices, the largest steps first. A step of a power of two keeps alignment.
pub(super) fn list_smaller_points(point: &Point) -> impl Iterator<Item = Point> {
    let replace = |changes: &[(usize, u64)]| {
        let mut point = point.clone();
        changes.iter().for_each(|&(index, choice)| point[index] = choice);
        point
    };
    let list_steps =
        |max: u64| (0..u64::BITS).rev().map(|power| 1 << power).filter(move |&step| step <= max);
    let list_choices = || point.iter().copied().enumerate();
    let zeroed = list_choices().map(move |(i, _)| replace(&[(i, 0)]));
    let stepped = list_choices()
        .flat_map(move |(i, a)| list_steps(a).map(move |step| replace(&[(i, a - step)])));
    let scanned = list_choices()
        .flat_map(move |(i, a)| (1..a.min(SCANNED_CHOICES)).map(move |b| replace(&[(i, b)])));
    // Where a fault depends on the difference of two variables, they shrink only together.
    let pairs = list_choices().flat_map(move |a| list_choices().skip(a.0 + 1).map(move |b| (a, b)));
    let paired = pairs.flat_map(move |((i, a), (j, b))| {
        list_steps(a.min(b)).map(move |step| replace(&[(i, a - step), (j, b - step)]))
    });
    zeroed.chain(stepped).chain(scanned).chain(paired)
}
