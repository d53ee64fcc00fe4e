//! One function body, compiled for each [`Level`].

use super::{Level, Simd};

/// A function to compile for each level. Mark `run`, and all that it calls, `#[inline(always)]`.
pub trait Body<A, B, R = ()> {
    /// The function.
    fn run(a: &A, b: &mut B) -> R;

    /// The function for AVX2. As a method it is compiled with the module of `Self`, and not in one
    /// codegen unit with every other body.
    ///
    /// # Safety
    /// The host must have [`Level::Avx2`].
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    unsafe fn run_avx2(a: &A, b: &mut B) -> R {
        Self::run(a, b)
    }

    /// The function for AVX-512.
    ///
    /// # Safety
    /// The host must have [`Level::Avx512`].
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
    #[inline(never)]
    unsafe fn run_avx512(a: &A, b: &mut B) -> R {
        Self::run(a, b)
    }
}

/// A [`Body`] in the form that suits this host.
pub struct Specialised<A, B, R = ()>(unsafe fn(&A, &mut B) -> R);

impl<A, B, R> Specialised<A, B, R> {
    /// `F` compiled for `simd`.
    pub fn new<F: Body<A, B, R>>(simd: Simd) -> Self {
        match simd.level() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => Self(F::run_avx512),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => Self(F::run_avx2),
            _ => Self::portable::<F>(),
        }
    }

    /// `F` compiled once, for code that vectors do not help.
    pub fn portable<F: Body<A, B, R>>() -> Self {
        Self(F::run)
    }

    /// Runs it.
    #[inline(always)]
    pub fn call(self, a: &A, b: &mut B) -> R {
        // SAFETY: the function needs only the features that a `Simd` proved this host to have.
        unsafe { (self.0)(a, b) }
    }
}

impl<A, B, R> Clone for Specialised<A, B, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, B, R> Copy for Specialised<A, B, R> {}

/// A bit for each of 16 lanes, in a form that compiles to one vector comparison.
#[inline(always)]
pub fn lane_mask(lane: impl Fn(usize) -> bool) -> u16 {
    let mut bytes = [0u8; 16];
    for (i, byte) in bytes.iter_mut().enumerate() {
        *byte = if lane(i) { u8::MAX } else { 0 };
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE2, and the load covers exactly the array.
    unsafe {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
        _mm_movemask_epi8(_mm_loadu_si128(bytes.as_ptr().cast())) as u16
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..16).fold(0, |mask, i| mask | u16::from(bytes[i] >> 7) << i)
}
