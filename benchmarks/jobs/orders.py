"""The jobs of the features benchmark, chosen by `--param job=NAME`. The peers run these same functions.

A line is: id, customer, city, day, time, quantity, cents and a note, with tabs between.
"""

from collections import Counter
from datetime import date, datetime

from kubereduce import Step, Sum, batch, stream, task


def line_by_city(_, line):
    fields = line.split("\t")
    yield fields[2], int(fields[6])


def bytes_by_city(_, line):
    fields = line.split(b"\t")
    yield fields[2], int(fields[6])


def row_by_city(_, row):
    yield row["city"], int(row["cents"])


def count_lines(_, data):
    yield "lines", data.count(b"\n")


def keyed_by(make_key):
    def mapper(_, line):
        fields = line.split("\t")
        yield make_key(fields), int(fields[6])

    return Step(mapper=mapper, reducer=Sum)


def line_by_customer(_, line):
    fields = line.split("\t")
    yield fields[1], int(fields[6])


def order(_, line):
    number, customer, city, _, _, quantity, cents, _ = line.split("\t")
    yield int(number), {"customer": customer, "city": city, "cents": int(quantity) * int(cents)}


def large_orders(_, line):
    fields = line.split("\t")
    if int(fields[5]) > 10:
        yield fields[0], fields[7].upper()


def line_by_time(_, line):
    yield line.split("\t", 5)[4] + line[:9], line


def add(key, values):
    yield key, sum(values)


def median(key, values):
    values = list(values)
    yield key, values[len(values) // 2]


def by_band(_, cents):
    yield cents // 1000, 1


def itself(key, value):
    yield key, value


def once(_, line):
    yield line, 1


@stream
def totals_in_memory(records):
    totals = Counter()
    for _, line in records:
        fields = line.split("\t")
        totals[fields[2]] += int(fields[6])
    yield from totals.items()


@batch
def table_by_customer(table):
    if "line" not in table.column_names:
        return table["customer"], table["cents"].cast("int64")
    import pyarrow.compute as pc  # only here, so that the other jobs do not pay for it

    fields = pc.split_pattern(table["line"], "\t")
    return pc.list_element(fields, 1), pc.list_element(fields, 6).cast("int64")


JOBS = {
    "lines": [Step(mapper=line_by_city, reducer=Sum)],
    "bytes": [Step(mapper=bytes_by_city, reducer=Sum)],
    "rows": [Step(mapper=row_by_city, reducer=Sum)],
    "files": [Step(mapper=count_lines, reducer=Sum)],
    "pairs": [Step(mapper=itself, reducer=Sum)],
    "make-pairs": [Step(mapper=line_by_city)],
    "orders": [Step(mapper=order)],
    "int": [keyed_by(lambda fields: int(fields[6]))],
    "float": [keyed_by(lambda fields: int(fields[6]) / 8)],
    "date": [keyed_by(lambda fields: date.fromisoformat(fields[3]))],
    "datetime": [keyed_by(lambda fields: datetime.fromisoformat(fields[4][:13]))],
    "tuple": [keyed_by(lambda fields: (fields[2], int(fields[5]), fields[3] > "2020"))],
    "mixed": [keyed_by(lambda fields: fields[2] if fields[5] < "3" else int(fields[6]) % 999)],
    "sum": [Step(mapper=line_by_customer, reducer=Sum)],
    "plain": [Step(mapper=line_by_customer, reducer=add)],
    "combiner": [Step(mapper=line_by_customer, combiner=add, reducer=add)],
    "stream": [Step(mapper=totals_in_memory, reducer=Sum)],
    "batch": [Step(mapper=table_by_customer, reducer=Sum)],
    "steps": [Step(mapper=line_by_customer, reducer=Sum), Step(mapper=by_band, reducer=Sum)],
    "sorted-values": [Step(mapper=line_by_customer, reducer=median, sort_values=True)],
    "total-order": [Step(mapper=line_by_time, total_order=True)],
    "map-only": [Step(mapper=large_orders)],
    "count": [Step(mapper=once, reducer=Sum)],
}

steps = JOBS[task.params.get("job", "count")]
steps = steps + [Step(mapper=itself, reducer=Sum)] * int(task.params.get("more_steps", 0))
