"""Text in any encoding as UTF-8."""

import chardet

# All of a usual spreadsheet, and a twentieth of a second's work on a large export.
_DETECTED_BYTES = 16 * 2**20


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The content as UTF-8, and the name of the encoding that it had."""
    encoding = (
        encoding
        or chardet.detect(
            content,
            max_bytes=_DETECTED_BYTES,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            compat_names=False,
        )["encoding"]
    )
    if encoding is None:
        raise ValueError("The file is not text. Give it its format's extension, or an --encoding.")
    if encoding in ("ascii", "utf-8"):
        return content, "utf-8"
    return content.decode(encoding).encode(), encoding
