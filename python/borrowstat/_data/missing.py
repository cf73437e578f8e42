"""The ways in which files and annotations write that a value is missing."""

import re

_WORDS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NULL")

NO_NUMBER = ("", ".", "#na", "-nan", "none", *(word.lower() for word in _WORDS))
"""Among numbers no word is a value, so these count in any letter case."""
FAILED_FORMULAS = ("#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
NO_LEVEL = ("", ".", "?", "#NA", "na", "n/a", "nan", *_WORDS)
"""In a sample sheet, "None" and "null" are names of groups."""
PLACEHOLDER = r"[-.?_]"
"""A run of these, such as ``---``, stands where an id is lacking."""
NO_ID = rf"\s*({PLACEHOLDER}*|{'|'.join(map(re.escape, _WORDS))}|n/a|null|None)\s*"
"""A pattern."""
PERHAPS_NO_ID = ("na", "nan")
"""In flies these are genes, and from pandas they are gaps."""
