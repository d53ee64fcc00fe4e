//! Describes which elements of an array are wrong.

/// The most ranges that are listed for an axis.
const MAX_RANGE_COUNT: usize = 4;

/// The indices along each axis that have a wrong element.
pub struct IndexSets(Vec<Vec<bool>>);

impl IndexSets {
    pub fn new(shape: &[u64]) -> Self {
        Self(shape.iter().map(|&length| vec![false; length as usize]).collect())
    }

    pub fn insert(&mut self, index: &[u64]) {
        self.0.iter_mut().zip(index).for_each(|(set, &position)| set[position as usize] = true);
    }

    /// As `exactly [3:5, :]`, in NumPy's notation, where `wrong_count` elements have been inserted.
    pub fn describe(&self, wrong_count: u64) -> String {
        let (axes, counts): (Vec<_>, Vec<_>) = self.0.iter().map(|set| describe_axis(set)).unzip();
        let qualifier =
            if counts.into_iter().product::<u64>() == wrong_count { "exactly" } else { "within" };
        format!("{qualifier} [{}]", axes.join(", "))
    }
}

/// A description of a superset of the true indices of `set`, and the size of that superset.
fn describe_axis(set: &[bool]) -> (String, u64) {
    let mut ranges = Vec::<(usize, usize)>::new();
    for index in (0..set.len()).filter(|&index| set[index]) {
        match ranges.last_mut() {
            Some((_, end)) if *end == index => *end += 1,
            _ => ranges.push((index, index + 1)),
        }
    }
    let format_range = |&(start, end): &(usize, usize)| match end - start {
        1 => start.to_string(),
        _ => format!("{start}:{end}"),
    };
    let (Some(&(start, first_end)), Some(&(_, end))) = (ranges.first(), ranges.last()) else {
        return (String::new(), 0);
    };
    let (width, period) = (first_end - start, ranges.get(1).map_or(0, |second| second.0 - start));
    let is_periodic = ranges.len() > 2
        && ranges
            .iter()
            .zip(0..)
            .all(|(range, n)| *range == (start + n * period, first_end + n * period));
    let text = match ranges[..] {
        [_] if width == set.len() => ":".into(),
        [only] => format_range(&only),
        _ if is_periodic && width == 1 => format!("{start}:{end}:{period}"),
        _ if is_periodic => format!("{start}:{first_end} and every {period} from there to {end}"),
        _ if ranges.len() <= MAX_RANGE_COUNT => {
            Vec::from_iter(ranges.iter().map(format_range)).join(" and ")
        }
        _ => return (format!("{start}:{end}"), (end - start) as u64),
    };
    (text, ranges.iter().map(|(start, end)| (end - start) as u64).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(is_wrong: impl Fn(u64, u64) -> bool) -> String {
        let (mut sets, mut count) = (IndexSets::new(&[8, 64]), 0);
        for index in
            (0..8 * 64).map(|n| [n / 64, n % 64]).filter(|&[row, column]| is_wrong(row, column))
        {
            sets.insert(&index);
            count += 1;
        }
        sets.describe(count)
    }

    #[test]
    fn rows_strides_tiles_and_diagonals_are_described() {
        assert_eq!(describe(|row, _| row == 7), "exactly [7, :]");
        assert_eq!(describe(|row, column| row >= 6 && column % 4 == 1), "exactly [6:8, 1:62:4]");
        assert_eq!(
            describe(|_, column| column % 16 >= 8),
            "exactly [:, 8:16 and every 16 from there to 64]"
        );
        assert_eq!(describe(|row, column| row % 7 == 0 && column < 3), "exactly [0 and 7, 0:3]");
        assert_eq!(describe(|row, column| row == column), "within [:, 0:8]");
    }
}
