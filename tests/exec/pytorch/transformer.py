"""transformer.py FILE: an ordinary PyTorch program with a small decoder of random weights.

It saves logits and gradients, from eager steps and from a CUDA graph, and prints its times as JSON.
"""

import contextlib
import json
import sys

import torch
from sdpa import milliseconds
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

LAYERS, HEADS, KEY_HEADS, HEAD_SIZE, LENGTH, WORDS = 4, 8, 2, 128, 8192, 4096
WIDTH = HEADS * HEAD_SIZE


class Layer(nn.Module):
    forces_flash = True

    def __init__(self):
        super().__init__()
        self.norm = nn.RMSNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, (HEADS + 2 * KEY_HEADS) * HEAD_SIZE, bias=False)
        self.mix = nn.Linear(WIDTH, WIDTH, bias=False)
        up, down = nn.Linear(WIDTH, 4 * WIDTH, bias=False), nn.Linear(4 * WIDTH, WIDTH, bias=False)
        self.mlp = nn.Sequential(nn.RMSNorm(WIDTH), up, nn.GELU(), down)
        # Otherwise attention is nearly uniform, and adds almost nothing to the logits.
        nn.init.normal_(self.qkv.weight, std=1.5 * WIDTH**-0.5)

    def forward(self, x):
        heads = self.qkv(self.norm(x)).unflatten(2, (-1, HEAD_SIZE)).transpose(1, 2)
        q, k, v = heads.split((HEADS, KEY_HEADS, KEY_HEADS), 1)
        if x.dtype == torch.float32:
            k, v = (each.repeat_interleave(HEADS // KEY_HEADS, 1) for each in (k, v))
        backend = (
            SDPBackend.EFFICIENT_ATTENTION
            if x.dtype == torch.float32
            else SDPBackend.FLASH_ATTENTION
        )
        with sdpa_kernel(backend) if self.forces_flash else contextlib.nullcontext():
            out = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.mix(out.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def captured(action):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = action()
    return graph.replay, results


def main():
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    torch.cuda.set_stream(torch.cuda.Stream())
    layers = [nn.Embedding(WORDS, WIDTH), *(Layer() for _ in range(LAYERS))]
    model = nn.Sequential(*layers, nn.RMSNorm(WIDTH), nn.Linear(WIDTH, WORDS)).bfloat16()
    tokens = torch.randint(WORDS, (2, LENGTH))

    @torch.no_grad()
    def infer():
        return model(tokens)

    def train():
        logits = model(tokens)
        loss = functional.cross_entropy(logits.flatten(0, 1).float(), tokens.roll(-1).flatten())
        return logits.detach(), torch.autograd.grad(loss, list(model.parameters()))

    def kept(logits, gradients):
        return dict(
            logits=logits.cpu(), gradients=torch.cat([g.flatten() for g in gradients]).cpu()
        )

    times = {"inference, eager": milliseconds(infer), "training, eager": milliseconds(train)}
    results = {"eager": kept(*train())}
    times["inference, graph"] = milliseconds(captured(infer)[0])
    replay, outputs = captured(train)
    times["training, graph"] = milliseconds(replay)
    results["graph"] = kept(*outputs)
    model.float()
    results["float32"] = kept(*train())
    torch.save(results, sys.argv[1])
    print(json.dumps(times))


if __name__ == "__main__":
    main()
