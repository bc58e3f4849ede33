"""What one attempt at a task works with."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kubereduce.engine.budget import Budget
from kubereduce.engine.groups import Groups, gathered
from kubereduce.engine.workplace import Workplace
from kubereduce.formats.listing import splits_of_parts
from kubereduce.formats.text_shapes import shape_of
from kubereduce.formats.writers import open_writer
from kubereduce.jobs.model import Job
from kubereduce.tasks import Done, JobContext, Stats


@dataclass(frozen=True)
class Attempt:
    id: str
    context: JobContext
    job: Job
    workplace: Workplace
    stats: Stats

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.context.spec.memory_bytes)

    @property
    def folder(self) -> Path:
        """For temporary files."""
        return self.workplace.folder / self.id

    def name_of(self, role: str, step: int) -> str:
        return f"The {role} of step {step + 1}"

    def write_output(self, batches: Iterable[Groups], step: int, index: int) -> Done:
        """A step's result: the job's output, or the next step's input."""
        final = step == len(self.job.steps) - 1
        as_text = final and self.context.spec.output.format == "text"
        with open_writer(
            self.context, self.id, index, final, raw_lines=final and self.job.raw_lines
        ) as writer:
            pieces = (piece for batch in batches for piece in batch.cut(self.budget.frame_bytes))
            for batch in gathered(pieces, self.budget.frame_bytes // 2):
                for pairs in batch.pairs(self.budget.frame_bytes):
                    writer.write(pairs.keys, pairs.values)
                    self.stats.records_out += len(pairs)
                    if as_text and (shape := shape_of(pairs.keys, pairs.values)) not in self.stats.shapes:
                        self.stats.shapes.append(shape)
            parts = writer.finish()
        self.stats.bytes_out = sum(part.size for part in parts)
        if final:
            return Done(self.stats, parts=parts)
        return Done(self.stats, splits=splits_of_parts(parts, self.context.spec.split_bytes))
