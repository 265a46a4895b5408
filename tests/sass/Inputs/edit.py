"""Edits lifted IR as a user would with an editor: edit.py EDIT... < in.mlir > out.mlir."""

import re
import sys

INSTRUCTION = re.compile(r"^(?=.* at 0x)", re.MULTILINE)
STORE = re.compile(r"^.* sass\.stg? .* b = (R\d+\(%[\w#]+\)).*$", re.MULTILINE)


def spread(text):
    """Puts a NOP before every instruction: label A moves to 2A, and its instruction to 2A + 16."""
    return INSTRUCTION.sub("    sass.nop <stall 1>\n", text)


def add_to_last_store(function):
    if "{kernel" not in function.partition("\n")[0]:
        return function
    store = list(STORE.finditer(function))[-1]
    added = (
        "    sass.nop <stall 15, yield, wait 0 1 2 3 4 5>\n"
        f"    %sum = sass.iadd3 d = R100, a = {store[1]}, b = 1000, c = RZ <stall 15, yield>\n"
    )
    line = store[0].replace(f"b = {store[1]}", "b = R100(%sum)")
    return function[: store.start()] + added + line + function[store.end() :]


def add(text):
    """Makes each kernel add 1000 to its result, in a register that it had not allocated."""
    return "".join(map(add_to_last_store, re.split(r"(?=sass\.function)", text)))


def trim(text):
    """Deletes the NOPs that only pad."""
    return re.sub(r"^ *sass\.nop <stall 0, yield> at .*\n", "", text, flags=re.MULTILINE)


if __name__ == "__main__":
    ir = sys.stdin.read()
    for name in sys.argv[1:]:
        ir = {"spread": spread, "add": add, "trim": trim}[name](ir)
    sys.stdout.write(ir)
