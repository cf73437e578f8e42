"""The ways in which files and annotations write that a value is missing."""

import re

_WORDS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NULL")

NO_NUMBER = ("", ".", "#na", "-nan", "none", *(word.lower() for word in _WORDS))
"""Among numbers no word is a value, so these count in any letter case."""
NO_LEVEL = ("", ".", "?", "#NA", "na", "n/a", "nan", *_WORDS)
"""In a sample sheet, "None" and "null" are names of groups."""
PLACEHOLDER = r"[-.?_]"
"""A run of these, such as ``---``, stands where an id is lacking."""
NO_ID = rf"\s*({PLACEHOLDER}*|{'|'.join(map(re.escape, _WORDS))})\s*"
"""A pattern. In flies, na and nan are genes."""
