"""Hadoop's `-D` settings: some are honoured, some cannot change a result, and the rest are refused."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kubereduce.jobs.model import InvalidJob
from kubereduce.spec import MAX_REDUCERS

PARTITIONER_CLASS = "mapreduce.job.partitioner.class"
PARTITIONER_OPTIONS = "mapreduce.partition.keypartitioner.options"
MAP_KEY_FIELDS = "stream.num.map.output.key.fields"
COMPARATOR_OPTIONS = "mapreduce.partition.keycomparator.options"

_OLD_NAMES = {
    "mapreduce.job.reduces": "mapred.reduce.tasks",
    "mapreduce.job.id": "mapred.job.id",
    "mapreduce.job.name": "mapred.job.name",
    "mapreduce.job.output.key.comparator.class": "mapred.output.key.comparator.class",
    "mapreduce.map.input.file": "map.input.file",
    "mapreduce.map.input.start": "map.input.start",
    "mapreduce.map.output.key.field.separator": "map.output.key.field.separator",
    "mapreduce.output.fileoutputformat.compress": "mapred.output.compress",
    "mapreduce.output.textoutputformat.separator": "mapred.textoutputformat.separator",
    "mapreduce.task.attempt.id": "mapred.task.id",
    "mapreduce.task.id": "mapred.tip.id",
    "mapreduce.task.ismap": "mapred.task.is.map",
    "mapreduce.task.partition": "mapred.task.partition",
    PARTITIONER_CLASS: "mapred.partitioner.class",
    PARTITIONER_OPTIONS: "mapred.text.key.partitioner.options",
    COMPARATOR_OPTIONS: "mapred.text.key.comparator.options",
}
_NEW_NAMES = {old: new for new, old in _OLD_NAMES.items()}

_HADOOPS_OWN = re.compile(
    r"(mapreduce|mapred|stream|io|fs|textinputformat|map\.(input|output)|reduce\.output|key\.value|xmlinput)\."
)
_TUNING = re.compile(
    r"""
    .*\.(memory\.mb|vcores|java\.opts|ulimit|speculative.*|maxattempts|max\.attempts|timeout|log\.level)
    | .*\.(name|queuename|priority|tags|maps|map\.tasks|jvm\..*|slowstart\..*|running\..*\.limit|ubertask\..*)
    | .*\.(split\.(min|max)size.*|(min|max)\.split\.size|dir\.recursive|(local|system|temp|tmp)\.dir)
    | .*\.(compress\.map\.output|map\.output\.compress.*|compress(ion)?\.(codec|type)|counters\.(max|limit))
    | .*\.(shuffle\..*|buffer\.(percent|size)|spill\.percent|acl-.*|committer\..*|framework\.name)
    | (mapreduce\.task\.)?io\.sort\..*
    | stream\.(tmpdir|jobconf\.truncate\.limit|map\.input\.field\.separator)
    """,
    re.VERBOSE,
)
_KEY_SPEC = re.compile(r"([1-9]\d*)(?:\.([1-9]\d*))?[nr]*(?:,(\d+)(?:\.(\d+))?[nr]*)?")


@dataclass(frozen=True)
class Cut:
    """A line's key is what comes before so many separators, or all of it if it has fewer."""

    separator: bytes
    fields: int


@dataclass(frozen=True)
class KeySpec:
    """A part of a key, as in `sort -k`. Numbers start at 1; as a last place, 0 means the end."""

    first_field: int = 1
    first_char: int = 1
    last_field: int = 0
    last_char: int = 0
    numeric: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class Settings:
    given: Mapping[str, str]
    reducers: int | None
    map_output: Cut
    reduce_output: Cut
    reduce_input_separator: bytes | None
    output_separator: bytes
    field_separator: bytes  # within a key, for the two below
    partition_by: list[KeySpec]
    sort_by: list[KeySpec]
    any_status: bool


def current_names(settings: Mapping[str, str]) -> dict[str, str]:
    return {_NEW_NAMES.get(name, name): value for name, value in settings.items()}


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    """As commands see the settings: under their old names too, with `_` for all but letters and digits."""
    old = {_OLD_NAMES[name]: value for name, value in settings.items() if name in _OLD_NAMES}
    return {re.sub("[^A-Za-z0-9]", "_", name): value for name, value in {**old, **settings}.items()}


