"""The accuracy rule, as a function of recorded errors, so that `check` can apply it again."""

from resass.study.files import Json

ERROR_RATIO = 1.5
LSE_ERROR = 1e-3
ROW_DIFFERENCE = {"fp16": 4e-3, "bf16": 3e-2}
# Several times what rounding explains. Beyond it the launch is wrong, and a ratio means nothing.
LARGEST_ERROR = {"fp16": 2e-3, "bf16": 1.6e-2}


def violation(element: str, errors: Json, original: Json) -> str | None:
    """How `errors` break the rule, given the original's on the same inputs."""
    if not errors["finite"]:
        return "some outputs are unwritten or not finite"
    if errors["output"] > LARGEST_ERROR[element]:
        return f"the output's relative error is {errors['output']:.2e}"
    if not original["finite"] or original["output"] > LARGEST_ERROR[element]:
        return "the original is wrong, so there is nothing to compare with"
    if errors["output"] > ERROR_RATIO * original["output"]:
        return f"the error is {errors['output']:.2e} against {original['output']:.2e}"
    if (errors["lse"] or 0) > LSE_ERROR:
        return f"log-sum-exp is off by {errors['lse']:.2e}"
    if errors["row"] > ROW_DIFFERENCE[element]:
        return f"a row differs from the original's by {errors['row']:.2%}"
    return None
