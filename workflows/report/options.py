"""What a report can be asked for."""

from dataclasses import dataclass

from semspace.storage.errors import InputError
from semspace.storage.shards import Where, check_columns
from semspace.storage.store import PathLike
from semspace.workflows.corpus import Corpus
from semspace.workflows.views.documents import check_sample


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

    def check_against(self, corpus: Corpus) -> None:
        check_sample(self.sample, self.seed)
        if bool(self.queries) != bool(self.judgements):
            raise InputError("Queries and judgements go together. Pass both files, or neither.")
        check_columns([*filter(None, [self.by]), *(self.where or ())], corpus.store.columns)
        kinds = {space.kind for space in corpus.spaces.values()}
        if self.by and "plsa" not in kinds:
            raise InputError("--by is for the shares of topics. Fit a PLSA space, or leave it out.")
        if self.where and "ciss" not in kinds:
            raise InputError("--where picks documents to test a classifier on. There is none.")
