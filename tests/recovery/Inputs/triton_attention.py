"""Attention in Triton, written in several manners. triton_set.py compiles the variants."""

import triton
import triton.language as tl
from triton.language.extra import libdevice

LOG2E = tl.constexpr(1.4426950408889634)
HIDDEN = tl.constexpr(float("-inf"))


@triton.jit
def visible(row, key, reach, MASK: tl.constexpr):
    if MASK == "causal":
        return key <= row
    elif MASK == "delayed":
        return key <= row - reach
    elif MASK == "band":
        return tl.abs(row - key) <= reach
    elif MASK == "prefix":
        return (key <= row) | (key < reach)
    elif MASK == "streaming":
        return (key <= row) & ((row - key < reach) | (key < 4))
    elif MASK == "chunks":
        return (row // 32 == key // 32) | (key < reach)
    elif MASK == "dilated":
        return (key <= row) & ((row - key) % 3 == 0)
    elif MASK == "landmarks":
        return (tl.abs(row - key) <= reach) | (row % 64 == 0) | (key % 64 == 0)
    elif MASK == "neighbours":
        return (tl.abs(row // 16 - key // 16) <= 1) & (tl.abs(row % 16 - key % 16) <= 2)
    else:
        return key >= 0


@triton.jit
def biased(score, row, key, slope, table, queries, keys, BIAS: tl.constexpr):
    if BIAS == "table":
        return score + tl.load(table + row * keys + key, (row < queries) & (key < keys), 0.0)
    elif BIAS == "relative":
        bucket = tl.minimum(tl.abs(row - key), 31)
        return score + tl.load(table + bucket, (row < queries) & (key < keys), 0.0)
    elif BIAS == "clamped":
        return tl.clamp(score, -2.0, 2.0) + 0.125 * ((3 * row + key) % 8).to(tl.float32)
    elif BIAS == "rippled":
        gap = (row - key).to(tl.float32)
        return score + libdevice.fast_sinf(gap / 16) - slope * tl.floor(gap / 8)
    elif BIAS == "bitwise":
        return score + 0.125 * ((row ^ key) & 15).to(tl.float32)
    elif BIAS == "product":
        return score + 0.25 * (row * key % 7).to(tl.float32)
    elif BIAS == "distance":
        return score - slope * tl.abs(row - key).to(tl.float32)
    elif BIAS == "curved":
        gap = (row - key).to(tl.float32)
        return score + slope / (1.0 + 0.01 * gap * gap) + 0.125 * (key & 7).to(tl.float32)
    elif BIAS == "capped":
        return 30.0 * (2.0 * tl.sigmoid(score / 15.0) - 1.0)
    else:
        return score


@triton.jit
def recur(top, total, result, score, value, FORM: tl.constexpr):
    """A step of an online softmax in a less usual form. Scores are to the base 2."""
    own = tl.max(score, 1)
    if FORM == "held":
        own = tl.maximum(own, -1e20)
    higher = tl.maximum(top, own)
    if FORM == "replaced":
        higher = tl.where(higher > HIDDEN, higher, 0.0)
    fade = tl.exp2(top - higher)
    if FORM == "shifted" or FORM == "shifted-divided":
        weight, shift = tl.exp2(score - own[:, None]), tl.exp2(own - higher)
        more = fade * total + shift * tl.sum(weight, 1)
        if FORM == "shifted-divided":
            shift, fade = shift / more, total / more * fade
        weight *= shift[:, None]
    else:
        weight, total = tl.exp2(score - higher[:, None]), total * fade
        more = total + tl.sum(weight, 1)
        if FORM == "divided":
            inverse = 1.0 / more
            weight, fade = weight * inverse[:, None], total * inverse
    return higher, more, tl.dot(weight.to(value.dtype), value, result * fade[:, None])


@triton.jit
def strided(
    q, k, v, out, per_head, scale, queries, keys, reach, group,
    q_batch, q_head, q_row, k_batch, k_head, k_row,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr, MASK: tl.constexpr,
    FILL: tl.constexpr, BIAS: tl.constexpr, SINK: tl.constexpr, GUARD: tl.constexpr,
    IEEE: tl.constexpr, APPLY: tl.constexpr, FORM: tl.constexpr,
):  # fmt: skip
    """Any lengths and strides, grouped heads, natural exponentials. Grid: tile, head, batch."""
    head, batch = tl.program_id(1), tl.program_id(2)
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    feature = tl.arange(0, D)[None, :]
    own = batch * q_batch + head * q_head + row * q_row + feature
    shared = batch * k_batch + head // group * k_head + feature
    query = tl.load(q + own, mask=row < queries, other=0.0)
    extra = tl.load(per_head + head)

    top = tl.full([ROWS], HIDDEN, tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    if SINK == "first":
        top = tl.zeros([ROWS], tl.float32) + extra
        total += 1.0
    result = tl.zeros([ROWS, D], tl.float32)
    end = keys
    if MASK == "causal" or MASK == "streaming":
        end = tl.minimum(keys, (tl.program_id(0) + 1) * ROWS)
    for start in range(0, end, KEYS):
        key = start + tl.arange(0, KEYS)
        places, inside = shared + key[:, None] * k_row, key[:, None] < keys
        factor = tl.trans(tl.load(k + places, mask=inside, other=0.0))
        seen = visible(row, key[None, :], reach, MASK) & (key[None, :] < keys)
        if APPLY == "before":
            score = tl.dot(query, factor, tl.where(seen, 0.0, FILL)) * scale
        else:
            score = tl.dot(query, factor) * scale
            score = biased(score, row, key[None, :], extra, per_head, queries, keys, BIAS)
            score = tl.where(seen, score, FILL)
        if FORM != "":
            value = tl.load(v + places, mask=inside, other=0.0)
            top, total, result = recur(top, total, result, score * LOG2E, value, FORM)
        else:
            higher = tl.maximum(top, tl.max(score, 1))
            origin = tl.where(higher == HIDDEN, 0.0, higher) if GUARD else higher
            weight, fade = tl.exp(score - origin[:, None]), tl.exp(top - origin)
            if APPLY == "twice":
                weight = tl.where(seen, weight, 0.0)
            total = total * fade + tl.sum(weight, 1)
            value = tl.load(v + places, mask=inside, other=0.0)
            result = result * fade[:, None] + tl.dot(weight.to(value.dtype), value)
            top = higher
    if SINK == "last":
        total += tl.exp(extra - top)
    if FORM != "divided" and FORM != "shifted-divided":
        result = result * libdevice.rcp_rn(total)[:, None] if IEEE else result / total[:, None]
    tl.store(out + own, result.to(out.dtype.element_ty), mask=row < queries)


@triton.jit
def sweep(
    state, query, k, v, scale, row, first, end,
    KEYS: tl.constexpr, FILL: tl.constexpr, ADD: tl.constexpr,
):  # fmt: skip
    """The keys from `first` to `end`, through block pointers. With FILL, up to the diagonal."""
    top, total, result = state
    k, v = tl.advance(k, (0, first)), tl.advance(v, (first, 0))
    for start in range(first, end, KEYS):
        score = tl.dot(query, tl.load(k))
        if FILL is None:
            higher = tl.maximum(top, tl.max(score, 1) * scale)
            weight = tl.exp2(score * scale - higher[:, None])
        else:
            ahead = start + tl.arange(0, KEYS)[None, :] > row[:, None]
            if ADD:
                score = score * scale + tl.where(ahead, FILL, 0.0)
            else:
                score = tl.where(ahead, FILL, score * scale)
            higher = tl.maximum(top, tl.max(score, 1))
            weight = tl.exp2(score - higher[:, None])
        fade = tl.exp2(top - higher)
        total = total * fade + tl.sum(weight, 1)
        result = tl.dot(weight.to(query.dtype), tl.load(v), result * fade[:, None])
        top = higher
        k, v = tl.advance(k, (0, KEYS)), tl.advance(v, (KEYS, 0))
    return top, total, result


@triton.jit
def blocked(
    scale, heads, length, batch_step, head_step, row_step, logsum, out, q, k, v,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr, FILL: tl.constexpr, ADD: tl.constexpr,
):  # fmt: skip
    """Whole tiles, powers of two, a second loop on the diagonal. Grid: tile, batch and head."""
    first, plane = tl.program_id(0) * ROWS, tl.program_id(1)
    base = (plane // heads).to(tl.int64) * batch_step + (plane % heads).to(tl.int64) * head_step
    q = tl.make_block_ptr(q + base, (length, D), (row_step, 1), (first, 0), (ROWS, D), (1, 0))
    k = tl.make_block_ptr(k + base, (D, length), (1, row_step), (0, 0), (D, KEYS), (0, 1))
    v = tl.make_block_ptr(v + base, (length, D), (row_step, 1), (0, 0), (KEYS, D), (1, 0))
    out = tl.make_block_ptr(out + base, (length, D), (row_step, 1), (first, 0), (ROWS, D), (1, 0))
    row, query = first + tl.arange(0, ROWS), tl.load(q)
    scale *= LOG2E
    top, total = tl.full([ROWS], HIDDEN, tl.float32), tl.full([ROWS], 1.0, tl.float32)
    state = top, total, tl.zeros([ROWS, D], tl.float32)
    below = length if FILL is None else first
    state = sweep(state, query, k, v, scale, row, 0, below, KEYS, None, ADD)
    if FILL is not None:
        state = sweep(state, query, k, v, scale, row, first, first + ROWS, KEYS, FILL, ADD)
    top, total, result = state
    tl.store(logsum + plane * length + row, top + tl.log2(total))
    tl.store(out, (result / total[:, None]).to(query.dtype))


@triton.jit
def recurrent(
    scale, heads, length, batch_step, head_step, row_step, logsum, out, q, k, v,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr, FORM: tl.constexpr,
):  # fmt: skip
    """Whole tiles under a causal mask, with a log-sum-exp. Grid: tile, batch and head."""
    first, plane = tl.program_id(0) * ROWS, tl.program_id(1)
    base = plane // heads * batch_step + plane % heads * head_step + tl.arange(0, D)[None, :]
    row = first + tl.arange(0, ROWS)
    query = tl.load(q + base + row[:, None] * row_step)
    top, total = tl.full([ROWS], HIDDEN, tl.float32), tl.zeros([ROWS], tl.float32)
    result = tl.zeros([ROWS, D], tl.float32)
    for start in range(0, first + ROWS, KEYS):
        key = start + tl.arange(0, KEYS)
        places = base + key[:, None] * row_step
        score = tl.dot(query, tl.trans(tl.load(k + places))) * (scale * LOG2E)
        score = tl.where(key[None, :] <= row[:, None], score, -1e8)
        top, total, result = recur(top, total, result, score, tl.load(v + places), FORM)
    if FORM != "divided" and FORM != "shifted-divided":
        result /= total[:, None]
    tl.store(logsum + plane * length + row, top + tl.log2(total))
    tl.store(out + base + row[:, None] * row_step, result.to(query.dtype))


@triton.jit
def dense(
    out, v, k, q, length, scale,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr, FIXED: tl.constexpr,
    EARLY: tl.constexpr, GRID: tl.constexpr, ROUNDED: tl.constexpr, NEGATED: tl.constexpr,
):  # fmt: skip
    """Contiguous tensors, pointers that advance, perhaps a fixed length.

    The grid has an axis for heads and one for tiles, or one for both.
    """
    if FIXED:
        length = FIXED
    head, tile = tl.program_id(0), tl.program_id(1)
    if GRID == "o":
        head, tile = head // tl.cdiv(length, ROWS), head % tl.cdiv(length, ROWS)
    base = head * length * D + tl.arange(0, D)[None, :]
    own = base + (tile * ROWS + tl.arange(0, ROWS)[:, None]) * D
    k += base + tl.arange(0, KEYS)[:, None] * D
    v += base + tl.arange(0, KEYS)[:, None] * D
    query = tl.load(q + own)
    if EARLY:
        query = (query * (scale * LOG2E)).to(query.dtype)
    top, total = tl.full([ROWS], -1e30, tl.float32), tl.zeros([ROWS], tl.float32)
    result = tl.zeros([ROWS, D], tl.float32)
    for _ in range(tl.cdiv(length, KEYS)):
        score = tl.dot(query, tl.trans(tl.load(k)))
        if not EARLY and not NEGATED:
            score *= scale * LOG2E
        higher = tl.maximum(tl.max(score, 1), top)
        below, fall = score - higher[:, None], top - higher
        if NEGATED:
            # Triton's own minus subtracts from zero.
            late = tl.inline_asm_elementwise(
                "neg.f32 $0, $1;", "=f,f", [scale], tl.float32, True, 1
            )
            below, fall = below * late, fall * late
        weight, fade = tl.exp2(below), tl.exp2(fall)
        if ROUNDED:
            weight = weight.to(query.dtype).to(tl.float32)
        result *= fade[:, None]
        result += tl.dot(weight.to(query.dtype), tl.load(v))
        top, total = higher, tl.sum(weight, 1) + fade * total
        k += KEYS * D
        v += KEYS * D
    tl.store(out + own, result * (1.0 / total)[:, None])


@triton.jit
def ragged(
    starts, q, k, v, out, logsum, heads, reach, scale,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr,
):  # fmt: skip
    """Packed sequences and a sliding window, with every NaN avoided. Grid: batch, head, tile."""
    head, first = tl.program_id(1), tl.program_id(2) * ROWS
    begin = tl.load(starts + tl.program_id(0))
    length = tl.load(starts + tl.program_id(0) + 1) - begin
    if first >= length:
        return
    row = first + tl.arange(0, ROWS)
    base = (begin * heads + head) * D + tl.arange(0, D)[None, :]
    own = base + row[:, None] * heads * D
    query = tl.load(q + own, mask=row[:, None] < length, other=0.0)
    top, total = tl.full([ROWS], HIDDEN, tl.float32), tl.zeros([ROWS], tl.float32)
    result = tl.zeros([ROWS, D], tl.float32)
    lowest = tl.maximum(first - reach, 0) // KEYS * KEYS
    for start in range(lowest, tl.minimum(first + ROWS, length), KEYS):
        key = start + tl.arange(0, KEYS)
        places, inside = base + key[:, None] * heads * D, key[:, None] < length
        score = tl.dot(query, tl.trans(tl.load(k + places, mask=inside, other=0.0))) * scale
        gap = row[:, None] - key[None, :]
        seen = (gap >= 0) & (gap <= reach)
        score = tl.where(seen, score, HIDDEN)
        higher = tl.maximum(top, tl.max(score, 1))
        weight = tl.where(seen, tl.exp(score - higher[:, None]), 0.0)
        fade = tl.where(top == HIDDEN, 0.0, tl.exp(top - higher))
        top, total = higher, fade * total + tl.sum(weight, 1)
        value = tl.load(v + places, mask=inside, other=0.0)
        result = tl.dot(weight.to(value.dtype), value, result * fade[:, None])
    result /= tl.where(total > 0, total, 1.0)[:, None]
    tl.store(out + own, result.to(query.dtype), mask=row[:, None] < length)
    tl.store(logsum + (begin + row) * heads + head, top + tl.log(total), mask=row < length)


@triton.jit
def anchored(
    length, reach, scale, q, k, v, out,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr,
):  # fmt: skip
    """One loop over the first keys and one over a window, with a gap. Grid: tile, head."""
    first = tl.program_id(0) * ROWS
    row = first + tl.arange(0, ROWS)[:, None]
    base = tl.program_id(1).to(tl.int64) * length * D + tl.arange(0, D)[None, :]
    query = tl.load(q + base + row * D, mask=row < length)
    top, total = tl.full([ROWS], HIDDEN, tl.float32), tl.zeros([ROWS], tl.float32)
    result = tl.zeros([ROWS, D], tl.float32)
    for part in tl.static_range(2):
        begin = tl.maximum(first - reach, 3 * KEYS) if part else 0
        end = tl.minimum(first + ROWS, length) if part else tl.minimum(3 * KEYS, length)
        for start in range(begin, end, KEYS):
            key = start + tl.arange(0, KEYS)
            places, inside = base + key[:, None] * D, key[:, None] < length
            score = tl.dot(query, tl.trans(tl.load(k + places, mask=inside, other=0.0)))
            seen = key[None, :] <= row
            if part:
                seen &= key[None, :] >= row - reach
            score = tl.where(seen, score, HIDDEN) * (scale * LOG2E)
            higher = tl.maximum(top, tl.max(score, 1))
            weight, fade = tl.exp2(score - higher[:, None]), tl.exp2(top - higher)
            top, total = higher, total * fade + tl.sum(weight, 1)
            value = tl.load(v + places, mask=inside, other=0.0)
            result = tl.dot(weight.to(value.dtype), value, result * fade[:, None])
    tl.store(out + base + row * D, result / total[:, None], mask=row < length)
