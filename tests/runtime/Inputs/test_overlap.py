"""The guards against overlap of $CONVERSION, which is of the kernel in layouts.py."""

import itertools
import json
import os
import random
import unittest
from pathlib import Path

from layouts import BLOCK, SIZE, Place, Sizes, dense, launch_of
from resass.runtime import Expressions

SIDECAR = json.loads(Path(os.environ["CONVERSION"] + ".launch.json").read_text())
EXPRESSIONS = Expressions(SIDECAR["values"])
GUARDS = [EXPRESSIONS.parse(g["condition"]) for g in SIDECAR["guards"] if "overlap" in g["name"]]
FAR = [n << 40 for n in range(1, 9)]
SIZES = Sizes(batch=3, heads=4, key_heads=4, queries=100, keys=100)
SHAPE = dict(b=3, s=100, h=4)
PACKED = dict(query_offsets=FAR[6], key_offsets=FAR[7], unpadded_lse=True, total_queries=300)


def passes(sizes, q, k, v, o, lse=FAR[5], **more):
    grid, params = launch_of(sizes, q, k, v, o, lse, **more)
    return all(EXPRESSIONS.evaluate(guard, grid, BLOCK, params, 132).number for guard in GUARDS)


def apart():
    return [dense(address, "bsh", **SHAPE)[0] for address in FAR[:4]]


class Ordinary(unittest.TestCase):
    def test_slices_of_one_tensor_in_any_order_of_axes(self):
        for order, more in itertools.product(itertools.permutations("bshn"), ({}, PACKED)):
            q, k, v, o = dense(FAR[0], order, n=4, **SHAPE)
            for out in (o, q):
                self.assertTrue(passes(SIZES, q, k, v, out, **more), order)
            for out in (k, v):
                self.assertFalse(passes(SIZES, q, k, v, out, **more), order)

    def test_grouped_heads_in_one_projection(self):
        sizes = SIZES._replace(heads=6, key_heads=2)
        for order in ("bsh", "sbh", "bhs", "hbs"):
            (q,) = dense(FAR[0], order, b=3, s=100, h=10)
            self.assertTrue(passes(sizes, q, q.moved(6 * q.head), q.moved(8 * q.head), q), order)
            self.assertFalse(passes(sizes, q, q.moved(5 * q.head), q.moved(8 * q.head), q), order)

    def test_the_logsum_fits_between_two_tensors(self):
        q, k, v, o = apart()
        lse, room = o.moved(3 * o.batch).address, 4 * 3 * 4 * 100
        self.assertTrue(passes(SIZES, q, k._replace(address=lse + room), v, o, lse))
        self.assertFalse(passes(SIZES, q, k._replace(address=lse + room - 16), v, o, lse))
        self.assertFalse(passes(SIZES, q, k, v, o, lse - 4))

    def test_short_packed_sequences_side_by_side(self):
        # Three rows in all, in a grid that is made for 100 in each sequence.
        q, k, v, o = dense(FAR[0], "nbsh", n=4, b=1, s=3, h=4)
        self.assertTrue(passes(SIZES, q, k, v, o, **{**PACKED, "total_queries": 3}))

    def test_keys_that_are_empty_or_shared(self):
        q, k, v, o = apart()
        self.assertTrue(passes(SIZES._replace(keys=0), q, o, o, o))
        self.assertTrue(passes(SIZES, q, q, q, o))
        self.assertTrue(passes(SIZES, q, k._replace(batch=0, head=0), v, o))


class Overlapping(unittest.TestCase):
    def test_in_place_means_row_by_row(self):
        q, k, v, _ = apart()
        self.assertFalse(passes(SIZES, q, k, v, q.moved(q.row)))
        self.assertFalse(passes(SIZES, q, k, v, q._replace(row=2 * q.row)))
        self.assertFalse(passes(SIZES, q, q, v, q))

    def test_an_output_over_lengths(self):
        q, k, v, o = apart()
        self.assertFalse(passes(SIZES, q, k, v, o, used_keys=FAR[5]))

    def test_whatever_passes_shares_no_byte(self):
        chooser, verdicts = random.Random(1), []
        for _ in range(1500):
            sizes = Sizes(
                *(chooser.randint(1, 2) for _ in range(2)), 1, *chooser.choices([1, 2, 3], k=2)
            )
            strides = [SIZE * chooser.choice([-6, 1, 2, 3, 4, 6, 12]) for _ in range(3)]
            k, o = (
                Place(FAR[1], *(chooser.choice([s, s, s, 2 * s]) for s in strides)).moved(
                    chooser.randint(-24, 24) * SIZE // 2
                )
                for _ in range(2)
            )

            def halves(place, rows, heads, batches=sizes.batch):
                return {
                    place.moved(b * place.batch + s * place.row + h * place.head + half).address
                    for b, s, h in itertools.product(range(batches), range(rows), range(heads))
                    for half in (0, SIZE // 2)
                }

            q, _, v, _ = apart()
            shared = halves(k, sizes.keys, 1) & halves(o, sizes.queries, sizes.heads)
            verdicts.append(passes(sizes, q, k, v, o))
            self.assertFalse(verdicts[-1] and shared, (sizes, k, o))
        self.assertGreater(verdicts.count(True), 500)
        self.assertGreater(verdicts.count(False), 200)
