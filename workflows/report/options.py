"""What a report can be asked for."""

from dataclasses import dataclass

from semspace.storage.errors import InputError, check_count, check_range
from semspace.storage.shards import Where
from semspace.storage.store import PathLike
from semspace.workflows.views.documents import MOST_POINTS


@dataclass(frozen=True)
class ReportOptions:
    """As `Corpus.report` takes them."""

    title: str | None
    space: str | None
    by: str | None
    sample: int
    seed: int
    since: int | None
    where: Where | None
    word_pairs: PathLike | None
    queries: PathLike | None
    judgements: PathLike | None

    def __post_init__(self) -> None:
        check_count("sample", self.sample)
        check_range("sample", self.sample, 1, MOST_POINTS)
        check_count("seed", self.seed, least=0)
        if bool(self.queries) != bool(self.judgements):
            raise InputError("Queries and judgements go together. Pass both files, or neither.")
