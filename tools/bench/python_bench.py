"""The Python package beside its peers. docs/python.md has the method.

python tools/bench/python_bench.py find [--rows N]     needs rocksdict and cc
python tools/bench/python_bench.py import [--rows N]   needs gensim
"""

import argparse
import ctypes
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stowtable

BATCH = 4096
FIND_WIDTH = 16
IMPORT_WIDTH = 100
ROUNDS = 7

Keys = NDArray[np.int64]
Find = Callable[[Keys], Any]

# Loops over the batches outside Python, on the very table that Python has open.
NATIVE_LOOP = """
#include <stowtable/c.h>
int find_all(const char* path, const int64_t* keys, size_t batches, float* out) {
  stowtable_store* store;
  static stowtable_table* table;
  if (!table && (stowtable_store_open(path, NULL, &store) ||
                 stowtable_store_get_table(store, stowtable_str(""),
                                           stowtable_str("t"), &table) ||
                 stowtable_store_close(store))) return 1;
  const float zero = 0;
  for (size_t i = 0; i < batches; ++i) {
    if (stowtable_table_find(
            table, (stowtable_elements){STOWTABLE_INT64, keys + i * BATCH, BATCH},
            (stowtable_elements){STOWTABLE_FLOAT32, &zero, 1},
            (stowtable_results){STOWTABLE_FLOAT32, out, BATCH * WIDTH, NULL}, NULL))
      return 1;
  }
  return 0;
}
"""


def values_of(keys: Keys) -> NDArray[np.float32]:
    return ((keys % 1000)[:, None] + np.arange(FIND_WIDTH)).astype(np.float32)


def each_batch(find: Find) -> Find:
    def run(batches: Keys) -> Any:
        for batch in batches:
            result = find(batch)
        return result

    return run


def native(store: stowtable.Store, folder: Path) -> Find:
    library = folder / "loop.so"
    command = ["cc", "-O2", "-shared", "-fPIC", f"-DBATCH={BATCH}"]
    command += [f"-DWIDTH={FIND_WIDTH}", f"-I{stowtable.get_include()}"]
    command += ["-xc", "-", "-xnone", stowtable.get_library(), "-o", str(library)]
    subprocess.run(command, input=NATIVE_LOOP, text=True, check=True)
    loop = ctypes.CDLL(str(library)).find_all
    out = np.empty((BATCH, FIND_WIDTH), np.float32)

    def run(batches: Keys) -> Any:
        count = ctypes.c_size_t(len(batches))
        if loop(store.path.encode(), batches.ctypes, count, out.ctypes) != 0:
            sys.exit("the native loop failed")
        return out

    return run


def dict_of_arrays(keys: Keys) -> Find:
    rows = dict(zip(keys.tolist(), values_of(keys), strict=True))
    zero = np.zeros(FIND_WIDTH, np.float32)
    return each_batch(
        lambda batch: np.array([rows.get(k, zero) for k in batch.tolist()])
    )


def rocksdict_of(keys: Keys, folder: Path) -> Find:
    """At its best: raw bytes, one compacted level, all in cache, multi-get."""
    import rocksdict

    options: Any = rocksdict.Options(raw_mode=True)
    options.optimize_for_point_lookup(4096)
    options.set_compression_type(rocksdict.DBCompressionType.none())
    path = str(folder / "rocksdict.sst")
    writer = rocksdict.SstFileWriter(options)
    writer.open(path)
    ordered = np.sort(keys)
    for key, value in zip(ordered.tolist(), values_of(ordered), strict=True):
        writer[key.to_bytes(8)] = value.tobytes()
    writer.finish()
    db: Any = rocksdict.Rdict(str(folder / "rocksdict"), options)
    db.ingest_external_file([path])
    for _ in db.values():
        pass

    def find(batch: Keys) -> Any:
        rows = db.get(batch.astype(">i8").view("V8").tolist())
        return np.frombuffer(b"".join(rows), np.float32).reshape(-1, FIND_WIDTH)

    return each_batch(find)


