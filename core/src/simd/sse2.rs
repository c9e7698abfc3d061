//! Lanes on x86-64. SSE2 is part of every such processor, so nothing is detected at run time.

use safe_arch as sse2;

pub(super) use sse2::{
    add_i16_m128i as add, bitand_m128i as and, bitor_m128i as or, bitxor_m128i as xor,
    cmp_eq_mask_i16_m128i as eq, cmp_gt_mask_i16_m128i as gt, m128i as Vector,
    max_i16_m128i as max, min_i16_m128i as min, set_splat_i16_m128i as splat, sub_i16_m128i as sub,
};

#[inline(always)]
pub(super) fn shift_left_3(lanes: Vector) -> Vector {
    sse2::shl_imm_u16_m128i::<3>(lanes)
}

#[inline(always)]
pub(super) fn lowest(lanes: Vector) -> i16 {
    let four = min(lanes, sse2::shuffle_ai_f32_all_m128i::<0b01_00_11_10>(lanes));
    let two = min(four, sse2::shuffle_ai_f32_all_m128i::<0b10_11_00_01>(four));
    let one = min(two, sse2::shuffle_ai_i16_l64all_m128i::<0b10_11_00_01>(two));
    sse2::get_i32_from_m128i_s(one) as i16
}
