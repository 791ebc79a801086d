"""Which measures the page, its chart and the README show, and in what words."""

from page.results import OURS, Ref

# A line of a table: its words, and the verdicts that it puts side by side.
Line = tuple[str, list[Ref]]

ABSEIL_HUGE = "abseil with prefetch, huge pages"
FINDS = ["Find, 16 floats, uniform", "Find, 16 floats, Zipf"]
WRITES = ["Write, uniform", "Write, Zipf"]
BUDGET = "Find, budget of a tenth, Zipf"
SNAPSHOT = "Snapshot, and delta after 1% of rows change: time"
GROWING = "Slowest write batch while the index grows"
LONG_KEYS = "Peak resident memory with long keys"
BEHIND = "How far a follower is behind, p99"
OUTSIZE = "Find, four times the memory, Zipf"


def over(title: str, peer: str, other_peer: str = "") -> Ref:
    return Ref(title, f"{OURS} / {peer}", other_peer and f"{OURS} / {other_peer}")


def each_over(titles: list[str], peer: str) -> list[Ref]:
    return [over(title, peer) for title in titles]


ONE_KEY = over("Find, one key per call", "abseil")
BUDGET_OVER_ROCKSDB = over(BUDGET, "RocksDB", "RocksDB with row cache")
BUDGET_OVER_LMDB = over(BUDGET, "LMDB, no budget")
COLD = over("Find, budget of a tenth, empty page cache", "LMDB")
SCAN = over("Scan in key order", "LMDB")
RESTORE = over("Restore", "RocksDB inserts in key order")
READER = over("Find in a snapshot, uniform", "LMDB")
ROW_MEMORY = Ref("Memory of a row, beyond its value", OURS)

# Shown only where the machine lets the benchmark limit memory.
OUTSIZE_LINE: Line = (
    "Zipf finds in four times the memory, over RocksDB / LMDB",
    [over(OUTSIZE, "RocksDB", "RocksDB with row cache"), over(OUTSIZE, "LMDB")],
)

SPEEDS: list[Line] = [
    (
        "Resident finds, uniform / Zipf, over abseil with prefetch on huge pages",
        each_over(FINDS, ABSEIL_HUGE),
    ),
    ("One key a call, over abseil", [ONE_KEY]),
    ("int32 keys, over int64 keys", [Ref("Find, by type of keys", "int32 / int64")]),
    ("Settled writes, uniform / Zipf, over RocksDB", each_over(WRITES, "RocksDB")),
    ("The same over tuned RocksDB", each_over(WRITES, "RocksDB tuned")),
    ("The same over LMDB", each_over(WRITES, "LMDB")),
    (
        "Writes, half of them new keys, under a budget of a tenth, over no budget",
        [Ref("Write, half new keys", "budget of a tenth / no budget")],
    ),
    ("Scan, over LMDB", [SCAN]),
    ("Restore, over RocksDB inserts in key order", [RESTORE]),
    (
        "Zipf finds under a budget of a tenth, over RocksDB / LMDB with no budget",
        [BUDGET_OVER_ROCKSDB, BUDGET_OVER_LMDB],
    ),
    ("Finds with an empty page cache, over LMDB", [COLD]),
    (
        "Finds in a follower, over those in one file",
        [Ref("Find in a follower, uniform", "follower / one file")],
    ),
]

COSTS: list[Line] = [
    (
        "Reload until warm, over filling a reserved abseil map",
        [Ref("Time from reopening", "table loaded / reserved abseil map filled")],
    ),
    (
        "Full snapshot, over a RocksDB scan",
        [Ref(SNAPSHOT, "full snapshot / RocksDB scan")],
    ),
    (
        "`compact` of many small tables, over creating them",
        [Ref("Small tables: time", "compact / create")],
    ),
    (
        "A written row in a table ten times larger",
        [Ref("Cost of a written row in steady state", "ten times larger / smaller")],
    ),
    (
        "Slowest write batch: overwriting / under a budget / growing under one / "
        "past `initial_num_buckets`",
        [
            Ref("Slowest write batch of a round", OURS),
            Ref("Slowest write batch, half new keys", "budget of a tenth"),
            Ref(GROWING, "under a budget"),
            Ref(GROWING, "past initial_num_buckets"),
        ],
    ),
    (
        "Disk over live data, at rest / at its peak",
        [
            Ref("Disk at rest after the writes", OURS),
            Ref("Disk at its peak during the writes", OURS),
        ],
    ),
    ("Bytes written to disk, over those of rows", [Ref("Bytes written to disk", OURS)]),
    ("Memory of a row, beyond its value", [ROW_MEMORY]),
    (
        "Memory after removing 95% of the rows, over that after reopening",
        [
            Ref(
                "Memory after removing 95% of the rows",
                "after / compacted and reopened",
            )
        ],
    ),
    (
        "Peak memory under a budget with long keys, writing / finding",
        [Ref(LONG_KEYS, "writing"), Ref(LONG_KEYS, "finding")],
    ),
    (
        "Slowest `get` of one key, beside a writer at full speed",
        [Ref("Get one key beside a writer at full speed", OURS)],
    ),
    (
        "How far a follower is behind at p99, in all / during large merges",
        [Ref(BEHIND, "all the time"), Ref(BEHIND, "during large merges")],
    ),
    (
        "Bytes that a feed writes, over those of the changed rows",
        [Ref("Bytes that a feed writes", OURS)],
    ),
    (
        "A feed's folder at its peak, over live data",
        [Ref("A feed's folder at its peak", OURS)],
    ),
]

# Each bar is a ratio of rates, so that longer is always faster.
BARS: list[tuple[str, Ref]] = [
    ("Resident finds, over abseil at its best", over(FINDS[0], ABSEIL_HUGE)),
    ("One key a call, over abseil", ONE_KEY),
    ("Writes, over RocksDB", over(WRITES[0], "RocksDB")),
    ("Writes, over tuned RocksDB", over(WRITES[0], "RocksDB tuned")),
    ("Writes, over LMDB", over(WRITES[0], "LMDB")),
    ("Restore, over sorted RocksDB inserts", RESTORE),
    ("Scan, over LMDB", SCAN),
    ("Zipf finds under a budget, over RocksDB", BUDGET_OVER_ROCKSDB),
    ("Zipf finds under a budget, over LMDB with none", BUDGET_OVER_LMDB),
    ("Finds with an empty page cache, over LMDB", COLD),
    ("Finds in a mapped snapshot, over LMDB", READER),
]

HEADLINES: list[Line] = [
    (
        "Finds, over the faster of abseil's and Boost's hash maps",
        [over(FINDS[0], "abseil", "Boost")],
    ),
    ("One key a call, over abseil", [ONE_KEY]),
    (
        "Writes until compacted, uniform / Zipf, over RocksDB with one row per key",
        each_over(WRITES, "RocksDB"),
    ),
    ("Scan, over LMDB", [SCAN]),
    ("Finds in a mapped snapshot, over LMDB", [READER]),
    ("Memory of a row, beyond its value", [ROW_MEMORY]),
]
