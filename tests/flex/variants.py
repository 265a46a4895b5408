"""FlexAttention as its users write it. PyTorch makes the kernels, on a Hopper GPU."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

BLOCK = 128


def causal(batch, head, row, key):
    return row >= key


def window(batch, head, row, key):
    return (row >= key) & (row - key < 1024)


def neighbourhood(batch, head, row, key):
    """On an image that is 64 wide."""
    return ((row // 64 - key // 64).abs() <= 6) & ((row % 64 - key % 64).abs() <= 6)


def softcap(score, batch, head, row, key):
    return 30 * torch.tanh(score / 30)


def prefix(case):
    ends = torch.randint(case.length // 2, (case.batch,))
    return lambda batch, head, row, key: (key < ends[batch]) | (row >= key)


def documents(case):
    ids = (torch.rand(case.batch, case.length) < 6 / case.length).cumsum(1).int()
    return lambda batch, head, row, key: (row >= key) & (ids[batch, row] == ids[batch, key])


def random_blocks(case):
    """The second block of rows sees nothing."""
    blocks = -(-case.length // BLOCK)
    seen = torch.rand(blocks, blocks) < 0.3
    seen[1] = False
    return lambda batch, head, row, key: seen[row // BLOCK, key // BLOCK]


def alibi(case):
    slopes = torch.exp2(-8 * torch.arange(1, case.heads + 1) / case.heads)
    return lambda score, batch, head, row, key: score + slopes[head] * (key - row)


def bias_table(case):
    table = torch.randn(case.heads, 2 * case.length)
    return lambda score, batch, head, row, key: score + table[head, row - key + case.length]


def always(function):
    return lambda case: function


@dataclass(frozen=True)
class Case:
    mask: Callable = always(causal)
    score: Callable = always(None)
    features: int = 128
    element: torch.dtype = torch.bfloat16
    batch: int = 4
    heads: int = 16
    group: int = 1
    length: int = 4096
    is_dynamic: bool = False


CASES = {
    "causal": Case(),
    "window": Case(always(window)),
    "prefix": Case(prefix),
    "documents": Case(documents),
    "alibi": Case(score=alibi),
    "softcap": Case(score=always(softcap)),
    "bias-table": Case(score=bias_table),
    "neighbourhood": Case(always(neighbourhood)),
    "grouped": Case(group=4),
    "random": Case(random_blocks),
    "causal-64": Case(features=64, element=torch.half),
    "documents-64": Case(documents, features=64),
    "causal-half": Case(element=torch.half),
    "ragged": Case(length=4001),
    "dynamic": Case(length=4001, is_dynamic=True),
    "unmasked": Case(always(None), always(softcap)),
}


class Problem:
    """Seeded inputs, so that each process has the same."""

    def __init__(self, case):
        torch.manual_seed(0)
        self.case = case
        with torch.device("cuda"):
            self.mask, self.score = case.mask(case), case.score(case)
            self.q, self.k, self.v = (
                torch.randn(case.batch, heads, case.length, case.features, dtype=case.element)
                for heads in (case.heads, *[case.heads // case.group] * 2)
            )
        self.blocks = self.mask and create_block_mask(
            self.mask, case.batch, None, case.length, case.length
        )
        torch.compiler.reset()
        self.compiled = torch.compile(flex_attention, dynamic=case.is_dynamic)

    def run(self):
        return self.compiled(
            *(self.q, self.k, self.v, self.score, self.blocks),
            enable_gqa=self.case.group > 1,
            return_lse=True,
        )

    def exact(self, batch, head):
        """One head's output and log-sum-exp in float64."""
        q = self.q[batch, head].double()
        k, v = (each[batch, head // self.case.group].double() for each in (self.k, self.v))
        places = torch.arange(self.case.length, device="cuda")
        where = (batch, head, places[:, None], places[None, :])
        scores = q @ k.T / self.case.features**0.5
        scores = self.score(scores, *where) if self.score else scores
        if self.mask:
            scores = scores.masked_fill(~self.mask(*where), -torch.inf)
        return scores.softmax(1).nan_to_num() @ v, scores.logsumexp(1)
