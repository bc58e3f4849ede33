"""A size means what it means to Kubernetes, or is refused."""

from random import Random

import pytest
from kubernetes.utils.quantity import parse_quantity

from kubereduce.errors import OptionError
from kubereduce.sizes import parse_size

PIECES = [*"0011579..kKMGTPmei-+ _\n٣²", "Ki", "Mi", "Gi", "Ti", "9" * 17, "0" * 5000, "nan", "inf"]


@pytest.mark.fuzz
def test_any_text_is_refused_or_is_the_size_that_kubernetes_reads():
    chance, taken = Random(0), 0
    for _ in range(20_000):
        text = "".join(chance.choices(PIECES, k=chance.randrange(5)))
        try:
            size = parse_size(text)
        except OptionError:
            continue
        taken += 1
        assert text.isascii() and text == text.strip()
        assert 0 < size == int(parse_quantity(text))
    assert taken > 1000
