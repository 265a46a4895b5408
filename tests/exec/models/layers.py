"""Transformers in plain PyTorch, with random weights."""

import torch
from torch import nn
from torch.nn import functional


class DecoderLayer(nn.Module):
    """As in Llama: RMSNorm, rotary positions, grouped heads and a gated MLP."""

    def __init__(self, shape, attend):
        super().__init__()
        self.attend, self.size, width = attend, shape.width // shape.heads, shape.width
        counts = shape.heads, shape.key_heads, shape.key_heads, shape.heads
        self.q, self.k, self.v, self.o = (nn.Linear(width, n * self.size, False) for n in counts)
        self.gate, self.up = (nn.Linear(width, shape.hidden, False) for _ in range(2))
        self.down = nn.Linear(shape.hidden, width, False)
        self.first_norm, self.second_norm = nn.RMSNorm(width), nn.RMSNorm(width)
        speeds = 5e5 ** -torch.linspace(0, 1, self.size // 2).repeat(2)
        angles = torch.arange(shape.length)[:, None, None] * speeds
        self.cos, self.sin = angles.cos().bfloat16(), angles.sin().bfloat16()

    def rotate(self, x):
        low, high = x.chunk(2, -1)
        return x * self.cos + torch.cat((-high, low), -1) * self.sin

    def forward(self, x):
        y = self.first_norm(x)
        q, k, v = (each(y).unflatten(2, (-1, self.size)) for each in (self.q, self.k, self.v))
        x = x + self.o(self.attend(self.rotate(q), self.rotate(k), v).flatten(2))
        y = self.second_norm(x)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))


class ClassicLayer(nn.Module):
    """As in GPT-2 and the vision transformer: LayerNorm before each part, and GELU."""

    def __init__(self, shape, attend):
        super().__init__()
        self.attend, self.heads, width = attend, shape.heads, shape.width
        self.qkv, self.o = nn.Linear(width, 3 * width), nn.Linear(width, width)
        up, down = nn.Linear(width, shape.hidden), nn.Linear(shape.hidden, width)
        self.mlp, self.drop = nn.Sequential(up, nn.GELU(), down), nn.Dropout(attend.dropout)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def mix(self, x):
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).unbind(2)
        return self.o(self.attend(q, k, v).flatten(2))

    def forward(self, x):
        x = x + self.drop(self.mix(self.first_norm(x)))
        return x + self.drop(self.mlp(self.second_norm(x)))


class BertLayer(ClassicLayer):
    def forward(self, x):
        x = self.first_norm(x + self.mix(x))
        return self.second_norm(x + self.mlp(x))


class DiffusionLayer(ClassicLayer):
    """The time step shifts, scales and gates each part."""

    def __init__(self, shape, attend):
        super().__init__(shape, attend)
        self.time = nn.Parameter(torch.randn(shape.width))
        self.modulate = nn.Sequential(nn.SiLU(), nn.Linear(shape.width, 6 * shape.width))

    def forward(self, x):
        parts = (self.first_norm, self.mix), (self.second_norm, self.mlp)
        factors = self.modulate(self.time).view(2, 3, -1)
        for (norm, part), (shift, scale, gate) in zip(parts, factors, strict=True):
            x = x + gate * part(norm(x) * (1 + scale) + shift)
        return x
