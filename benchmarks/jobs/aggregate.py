from kubereduce import Sum


def mapper(offset, line):
    fields = line.split(",")
    yield fields[0], float(fields[3])


reducer = Sum
