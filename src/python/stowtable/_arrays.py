"""Users' keys and values as the extension wants them, and back.

The extension takes numbers as a contiguous, aligned, native array of exactly
the table's dtype, and strings as a flat sequence.
"""

import contextlib
import functools
import operator
import sys
from array import array as c_array
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._errors import InvalidArgumentError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

_NUMBER_DTYPES = frozenset(
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 bfloat16 float32 float64 complex64 complex128".split()
)
_PRECISION_BITS = {"bfloat16": 8, "float16": 11, "float32": 24, "complex64": 24}


def dtype_name(dtype: DTypeLike) -> str:
    """The library's name for a dtype, a type, or a name."""
    if isinstance(dtype, str) and dtype in ("string", "bfloat16"):
        return dtype
    if dtype is None:
        raise TypeError("a dtype cannot be None")
    parsed = np.dtype(dtype)
    if parsed.kind in "OSUT":
        return "string"
    if parsed.name not in _NUMBER_DTYPES:
        raise TypeError(f"a table cannot hold {parsed}")
    return parsed.name


def natural_dtype(data: Any) -> str:
    """The dtype that NumPy would give, without padding strings to find out."""
    is_string = isinstance(_first_leaf(data), str | bytes)
    return "string" if is_string else dtype_name(np.asarray(over_tensor(data)).dtype)


def over_tensor(data: Any, writable: bool = False) -> Any:
    """An array over the memory of a CPU tensor that speaks DLPack, or else `data`."""
    torch: Any = sys.modules.get("torch")
    is_torch = isinstance(data, getattr(torch, "Tensor", ()))
    # Other libraries' own way to NumPy copies no more, and knows what is immutable.
    if not is_torch and (hasattr(data, "__array__") or not hasattr(data, "__dlpack__")):
        return data
    if is_torch:
        # DLPack cannot say that a sign is yet to be applied, or that a subclass
        # keeps its values elsewhere.
        wraps = type(data).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        if wraps or data.is_neg():
            return data
        if not writable:
            data = data.detach()
    try:
        array, is_bfloat16 = _core.from_dlpack(_capsule(data), writable)
    except (BufferError, RuntimeError, TypeError, ValueError):
        # Such as a tensor on another device, for which NumPy has a message.
        return data
    if is_torch and writable:
        # Autograd then knows if values that it had saved are overwritten.
        torch.autograd.graph.increment_version(data)
    return array.view(numpy_dtype("bfloat16")) if is_bfloat16 else array


def _capsule(tensor: Any) -> object:
    try:
        # Only from this version on can it say that it is read-only.
        return tensor.__dlpack__(max_version=(1, 0))
    except TypeError:
        return tensor.__dlpack__()


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(object if name == "string" else name)
    try:
        import ml_dtypes
    except ImportError as error:
        raise ImportError("bfloat16 needs the ml_dtypes package") from error
    return np.dtype(ml_dtypes.bfloat16)


def from_core(data: Any, dtype: str, shape: Shape) -> Array:
    """An array over the bytearray or list that the extension returned."""
    if dtype == "string":
        return np.array(data, dtype=object).reshape(shape)
    return np.frombuffer(data, numpy_dtype(dtype)).reshape(shape)


def hashable(item: Any) -> Any:
    """A key from `tolist` with tuples for its lists."""
    return tuple(map(hashable, item)) if isinstance(item, list) else item


