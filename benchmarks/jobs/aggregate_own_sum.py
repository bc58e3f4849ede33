def mapper(offset, line):
    fields = line.split(",")
    yield fields[0], float(fields[3])


def reducer(ip, amounts):
    yield ip, sum(amounts)


combiner = reducer
