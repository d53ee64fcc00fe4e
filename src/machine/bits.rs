//! Iteration over the bits of a mask.

/// The positions of the set bits of `mask`, lowest first.
#[inline(always)]
pub fn lanes_in(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The runs of set bits in `mask`, lowest first.
#[inline(always)]
pub fn runs_in(mask: impl Into<u64>) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let start = (mask != 0).then(|| mask.trailing_zeros())?;
        let end = start + (mask >> start).trailing_ones();
        mask &= u64::MAX.checked_shl(end).unwrap_or(0);
        Some(start as usize..end as usize)
    })
}
