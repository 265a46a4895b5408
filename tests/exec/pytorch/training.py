"""Trains a small decoder for 200 steps with the flash backend, and prints its losses as JSON.

Each sequence repeats its first half, which only attention can learn. An argument is the share of
attention's weights that are dropped.
"""

import json
import sys

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

STEPS, BATCH, LENGTH, WORDS, WIDTH, HEADS = 200, 128, 128, 64, 256, 2
DROPOUT = float(sys.argv[1]) if sys.argv[1:] else 0


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.split, self.join = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        q, k, v = self.split(self.norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        out = nn.functional.scaled_dot_product_attention(q, k, v, dropout_p=DROPOUT, is_causal=True)
        return x + self.join(out.transpose(1, 2).flatten(2))


def main():
    torch.manual_seed(0)
    with torch.device("cuda"):
        words, places = nn.Embedding(WORDS, WIDTH), nn.Embedding(LENGTH, WIDTH)
        body = nn.Sequential(Layer(), Layer(), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS))
    optimizer = torch.optim.AdamW(nn.ModuleList([words, places, body]).parameters(), 2e-3)
    losses = []
    for _ in range(STEPS):
        text = torch.randint(WORDS, (BATCH, LENGTH // 2), device="cuda").repeat(1, 2)
        with torch.autocast("cuda", torch.bfloat16), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            logits = body(words(text) + places.weight)
            loss = nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), text[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(json.dumps(losses))


if __name__ == "__main__":
    main()
