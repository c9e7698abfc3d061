//! Lanes in WebAssembly.

pub(super) use core::arch::wasm32::{
    i16x8_add as add, i16x8_eq as eq, i16x8_gt as gt, i16x8_max as max, i16x8_min as min,
    i16x8_splat as splat, i16x8_sub as sub, v128 as Vector, v128_and as and, v128_or as or,
    v128_xor as xor,
};
use core::arch::wasm32::{i16x8_extract_lane, i16x8_shl, i16x8_shuffle};

#[inline(always)]
pub(super) fn shift_left_3(lanes: Vector) -> Vector {
    i16x8_shl(lanes, 3)
}

#[inline(always)]
pub(super) fn lowest(lanes: Vector) -> i16 {
    let four = min(lanes, i16x8_shuffle::<4, 5, 6, 7, 0, 1, 2, 3>(lanes, lanes));
    let two = min(four, i16x8_shuffle::<2, 3, 0, 1, 6, 7, 4, 5>(four, four));
    let one = min(two, i16x8_shuffle::<1, 0, 3, 2, 4, 5, 6, 7>(two, two));
    i16x8_extract_lane::<0>(one)
}
