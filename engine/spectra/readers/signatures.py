"""Signatures of the native formats that need more than a fixed prefix."""

import re
import struct

from wavepick.engine.spectra.readers.file_content import FileHeader

_FOSS_HEADER = struct.Struct("<H4xH152xH20H")


def is_jcamp(header: FileHeader) -> bool:
    """Return whether `header` has JCAMP-DX labels, in which blanks and dashes do not count."""
    text = re.sub(rb"[\0 \t/_-]", b"", header.data).upper()
    return b"##TITLE" in text and (
        b"##JCAMP" in text or header.suffix in (".dx", ".jdx", ".jcm", ".jcamp")
    )


def is_asd(header: FileHeader) -> bool:
    """Return whether `header` has an ASD version tag, and a valid data type and data format."""
    data = header.data
    has_tag = re.match(rb"ASD|as[2-8]", data) is not None
    return has_tag and len(data) > 206 and data[186] <= 8 and data[199] <= 3 and any(data[204:206])


def is_foss(header: FileHeader) -> bool:
    """Return whether `header` has a FOSS file type, and segments that sum to its point count."""
    if len(header.data) < _FOSS_HEADER.size:
        return False
    file_type, point_count, segment_count, *sizes = _FOSS_HEADER.unpack_from(header.data)
    return bool(file_type in (1, 2) and 0 < point_count == sum(sizes[:segment_count]))
