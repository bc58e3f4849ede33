import pytest


@pytest.mark.parametrize("name", ["pandas", "pyarrow", "duckdb", "dask"])
def test_a_library_writes_and_reads_parquet_and_csv(dfs_folder, name):
    from tests.storage import libraries

    libraries.check(getattr(libraries, f"with_{name}"), f"dfs://{dfs_folder}")


def test_a_table_that_pandas_fails_to_write_is_not_published(dfs, dfs_folder):
    import pandas as pd

    class Unprintable:
        def __str__(self):
            raise RuntimeError

    with pytest.raises(RuntimeError):
        pd.DataFrame({"a": [1, 2, Unprintable()]}).to_csv(f"dfs://{dfs_folder}/f.csv", chunksize=1)
    assert dfs.ls(dfs_folder) == []


def test_a_parquet_writer_whose_block_fails_publishes_nothing(dfs, dfs_folder):
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({"a": [1]})
    with pytest.raises(RuntimeError), pq.ParquetWriter(f"{dfs_folder}/f", table.schema, dfs) as writer:
        writer.write_table(table)
        raise RuntimeError
    assert dfs.ls(dfs_folder) == []
