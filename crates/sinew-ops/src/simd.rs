//! One source for every instruction set. Kernels work on lines: vectors as long as a cache line.
//!
//! Whatever runs under [`with_simd`] must be `#[inline(always)]`, or it is compiled for the baseline.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement, f32x16, f64x8};
use sinew_storage::DType;

use crate::arithmetic::Arithmetic;

/// The most elements that a line holds.
pub(crate) const MAX_LANES: usize = 16;

/// A type that the heavy kernels are compiled for.
pub(crate) trait Float:
    SimdFloatElement + Arithmetic + Pod + std::ops::Div<Output = Self>
{
    type Line<S: Simd>: SimdFloat<S, Element = Self>;
    const LANES: usize = 64 / size_of::<Self>();
    const MANTISSA_BITS: u32;

    fn of(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

impl Float for f32 {
    type Line<S: Simd> = f32x16<S>;
    const MANTISSA_BITS: u32 = 23;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.into()
    }
}

impl Float for f64 {
    type Line<S: Simd> = f64x8<S>;
    const MANTISSA_BITS: u32 = 52;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self
    }
}

/// Evaluates `$body` with `$type` as `f32` or `f64`.
macro_rules! with_float {
    ($dtype:expr, $type:ident => $body:expr) => {
        if $crate::simd::is_f32($dtype) {
            type $type = f32;
            $body
        } else {
            type $type = f64;
            $body
        }
    };
}
pub(crate) use with_float;

pub(crate) fn is_f32(dtype: DType) -> bool {
    assert!(
        matches!(dtype, DType::F32 | DType::F64),
        "{dtype} has no SIMD kernels"
    );
    dtype == DType::F32
}

/// Evaluates `$body` compiled for the best instruction set of this CPU.
#[cfg(not(target_arch = "x86_64"))]
macro_rules! with_simd {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}

/// As `dispatch!`, but SSE4.2 shares the baseline's code: few such CPUs are left, and it builds slowly.
#[cfg(target_arch = "x86_64")]
macro_rules! with_simd {
    ($simd:pat => $body:expr) => {
        match $crate::simd::level() {
            fearless_simd::Level::Avx512(simd) => with_simd!(simd, $simd => $body),
            fearless_simd::Level::Avx2(simd) => with_simd!(simd, $simd => $body),
            #[cfg(test)]
            fearless_simd::Level::Fallback(simd) => with_simd!(simd, $simd => $body),
            level => with_simd!(level.as_sse2().expect("x86-64 has SSE2"), $simd => $body),
        }
    };
    ($token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        fearless_simd::Simd::vectorize(token, #[inline(always)] || $body)
    }};
}
pub(crate) use with_simd;

#[inline]
pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = testing::LEVEL.get() {
        return level;
    }
    Level::new()
}

#[inline(always)]
pub(crate) fn splat<T: Float, S: Simd>(simd: S, value: f64) -> T::Line<S> {
    T::Line::splat(simd, T::of(value))
}

/// The sum of `coefficient(k) · x^k` for each `k` below `terms`.
#[inline(always)]
pub(crate) fn polynomial<T: Float, S: Simd>(
    simd: S,
    x: T::Line<S>,
    terms: usize,
    coefficient: impl Fn(usize) -> f64,
) -> T::Line<S> {
    let mut sum = splat::<T, S>(simd, coefficient(terms - 1));
    for k in (0..terms - 1).rev() {
        sum = sum.mul_add(x, splat::<T, S>(simd, coefficient(k)));
    }
    sum
}

/// The line at the start of `data`.
#[inline(always)]
pub(crate) fn load<T: Float, S: Simd>(simd: S, data: &[T]) -> T::Line<S> {
    T::Line::from_slice(simd, &data[..T::LANES])
}

/// As much of a line as `data` has, then zeros.
#[inline(always)]
pub(crate) fn load_up_to<T: Float, S: Simd>(simd: S, data: &[T]) -> T::Line<S> {
    if data.len() >= T::LANES {
        return load(simd, data);
    }
    let mut lanes = [T::zeroed(); MAX_LANES];
    lanes[..data.len()].copy_from_slice(data);
    load(simd, &lanes)
}

/// Writes as much of `line` as `out` has room for.
#[inline(always)]
pub(crate) fn store_up_to<T: Float, S: Simd>(line: T::Line<S>, out: &mut [T]) {
    if let Some(whole) = out.get_mut(..T::LANES) {
        return line.store_slice(whole);
    }
    let mut lanes = [T::zeroed(); MAX_LANES];
    line.store_slice(&mut lanes[..T::LANES]);
    // Halving steps of fixed size compile to moves, where one copy of any size would be a call.
    let mut done = 0;
    for step in [8, 4, 2, 1] {
        if out.len() & step != 0 {
            out[done..done + step].copy_from_slice(&lanes[done..done + step]);
            done += step;
        }
    }
}

#[cfg(test)]
pub(crate) mod testing {
    use std::cell::Cell;

    use super::*;

    thread_local!(pub(super) static LEVEL: Cell<Option<Level>> = const { Cell::new(None) });

    /// Runs `test` once for each instruction set that this CPU has, and once without any.
    pub(crate) fn at_every_level(test: impl Fn() + Sync) {
        let best = Level::new();
        let mut levels = vec![best, Level::fallback()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(
            [
                best.as_sse2().map(Level::Sse2),
                best.as_avx512().and(best.as_avx2()).map(Level::Avx2),
            ]
            .into_iter()
            .flatten(),
        );
        for level in levels {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(2)
                .start_handler(move |_| LEVEL.set(Some(level)));
            pool.build().unwrap().install(&test);
        }
    }
}
