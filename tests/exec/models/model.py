"""model.py CASE: an ordinary PyTorch program with one model. It knows nothing of resass.

Each line of its input is a method of `Model` and its arguments, and gets a line of JSON back.
"""

import hashlib
import json
import os
import sys
import time

import attentions
import layers
import torch
from cases import CASES, LAYERS
from torch import nn


def captured(action):
    """After the three steps that PyTorch's manual asks for."""
    for _ in range(3):
        action()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = action()
    return lambda: graph.replay() or results


class Model:
    def __init__(self, case):
        self.case, self.trains, self.actions = case, case.mode == "training", {}

    def build(self):
        case = self.case
        torch.manual_seed(0)
        with torch.device("cuda"):
            self.attend = getattr(attentions, case.attention)(
                case.batch, case.length, **case.options
            )
            layer = getattr(layers, case.layer)
            self.net = nn.Sequential(*(layer(case, self.attend) for _ in range(LAYERS)))
            self.x = torch.randn(case.batch, case.length, case.width)
            self.inputs = [
                torch.randn(case.batch, case.length, heads, case.width // case.heads).bfloat16()
                for heads in (case.heads, case.key_heads, case.key_heads, case.heads)
            ]
        self.gradient = self.inputs.pop()
        if self.trains:
            self.optimizer = torch.optim.AdamW(self.net.parameters(), 1e-5, fused=True)
            self.inputs = [each.requires_grad_() for each in self.inputs]
        else:
            self.net, self.x = self.net.bfloat16().eval(), self.x.bfloat16()
            torch.set_grad_enabled(False)
        return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"

    def step(self):
        if not self.trains:
            return self.net(self.x)
        with torch.autocast("cuda", torch.bfloat16):
            loss = self.net(self.x).square().mean()
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def attention(self):
        out = self.attend(*self.inputs)
        return out, *(torch.autograd.grad(out, self.inputs, self.gradient) if self.trains else ())

    def action(self, name):
        if name not in self.actions:
            action = getattr(self, name)
            self.actions[name] = captured(action) if self.case.mode == "graph" else action
        return self.actions[name]

    def pin(self):
        """To the same processor in each program, as some are slower than others."""
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

    def seconds(self, name, count):
        """Of one `step` or `attention`."""
        action = self.action(name)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            action()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    def errors(self):
        """Of attention's output and gradients against float64, for one key head of one sequence.

        Inference takes the last 1,024 queries. With dropout, there is only the output's hash.
        """
        torch.manual_seed(1)
        results = self.action("attention")()
        if self.attend.dropout:
            return hashlib.sha256(results[0].detach().float().cpu().numpy().tobytes()).hexdigest()
        (q, k, v), group = self.inputs, self.case.heads // self.case.key_heads
        rows = torch.arange(q.shape[1], device=q.device)[0 if self.trains else -1024 :]
        q = q[0, rows, :group].detach().double().requires_grad_()
        k, v = (
            x[:, 0].detach().double().requires_grad_() for x in self.attend.keys_and_values(k, v)
        )
        is_hidden = ~self.attend.sees(rows[:, None], torch.arange(len(k), device=q.device))
        outs = []
        for head in range(group):
            scores = q[:, head] @ k.T * k.shape[1] ** -0.5
            out = scores.masked_fill(is_hidden, -torch.inf).softmax(1) @ v
            if self.trains:
                out.backward(self.gradient[0, :, head].double())
            outs.append(out.detach())
        exact = torch.stack(outs, 1), q.grad, k.grad, v.grad
        got = [x[0, rows, :group] for x in results[:2]] + [x[0, :, 0] for x in results[2:]]
        return [((a - b).norm() / b.norm()).item() for a, b in zip(got, exact, strict=False)]


if __name__ == "__main__":
    model = Model(CASES[sys.argv[1]])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(model, method)(*arguments)), flush=True)
