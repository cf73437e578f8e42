"""The order in which chromosomes are listed."""


def natural_rank(name: object) -> tuple[float, str]:
    """A key that sorts the numbers first, then X and Y, then the rest."""
    text = str(name).upper().removeprefix("CHR").removesuffix(".0")
    return float(text) if text.isdecimal() else {"X": 1e9, "Y": 2e9}.get(text, 3e9), text
