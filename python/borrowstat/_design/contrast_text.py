"""Reads a contrast such as ``(T cell + B cell)/2 - 24h-1``. Nothing in it is run as code."""

import ast
import functools
import re
from collections.abc import Sequence

from .._base.checks import listing

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# The key of the constant, which no name can be.
_ONE = ""


def parse_contrast(text: str, names: Sequence[str]) -> dict[str, float]:
    """The weight of each name. The longest name that fits wins; backticks settle any doubt."""
    token = _token(tuple(names))
    used: list[str] = []
    code, position = [], 0
    while position < len(text):
        if not (match := token.match(text, position)):
            raise ValueError(
                f"The contrast {text!r} has no known name at {text[position:]!r}. The names are: "
                f"{listing((name for name in names if '=' not in name), 30)}."
            )
        position = match.end()
        if name := match["name"]:
            pieces = re.split(r"\s*[-+]\s*", name)
            if len(pieces) > 1 and all(piece in names for piece in pieces):
                raise ValueError(
                    f"In {text!r}, {name!r} may be one name or several. Put names in `backticks`."
                )
        if name := name or match["quoted"]:
            code.append(f"_{len(used)}")
            used.append(name)
        else:
            code.append(match["factor"] or match["other"])
    try:
        weights = _weights(ast.parse(" ".join(code), mode="eval").body, used)
    except (SyntaxError, ArithmeticError, RecursionError):
        weights = {_ONE: 1}
    if _ONE in weights:
        raise ValueError(
            f"The contrast {text!r} must be a weighted sum of names, such as '(b + c)/2 - a'. The "
            f"names are: {listing((name for name in names if '=' not in name), 30)}."
        )
    return weights


@functools.lru_cache(1)
def _token(names: tuple[str, ...]) -> re.Pattern[str]:
    known = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    return re.compile(
        rf"\s*(?:`(?P<quoted>[^`]+)`|(?P<factor>{_NUMBER}\s*\*|/\s*{_NUMBER})"
        rf"|(?P<name>{known})(?=\s*(?:[-+*/)]|$))|(?P<other>{_NUMBER}|[-+*/()]))\s*"
    )


def _weights(node: ast.expr, names: Sequence[str]) -> dict[str, float]:
    def times(weights: dict[str, float], factor: float) -> dict[str, float]:
        return {name: weight * factor for name, weight in weights.items()}

    match node:
        case ast.Name(id=placeholder):
            return {names[int(placeholder[1:])]: 1.0}
        case ast.Constant(value=int() | float() as number):
            return {_ONE: float(number)}
        case ast.UnaryOp(op=sign, operand=operand):
            return times(_weights(operand, names), -1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(op=operator):
            left, right = _weights(node.left, names), _weights(node.right, names)
            if isinstance(operator, ast.Add | ast.Sub):
                right = times(right, -1 if isinstance(operator, ast.Sub) else 1)
                return {name: left.get(name, 0) + right.get(name, 0) for name in left | right}
            if isinstance(operator, ast.Mult) and set(left) == {_ONE}:
                return times(right, left[_ONE])
            if isinstance(operator, ast.Mult | ast.Div) and set(right) == {_ONE}:
                return times(left, right[_ONE] ** (1 if isinstance(operator, ast.Mult) else -1))
    raise SyntaxError
