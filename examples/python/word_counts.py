"""Gives the words of standard input ids and counts that last between runs.

python word_counts.py STORE < README.md
"""

import sys

import stowtable


def main(path: str) -> None:
    with stowtable.open(path) as store:
        ids = store.table("ids", key_dtype=str, value_dtype="int64")
        counts = store.table("counts", key_dtype="int64", value_dtype="int64")
        while lines := sys.stdin.buffer.readlines(1 << 20):
            counts.accumulate(ids.assign_ids(b" ".join(lines).lower().split()), 1)

        words, numbers = ids.export()
        totals = counts.find(numbers)
        for row in (-totals).argsort(kind="stable")[:5]:
            print(totals[row], stowtable.text.display(words[row]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
