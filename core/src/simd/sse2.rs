//! Lanes on x86-64. SSE2 is part of every such processor, so nothing is detected at run time.

use safe_arch as sse2;

pub(super) use sse2::{
    add_i16_m128i as add, add_saturating_u16_m128i as saturating_add, bitand_m128i as and,
    bitor_m128i as or, bitxor_m128i as xor, cmp_eq_mask_i16_m128i as eq,
    cmp_gt_mask_i16_m128i as gt, m128i as Vector, min_i16_m128i as min,
    set_splat_i16_m128i as splat, sub_i16_m128i as sub,
};

#[inline(always)]
pub(super) fn shift_left_3(lanes: Vector) -> Vector {
    sse2::shl_imm_u16_m128i::<3>(lanes)
}

/// The lowest lane, in every lane.
#[inline(always)]
pub(super) fn lowest(lanes: Vector) -> Vector {
    let four = min(lanes, sse2::shuffle_ai_f32_all_m128i::<0b01_00_11_10>(lanes));
    let two = min(four, sse2::shuffle_ai_f32_all_m128i::<0b10_11_00_01>(four));
    let one = min(two, sse2::shuffle_ai_i16_l64all_m128i::<0b10_11_00_01>(two));
    sse2::shuffle_ai_f32_all_m128i::<0>(one)
}

#[inline(always)]
pub(super) fn first(lanes: Vector) -> i16 {
    sse2::get_i32_from_m128i_s(lanes) as i16
}

/// Two masks as a byte each, with a bit for each lane.
#[inline(always)]
pub(super) fn bits(low: Vector, high: Vector) -> u32 {
    sse2::move_mask_i8_m128i(sse2::pack_i16_to_i8_m128i(low, high)) as u32
}

#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    sse2::prefetch_t0(value);
}
