"""Triton kernels that attend to a paged cache. See paged_set.py.

They differ in what a tile's rows are. Queries are [token, head, D], results [part, token, head, D]
and log-sum-exps [part, token, head]. A sequence's last query is its last key.
"""

import triton
import triton.language as tl
from paged_steps import attend, widened


@triton.jit
def queries_of(starts, sequence, queries, S: tl.constexpr):
    """A sequence's first token, and how many it has."""
    if S.RAGGED:
        first = tl.load(starts + sequence)
        return first, tl.load(starts + sequence + 1) - first
    else:
        return sequence * queries, queries


@triton.jit
def search(starts, sequences, tile, TOKENS: tl.constexpr, S: tl.constexpr):
    """The tiles of sequence i are numbered from starts[i] // TOKENS + i, which leaves gaps."""
    if S.SEARCH == "count":
        each = tl.arange(0, 128)
        firsts = tl.load(starts + each, each < sequences, 0) // TOKENS + each
        sequence = tl.sum(((firsts <= tile) & (each < sequences)).to(tl.int32)) - 1
    else:
        low, high = 0, sequences
        while low < high:
            middle = (low + high) // 2
            if tl.load(starts + middle) // TOKENS + middle <= tile:
                low = middle + 1
            else:
                high = middle
        sequence = low - 1
    return sequence, tile - (tl.load(starts + sequence) // TOKENS + sequence)


@triton.jit
def key_range(first, last, length, reach, part, parts, chunk, S: tl.constexpr):
    """Of the rows whose positions among the keys go from `first` to `last`."""
    begin, end = 0, length
    if S.MASK != "":
        end = tl.minimum(last + 1, length)
    if S.MASK == "window":
        begin = tl.maximum(first - reach + 1, 0) // S.KEYS * S.KEYS
    if S.SPLIT == "even":
        chunk = tl.cdiv(length, parts * S.KEYS) * S.KEYS
    if S.SPLIT != "":
        begin, end = tl.maximum(begin, part * chunk), tl.minimum(end, (part + 1) * chunk)
    return begin, end


@triton.jit
def load_rows(q, row, live, S: tl.constexpr):
    places = q + widened(row, S)[:, None] * S.D + tl.arange(0, S.D)[None, :]
    return tl.load(places, live[:, None], 0.0)


@triton.jit
def store_rows(out, logsums, result, logsum, row, live, S: tl.constexpr):
    places = out + widened(row, S)[:, None] * S.D + tl.arange(0, S.D)[None, :]
    tl.store(places, result, live[:, None])
    if S.LOGSUM:
        tl.store(logsums + row, logsum, live)


@triton.jit
def one_head(
    q, k, v, out, logsums, k_table, v_table, lengths, starts, sinks, scales, scale, queries,
    tokens, key_heads, group, page, table_step, page_step, head_step, token_step, reach, parts,
    chunk, S: tl.constexpr,
):  # fmt: skip
    """A block has ROWS tokens of one query head."""
    tile, head, sequence, part = tl.program_id(0), tl.program_id(1), tl.program_id(2), 0
    if S.SPLIT != "":
        sequence, part = sequence // parts, sequence % parts
    first, queries = queries_of(starts, sequence, queries, S)
    if tile * S.ROWS >= queries:
        return
    length = tl.load(lengths + sequence)
    local = tile * S.ROWS + tl.arange(0, S.ROWS)
    row, live = (first + local) * (key_heads * group) + head, local < queries
    sink = tl.zeros([S.ROWS], tl.float32)
    if S.SINK != "":
        sink += tl.load(sinks + head)
    own = length - queries + tile * S.ROWS
    begin, end = key_range(own, own + S.ROWS - 1, length, reach, part, parts, chunk, S)
    geometry = S.PAGE if S.PAGE else page, key_heads, page_step, head_step, token_step
    result, logsum = attend(
        load_rows(q, row, live, S), length - queries + local, sink,
        (k, v, head // group, geometry, scale, scales, reach),
        k_table + sequence * table_step, v_table + sequence * table_step, begin, end, S,
    )  # fmt: skip
    store_rows(out, logsums, result, logsum, part * tokens * key_heads * group + row, live, S)


@triton.jit
def decode(
    q, k, v, out, logsums, k_table, v_table, lengths, sinks, scales, scale, tokens, key_heads,
    group, page, table_step, page_step, head_step, token_step, reach, chunk, S: tl.constexpr,
):  # fmt: skip
    """Each sequence has one query. A block's rows are the query heads of one key head."""
    sequence, key_head, part = tl.program_id(0), tl.program_id(1), 0
    length = tl.load(lengths + sequence)
    if S.SPLIT != "":
        part = tl.program_id(2)
    if S.SPLIT == "chunks":  # noqa: SIM102
        if part * chunk >= length:
            return
    head, live = key_head * group + tl.arange(0, S.ROWS), tl.arange(0, S.ROWS) < group
    row = sequence * key_heads * group + head
    sink = tl.load(sinks + head, live, 0.0) if S.SINK != "" else tl.zeros([S.ROWS], tl.float32)
    own = length - 1
    begin, end = key_range(own, own, length, reach, part, tl.num_programs(2), chunk, S)
    geometry = S.PAGE if S.PAGE else page, key_heads, page_step, head_step, token_step
    result, logsum = attend(
        load_rows(q, row, live, S), own + tl.zeros([S.ROWS], tl.int32), sink,
        (k, v, key_head, geometry, scale, scales, reach),
        k_table + sequence * table_step, v_table + sequence * table_step, begin, end, S,
    )  # fmt: skip
    store_rows(out, logsums, result, logsum, part * tokens * key_heads * group + row, live, S)


@triton.jit
def packed(
    q, k, v, out, logsums, k_table, v_table, lengths, starts, sinks, scales, scale, queries,
    tokens, sequences, key_heads, page, table_step, page_step, head_step, token_step, reach, parts,
    chunk, S: tl.constexpr,
):  # fmt: skip
    """A block's rows are GROUP query heads of each of ROWS // GROUP tokens."""
    TOKENS: tl.constexpr = S.ROWS // S.GROUP
    tile, key_head, sequence, part = tl.program_id(0), tl.program_id(1), tl.program_id(2), 0
    if S.SEARCH != "":
        sequence, tile = search(starts, sequences, tile, TOKENS, S)
        if S.SPLIT != "":
            part = tl.program_id(2)
    elif S.SPLIT != "":
        sequence, part = sequence // parts, sequence % parts
    first, queries = queries_of(starts, sequence, queries, S)
    if tile * TOKENS >= queries:
        return
    length, index = tl.load(lengths + sequence), tl.arange(0, S.ROWS)
    local, head = tile * TOKENS + index // S.GROUP, key_head * S.GROUP + index % S.GROUP
    row, live = (first + local) * (key_heads * S.GROUP) + head, local < queries
    if S.ROWS % S.GROUP:
        live &= index < TOKENS * S.GROUP
    sink = tl.load(sinks + head) if S.SINK != "" else tl.zeros([S.ROWS], tl.float32)
    own = length - queries + tile * TOKENS
    begin, end = key_range(own, own + TOKENS - 1, length, reach, part, parts, chunk, S)
    geometry = S.PAGE if S.PAGE else page, key_heads, page_step, head_step, token_step
    result, logsum = attend(
        load_rows(q, row, live, S), length - queries + local, sink,
        (k, v, key_head, geometry, scale, scales, reach),
        k_table + sequence * table_step, v_table + sequence * table_step, begin, end, S,
    )  # fmt: skip
    store_rows(out, logsums, result, logsum, part * tokens * key_heads * S.GROUP + row, live, S)
