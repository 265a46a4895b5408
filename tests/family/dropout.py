"""Which weights flash-attn keeps: a byte of Philox, in seven rounds, for each."""

import torch

WORD, ROUNDS = 2**32 - 1, 7
MULTIPLIERS, INCREMENTS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)


def philox(seed, counters):
    keys = [seed & WORD, seed >> 32]
    for _ in range(ROUNDS):
        first, second = counters[0] * MULTIPLIERS[0], counters[2] * MULTIPLIERS[1]
        mixed = (second >> 32 ^ counters[1] ^ keys[0], second, first >> 32 ^ counters[3] ^ keys[1])
        counters = [each & WORD for each in (*mixed, first)]
        keys = [key + step & WORD for key, step in zip(keys, INCREMENTS, strict=True)]
    return counters


class Dropout:
    def __init__(self, chooser):
        self.keep = chooser.choice([0.9, 0.9, 0.5, 0.99])
        self.seed = chooser.getrandbits(62)
        # Some heads' counters carry into the upper word.
        self.offset = chooser.randint(1, 2**20) * 2**32 - chooser.randint(0, 200)
        self.state = torch.tensor([self.seed, self.offset], device="cuda")
        self.is_captured = chooser.random() < 0.5

    def describe(self, params):
        """A captured graph has the seed and most of the offset in device memory."""
        params.keep, params.keep_byte = self.keep, int(self.keep * 255)
        params.keep_inverse, params.scale_over_keep = 1 / self.keep, params.scale / self.keep
        self.captured = self.state - torch.tensor([0, 12], device="cuda")
        address = self.captured.data_ptr()
        params.philox[:] = (
            (address, address + 8, 12, 1) if self.is_captured else (self.seed, self.offset, 0, 0)
        )

    def factors(self, sequence, heads, rows, keys):
        """What each weight is multiplied by, by head, row and key."""
        head, row, key = torch.meshgrid(
            *(torch.arange(size, device="cuda") for size in (heads, rows, keys)), indexing="ij"
        )
        offset = self.offset + (sequence * heads + head) * 32 + row % 8 * 4 + key % 8 // 2
        words = torch.stack(philox(self.seed, [offset & WORD, offset >> 32, row // 16, key // 32]))
        word = words.gather(0, (key // 8 % 4)[None])[0]
        byte = word >> 8 * (key % 2 + row // 8 % 2 * 2) & 255
        return (byte <= int(self.keep * 255)).double() / self.keep


def masks_differ(case, tensor, result_of, launches):
    """With equal scores, and `tensor` a part of the unit matrix, a result is zero where a weight is
    dropped. All parts of it together show every weight."""
    case.q.inner.zero_(), case.slopes.zero_()
    size = case.shape.head_size
    for first in range(0, tensor.inner.shape[1], size):
        line = torch.arange(tensor.inner.shape[1], device="cuda")[:, None, None]
        tensor.inner[:] = line - first == torch.arange(size, device="cuda")
        theirs, *ours = (result_of(launch) != 0 for launch in launches)
        if not all(torch.equal(theirs, each) for each in ours):
            return True
    return False
