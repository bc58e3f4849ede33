"""Writes small, made-up inputs for the examples. Usage: python make_data.py FOLDER"""

import json
import random
import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def make_data(folder: Path) -> None:
    rng = random.Random(0)

    def write(name: str, lines: Iterable[object]) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    words = ["".join(rng.choices("etaoinshré", k=rng.randint(1, 7))) for _ in range(400)]
    weights = [1 / rank for rank in range(1, 401)]
    for name in ("one", "two", "three"):
        write(f"books/{name}.txt", (" ".join(rng.choices(words, weights, k=8)) for _ in range(100)))

    write("shop/customers.csv", ["id,name", *(f'{i},"{words[i].title()}, Ltd"' for i in range(20))])
    orders = ({"order": i, "customer": rng.randrange(22), "total": rng.randrange(500)} for i in range(200))
    write("shop/orders.jsonl", map(json.dumps, orders))

    times = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(1440)) for _ in range(300))
    request = '192.0.2.{} - - [{:%d/%b/%Y:%H:%M:%S %z}] "GET / HTTP/1.1" 200 512'
    write("access.log", (request.format(rng.randrange(6), time) for time in times))

    write("matrix.txt", (f"{i // 30} {i % 30} {rng.randint(-9, 9) / 4}" for i in rng.sample(range(900), 300)))
    write("vector.txt", (rng.randint(-9, 9) / 2 for _ in range(30)))
    write("links.txt", (" ".join(f"p{j}" for j in [i, *rng.sample(range(30), i % 6)]) for i in range(30)))

    sales = {
        "region": rng.choices(["north", "south", "east", "west"], k=500),
        "price": rng.choices(range(1, 100), k=500),
        "quantity": rng.choices(range(-1, 9), k=500),
    }
    pq.write_table(pa.table(sales), folder / "sales.parquet", row_group_size=100)


if __name__ == "__main__":
    make_data(Path(sys.argv[1]))
