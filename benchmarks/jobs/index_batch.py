import pyarrow as pa
import pyarrow.compute as pc

from kubereduce import batch


@batch
def mapper(table):
    fields = pc.split_pattern(table["line"], "\t")
    words = pc.split_pattern(pc.list_element(fields, 1), " ")
    numbers = pc.list_element(fields, 0).cast("int32")
    return pc.list_flatten(words), numbers.take(pc.list_parent_indices(words))


@batch
def reducer(table):
    return table["key"], pc.binary_join(table["values"].cast(pa.list_(pa.string())), ",")