def parse_settings(settings: Mapping[str, str]) -> Settings:
    given = current_names(settings)
    unread = _Unread(given)
    unread.choice(PARTITIONER_CLASS, "KeyFieldBasedPartitioner", "HashPartitioner")
    unread.choice("mapreduce.job.output.key.comparator.class", "KeyFieldBasedComparator")
    unread.choice("mapreduce.output.fileoutputformat.compress", "false")
    partition_by = unread.key_specs(PARTITIONER_OPTIONS)
    if leading_fields := unread.number("num.key.fields.for.partition", 0):
        partition_by = [KeySpec(last_field=leading_fields)]
    reduce_input_separator = unread.pop("stream.reduce.input.field.separator", None)
    parsed = Settings(
        given=given,
        reducers=unread.number("mapreduce.job.reduces", 0),
        map_output=unread.cut("map"),
        reduce_output=unread.cut("reduce"),
        reduce_input_separator=None if reduce_input_separator is None else reduce_input_separator.encode(),
        output_separator=unread.pop("mapreduce.output.textoutputformat.separator", "\t").encode(),
        field_separator=unread.separator("mapreduce.map.output.key.field.separator"),
        partition_by=[] if given.get(PARTITIONER_CLASS, "").endswith("HashPartitioner") else partition_by,
        sort_by=unread.key_specs(COMPARATOR_OPTIONS),
        any_status=unread.choice("stream.non.zero.exit.is.failure", "true", "false") == "false",
    )
    for name in unread:
        if _HADOOPS_OWN.match(name) and not _TUNING.fullmatch(name):
            raise InvalidJob(f"The Hadoop setting {name} is not supported, and could change the result.")
    return parsed


class _Unread(dict[str, str]):
    """Reading a setting takes it out."""

    def number(self, name: str, least: int) -> int | None:
        if (value := self.pop(name, None)) is None:
            return None
        if not (re.fullmatch(r"\d{1,9}", value.strip()) and least <= int(value) <= MAX_REDUCERS):
            raise InvalidJob(f"{name} must be a number from {least} to {MAX_REDUCERS}, not {value!r}.")
        return int(value)

    def choice(self, name: str, *allowed: str) -> str | None:
        """A Java class may come with its package."""
        if (value := self.pop(name, None)) is None:
            return None
        for choice in allowed:
            if re.fullmatch(rf"(org\.apache\.hadoop\.[a-z.]+)?{choice}", value.strip(), re.IGNORECASE):
                return choice
        raise InvalidJob(f"{name}={value} is not supported; it can be {' or '.join(allowed)}.")

    def separator(self, name: str) -> bytes:
        value = self.pop(name, "\t")
        if not value or "\n" in value:
            raise InvalidJob(f"{name} must be one or more characters within a line, not {value!r}.")
        return value.encode()

    def cut(self, role: str) -> Cut:
        fields = self.number(f"stream.num.{role}.output.key.fields", 1)
        return Cut(self.separator(f"stream.{role}.output.field.separator"), fields or 1)

    def key_specs(self, name: str) -> list[KeySpec]:
        """A `-n` or `-r` by itself holds for each `-k` that has neither."""
        specs, flags = [], ""
        for word in re.sub(r"-k\s+", "-k", self.pop(name, "")).split():
            if re.fullmatch("-[nr]+", word):
                flags += word
            elif word.startswith("-k") and (match := _KEY_SPEC.fullmatch(word[2:])):
                field, char, last_field, last_char = (int(number or 0) for number in match.groups())
                specs.append(KeySpec(field, char or 1, last_field, last_char, "n" in word, "r" in word))
            else:
                raise InvalidJob(f"{name}: {word!r} is none of -n, -r and -kFIELD[.CHAR][,FIELD[.CHAR]][nr].")
        return [
            spec
            if spec.numeric or spec.reverse
            else replace(spec, numeric="n" in flags, reverse="r" in flags)
            for spec in specs or ([KeySpec()] if flags else [])
        ]
