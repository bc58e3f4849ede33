"""The inputs of jobs/shapes.py, made from those of make_data.py.  Usage: make_shape_data.py DATA_DIR"""

import sys
from pathlib import Path

import polars as pl

SMALL_FILES = 50_000
WIDE_COLUMNS = 100
TO_CYRILLIC_AND_KANA = str.maketrans("etaoinshrdlcu", "етаоинсрдлかきく")


def main(data: Path) -> None:
    for name in ("csv", "jsonl", "parquet", "wide-csv", "non-ascii", "small-files"):
        (data / name).mkdir(exist_ok=True)
    for path in (data / "visits").iterdir():
        rows = pl.read_csv(path, has_header=False, new_columns=["ip", "url", "date", "revenue"])
        rows.write_csv(data / "csv" / f"{path.stem}.csv")
        rows.write_ndjson(data / "jsonl" / f"{path.stem}.jsonl")
        rows.write_parquet(data / "parquet" / f"{path.stem}.parquet")
        more = {f"column{i}": pl.col("revenue") + i for i in range(WIDE_COLUMNS - rows.width)}
        wide = rows.head(len(rows) // 12).with_columns(**more)
        wide.write_csv(data / "wide-csv" / f"{path.stem}.csv", float_precision=2)
    lines = []
    for path in sorted((data / "text").iterdir()):
        text = path.read_text()
        (data / "non-ascii" / path.name).write_text(text.translate(TO_CYRILLIC_AND_KANA), "utf-8")
        lines += text.splitlines(keepends=True)
    for i in range(SMALL_FILES):
        share = lines[len(lines) * i // SMALL_FILES : len(lines) * (i + 1) // SMALL_FILES]
        (data / "small-files" / f"{i:05}.txt").write_text("".join(share))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
