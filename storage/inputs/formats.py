"""Telling a file's format from its name."""

import re

_SUFFIXES = {
    "csv": ".csv .tsv .tab .psv",
    "json": ".jsonl .ndjson .json",
    "parquet": ".parquet .pq",
    "arrow": ".arrow .arrows .feather .ipc",
    "xlsx": ".xlsx .xlsm .xls .ods",
    "text": ".txt .text .md .rst",
    "html": ".html .htm",
    "lines": "",
    "zip": ".zip",
    "tar": ".tar .tgz .tbz2 .txz",
    "uci": "",
    "mtx": ".mtx .mm",
    "svmlight": ".svm .svmlight .libsvm",
    "scipy": ".npz",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}
_COMPRESSED_TARS = {".tgz": "gzip", ".tbz2": "bz2", ".txz": "xz"}
_UCI = re.compile(r"docword\.(.+\.)?txt")
_NOTICES = ("readme", "license", "licence", "_common_metadata")

FORMATS = tuple(_SUFFIXES)
KNOWN_SUFFIXES = (*_BY_SUFFIX, *_COMPRESSIONS)
DOCUMENT_FORMATS = ("text", "html")  # a file is one document
ARCHIVE_FORMATS = ("zip", "tar")
MATRIX_FORMATS = ("uci", "mtx", "svmlight", "scipy")


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return f".{suffix.lower()}" if dot and "/" not in suffix else ""


def compression_of(name: str) -> str | None:
    suffix = suffix_of(name)
    return _COMPRESSIONS.get(suffix) or _COMPRESSED_TARS.get(suffix)


def unpacked_name(name: str) -> str:
    """Without its folders, and without a suffix such as .gz."""
    name = name.rpartition("/")[2]
    return name.rpartition(".")[0] if suffix_of(name) in _COMPRESSIONS else name


def format_of(name: str, chosen: str | None = None) -> str | None:
    """A chosen format is that of an archive's members, not of the archive."""
    name = unpacked_name(name)
    suffix = suffix_of(name)
    found = _BY_SUFFIX.get(suffix) or ("text" if not suffix or suffix[1:].isdigit() else None)
    if found in ARCHIVE_FORMATS:
        return found
    return chosen or ("uci" if _UCI.fullmatch(name) else found)


def is_hidden(name: str) -> bool:
    """Also what jobs and archivers leave beside the data."""
    return name.startswith(".") or name in ("__MACOSX", "_SUCCESS", "_metadata")


def is_notice(name: str) -> bool:
    """Whether a file beside tables describes them."""
    return unpacked_name(name).partition(".")[0].lower() in _NOTICES


def companions(name: str, role: str) -> list[str]:
    """What the list of a matrix's terms, ids or labels may be called."""
    name = unpacked_name(name)
    stem = name.rpartition(".")[0]
    if role == "terms" and _UCI.fullmatch(name):
        return [name.replace("docword", "vocab", 1), name.replace("docword", "vocab", 1) + ".gz"]
    endings = {
        "terms": (".terms", ".terms.txt", ".vocab", ".vocab.txt"),
        "ids": (".docs", ".ids", ".ids.txt"),
        "labels": (".classes", ".labels"),
    }
    exported = [f"{name}.{'columns' if role == 'terms' else 'rows'}.parquet"]
    return [stem + ending for ending in endings[role]] + exported * (role != "labels")
