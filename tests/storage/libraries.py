"""pandas, pyarrow, DuckDB and Dask each write Parquet and CSV under a dfs:// URL, and read them back."""

import sys

import dask.dataframe as dd
import duckdb
import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet

FRAME = pd.DataFrame({"n": range(30_000), "word": [f'é,"{n % 7}' for n in range(30_000)]})


def with_pandas(url):
    FRAME.to_parquet(f"{url}/f.parquet")
    FRAME.to_csv(f"{url}/f.csv", index=False)
    FRAME.to_csv(f"{url}/f.csv.gz", index=False)
    return pd.read_parquet(f"{url}/f.parquet"), pd.read_csv(f"{url}/f.csv"), pd.read_csv(f"{url}/f.csv.gz")


def with_pyarrow(url):
    dfs, path = fsspec.url_to_fs(url)
    table = pa.Table.from_pandas(FRAME)
    pa.parquet.write_table(table, f"{path}/f.parquet", filesystem=dfs)
    pa.parquet.write_to_dataset(table, f"{path}/parts", partition_cols=["word"], filesystem=dfs)
    pa.dataset.write_dataset(table, f"{path}/csv", format="csv", filesystem=dfs)
    return [
        each.to_pandas()
        for each in (
            pa.parquet.read_table(f"{path}/f.parquet", filesystem=dfs),
            pa.parquet.read_table(f"{path}/parts", filesystem=dfs),
            pa.dataset.dataset(f"{path}/csv", format="csv", filesystem=dfs).to_table(),
        )
    ]


def with_duckdb(url):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register_filesystem(fsspec.filesystem("dfs"))
        database.register("frame", FRAME)
        for _ in range(2):  # over an existing file, it writes another and renames that
            database.sql(f"COPY frame TO '{url}/f.parquet'")
        database.sql(f"COPY frame TO '{url}/f.csv'")
        return [database.sql(f"FROM '{url}/{name}'").df() for name in ("*.parquet", "f.csv")]


def with_dask(url):
    frame = dd.from_pandas(FRAME, npartitions=3)
    frame.to_parquet(f"{url}/parquet")
    frame.to_csv(f"{url}/csv/*.csv", index=False)
    return dd.read_parquet(f"{url}/parquet").compute(), dd.read_csv(
        f"{url}/csv/*", blocksize=50_000
    ).compute()


LIBRARIES = [with_pandas, with_pyarrow, with_duckdb, with_dask]


def check(library, url):
    for frame in library(f"{url}/{library.__name__}"):
        assert frame.sort_values("n").to_numpy().tolist() == FRAME.to_numpy().tolist()


if __name__ == "__main__":
    for library in LIBRARIES:
        check(library, sys.argv[1])
        print(library.__name__, "ok")
