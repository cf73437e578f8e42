"""The names in a formula's text: columns, functions, and those that read two ways."""

import keyword
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .._base.checks import listing

QUOTED = re.compile(r"""(`[^`]*`|'[^']*'|"[^"]*")""")
_TOKEN = re.compile(QUOTED.pattern + r"|([\w.]+)(\s*(?:\(|=(?!=)))?|%in%|[(){}]")
_NO_NAME = re.compile(r"[\d.]+|%in%|[(){}]")
_R_FACTOR = re.compile(r"(?<![\w.])(?:as\.)?factor\s*\(")
_MODULES = ("np", "contr")
# Added to the name of a column while it is evaluated, so that it hides no function.
_MARK = "__column"


def quoted(column: str) -> str:
    """The column as a formula must name it."""
    return column if column.isidentifier() else f"`{column}`"


def in_our_spelling(text: str) -> str:
    """With C() for R's factor()."""
    pieces = enumerate(QUOTED.split(text))
    return "".join(x if k % 2 else _R_FACTOR.sub("C(", x) for k, x in pieces)


def term_key(term: str) -> list[str]:
    """The same for all spellings of one term, whatever their spaces and order of factors."""
    pieces = enumerate(QUOTED.split(in_our_spelling(term)))
    return sorted("".join(x if k % 2 else "".join(x.split()) for k, x in pieces).split(":"))


def unmarked(text: object) -> str:
    return str(text).replace(_MARK, "")


@dataclass(frozen=True)
class Names:
    """What a formula names."""

    code: str
    """The formula, with the `aliases` in place of their columns."""
    columns: tuple[str, ...]
    aliases: dict[str, str]
    """Another name for each column that shares its own with a function or a word of Python."""
    in_calls: frozenset[str]
    """The columns that some function takes, as in C(batch) or I(dose)."""

    @classmethod
    def of(cls, text: str, sheet_columns: Iterable[object]) -> "Names":
        known = [name for name in dict.fromkeys(sheet_columns) if isinstance(name, str)]
        _refuse_two_readings(text, known)
        tokens = list(_TOKEN.finditer(text))
        reserved = {token[2] for token in tokens if token[3]} | {"C", *_MODULES, *keyword.kwlist}
        used, in_calls, aliased, unknown = set[str](), set[str](), set[str](), list[str]()
        code, end, calls = "", 0, list[bool]()
        for token in tokens:
            is_text = token[0][0] in "'\""
            if (column := _column_of(token, known)) is not None:
                used.add(column)
                in_calls |= {column} if any(calls) or token[3] else set()
                if column in reserved and not is_text:
                    stop = token.start() + token[0].index(column) + len(column)
                    code, end = code + text[end:stop] + _MARK, stop
                    aliased.add(column)
            elif not (any(calls) or is_text or token[3] or _NO_NAME.fullmatch(token[0])):
                unknown.append(token[0].strip("`"))
            if token[0][-1] in "({" and not token[1]:
                # Q("x") only quotes a name.
                calls.append(token[0] != "(" and token[2] != "Q")
            elif token[0] in ")}":
                del calls[-1:]
        if unknown:
            # A term that is only subtracted would otherwise be dropped without a look.
            raise NameError(f"There is no column {listing(map(repr, dict.fromkeys(unknown)))}.")
        columns = tuple(name for name in known if name in used)
        aliases = {name: name + _MARK for name in aliased}
        return cls(code + text[end:], columns, aliases, frozenset(in_calls))


def _column_of(token: re.Match[str], known: Collection[str]) -> str | None:
    """The column that a token stands for: `age` for `age.mean(`, unless that is itself a column."""
    if token[1]:
        return token[1][1:-1] if token[1][1:-1] in known else None
    name, is_followed = token[2] or "", bool(token[3])
    if name in known and not is_followed and not _NO_NAME.fullmatch(name):
        return name
    owner, dot, _ = name.partition(".")
    return owner if dot and owner in known and owner not in _MODULES else None


def _refuse_two_readings(text: str, columns: Iterable[str]) -> None:
    """Stops where a column such as age-at-dx stands unquoted, and would be read as arithmetic."""
    bare = QUOTED.sub("\0", text)
    for name in columns:
        is_compound = re.search(r"[^\W\d]", name) and re.search(r"[-+*/:^()]", name)
        if (
            is_compound
            and name in bare
            and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", bare)
        ):
            spaced = re.sub(r"\s*([-+*/:^(])\s*", r" \1  " if " " in name else r" \1 ", name)
            raise ValueError(
                f"In the formula {text!r}, {name} may be the column of that name, or an "
                f"expression. Write `{name}`, with its backticks, for the column, or "
                f"{spaced.replace(' (', '(')!r} for the expression."
            )