def bench_find(rows: int, folder: Path) -> None:
    rng = np.random.default_rng(1)
    keys = rng.permutation(np.unique(rng.integers(2**63, size=rows)))
    with stowtable.open(folder / "store") as store:
        table = store.table("t", value_shape=FIND_WIDTH)
        for part in np.array_split(keys, rows // 2**18 + 1):
            table.insert(part, values_of(part))
        store.compact()
        # With the batches that each takes in a round.
        contenders = {
            "native loop": (native(store, folder), 1000),
            "stowtable": (each_batch(lambda batch: table.find(batch, 0.0)), 1000),
            "dict of arrays": (dict_of_arrays(keys), 50),
            "RocksDict": (rocksdict_of(keys, folder), 25),
        }
        rates: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(ROUNDS):
            for name, (find, count) in contenders.items():
                batches = rng.choice(keys, (count, BATCH))
                start = time.perf_counter()
                last = find(batches)
                rates[name].append(batches.size / (time.perf_counter() - start) / 1e6)
                if not np.array_equal(last, values_of(batches[-1])):
                    sys.exit(f"{name} gave wrong values")

    print(f"find: {rows} rows, M keys/s, median (range) of {ROUNDS} rounds")
    for name, each in rates.items():
        ratio = statistics.median(np.divide(rates["stowtable"], each))
        print(
            f"  {name:15} {statistics.median(each):6.2f} "
            f"({min(each):.2f} to {max(each):.2f})  stowtable is {ratio:.2f}x"
        )


def write_word2vec(path: Path, rows: int) -> None:
    rng = np.random.default_rng(1)
    numbers = np.array([f"{x:.6f}" for x in rng.normal(0, 0.4, 1 << 16)], object)
    with path.open("w") as file:
        print(rows, IMPORT_WIDTH, file=file)
        for word in rng.permutation(rows).tolist():
            print(f"w{word}", " ".join(rng.choice(numbers, IMPORT_WIDTH)), file=file)


def run_alone(setup: str, load: str) -> tuple[float, int, int]:
    """Seconds, peak MiB and rows of `load`, in a new process."""
    script = f"""
import time
{setup}
start = time.perf_counter()
{load}
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line)
print(seconds, int(peak.split()[1]) >> 10, rows)
"""
    seconds, peak, rows = subprocess.check_output(
        [sys.executable, "-c", script]
    ).split()
    return float(seconds), int(peak), int(rows)


def bench_import(rows: int, folder: Path, budget_mib: int) -> None:
    source = folder / "vectors.txt"
    write_word2vec(source, rows)
    ours = run_alone(
        "import stowtable",
        f"with stowtable.open({str(folder / 'store')!r}, "
        f"memory_budget={budget_mib << 20}) as store: "
        f"rows = store.import_files('t', {str(source)!r}, format='word2vec').rows",
    )
    theirs = run_alone(
        "from gensim.models import KeyedVectors",
        f"rows = len(KeyedVectors.load_word2vec_format({str(source)!r}))",
    )
    print(f"import: {rows} rows, {source.stat().st_size >> 20} MiB of word2vec text")
    for name, (seconds, peak, loaded) in {"stowtable": ours, "gensim": theirs}.items():
        print(f"  {name:10} {seconds:6.1f} s, peak {peak} MiB, {loaded} rows")
    print(f"  stowtable is {theirs[0] / ours[0]:.1f}x, with {budget_mib} MiB of budget")


def main() -> None:
    parser = argparse.ArgumentParser(description="The Python package beside its peers.")
    parser.add_argument("what", choices=["find", "import"])
    parser.add_argument("--rows", type=int, help="10 M for find, 1 M for import")
    parser.add_argument("--budget-mib", type=int, default=256, help="for import")
    parser.add_argument("--folder", help="where to put the temporary files")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        if args.what == "find":
            bench_find(args.rows or 10_000_000, Path(folder))
        else:
            bench_import(args.rows or 1_000_000, Path(folder), args.budget_mib)


if __name__ == "__main__":
    main()
