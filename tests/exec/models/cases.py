"""The benchmark's models. It needs no PyTorch."""

from typing import NamedTuple

LAYERS = 4


class Case(NamedTuple):
    layer: str
    width: int
    heads: int
    key_heads: int
    hidden: int
    batch: int
    length: int
    attention: str = "Dense"
    options: dict = {}
    mode: str = "inference"
    """Or "training", or "graph" for inference in a CUDA graph."""


LLAMA_3B = "DecoderLayer", 3072, 24, 8, 8192
BASE, LARGE = (768, 12, 12, 3072), (1024, 16, 16, 4096)
UNMASKED = {"options": {"is_causal": False}}
CASES = {
    "prefill-8k": Case(*LLAMA_3B, 1, 8192),
    "prefill-32k": Case(*LLAMA_3B, 1, 32768),
    "training": Case(*LLAMA_3B, 1, 8192, mode="training"),
    "padded": Case(*LLAMA_3B, 8, 2048, "Padded"),
    "packed": Case(*LLAMA_3B, 1, 16384, "Packed", mode="training"),
    "gpt2": Case("ClassicLayer", *BASE, 16, 1024, options={"dropout": 0.1}, mode="training"),
    "bert": Case("BertLayer", *LARGE, 64, 512, **UNMASKED),
    "vit": Case("ClassicLayer", *LARGE, 64, 577, **UNMASKED),
    "dit": Case("DiffusionLayer", 3072, 24, 24, 12288, 1, 4608, **UNMASKED),
    "flex": Case(*LLAMA_3B, 1, 16384, "Flex", mode="training"),
    "paged": Case(*LLAMA_3B, 64, 1, "Paged", mode="graph"),
    "bert-small": Case("BertLayer", *BASE, 1, 128, **UNMASKED),
}
