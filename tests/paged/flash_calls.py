"""Which calls of flash-attn 2.8 reach an instance of flash_fwd_splitkv_kernel."""

import re
from typing import NamedTuple

from Inputs.paged_launch import ceil_div

PAGE = 256
"""Its pages are multiples of this."""
MOST_SPLITS, MULTIPROCESSORS = 128, 132
SYMBOL = re.compile(
    r"_ZN5flash24flash_fwd_splitkv_kernel(I23Flash_fwd_kernel_traitsILi(\d+)ELi(\d+)ELi(\d+)E"
    r"Li(\d+)E\w+?S3_EE)((?:Lb[01]E){8})(\w+)"
)


class Instance(NamedTuple):
    symbol: str
    head_size: int
    rows: int
    keys: int
    warps: int
    causal: bool
    local: bool
    alibi: bool
    even: bool
    whole_head: bool
    softcap: bool
    split: bool
    append: bool

    @classmethod
    def from_symbol(cls, symbol):
        _, *sizes, flags, _ = SYMBOL.fullmatch(symbol).groups()
        return cls(symbol, *map(int, sizes), *(flag == "1" for flag in re.findall("[01]", flags)))

    @property
    def element(self):
        return "bf16" if "bfloat16" in self.symbol else "fp16"

    def combiner(self, splits, head_size):
        """The symbol of the kernel that merges the splits, and the rows of its blocks."""
        traits, *_, ending = SYMBOL.fullmatch(self.symbol).groups()
        rows = 4 if self.head_size % 128 == 0 else 8 if self.head_size % 64 == 0 else 16
        arguments = f"Li{rows}ELi{(splits - 1).bit_length()}ELb{head_size == self.head_size:d}E"
        return f"_ZN5flash32flash_fwd_splitkv_combine_kernel{traits}{arguments}{ending}", rows

    def swaps(self, shape):
        """Whether the host makes rows of each key head's query heads."""
        plain = not (self.causal or self.local or self.alibi or self.even)
        return plain and set(shape.queries) == {1} and shape.group > 1


class Call(NamedTuple):
    cache: str
    """Keys are "paged", or each sequence has one stretch of them: its "own", one that is "indexed"
    by cache_batch_idx, or a part of one "packed" tensor."""
    lengths: str
    """They are the "cache" lengths, differences of "offsets", in seqused_k ("used"), or "equal"."""
    head_size: int
    ragged: bool = False
    padded: bool = False
    """Whether the keys begin after left padding."""
    window: tuple = (-1, -1)


def draw_call(instance, batch, chooser):
    """The nearest batch that the instance takes, and a call with it."""
    shape, choose = batch.shape, chooser.choice
    ragged = not (instance.even or instance.split) and len(set(shape.queries)) > 1
    ragged &= batch.name == "mixed" or chooser.random() < 0.75
    cache = choose(("paged", "paged", "paged", "indexed", "own", "packed"))
    if ragged or batch.name == "far":
        cache = "paged"
    elif batch.far or (instance.even and cache == "packed"):
        cache = "indexed"
    queries, keys = shape.queries, shape.keys
    if not ragged:
        queries = (max(1, *queries),) * len(keys)
    lengths = choose(("offsets", "used") if ragged or cache == "packed" else ("cache", "used"))
    if instance.even:
        queries = (ceil_div(queries[0], instance.rows) * instance.rows,) * len(keys)
        keys, lengths = (ceil_div(max(keys), PAGE) * PAGE,) * len(keys), "equal"
    padded = cache != "paged" and not instance.even and chooser.random() < 0.5
    window = (-1, 0 if instance.causal else -1)
    if instance.local:
        window = shape.reach - 1, choose((0, 0, chooser.randint(1, 200)))
    # ALiBi has only the instance that tests each feature against the head size.
    missing = 0 if instance.whole_head else 8 * chooser.randint(not instance.alibi, 3)
    parts = shape.parts if instance.split else 1
    page = PAGE if instance.even else PAGE * choose((1, 1, 2, 3))
    shape = shape._replace(queries=queries, keys=keys, parts=parts, page=page)
    call = Call(cache, lengths, instance.head_size - missing, ragged, padded, window)
    return batch._replace(shape=shape), call


def usual_splits(blocks, steps):
    """The fewest that fill the last wave nearly as well as any, as the host code has it."""
    slots = 2 * MULTIPROCESSORS
    if blocks >= 0.8 * slots:
        return 1
    fullness = {
        splits: blocks * splits / (ceil_div(blocks * splits, slots) * slots)
        for splits in range(1, min(MOST_SPLITS, steps) + 1)
        if splits == 1 or ceil_div(steps, splits) != ceil_div(steps, splits - 1)
    }
    return next(each for each in fullness if fullness[each] >= 0.85 * max(fullness.values()))


def usual_calls(instance, title, batch):
    """The calls with this batch that the host code gives to this instance."""
    shape, ragged = batch.shape, title == "mixed" or (title == "prefill" and not instance.even)
    masked = instance.causal or instance.local
    blocks = len(shape.keys) * shape.key_heads * (1 if instance.swaps(shape) else shape.group)
    blocks *= ceil_div(max(shape.queries), instance.rows)
    splits = 1 if ragged else usual_splits(blocks, ceil_div(max(shape.keys), instance.keys))
    if title == "decode":
        takes = not instance.even and (instance.alibi or not instance.causal)
    else:
        takes = title == "prefill" or (masked and not instance.even)
    if not takes or instance.split != (splits > 1):
        return []
    window = (shape.reach - 1, 0) if instance.local else (-1, 0 if instance.causal else -1)
    size = instance.head_size - (0 if instance.whole_head or instance.alibi else 8)
    lengths = "equal" if instance.even else "used" if ragged else "cache"
    batch = batch._replace(shape=shape._replace(parts=splits, page=PAGE))
    calls = [(batch, Call("paged", lengths, size, ragged, window=window))]
    if title == "decode":
        # Without a split, a table or an index, the plain forward kernel would run.
        cache = "own" if instance.split else "indexed"
        unpaged = batch._replace(name=f"{batch.name}, unpaged")
        calls.append((unpaged, Call(cache, lengths, size, window=window)))
    return calls
