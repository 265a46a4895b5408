"""Seeded sources for pairs of builds.

The .cu files here hold kernels, each behind a `// kernel:` line. In them, PICK(a, b, ...) stands
for any of its arguments, and PATCH(a, b) for a, which a patch turns into b. Each b changes what
the kernel does.
"""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

SOURCES = sorted(Path(__file__).parent.glob("*.cu"))
INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)


def templates_in(paths):
    return ["// " + each for path in paths for each in path.read_text().split("// kernel: ")[1:]]


def expand(text, macro, choose):
    """Replaces the nth use of `macro` by `choose(n, its arguments)`."""
    count = 0
    while (start := text.find(macro + "(")) >= 0:
        arguments, depth, begin = [], 0, start + len(macro) + 1
        for mark in re.compile(r'"[^"]*"|[(),]').finditer(text, begin):
            if depth == 0 and mark[0] in ",)":
                arguments.append(text[begin : mark.start()].strip())
                begin = mark.end()
                if mark[0] == ")":
                    break
            depth += (mark[0] == "(") - (mark[0] == ")")
        chosen = choose(count, arguments)
        text = text[:start] + (chosen if chosen.isidentifier() else f"({chosen})") + text[begin:]
        count += 1
    return text


def random_arithmetic(rng):
    """A loop over random integer and floating-point steps, with all its values kept to the end."""
    count = rng.randrange(4, 12)
    steps = [
        "n[{a}] += n[{b}] * PATCH({k}, {k} + 1);",
        "n[{a}] ^= PATCH(n[{b}] << {k}, n[{b}] >> {k});",
        "n[{a}] += PATCH(n[{b}] - n[{c}], n[{c}] - n[{b}]);",
        "n[{a}] += PATCH(f[{b}] < f[{c}], f[{b}] <= f[{c}]) ? n[{b}] : {k};",
        "n[{a}] -= in[(n[{b}] & 1023) + PATCH({k}, 0)];",
        "f[{a}] += PATCH(f[{b}] * f[{c}], f[{b}] * f[{b}]);",
        "f[{a}] = f[{a}] * PATCH({k}.5f, {k}.25f) - f[{b}];",
        "f[{a}] += PATCH(n[{b}], int(n[{b}]));",
        "if (n[{b}] > PATCH({k}, {k} + 1)) out[at + {k} * size] = f[{a}];",
    ]
    body = ""
    for _ in range(rng.randrange(8, 30)):
        a, b, c = rng.sample(range(count), 3)
        step = rng.choice(steps).format(a=a, b=b, c=c, k=rng.randrange(2, 20))
        body += f"    {step}\n"
    return f"""// random arithmetic
__global__ void arithmetic(const unsigned *in, float *out, int size) {{
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned n[{count}];
  float f[{count}];
  for (int i = 0; i < {count}; ++i)
    n[i] = in[at + i * size], f[i] = out[at + i * size];
#pragma unroll {rng.choice([1, 1, 2])}
  for (int turn = 0; turn < size; ++turn, at += 32) {{
{body}  }}
  for (int i = 0; i < {count}; ++i)
    out[at - i * size] = f[i] + n[i];
}}
"""


@dataclass(frozen=True)
class Kernel:
    namespace: str
    template: str
    patch: int | None = None

    @staticmethod
    def draw(rng: random.Random, templates, namespace):
        template = random_arithmetic(rng) if rng.random() < 0.2 else rng.choice(templates)
        return Kernel(namespace, expand(template, "PICK", lambda _, options: rng.choice(options)))

    def patched(self, rng: random.Random):
        return replace(self, patch=rng.randrange(self.template.count("PATCH(")))

    def title(self):
        patch = "" if self.patch is None else f", patch {self.patch}"
        return f"{self.namespace} ({self.template.splitlines()[0][3:]}{patch})"

    def text(self):
        body = expand(self.template, "PATCH", lambda n, options: options[n == self.patch])
        return f"namespace {self.namespace} {{\n{body}}}\n"


def source(kernels):
    """Headers come first, outside of the kernels' namespaces."""
    text = "#include <cstdio>\n" + "".join(kernel.text() for kernel in kernels)
    return "".join(INCLUDE.findall(text)) + INCLUDE.sub("", text)
