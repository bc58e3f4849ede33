"""Revenue by region from Parquet (region, price, quantity), a table at a time. Use `--format parquet`."""

import pyarrow as pa
import pyarrow.compute as pc

from kubereduce import Sum, batch


@batch
def mapper(sales: pa.Table) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    sold = sales.filter(pc.field("quantity") > 0)
    return sold["region"], pc.multiply(sold["price"], sold["quantity"])


reducer = Sum
