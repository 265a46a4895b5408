"""What a call must give for $CONVERSION, which is of flash-attn's kernel with a window."""

import unittest

from resass.binding import SPREADS, Layout
from resass.calls import bind_call
from resass.packing import KEY_STARTS, QUERY_STARTS, Packing
from resass.probes import open_parameters
from resass.runtime import BadArgument
from test_binding import ARGUMENTS, layouts

LEFT, RIGHT = 388, 392


def call(given, causal=None, **shape):
    return bind_call(ARGUMENTS, layouts(**shape), causal, given, (), SPREADS[:1])


class Window(unittest.TestCase):
    def test_neither_side_is_guessed(self):
        self.assertEqual(open_parameters(ARGUMENTS), [LEFT, RIGHT])
        for given, causal, lacking in (
            ({}, None, r"388 \(integer\), 392"),
            ({LEFT: 9}, None, "392"),
            ({RIGHT: 0}, None, "388"),
            ({}, True, "388"),
            ({}, False, "388"),
        ):
            self.assertRaisesRegex(BadArgument, f"lacks {lacking}", call, given, causal)
        self.assertRaisesRegex(BadArgument, "lacks 388", call, {}, rows=1, keys=1)

    def test_the_window_is_the_one_that_was_given(self):
        # The first of 256 queries stands at key 384 of 640.
        for given, causal, window in (
            ({LEFT: 9, RIGHT: 5}, None, (375, 390)),
            ({LEFT: 9}, True, (375, 385)),
            ({LEFT: 9}, False, (375, 640)),
            ({LEFT: 1000, RIGHT: 0}, None, (0, 385)),
        ):
            self.assertEqual(call(given, causal).windows[0], window)
        self.assertEqual(call({LEFT: 9, RIGHT: 5}).reach, (9, 5))
        self.assertEqual(call({LEFT: 1000}, True).reach, (-1, 0))
        wide = call({LEFT: 5000, RIGHT: 4000}, rows=8192, keys=8192)
        self.assertEqual((wide.windows[0], wide.windows[-1]), ((0, 4001), (3191, 8192)))

    def test_causal_must_agree_with_the_window(self):
        self.assertRaisesRegex(BadArgument, "a causal mask", call, {LEFT: 9, RIGHT: 5}, True)


def packed(packing, rows=1000, keys=3000, causal=True):
    given = [
        Layout(each.shape, (0, *each.strides[1:])) for each in layouts(1, rows=rows, keys=keys)
    ]
    return bind_call(ARGUMENTS, given, causal, {LEFT: 99}, (), SPREADS[:1], packing)


class Packed(unittest.TestCase):
    def test_it_is_the_launch_that_flash_attn_makes(self):
        binding = packed(Packing(5, 300, 700, is_shared=False))
        self.assertEqual((binding.grid, binding.reach), ((3, 5, 6), (99, 0)))
        # The longest lengths, all queries, the tables, and the flags for running sums and for a
        # log-sum-exp without padding.
        expected = {180: 300, 184: 700, 212: 1000, 224: QUERY_STARTS, 232: KEY_STARTS}
        expected |= {440: 1 << 16, 464: 1}
        self.assertEqual({at: binding.integers.get(at) for at in expected}, expected)

    def test_any_lengths_follow_from_one_search(self):
        for sequences, longest, tokens in ((1, 77, 77), (2, 4096, 1000), (300, 8, 1000)):
            packing = Packing(sequences, longest, longest, is_shared=True)
            binding = packed(packing, tokens, tokens)
            self.assertEqual(binding.grid, (-(-min(longest, tokens) // 128), sequences, 6))
            self.assertEqual(binding.integers[212], tokens)

    def test_the_longest_must_be_possible(self):
        with self.assertRaisesRegex(BadArgument, "3 sequences of 300 can't hold 1000 tokens"):
            packed(Packing(3, 300, 3000, is_shared=False))
