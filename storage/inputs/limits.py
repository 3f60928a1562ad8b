"""What no real input comes near. Past these it is refused, before it can fill the memory."""

MAX_DOCUMENT_BYTES = 256 << 20
MAX_TOKEN_CHARACTERS = 1 << 20
MAX_JSON_DEPTH = 100
MAX_COLUMNS = 20_000
MAX_HELD_BYTES = 1 << 30
"""Of a file that must be read from its end, and that is compressed or comes over HTTP."""
MAX_TAR_HEADER_BYTES = 16 << 20
"""Of one member: its name, its attributes and the map of its holes."""

MAX_EXPANSION = 200
"""The ratio of unpacked to packed bytes. It counts once there are `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 512 << 20

TOO_LARGE = f"is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, the limit for one document. Split it."