@dataclass(frozen=True)
class Column:
    """The keys or the values of a table."""

    role: str
    dtype: str
    shape: Shape

    def convert(self, data: Any) -> tuple[Any, Shape]:
        """The elements for the extension, and the shape that they came in."""
        if self.dtype == "string":
            return self._strings(data)
        dtype = numpy_dtype(self.dtype)
        if type(data) is not np.ndarray or data.dtype != dtype:
            data = self._numbers(data, dtype)
        flags = data.flags
        if not (flags.c_contiguous and flags.aligned):
            data = data.copy(order="C")
        return data, data.shape

    def batch(self, data: Any) -> tuple[Any, Shape]:
        """The elements of any batch of items, and the batch's shape."""
        data, shape = self.convert(data)
        if not self.shape:
            return data, shape
        if shape[-len(self.shape) :] == self.shape:
            return data, shape[: -len(self.shape)]
        if shape == (0,):
            return data, shape
        raise InvalidArgumentError(
            f"the shape of the {self.role} must end in {self.shape}, not be {shape}"
        )

    def matching(self, data: Any, batch: Shape) -> Any:
        """The elements of one item for each place in `batch`."""
        data, shape = self.convert(data)
        if shape != batch + self.shape and not (shape == (0,) and 0 in batch):
            raise InvalidArgumentError(
                f"the {self.role} must have the shape {batch + self.shape}, not {shape}"
            )
        return data

    def room(self, out: Any, shape: Shape, *inputs: Any) -> Array:
        """The user's array or tensor for results, once it is known to fit."""
        out = over_tensor(out, writable=True)
        if not isinstance(out, np.ndarray):
            raise TypeError(
                "out must be an array, or a CPU tensor that needs no gradient, "
                f"not {type(out).__name__}"
            )
        if self.dtype == "string":
            raise InvalidArgumentError("strings cannot be found into out")
        fits = (out.dtype, out.shape) == (numpy_dtype(self.dtype), shape)
        if not (fits and out.flags.carray):
            raise InvalidArgumentError(
                f"out must be a writable, contiguous {self.dtype} array "
                f"of shape {shape}"
            )
        if any(
            isinstance(x, np.ndarray) and np.may_share_memory(x, out) for x in inputs
        ):
            raise InvalidArgumentError("out overlaps the keys or the default")
        return out

    def _strings(self, data: Any) -> tuple[Any, Shape]:
        if isinstance(data, str | bytes):
            return (data,), ()
        if isinstance(data, list | tuple) and data and type(data[0]) in (str, bytes):
            return data, (len(data),)
        self._refuse_gaps(data)
        # Not NumPy's own string dtypes, which drop trailing NULs.
        array = np.asarray(data, dtype=object)
        return array.ravel().tolist(), array.shape

    def _numbers(self, data: Any, dtype: np.dtype[Any]) -> Array:
        self._refuse_gaps(data)
        if self.dtype == "uint64" and (unsigned := _unsigned(data)) is not None:
            return unsigned
        array = np.asarray(over_tensor(data))
        if array.size == 0:
            return np.empty(array.shape, dtype)
        if array.dtype == dtype and not isinstance(data, list | tuple):
            return array
        if array.dtype.kind == "O":
            data = array.tolist()
            array = np.asarray(data)
        if array.dtype.type.__name__ == "bfloat16":
            array = array.astype(np.float32)

        # Python's numbers have no dtype of their own to keep.
        plain = isinstance(_first_leaf(data), int | float | complex)
        kind = array.dtype.kind
        if dtype.kind in "iub":
            # NumPy makes floats or objects of integers that share no dtype.
            untyped = plain or isinstance(data, list | tuple)
            if untyped and (kind == "O" or (kind == "f" and _is_huge(array))):
                return self._big_integers(data, dtype)
            if kind == "f" and self.role == "keys":
                # Small ones too, such as a np.uint64 beside an int.
                if untyped:
                    with contextlib.suppress(TypeError):
                        return self._big_integers(data, dtype)
                raise TypeError(f"keys must be {dtype}, not {array.dtype}")
        if kind not in ("biufc" if dtype.kind == "c" else "biuf"):
            raise TypeError(f"{self.role} must be {dtype}, not {array.dtype}")
        cast = self._cast(array, dtype, rounding=plain and kind in "fc")
        if (
            kind == "f"
            and isinstance(data, list | tuple)
            and _is_huge(array, self.dtype)
        ):
            # NumPy may have rounded integers before the cast could see them.
            given = np.asarray(data, dtype=object).flat
            for item, kept in zip(given, cast.ravel().tolist(), strict=True):
                if isinstance(item, int | np.integer) and int(item) != kept:
                    raise self._lossy(item, dtype)
        return cast

    def _big_integers(self, data: Any, dtype: np.dtype[Any]) -> Array:
        items = np.asarray(data, dtype=object)
        integers = [operator.index(item) for item in items.flat]
        low, high = _range_of(dtype)
        for integer in integers:
            if not low <= integer <= high:
                raise self._lossy(integer, dtype)
        return np.array(integers, dtype).reshape(items.shape)

    def _cast(self, array: Array, dtype: np.dtype[Any], rounding: bool) -> Array:
        """Casts if every element survives, or is only rounded and may be."""
        with np.errstate(all="ignore"):
            cast = array.astype(dtype, order="C")
            if _always_exact(array.dtype, dtype):
                return cast
            if array.dtype.kind in "iu" and dtype.kind in "iub":
                low, high = _range_of(dtype)
                for extreme in int(array.min()), int(array.max()):
                    if not low <= extreme <= high:
                        raise self._lossy(extreme, dtype)
                return cast
            after = cast.astype(np.float32) if self.dtype == "bfloat16" else cast
            if rounding and dtype.kind not in "iub":
                kept = np.isfinite(after) == np.isfinite(array)
            else:
                # These hold every 64-bit integer; float64 does not.
                wide = np.clongdouble if dtype.kind == "c" else np.longdouble
                kept = after.astype(wide) == array.astype(wide)
                kept |= np.isnan(after) & np.isnan(array)
        if not kept.all():
            raise self._lossy(array[~kept].flat[0], dtype)
        return cast

    def _lossy(self, element: object, dtype: np.dtype[Any]) -> Exception:
        return InvalidArgumentError(
            f"{dtype} cannot hold {element}, which is among the {self.role}; "
            "use astype first if it may change"
        )

    def _refuse_gaps(self, data: Any) -> None:
        """NumPy would replace masked elements and Arrow's nulls by numbers."""
        if isinstance(data, list | tuple) and hasattr(_first_leaf(data), "__len__"):
            for item in data:
                self._refuse_gaps(item)
        nulls = getattr(data, "null_count", 0)
        masked = hasattr(data, "mask") and np.ma.is_masked(data)
        if masked or (isinstance(nulls, int) and nulls > 0):
            raise InvalidArgumentError(f"some of the {self.role} are null or masked")


def _first_leaf(data: Any) -> Any:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return data


def _unsigned(data: Any) -> Array | None:
    """A Python int, or a flat list of them, as uint64. None for anything else.

    NumPy would guess int64 or float64 for hashes, which is then slow to mend.
    """
    if type(data) is int:
        return np.array(data, np.uint64) if 0 <= data < 2**64 else None
    if isinstance(data, list | tuple) and data and type(data[0]) is int:
        with contextlib.suppress(TypeError, OverflowError):
            return np.frombuffer(c_array("Q", data), np.uint64)
    return None


def _is_huge(floats: Array, dtype: str = "float64") -> bool:
    """Whether `dtype` might confuse one of these with the next integer."""
    return bool((np.abs(floats) >= 2.0 ** _PRECISION_BITS.get(dtype, 53)).any())


def _range_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    if dtype.kind == "b":
        return 0, 1
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _always_exact(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    # NumPy also calls int64 to float64 safe.
    if source.kind in "iu" and source.itemsize == 8 and target.kind not in "iu":
        return False
    return bool(np.can_cast(source, target, "safe"))
