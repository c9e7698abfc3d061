//! Lanes in WebAssembly.

use core::arch::wasm32::{
    i8x16_bitmask, i8x16_narrow_i16x8, i16x8_extract_lane, i16x8_shl, i16x8_shuffle,
};
pub(super) use core::arch::wasm32::{
    i16x8_add as add, i16x8_eq as eq, i16x8_gt as gt, i16x8_min as min, i16x8_splat as splat,
    i16x8_sub as sub, u16x8_add_sat as saturating_add, v128 as Vector, v128_and as and,
    v128_or as or, v128_xor as xor,
};

#[inline(always)]
pub(super) fn shift_left_3(lanes: Vector) -> Vector {
    i16x8_shl(lanes, 3)
}

/// The lowest lane, in every lane.
#[inline(always)]
pub(super) fn lowest(lanes: Vector) -> Vector {
    let four = min(lanes, i16x8_shuffle::<4, 5, 6, 7, 0, 1, 2, 3>(lanes, lanes));
    let two = min(four, i16x8_shuffle::<2, 3, 0, 1, 6, 7, 4, 5>(four, four));
    min(two, i16x8_shuffle::<1, 0, 3, 2, 5, 4, 7, 6>(two, two))
}

#[inline(always)]
pub(super) fn first(lanes: Vector) -> i16 {
    i16x8_extract_lane::<0>(lanes)
}

/// Two masks as a byte each, with a bit for each lane.
#[inline(always)]
pub(super) fn bits(low: Vector, high: Vector) -> u32 {
    i8x16_bitmask(i8x16_narrow_i16x8(low, high)).into()
}

#[inline(always)]
pub(crate) fn prefetch<T>(_: &T) {}
