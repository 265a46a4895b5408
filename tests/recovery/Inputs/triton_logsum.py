"""Attention in Triton that carries each row's log-sum-exp in place of its sum."""

import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton_attention import HIDDEN, LOG2E, biased, visible


@triton.jit
def power(x, LOG: tl.constexpr):
    return tl.exp2(x) if LOG == "binary" else tl.exp(x)


@triton.jit
def logarithm(x, LOG: tl.constexpr):
    if LOG == "binary":
        return tl.log2(x)
    elif LOG == "fast":
        return libdevice.fast_logf(x)
    else:
        return tl.log(x)


@triton.jit
def logged(
    q, k, v, out, logsum, per_head, scale, queries, keys, reach, heads, group,
    q_batch, q_head, q_row, k_batch, k_head, k_row,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr, MASK: tl.constexpr,
    FILL: tl.constexpr, BIAS: tl.constexpr, SINK: tl.constexpr, GUARD: tl.constexpr,
    APPLY: tl.constexpr, FORM: tl.constexpr, LOG: tl.constexpr, FLAW: tl.constexpr,
):  # fmt: skip
    """Any lengths and strides, and grouped heads. Grid: tile, head, batch.

    The maximum takes the last log-sum-exp, unless FORM is "exact". With "replaced", zero is carried
    on in place of -inf. So it is with "summed", which keeps a plain sum until the end. Each FLAW
    makes the results depend on how the keys are blocked.
    """
    head, batch = tl.program_id(1), tl.program_id(2)
    line = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    row, feature = line[:, None], tl.arange(0, D)[None, :]
    own = batch * q_batch + head * q_head + row * q_row + feature
    shared = batch * k_batch + head // group * k_head + feature
    query = tl.load(q + own, mask=row < queries, other=0.0)
    extra = tl.load(per_head + head)
    if LOG == "binary":
        scale *= LOG2E

    top = tl.full([ROWS], HIDDEN, tl.float32)
    if SINK == "first":
        top = tl.zeros([ROWS], tl.float32) + extra
    total = tl.zeros([ROWS], tl.float32) if FORM == "summed" else top
    result = tl.zeros([ROWS, D], tl.float32)
    end = keys
    if MASK == "causal":
        end = tl.minimum(keys, (tl.program_id(0) + 1) * ROWS)
    for start in range(0, end, KEYS):
        key = start + tl.arange(0, KEYS)
        places, inside = shared + key[:, None] * k_row, key[:, None] < keys
        score = tl.dot(query, tl.trans(tl.load(k + places, mask=inside, other=0.0)))
        seen = visible(row, key[None, :], reach, MASK) & (key[None, :] < keys)
        if APPLY == "before":
            score += tl.where(seen, 0.0, FILL)
            highest, score = tl.max(score, 1) * scale, score * scale
        else:
            score = biased(score * scale, row, key[None, :], extra, per_head, queries, keys, BIAS)
            score = tl.where(seen, score, FILL)
            highest = tl.max(score, 1)
        higher = tl.maximum(highest, top if FORM == "exact" or FORM == "summed" else total)
        origin = tl.where(higher == HIDDEN, 0.0, higher) if GUARD else higher
        weight = power(score - origin[:, None], LOG)
        fade = power((total if FLAW == "fade" else top) - origin, LOG)
        value = tl.load(v + places, mask=inside, other=0.0)
        result = result * fade[:, None] + tl.dot(weight.to(value.dtype), value)
        if FORM == "summed":
            total = total * fade + tl.sum(weight, 1)
        else:
            more = power(total - origin, LOG) + tl.sum(weight, 1)
            if FLAW == "padded":
                more += 0.01
            elif FLAW == "filled":
                more = tl.where(more == 0, 1.0, more)
            total = origin + logarithm(more, "binary" if FLAW == "base" else LOG)
        top = origin if FORM == "replaced" or FORM == "summed" else higher
    if FORM == "summed":
        fade = 1.0 / tl.where(total > 0, total, 1.0)
        total = total if FLAW == "sum" else top + logarithm(total, LOG)
    else:
        if SINK == "last":
            total = logarithm(power(total, LOG) + power(extra, LOG), LOG)
        fade = 1.0 / power(total - top, LOG) if FORM == "exact" else power(top - total, LOG)
        if GUARD:
            fade = tl.where(total == HIDDEN, 0.0, fade)
    if FLAW != "unscaled":
        result *= fade[:, None]
    tl.store(out + own, result.to(out.dtype.element_ty), mask=row < queries)
    shown = top if FLAW == "maximum" else total
    tl.store(logsum + (batch * heads + head) * queries + line, shown, mask=line < queries)
