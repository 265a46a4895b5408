"""Applies the accuracy rule to recorded errors, so that `check` can apply it again."""

from resass.runtime import logsum_limit, output_limit, plausible_error, row_limit
from resass.study.files import Json


def violation(element: str, errors: Json, original: Json) -> str | None:
    """How `errors` break the rule, given the original's on the same inputs."""
    if not errors["finite"]:
        return "some outputs are unwritten or not finite"
    if errors["output"] > plausible_error(element):
        return f"the output's relative error is {errors['output']:.2e}"
    if not original["finite"] or original["output"] > plausible_error(element):
        return "the original is wrong, so there is nothing to compare with"
    if errors["output"] > output_limit(original["output"]):
        return f"the error is {errors['output']:.2e} against {original['output']:.2e}"
    if (errors["lse"] or 0) > logsum_limit():
        return f"log-sum-exp is off by {errors['lse']:.2e}"
    if errors["row"] > row_limit(element):
        return f"a row differs from the original's by {errors['row']:.2%}"
    return None
