"""Which character separates a text file's columns, as `csv.Sniffer` judges it."""

import csv
import re
from contextlib import suppress

NO_SEPARATOR = "\x1f"
# In order of preference: commas come last because they also occur within numbers.
SEPARATORS = "\t;|,"
# Enough rows to outvote any title.
SAMPLE_ROWS = 200
# Lines to pass over in turn, as the sniffer needs nearly all to agree and titles do not.
_TITLE_LINES = (0, 1, 2, 4, 8, 16, 32, 64)
# The sniffer takes apostrophes for quotation marks and is slow on long lines, so it is shown
# each cell as one letter.
_CELL = re.compile(rf'(?:"[^"]*"|[^{SEPARATORS}\s])+')
_ONE_COLUMN = re.compile(r"[^,\n]+(\s+-?\d+(,\d+)?)+")
# Titles are short, so this much of a file shows one and the numbers under it.
_TITLED_CHARACTERS = 500


def find_separator(head: bytes, may_be_spaces: bool) -> str:
    text = head.decode(errors="replace")
    text = re.sub(r"(?m)^[#%].*", "", text, count=SAMPLE_ROWS).strip() or text
    text = "\n".join(text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS])
    lines = [line for line in _CELL.sub("x", text).split("\n") if line.strip()]
    samples = [(lines, SEPARATORS)]
    if may_be_spaces:
        samples.append(([" ".join(line.split()) for line in lines], " "))
    tries = [
        (rows[n:], among) for n in _TITLE_LINES if 2 * n < len(lines) for rows, among in samples
    ]
    # Rows may leave off their empty last cells. Then it only counts which marks each has.
    marks = [re.findall(f"[{SEPARATORS}]", line) for line in lines[len(lines) // 4 :]]
    if marks and usual([len(row) for row in marks]):
        tries.append((["".join(set(row)) for row in marks], SEPARATORS))
    separator = next(filter(None, (_sniffed(*each) for each in tries)), NO_SEPARATOR)
    if separator == "," and _ONE_COLUMN.fullmatch(text[:_TITLED_CHARACTERS].rstrip(",-\r\n")):
        raise ValueError(
            "The file could be one column with decimal commas, or two columns under a title. "
            "Give --separator ';' for the first or --separator ',' for the second."
        )
    return separator


def usual(counts: list[int]) -> int:
    """The commonest count, and the greater of two that are as common."""
    return max(set(counts), key=lambda count: (counts.count(count), count))


def _sniffed(lines: list[str], among: str) -> str | None:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(among)
    with suppress(csv.Error):
        return sniffer.sniff("\n".join(lines), among).delimiter
    return None
