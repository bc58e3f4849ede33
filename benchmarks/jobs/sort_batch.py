import pyarrow as pa

from kubereduce import Step, batch


@batch
def mapper(table):
    return table["line"], pa.nulls(len(table))


steps = [Step(mapper=mapper, total_order=True)]
