"""The two arrays that a `@batch` function returns, turned into columns."""

import sys
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.engine import keys as key_rule
from kubereduce.engine.groups import Groups


def from_arrays(result: Any) -> Groups | None:
    match result:
        case None:
            return None
        case (keys, values):
            keys, values = _arrow_or_list(keys), _arrow_or_list(values)
        case _:
            raise TypeError(f"expected two arrays, (keys, values), but got a {type(result).__name__}")
    if len(keys) != len(values):
        raise ValueError(f"got {len(keys)} keys but {len(values)} values")
    if not len(keys):
        return None
    return Groups(
        key_rule.from_python(keys) if isinstance(keys, list) else key_rule.from_arrow(keys),
        columns.from_python(values) if isinstance(values, list) else values,
    )


def _arrow_or_list(array: Any) -> Any:
    if hasattr(array, "to_arrow"):  # Polars
        array = array.to_arrow()
    elif pandas := sys.modules.get("pandas"):
        array = _from_pandas(array, pandas)
    if isinstance(array, pa.Table | pa.RecordBatch):
        array = array.to_struct_array() if len(array) else []
    if isinstance(array, pa.ChunkedArray):
        chunks = [_widened(chunk) for chunk in array.chunks] or [pa.nulls(0)]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if isinstance(array, pa.Array):
        return _widened(array)
    if isinstance(array, list | tuple | range):
        if any(issubclass(kind, pa.Scalar) for kind in set(map(type, array))):  # such as `pc.sum` gives
            return [item.as_py() if isinstance(item, pa.Scalar) else item for item in array]
        return list(array)
    if not hasattr(array, "__array__") or isinstance(array, np.generic):
        raise TypeError(
            f"expected an Arrow, NumPy, pandas or Polars array or a list, not a {type(array).__name__}"
        )
    copy = np.array(array, subok=True)  # the function may use its array again
    return _widened(pa.array(copy)) if copy.ndim == 1 and copy.dtype.kind in "biufMm" else copy.tolist()


def _from_pandas(array: Any, pandas: ModuleType) -> Any:
    """Through NumPy, a missing value or another column would turn integers into floats."""
    if isinstance(array, pandas.DataFrame):
        return pa.Table.from_pandas(array.copy(), preserve_index=False, nthreads=1)
    if isinstance(getattr(array, "dtype", None), pandas.api.extensions.ExtensionDtype):
        inner = getattr(array, "array", array)
        if hasattr(inner, "__arrow_array__"):
            return pa.array(inner.copy())
        return [None if missing else value for value, missing in zip(inner, inner.isna(), strict=True)]
    return array


def _widened(array: Column) -> Column:
    if pa.types.is_run_end_encoded(array.type):  # Arrow has no cast for it
        array = pc.run_end_decode(array)
    if pa.types.is_dictionary(array.type):  # Arrow cannot take from a dictionary of views
        return _widened(array.dictionary).take(array.indices)
    kind = _plain_type(array.type)
    return array if kind == array.type else array.cast(kind)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """One type for all strings. A slice of a dictionary or a view would carry the whole array's data."""
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if kind in (pa.string(), pa.string_view()):
        return pa.large_string()
    if kind in (pa.binary(), pa.binary_view()):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_plain_type(kind.value_type))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(_plain_type(kind.value_type), kind.list_size)
    return kind
