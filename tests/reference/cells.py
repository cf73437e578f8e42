"""Sums of cells, one cell at a time."""


def sums(counts, types, donors, min_cells):
    members = {}
    for row, key in zip(counts, zip(types, donors, strict=True), strict=True):
        if None not in key:
            members.setdefault(key, []).append(row.astype(float))
    return {key: sum(rows).tolist() for key, rows in members.items() if len(rows) >= min_cells}
