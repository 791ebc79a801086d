"""The small MovieLens ratings, out of Debian's package r-cran-dslabs.

They are the work of GroupLens and of the users of MovieLens, and come under
GroupLens's terms of use.
"""

import subprocess
import tempfile
import warnings
import zlib
from pathlib import Path

import numpy as np
import rdata

CREDIT = """\
Ratings: MovieLens, by GroupLens, through R's dslabs package. F. Maxwell Harper and
Joseph A. Konstan, 2015, The MovieLens Datasets: History and Context, ACM Transactions
on Interactive Intelligent Systems 5(4), doi:10.1145/2827872."""


def fetch(path: Path) -> None:
    """Saves the users, the movies and the stars as one .npz. Installs nothing."""
    with tempfile.TemporaryDirectory() as folder:
        download = ["apt-get", "download", "r-cran-dslabs"]
        subprocess.run(download, cwd=folder, check=True, capture_output=True)
        (package,) = Path(folder).glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        data = Path(folder, "usr/lib/R/site-library/dslabs/data")
        # R keeps each data set as four bytes of length and then a zlib stream.
        start, size = rdata.read_rds(data / "Rdata.rdx")["variables"]["movielens"]
        packed = (data / "Rdata.rdb").read_bytes()[start + 4 : start + size]
    with warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(zlib.decompress(packed), extension=".rds")
        frame = rdata.conversion.convert(parsed)
    partial = path.with_suffix(".partial.npz")
    np.savez(
        partial,
        users=frame["userId"].to_numpy(np.int64),
        movies=frame["movieId"].to_numpy(np.int64),
        stars=frame["rating"].to_numpy(np.float32),
    )
    partial.replace(path)
