def mapper(offset, line):
    name, text = line.split("\t")
    number = int(name)
    for word in text.split():
        yield word, number


def reducer(word, numbers):
    yield word, ",".join(map(str, numbers))
