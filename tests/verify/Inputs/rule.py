"""The accuracy rule at its edges, through the runtime library."""

from resass.runtime import logsum_limit, output_limit, row_limit, row_rounding

U = 2**-11

# Large samples get the bare ratio, and 128 like rows of norm 1 hardly more.
assert output_limit(2e-4) == 1.5 * 2e-4
usual = 0.55 * U * 128**0.5
assert 1.5 < output_limit(usual, row_rounding("fp16", 1, 64)) / usual < 1.54

# Beside an exact original, one row may be a last place off, but not a hundred rows.
assert 2 * U <= output_limit(0, row_rounding("fp16", 1, 64)) < 2 * U * 100**0.5
assert row_rounding("bf16", 1, 0) == 8 * row_rounding("fp16", 1, 0)
# A subnormal result has no relative accuracy.
assert row_rounding("fp16", 0, 64) == 8 * 2**-24
# Huge scores excuse one row that takes another key, and no more.
assert 2**0.5 < row_rounding("fp16", 1, 64, -1e30) < 1.42

assert logsum_limit() == logsum_limit(exact=-500) == 1e-3
# float32's last place is 1 at 1e7.
assert 2 <= logsum_limit(exact=1e7) <= 16
assert logsum_limit(original_error=0.5) == 0.75

assert (row_limit("fp16"), row_limit("bf16")) == (0.004, 0.03)
