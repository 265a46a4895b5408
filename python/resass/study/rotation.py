"""The order of contenders in each round."""


def order(names: list[str], turn: int) -> list[str]:
    """Each takes every place in turn. Every other cycle runs backwards, because a launch inherits
    the caches and the clock from the one before it, and that shouldn't always be the same one."""
    cycle, shift = divmod(turn, len(names))
    rotated = names[shift:] + names[:shift]
    return rotated[::-1] if cycle % 2 else rotated
