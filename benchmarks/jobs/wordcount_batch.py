import numpy as np
import pyarrow.compute as pc

from kubereduce import Sum, batch


@batch
def mapper(table):
    words = pc.list_flatten(pc.split_pattern(table["line"], " "))
    return words, np.ones(len(words), np.int64)


reducer = Sum
