"""The loop over a paged cache that the kernels of paged_kernels.py share.

`S` holds the settings that paged_set.py describes.
"""

import triton
import triton.language as tl

LOG2E = tl.constexpr(1.4426950408889634)
HIDDEN = tl.constexpr(float("-inf"))


@triton.jit
def widened(index, S: tl.constexpr):
    return index.to(tl.int64) if S.WIDE else index


@triton.jit
def exponential(x, S: tl.constexpr):
    return tl.exp2(x) if S.BASE2 else tl.exp(x)


@triton.jit
def places_of(number, slot, head, geometry, S: tl.constexpr):
    """Where the rows at these slots of these pages begin."""
    page, key_heads, page_step, head_step, token_step = geometry
    number = widened(number, S)
    if S.STRIDES:
        return number * page_step + head * head_step + slot * token_step
    elif S.LAYOUT == "head":
        return ((number * key_heads + head) * page + slot) * S.D
    else:
        return ((number * page + slot) * key_heads + head) * S.D


@triton.jit
def pages_of(table, start, end, page, S: tl.constexpr):
    """The page of each key of a step, or of all of them."""
    key = start + tl.arange(0, S.KEYS)
    if S.WALK == "masked":
        return tl.load(table + key // page, key < end, 0)
    elif S.WALK == "unmasked":
        return tl.load(table + key // page)
    else:
        return tl.load(table + start // page)


@triton.jit
def step(state, query, token, cache, k_page, v_page, slot, start, end, S: tl.constexpr):
    """`token` is each row's own position among the keys."""
    top, total, result = state
    k, v, head, geometry, scale, k_scale, v_scale, reach = cache
    key, feature = start + tl.arange(0, S.KEYS), tl.arange(0, S.D)
    inside = key < end
    k_rows = k + places_of(k_page, slot, head, geometry, S)
    v_rows = v + places_of(v_page, slot, head, geometry, S)
    if S.WHOLE != "":
        keys = tl.trans(tl.load(k_rows[:, None] + feature[None, :]))
    else:
        keys = tl.load(k_rows[None, :] + feature[:, None], inside[None, :], 0.0)
    if S.WHOLE == "both":
        values = tl.load(v_rows[:, None] + feature[None, :])
    else:
        values = tl.load(v_rows[:, None] + feature[None, :], inside[:, None], 0.0)
    if S.FP8 == "tiles":
        keys, values = keys.to(tl.float32) * k_scale, values.to(tl.float32) * v_scale
    keys, values = keys.to(query.dtype), values.to(query.dtype)

    seen = inside[None, :]
    if S.MASK != "":
        seen = seen & (key[None, :] <= token[:, None])
    if S.MASK == "window":
        seen = seen & (token[:, None] - key[None, :] < reach)
    score = tl.where(seen, tl.dot(query, keys) * scale, HIDDEN)
    new_top = tl.maximum(top, tl.max(score, 1))
    shift = new_top if S.GUARD == "" else tl.where(new_top > HIDDEN, new_top, 0.0)
    weight, decay = exponential(score - shift[:, None], S), exponential(top - shift, S)
    result = tl.dot(weight.to(query.dtype), values, result * decay[:, None])
    return shift if S.GUARD == "carried" else new_top, total * decay + tl.sum(weight, 1), result


@triton.jit
def walk(state, query, token, cache, k_table, v_table, page, begin, end, S: tl.constexpr):
    if S.WALK == "nested":
        for index in range(begin // page, tl.cdiv(end, page)):
            k_page = tl.load(k_table + index)
            v_page = tl.load(v_table + index) if S.TABLES == 2 else k_page
            for first in range(0, tl.minimum(page, end - index * page), S.KEYS):
                slot, start = first + tl.arange(0, S.KEYS), index * page + first
                state = step(state, query, token, cache, k_page, v_page, slot, start, end, S)
    elif S.WALK == "page":
        for index in range(begin // S.KEYS, tl.cdiv(end, S.KEYS)):
            k_page = tl.load(k_table + index)
            v_page = tl.load(v_table + index) if S.TABLES == 2 else k_page
            slot = tl.arange(0, S.KEYS)
            state = step(state, query, token, cache, k_page, v_page, slot, index * S.KEYS, end, S)
    else:
        for start in range(begin, end, S.KEYS):
            k_page = pages_of(k_table, start, end, page, S)
            v_page = pages_of(v_table, start, end, page, S) if S.TABLES == 2 else k_page
            if S.WALK == "steps":
                slot = start % page + tl.arange(0, S.KEYS)
            else:
                slot = (start + tl.arange(0, S.KEYS)) % page
            state = step(state, query, token, cache, k_page, v_page, slot, start, end, S)
    return state


@triton.jit
def attend(query, token, sink, cache, k_table, v_table, begin, end, S: tl.constexpr):
    """The rows' results over the keys from `begin` to `end`, and their log-sum-exps."""
    k, v, head, geometry, scale, scales, reach = cache
    k_scale, v_scale = 1.0, 1.0
    if S.FP8 != "":
        k_scale, v_scale = tl.load(scales), tl.load(scales + 1)
    if S.FP8 == "folded":
        scale *= k_scale
    if S.BASE2:
        scale, sink = scale * LOG2E, sink * LOG2E
    top, total = tl.full([S.ROWS], HIDDEN, tl.float32), tl.zeros([S.ROWS], tl.float32)
    if S.SINK == "first":
        top, total = sink, total + 1.0
    state = top, total, tl.zeros([S.ROWS, S.D], tl.float32)
    cache = k, v, head, geometry, scale, k_scale, v_scale, reach
    page = geometry[0]
    top, total, result = walk(state, query, token, cache, k_table, v_table, page, begin, end, S)
    if S.SINK == "last":
        total += exponential(sink - top, S)
    logsum = (top + tl.log2(total)) / LOG2E if S.BASE2 else top + tl.log(total)
    if S.GUARD != "":
        total = tl.where(total > 0, total, 1.0)
    if S.FP8 == "folded":
        result *= v_scale
    return result / total[:, None], logsum
