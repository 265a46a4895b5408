"""The schedules that are tried, by head size. Those that ptxas can't build well drop out."""

CANDIDATES = {
    32: """
        64x128_blocks2_lazy 64x128_stages4_blocks2_lazy_held 128x128_stages4_lazy_held
        192x128_stages4_lazy_held
        """,
    64: """
        64x128_blocks2_lazy 64x128_blocks2_serial_lazy 128x128_stages4_lazy_held_chained
        192x128_stages4_lazy
        """,
    96: """
        64x64_stages3_blocks2_lazy 128x64_stages4_lazy_held 192x64_stages4_lazy_held
        64x96_blocks2_lazy 192x96_stages3_lazy
        """,
    128: """
        64x64_blocks2_lazy 128x64_stages4_lazy_held 192x64_stages4_lazy
        """,
    192: """
        64x64_stages3_lazy_held 128x64_stages3_rowstages1_lazy_held
        """,
    256: """
        64x64_lazy 128x64_rowstages1_lazy
        """,
}


def tile_of(schedule: str) -> tuple[int, int]:
    rows, keys = map(int, schedule.split("_")[0].split("x"))
    return rows, keys


def candidates_for(head_size: int) -> list[str]:
    """A tile with more rows than keys is also tried `narrow`."""
    schedules = CANDIDATES[head_size].split()
    return schedules + [
        f"{each}_narrow" for each in schedules if tile_of(each)[0] > tile_of(each)[1]
    ]
