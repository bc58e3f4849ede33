"""The stated limits on input. docs/formats.md lists them."""

from kubereduce.sizes import MIB

MAX_LINE_BYTES = 64 * MIB
# Also how far a reader may have to look to learn that its split does not start inside quotes.
MAX_MULTILINE_ROW_BYTES = 8 * MIB
MAX_JSON_DEPTH = 256
SHOWN_BYTES = 4096  # of a bad record
