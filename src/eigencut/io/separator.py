"""Which character separates a text file's columns, as `csv.Sniffer` judges it."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress

NO_SEPARATOR = "\x1f"
# In order of preference: commas come last because they also occur within numbers.
SEPARATORS = "\t;|,"
# Enough rows to outvote any title.
SAMPLE_ROWS = 200
# The sniffer wants nearly all lines to agree, so it is tried below titles of each of these lengths.
_TITLE_LINES = (*range(8), 16, 32, 64)
# It decides on the first ten lines if it can, so half of those come from the sample's end.
_TOP_LINES, _END_LINES = 5, 35
# It takes apostrophes for quotation marks, so it is shown each cell as one letter.
_CELL = re.compile(rf'(?:"[^"]*"|[^{SEPARATORS}\s])+')
_SPACED_NUMBERS = re.compile(r"\s*[-+.\deE]+(\s+[-+.\deE]+)+\s*")
# The sniffer would take their decimal commas for separators.
_SPACED_COMMA_NUMBERS = re.compile(r" *-?\d+(,\d+)?( +-?\d+(,\d+)?)+ *")
_ONE_COLUMN = re.compile(r"[^,\n]+(\s+-?\d+(,\d+)?)+")
# Titles are short, so this much of a file shows one and the numbers under it.
_TITLED_CHARACTERS = 500


def find_separator(head: bytes, may_be_spaces: bool) -> str:
    lines = [line.decode(errors="replace") for line in head.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]]
    lines = [line.rstrip("\r") for line in lines if line.strip()]
    text = "\n".join([line for line in lines if line[0] not in "#%"] or lines)
    body = lines[len(lines) // 2 :]
    if may_be_spaces and body and all(map(_SPACED_COMMA_NUMBERS.fullmatch, body)):
        return " "
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    separator = NO_SEPARATOR
    for rows, among in _samples(text, may_be_spaces):
        with suppress(csv.Error):
            shown = rows[:_TOP_LINES] + rows[_TOP_LINES:][::-1][:_END_LINES]
            separator = sniffer.sniff("\n".join(shown), among).delimiter
            break
    if separator == "," and _ONE_COLUMN.fullmatch(text[:_TITLED_CHARACTERS].rstrip(",-\n")):
        raise ValueError(
            "The file could be one column with decimal commas, or two columns under a title. "
            "Give --separator ';' for the first or --separator ',' for the second."
        )
    return separator


def usual(counts: list[int]) -> int:
    """The commonest count, and the greater of two that are as common."""
    return max(set(counts), key=lambda count: (counts.count(count), count))


def _samples(text: str, may_be_spaces: bool) -> Iterator[tuple[list[str], str]]:
    """Rows to sniff and the separators to look for, the strictest first."""
    rows = _CELL.sub("x", text).split("\n")
    # Only which marks a row has, as rows may leave off their empty last cells.
    marks = ["".join(set(row) & set(SEPARATORS)) or "x" for row in rows]
    for top in (length for length in _TITLE_LINES if 2 * length < len(rows)):
        yield rows[top:], SEPARATORS
        yield marks[top:], SEPARATORS
        if may_be_spaces:
            yield [" ".join(row.split()) for row in rows[top:]], " "
    if usual([sum(map(row.count, SEPARATORS)) for row in rows]):
        yield [row for row in marks if row != "x"], SEPARATORS
    if may_be_spaces:
        body = text.split("\n")[len(rows) // 2 :]
        yield [" " if _SPACED_NUMBERS.fullmatch(line) else "x" for line in body], " "
