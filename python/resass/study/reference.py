"""Random inputs, attention in float64 on a sample of rows, and a result's errors against it."""

import random
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch

from resass.study.files import Json
from resass.study.flash import Sizes, Traits

HARD_DATA = ("large logits", "outliers")
_SAMPLED_ROWS = 48


class Result(NamedTuple):
    output: torch.Tensor
    """By batch, row, head and feature, like the inputs."""
    lse: torch.Tensor | None
    """By batch, head and row, if the contender gives it."""


@dataclass(frozen=True)
class Problem:
    traits: Traits
    sizes: Sizes
    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor

    @classmethod
    def draw(cls, traits: Traits, sizes: Sizes, data: str = "normal", device: str = "cuda") -> Self:
        dtype = torch.float16 if traits.type == "fp16" else torch.bfloat16

        def tensor(rows: int, heads: int, deviation: float) -> torch.Tensor:
            shape = (sizes.batch, rows, heads, traits.head_size)
            values = torch.empty(shape, dtype=dtype, device=device).normal_(0, deviation)
            if data == "outliers":
                values += 10 * torch.randn_like(values) * (torch.rand(shape, device=device) < 1e-3)
            return values

        deviation = 6 if data == "large logits" else 1
        q = tensor(sizes.queries, sizes.heads, deviation)
        k = tensor(sizes.keys, sizes.key_heads, deviation)
        return cls(traits, sizes, q, k, tensor(sizes.keys, sizes.key_heads, 1))

    def poisoned(self) -> tuple[torch.Tensor, torch.Tensor]:
        """An output and its log-sum-exp, all NaN."""
        rows = (self.sizes.batch, self.sizes.heads, self.sizes.queries)
        lse = torch.full(rows, torch.nan, dtype=torch.float32, device=self.q.device)
        return torch.full_like(self.q, torch.nan), lse


def sample_rows(queries: int) -> list[int]:
    """Both ends, the edges of the first tiles, and random ones."""
    edges = {row for row in (0, 1, 63, 64, 127, 128, 191, 192, queries - 1) if row < queries}
    others = random.sample(range(queries), min(queries, _SAMPLED_ROWS - len(edges)))
    return sorted(edges.union(others))


class Reference:
    """The exact result on the sampled rows of every batch and head."""

    def __init__(self, problem: Problem) -> None:
        sizes, size, device = problem.sizes, problem.traits.head_size, problem.q.device
        self.rows = torch.tensor(sample_rows(sizes.queries), device=device)
        by_head = (sizes.batch, sizes.heads, len(self.rows))
        by_key_head = (sizes.batch, sizes.key_heads, -1)

        q = problem.q[:, self.rows].transpose(1, 2).double().reshape(*by_key_head, size)
        scores = (q @ problem.k.permute(0, 2, 3, 1).double()).reshape(*by_head, sizes.keys)
        scores *= size**-0.5
        if problem.traits.causal:
            last = self.rows[:, None] + sizes.keys - sizes.queries
            scores.masked_fill_(torch.arange(sizes.keys, device=device) > last, -torch.inf)
        self.lse = scores.logsumexp(-1)
        weights = scores.sub_(self.lse[..., None]).exp_().reshape(*by_key_head, sizes.keys)
        output = weights @ problem.v.transpose(1, 2).double()
        self.output = output.reshape(*by_head, size).transpose(1, 2)

    def errors(self, result: Result, original: Result) -> Json:
        """Against float64 on the sample, and against the original on every row."""
        if not all(each.isfinite().all() for each in result if each is not None):
            return {"finite": False}
        theirs = original.output.float()
        row = (result.output.float() - theirs).norm(dim=-1) / theirs.norm(dim=-1).clamp(min=1e-6)
        output = (result.output[:, self.rows].double() - self.output).norm() / self.output.norm()
        lse = None
        if result.lse is not None and original.lse is not None:
            exact = (result.lse[:, :, self.rows] - self.lse).abs().max()
            lse = _rounded(torch.maximum(exact, (result.lse - original.lse).abs().max().double()))
        return {"finite": True, "output": _rounded(output), "lse": lse, "row": _rounded(row.max())}


def _rounded(error: torch.Tensor) -> float:
    # JSON has no NaN, which a broken original would bring.
    return float(f"{error.nan_to_num(1e30, 1e30).item():.4g}")
