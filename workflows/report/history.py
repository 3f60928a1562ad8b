"""What has changed in a store since an earlier version."""

from typing import Any

import msgspec

from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError
from semspace.storage.manifest import Manifest
from semspace.storage.store import Store, read_manifest, versions_of
from semspace.workflows.corpus import Corpus

_MOST_STEPS = 50


def history(corpus: Corpus, since: int | None) -> dict[str, Any] | None:
    """By default since before the documents last changed, as one update makes several versions.

    Gives None if no earlier version is kept.
    """
    root, now = corpus.store.root, corpus.store.manifest
    if since is not None and not (isinstance(since, int) and 0 < since < now.version):
        raise InputError(f"since must be a version before {now.version}, not {since!r}.")
    steps = [now]  # newest first
    for version in [v for v in versions_of(root) if (since or 0) <= v < now.version][::-1]:
        steps.append(read_manifest(root, version))
        is_update = steps[-1].shards != steps[-2].shards and steps[-2].note != "gc"
        if len(steps) > _MOST_STEPS or (is_update and not since):
            break
    then = Store.open(root, since).manifest if since else steps[-1]
    if then is now:
        return None
    before, after = (msgspec.structs.asdict(manifest.totals) for manifest in (then, now))
    n_added = sum(shard.n_live for shard in now.shards if shard.version > then.version)
    return {
        "added": n_added,
        "gone": max(then.totals.documents + n_added - now.totals.documents, 0),
        "then": then,
        "steps": [step for step in steps[::-1] if step.version > then.version],
        "totals": [(name, before[name], after[name]) for name in ("documents", "terms", "tokens")],
        "spaces": [_of_space(space, then) for space in corpus.spaces.values()],
        "removed": [name for name in then.spaces if name not in now.spaces],
    }


def _of_space(space: Space, then: Manifest) -> dict[str, Any]:
    earlier = then.spaces.get(space.name)
    if earlier and earlier.terms.path == space.entry.terms.path:
        return {"name": space.name, "state": "kept", "drift": space.drift()}
    changes = space.changes()
    if earlier is None and changes.empty:
        return {"name": space.name, "state": "new"}
    news = changes[changes["status"] != "same"].astype(object)
    return {
        "name": space.name,
        "state": "refitted",
        "counts": changes["status"].value_counts().to_dict(),
        "axes": sorted(news.where(news.notna(), None).to_dict("records"), key=_newsworthiness),
    }


def _newsworthiness(change: dict[str, Any]) -> tuple[int, float]:
    return ("new", "gone", "moved").index(change["status"]), change["similarity"]
