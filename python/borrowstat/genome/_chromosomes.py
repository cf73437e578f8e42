"""The names that chromosomes go by, and the order in which they are listed."""

import re
import unicodedata
from collections.abc import Collection, Iterable

_FLOAT = r"\d+\.0+|\d(\.\d+)?[eE]\+?0?\d"
_SAME_CHROMOSOME = {"M": "MT", "XY": "X", "PAR1": "X", "PAR2": "X"}
_HUMAN_NUMBERS = {"23": "X", "24": "Y"}


def plain_name(name: object) -> str:
    """One spelling for chr1, 01, 1.0 and NC_000001.11. A dash or the like gives ""."""
    text = unicodedata.normalize("NFKC", name.decode() if isinstance(name, bytes) else str(name))
    if not any(map(str.isalnum, text)):
        return ""
    text = f"{float(text):g}" if re.fullmatch(_FLOAT, text) else _from_accession(text)
    text = re.sub(r"(?i)^chr(om(osome)?)?_?", "", text).lstrip("0")
    text = text.upper() if len(text) <= 4 else text
    return _SAME_CHROMOSOME.get(text, text)


def plain_names(names: Iterable[object]) -> list[str]:
    """The plain names of one genome's chromosomes, with 23 and 24 as X and Y if they can be."""
    plain = [plain_name(name) for name in names]
    # Beside a higher number or a sex chromosome's letter, 23 and 24 may be autosomes.
    if any(x in ("X", "Y") or (x.isdecimal() and 24 < int(x) < 90) for x in plain):
        return plain
    return [_HUMAN_NUMBERS.get(name, name) for name in plain]


def aliases(own: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """Their name for each chromosome that one side only numbers and the other only letters."""
    # PLINK numbers the mitochondrion 26, and GWAS-SSF 25.
    pairs = [*_HUMAN_NUMBERS.items(), ("26" if "26" in own or "26" in theirs else "25", "MT")]
    pairs += [(letter, number) for number, letter in pairs]
    only_own, only_theirs = set(own) - set(theirs), set(theirs) - set(own)
    return {old: new for old, new in pairs if old in only_own and new in only_theirs}


def natural_rank(name: object) -> tuple[float, str]:
    """A key that sorts the numbers first, then X and Y, then the rest."""
    text = plain_name(name).upper()
    return float(text) if text.isdecimal() else {"X": 1e9, "Y": 2e9}.get(text, 3e9), text


def _from_accession(name: str) -> str:
    """The human chromosome that a RefSeq accession such as NC_000006.12 stands for."""
    if not (match := re.fullmatch(r"NC_(0000[01]\d|00002[0-4]|012920)(\.\d+)?", name)):
        return name
    return "MT" if match[1] == "012920" else _HUMAN_NUMBERS.get(match[1][-2:], match[1])
