from kubereduce import Step


def mapper(offset, line):
    yield line, None


steps = [Step(mapper=mapper, total_order=True)]
