"""The runtime's expressions, as Python gets them. ExprTest.cpp has the operators."""

import struct
import unittest

from resass.runtime import BadArgument, Expr, Expressions

EXPRESSIONS = Expressions(["%0 = param.i32(0)", "%1 = param.i32(4)", "%2 = param.i32(8)"])


def evaluate(text, *params):
    block = struct.pack(f"<{len(params)}i", *params)
    return EXPRESSIONS.evaluate(EXPRESSIONS.parse(text), (2, 3), (128,), block, 132)


class Values(unittest.TestCase):
    def test_numbers_are_signed_and_conditions_are_not(self):
        for text, number in {
            "%0": -7,
            "extui.i64(%0)": 2**32 - 7,
            "slt(%0, 0)": 1,
            "addi(muli(grid_dim(1), block_dim(0)), sm_count())": 516,
            "divsi(1, 0)": None,
            "%1": None,
        }.items():
            self.assertEqual(evaluate(text, -7).number, number, text)

    def test_many_at_once(self) -> None:
        exprs = [EXPRESSIONS.parse(text) for text in ("%0", "slt(%0, 0)", "divsi(8, %1)")]
        evaluate_all = EXPRESSIONS.evaluator(exprs, (1,), (32,))
        self.assertEqual(evaluate_all(struct.pack("<2i", -7, 0)), {exprs[0]: -7, exprs[1]: 1})
        self.assertEqual(evaluate_all(struct.pack("<2i", 3, 2))[exprs[2]], 4)
        self.assertRaises(BadArgument, EXPRESSIONS.evaluator([Expr(9999)], (1,), (32,)), b"")

    def test_bad_requests(self):
        for text in ("", "addi(1", "%3", "addi(1, 1:i64)", "1 2"):
            self.assertRaisesRegex(BadArgument, "bad expression", EXPRESSIONS.parse, text)
        self.assertRaisesRegex(BadArgument, "twice", Expressions, ["%0 = 1", "%0 = 2"])
        self.assertRaises(BadArgument, EXPRESSIONS.reads, 5000)
        self.assertRaises(BadArgument, EXPRESSIONS.evaluate, 5000, (1,), (1,), b"")


class Reads(unittest.TestCase):
    def test_only_the_arm_that_is_taken(self):
        text = "select(slt(%2, 0), %0, addi(%1, %1))"
        self.assertEqual(evaluate(text, 5, 6, -1), (5, [8, 0]))
        self.assertEqual(evaluate(text, 5, 6, 1), (12, [8, 4]))

    def test_none_after_an_undefined_value(self):
        text = "addi(divsi(%1, %0), %2)"
        self.assertEqual(evaluate(text, 2, 6, 1), (4, [4, 0, 8]))
        self.assertEqual(evaluate(text, 0, 6, 1), (None, [4, 0]))

    def test_those_of_any_launch(self):
        expr = EXPRESSIONS.parse("select(slt(%2, %1), %0, %1)")
        self.assertEqual(EXPRESSIONS.reads(expr), {0, 4, 8})
        self.assertEqual(EXPRESSIONS.reads(expr, with_conditions=False), {0, 4})
