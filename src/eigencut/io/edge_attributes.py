"""Edge lists as NetworkX writes them, with a dictionary last: a b {'weight': 3}."""

import ast
import re

# In quotation marks if a CSV writer has been at it.
_ATTRIBUTES = re.compile(rb"""(?m)(?<=[ \t,;|])("?)(\{(?:['"].*)?\})\1[ \t]*(?=\r?$)""")
# Nearly every line of a large file, and far quicker to match than to parse.
_WEIGHT_ALONE = re.compile(rb"\{'weight': (?:np\.\w+\()?([-+.\de]+)\)?\}")
# What NetworkX takes an edge without a weight to have.
_DEFAULT_WEIGHT = b"1"


def with_plain_weights(content: bytes) -> bytes:
    """The text with each edge's weight in place of its dictionary."""
    return _ATTRIBUTES.sub(_weight, content) if b"{" in content else content


def _weight(match: re.Match[bytes]) -> bytes:
    attributes = match[2].replace(b'""', b'"') if match[1] else match[2]
    if alone := _WEIGHT_ALONE.fullmatch(attributes):
        return alone[1]
    if b"weight" not in attributes:
        return _DEFAULT_WEIGHT
    try:
        # Not `literal_eval`, as other attributes may be printed as calls. Nothing is run.
        parsed = ast.parse(attributes, mode="eval").body
    except (SyntaxError, RecursionError):
        parsed = None
    if not isinstance(parsed, ast.Dict):
        line = match.string.count(b"\n", 0, match.start()) + 1
        raise ValueError(f"Row {line} ends in attributes whose weight cannot be read.")
    for key, value in zip(parsed.keys, parsed.values, strict=True):
        if isinstance(key, ast.Constant) and key.value == "weight":
            if isinstance(value, ast.Call) and len(value.args) == 1:  # np.float64(0.5)
                value = value.args[0]
            text = str(value.value) if isinstance(value, ast.Constant) else ast.unparse(value)
            return b'"%s"' % text.replace('"', '""').encode()
    return _DEFAULT_WEIGHT
