import pyarrow.compute as pc

from kubereduce import Sum, batch


@batch
def mapper(table):
    fields = pc.split_pattern(table["line"], ",")
    return pc.list_element(fields, 0), pc.list_element(fields, 3).cast("float64")


reducer = Sum
