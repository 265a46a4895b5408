"""Data on which a softmax is easily got wrong. Feature 0 of queries and keys sets the logits."""

import judge
import torch
from resass import runtime

QUERY = 8.0


def set_logits(q, k, scale, logits):
    q[..., 0], k[..., 0] = QUERY, (logits / (QUERY * scale))[:, None]


def masked(part):
    """Scores near -5e8, whose product with the scale has a large rounding error."""

    def shape(q, k, v, scale, chooser):
        q[..., 0], k[..., 0] = 60000, 0
        k[part(len(k)), :, 0] = -65504

    return shape


def scaled(size):
    def shape(q, k, v, scale, chooser):
        q.mul_(size), k.mul_(size)

    return shape


def dominant(place):
    """One key takes nearly all the weight, and has a small value: an attention sink."""

    def shape(q, k, v, scale, chooser):
        key = place(len(k))
        lead = chooser.choice([6, 10, 14, 18, 22])
        set_logits(q, k, scale, lead * (torch.arange(len(k), device="cuda") == key))
        v.add_(chooser.choice([0, 1])).mul_(chooser.choice([1, 300]))
        v[key : key + 1] *= chooser.choice([0, 1e-4])

    return shape


def sloped(sign):
    def shape(q, k, v, scale, chooser):
        slope = sign * chooser.choice([0.003, 0.02, 0.1, 1, 10])
        set_logits(q, k, scale, slope * torch.arange(len(k), device="cuda"))

    return shape


def shifted(q, k, v, scale, chooser):
    """Logits are far from zero, on either side of where the conversion spells them otherwise."""
    offset = chooser.choice([-1, 1]) * chooser.choice([200, 2838, 9000, 20000])
    set_logits(q, k, scale, torch.full((len(k),), offset, device="cuda"))


def endless(q, k, v, scale, chooser):
    """Some scores are -inf."""
    q[..., 0], k[..., 0] = 1, 0
    k[1::3, :, 0] = -torch.inf


PATTERNS = {
    "masked-first": masked(lambda keys: slice(keys // 2)),
    "masked-last": masked(lambda keys: slice(keys - keys // 2, None)),
    "masked-all": masked(slice),
    "huge": scaled(40),
    "sharp": scaled(2.5),
    "tiny": scaled(1e-3),
    "sink-first": dominant(lambda keys: 0),
    "sink-middle": dominant(lambda keys: keys // 2),
    "sink-last": dominant(lambda keys: max(keys - 1, 0)),
    "rising": sloped(1),
    "falling": sloped(-1),
    "shifted": shifted,
    "endless": endless,
}


def harden(case, pattern, chooser):
    for q, k, v in case.sequences():
        state = chooser.getstate()
        PATTERNS[pattern](q, k, v, case.scale, chooser)
        chooser.setstate(state)
    chooser.random()


def compare(exact, original, converted):
    """A fault or None, and the ratio of the errors, on the rows that the original leaves finite."""
    rows = original.output.isfinite().all(-1)
    if not converted.output[rows].isfinite().all():
        return "it is not finite where the original is", 0.0
    finite = original.logsum.isfinite()
    if not converted.logsum[finite].isfinite().all():
        return "a log-sum-exp is not finite where the original's is", 0.0
    rows &= exact.isfinite().all(-1)
    theirs, ours = (
        (run.output[rows].double() - exact[rows]).norm().item() for run in (original, converted)
    )
    element, longest = (
        judge.ELEMENTS[original.output.dtype],
        judge.largest(exact[rows].norm(dim=-1)),
    )
    rounding = runtime.row_rounding(element, longest, exact.shape[-1])
    fault = f"error {ours:.3g}, the original's {theirs:.3g}"
    passes = ours <= runtime.output_limit(theirs, rounding)
    return None if passes else fault, ours / theirs if theirs > 4 * rounding else 0.0
