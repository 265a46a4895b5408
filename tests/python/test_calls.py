"""What a call must give for $CONVERSION, which is of flash-attn's kernel with a window."""

import unittest

from resass.binding import SPREADS
from resass.calls import bind_call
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
        wide = call({LEFT: 5000, RIGHT: 4000}, rows=8192, keys=8192)
        self.assertEqual((wide.windows[0], wide.windows[-1]), ((0, 4001), (3191, 8192)))

    def test_causal_must_agree_with_the_window(self):
        self.assertRaisesRegex(BadArgument, "a causal mask", call, {LEFT: 9, RIGHT: 5}, True)
