"""The launch that the package finds for $CONVERSION, which is of the demo's causal kernel."""

import json
import os
import shutil
import struct
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from resass.arguments import read_arguments
from resass.binding import SPREADS, Layout, bind, confirm, pack
from resass.calls import bind_call
from resass.probes import open_parameters, own_mask, own_spreads
from resass.runtime import BadArgument, BadFile

CUBIN = os.environ["CONVERSION"]
ARGUMENTS = read_arguments(CUBIN)


def layouts(batch=3, heads=6, key_heads=2, rows=256, keys=640, size=64):
    """Each tensor has strides of its own, with heads inside rows."""
    found = []
    for gap, view in enumerate(ARGUMENTS.views):
        count, length = (key_heads, keys) if view.role in ("key", "value") else (heads, rows)
        by_head = size + 8 * gap
        wide = (count * length * by_head, by_head, count * by_head, 1)
        strides = wide if view.width > 1 else (count * length, length, 1, 1)
        found.append(Layout((batch, count, length, size if view.width > 1 else 1), strides))
    return found


class Binding(unittest.TestCase):
    def test_it_is_the_launch_that_flash_attn_makes(self):
        given = layouts()
        binding = bind(ARGUMENTS, given, True, {})
        self.assertEqual((binding.grid, ARGUMENTS.block), ((2, 3, 6), (128, 1, 1)))
        at = {view.pointer: each.strides for view, each in zip(ARGUMENTS.views, given, strict=True)}
        expected = bytearray(472)
        strides = [at[pointer][axis] for axis in (0, 2, 1) for pointer in (0, 8, 16)]
        struct.pack_into("<9qi4xi", expected, 24, *strides, 6, 3)
        struct.pack_into("<3q", expected, 128, *(at[112][axis] for axis in (0, 2, 1)))
        struct.pack_into("<2i", expected, 180, 256, 640)
        self.assertEqual(pack(ARGUMENTS, binding.integers), expected)

    def test_roles_and_scales(self):
        roles = {view.pointer: view.role for view in ARGUMENTS.views}
        self.assertEqual(roles, {0: "query", 8: "key", 16: "value", 112: "output", 160: "output"})
        scales = {p.offset: p.per_scale for p in ARGUMENTS.parameters.values() if p.per_scale}
        self.assertEqual({at: round(n, 6) for at, n in scales.items()}, {216: 1, 220: 1.442695})
        self.assertEqual(open_parameters(ARGUMENTS), [])
        self.assertEqual(own_spreads(ARGUMENTS), [SPREADS[0]])

    def test_masks(self):
        self.assertIs(own_mask(ARGUMENTS, {}), True)
        # The right window reaches past the last key.
        self.assertGreaterEqual(bind(ARGUMENTS, layouts(), False, {}).integers[392], 255)
        self.assertIsNone(own_mask(ARGUMENTS, {392: 7}))
        self.assertEqual(bind(ARGUMENTS, layouts(), None, {392: 7}).integers[392], 7)

    def test_a_causal_kernel_needs_no_parameter(self):
        for causal, end in ((None, 385), (True, 385), (False, 640)):
            binding = bind_call(ARGUMENTS, layouts(), causal, {}, (), SPREADS)
            self.assertEqual(binding.windows[0], (0, end))

    def test_new_shapes_are_bound_as_a_search_would_and_without_one(self) -> None:
        bind_call(ARGUMENTS, layouts(), None, {}, (), SPREADS[:1])
        shapes = [layouts(2, 32, 8, 256, 128 * n) for n in range(2, 9)]
        shapes += (layouts(4, 4, 4, 128, 128), layouts(5, 12, 3, 1024, 512))
        with mock.patch("resass.recipes.bind", side_effect=AssertionError("it searched")):
            found = [bind_call(ARGUMENTS, each, None, {}, (), SPREADS[:1]) for each in shapes]
        for binding, each in zip(found, shapes, strict=True):
            searched = bind(ARGUMENTS, each, True, {})
            self.assertEqual((binding.grid, binding.windows), (searched.grid, searched.windows))
            self.assertEqual(pack(ARGUMENTS, binding.integers), pack(ARGUMENTS, searched.integers))

    def test_no_wrong_parameter_is_confirmed(self) -> None:
        right = bind(ARGUMENTS, layouts(), True, {}).integers
        self.assertTrue(confirm(ARGUMENTS, layouts(), True, right, SPREADS[0], False))
        for at in (at for at, value in right.items() if value):
            wrong = {**right, at: right[at] - 1}
            self.assertIsNone(confirm(ARGUMENTS, layouts(), True, wrong, SPREADS[0], False), at)
        ragged = layouts(rows=200)
        self.assertRaises(BadArgument, bind_call, ARGUMENTS, ragged, None, {}, (), SPREADS[:1])

    def test_one_head_has_no_negative_index(self):
        binding = bind(ARGUMENTS, layouts(1, 1, 1), True, {})
        self.assertEqual(binding.integers[104], 1)

    def test_what_the_kernel_would_overrun_or_get_wrong(self):
        for shape, complaint in (
            (dict(rows=200), "a length of 200"),
            (dict(size=32), "a head size of 32"),
            (dict(size=128), "a head size of 128"),
            (dict(keys=600), "256 queries on 600 keys with a causal mask"),
        ):
            with self.assertRaisesRegex(BadArgument, complaint):
                bind(ARGUMENTS, layouts(**shape), True, {})

    def test_values_that_dont_fit(self):
        for values in ({180: 1 << 32}, {180: 1.5}, {220: 1e300}):
            self.assertRaises(BadArgument, pack, ARGUMENTS, values)

    def test_damaged_receipts(self):
        text = Path(f"{CUBIN}.receipt.json").read_text()
        without_arguments = {"arguments": None, "arguments_problem": "a view moves"}
        for damaged, complaint in (
            (text.replace('"block_rows": 128', '"block_rows": 64'), "checksum is wrong"),
            (text.replace('"cubin_sha256": "', '"cubin_sha256": "0'), "another cubin"),
            (text.replace('"arguments"', '"other"'), "convert it again"),
            (json.dumps(json.loads(text) | without_arguments), r"arguments \(a view moves\)"),
            (text[:1000], "is damaged"),
            ("[]", "is damaged"),
        ):
            with tempfile.TemporaryDirectory() as folder:
                copy = shutil.copy(CUBIN, folder)
                self.assertRaisesRegex(BadFile, "cannot read", read_arguments, copy)
                Path(f"{copy}.receipt.json").write_text(damaged)
                self.assertRaisesRegex(BadFile, complaint, read_arguments, copy)
