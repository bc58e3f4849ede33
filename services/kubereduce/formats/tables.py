"""Pairs as the table that a `@batch` function gets: nothing in it is pickled, and no value is changed."""

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.formats.interface import InputError
from kubereduce.formats.schemas import Unfit, typed


def table_column(column: Column, name: str) -> Column:
    if column.type == columns.PICKLED:
        values = columns.to_python(column)
        if set(map(type, values)) == {tuple} and (items := columns.transposed(values)):
            return columns.tuples([table_column(columns.from_python(item), name) for item in items])
        try:
            return typed(values)
        except Unfit as problem:
            raise InputError(
                f"A @batch function needs one Arrow type for each column, but {name!r} {problem}. "
                "Yield one type, or use a function without @batch."
            ) from None
    if columns.holds_tuples(column):
        return columns.tuples([table_column(item, name) for item in column.flatten()])
    return column
