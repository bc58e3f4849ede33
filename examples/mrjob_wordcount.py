"""An mrjob script, as it is. It counts words of at least `-- --shortest N` letters."""

from collections.abc import Iterator

from mrjob.job import MRJob


class WordCount(MRJob):
    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--shortest", type=int, default=1)

    def mapper(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            if len(word) >= self.options.shortest:
                yield word, 1

    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    combiner = reducer


if __name__ == "__main__":
    WordCount.run()
