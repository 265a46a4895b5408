"""The schedules that are tried, by head size. Those that ptxas can't build well drop out."""

from resass.tuner.model import tile_of

CANDIDATES = {
    32: """
        64x128 64x128_stages4_lazy_held 64x256_held 128x128_stages4_lazy_held 128x256_lazy_lean
        192x128_stages4_lazy 192x128_stages4_lazy_held 192x128_stages4_lazy_chained
        256x64_stages4_lazy_held 256x64_stages4_lazy_chained 256x80_stages4_lazy
        """,
    64: """
        64x128 64x128_stages4_lazy_held 64x256 128x128_stages4 128x128_stages4_lazy_held
        128x128_stages4_held_chained 192x128 192x128_lazy 192x128_stages4_lazy 192x128_lazy_chained
        192x96_stages4_lazy 256x64_stages4_lazy 256x64_stages4_lazy_chained
        """,
    96: """
        64x128 64x128_stages3_lazy_held 128x128_stages3_lazy_held 128x128_stages3_lazy_held_chained
        192x96_stages3_lazy 192x96_stages3_lazy_chained 192x64_stages4_lazy_held
        192x64_stages4_lazy_chained 192x112_lazy 256x48_stages4_lazy
        """,
    128: """
        64x128 64x128_stages3_rowstages1_lazy_held 128x128_lazy 128x128_lazy_held
        128x128_lazy_held_chained 128x128_lazy_held_chained_paired 128x128_free_lazy_held
        128x128_stages3_rowstages1_lazy_held_chained 192x80_lazy 192x80_lazy_chained
        192x64_stages4_lazy 192x64_stages4_lazy_chained
        """,
    192: """
        64x96_lazy 64x64_stages3_lazy_held 128x64_stages3_rowstages1_lazy_held
        128x64_stages3_rowstages1_lazy_held_chained 128x80_rowstages1_lazy_held_lean
        128x96_rowstages1_lazy 128x112_rowstages1_lazy 128x96_rowstages1_lazy_paired
        128x80_lazy_chained
        """,
    256: """
        64x64_lazy 64x96_rowstages1_lazy 128x64_rowstages1_lazy 128x64_rowstages1_lazy_paired
        128x64_rowstages1_free_lazy 128x80_rowstages1_lazy_lean
        """,
}


def candidates_for(head_size: int, uneven: bool) -> list[str]:
    """Where rows see different keys, a tile with more rows than keys is also tried `narrow`."""
    schedules = CANDIDATES[head_size].split()
    tall = [each for each in schedules if uneven and tile_of(each)[0] > tile_of(each)[1]]
    return schedules + [f"{each}_narrow" for each in tall]
