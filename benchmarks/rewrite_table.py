"""Prints docs/fix.md's table of rewrites."""

from liteconform.fix.rewrites import REWRITES, SAFE


def table() -> str:
    rows = [["Name", "Takes out", "Puts in", "Costs"], ["---"] * 4]
    for each in REWRITES:
        cost = each.cost.name.lower()
        rows.append([f"`{each.name}`", each.removes, each.gives, f"{cost}, safe" if each in SAFE else cost])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    print(table())
