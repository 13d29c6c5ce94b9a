"""Writers of small files in instruments' native formats. They share no code with the readers."""

import io
import struct

import numpy as np


def pack_fields(size, *fields):
    """Return `size` zero bytes with each (offset, struct format, *values) written in."""
    data = bytearray(size)
    for offset, struct_format, *values in fields:
        struct.pack_into("<" + struct_format, data, offset, *values)
    return bytes(data)


def pack_array(values, type_code="f4"):
    return np.asarray(values, "<" + type_code).tobytes()


def build_omnic_bytes(values, y_code=17):
    """Return spectra from 4000 to 400 cm-1: a .spa file for one row, else a .spg file."""
    blocks = []
    for index, row in enumerate(values):
        blocks.append((2, pack_fields(140, (4, "IIIff", len(row), 1, y_code, 4000, 400))))
        if len(values) > 1:
            blocks.append((107, struct.pack("<256sI", f"scan {index}".encode(), 86400)))
        blocks.append((3, pack_array(row)))
    data = pack_fields(
        304, (0, "18s", b"Spectral Data File"), (30, "5s", b"title"), (294, "H", len(blocks))
    )
    offset = 304 + 16 * len(blocks)
    for key, content in blocks:
        data += struct.pack("<HII6x", key, offset, len(content))
        offset += len(content)
    return data + b"".join(content for _, content in blocks)


def build_asd_bytes(sample, reference=None, data_type=1, version=b"as7"):
    """Return a spectrum at 350, 351, ... nm."""
    is_version_1 = version == b"ASD"
    data = pack_fields(
        484,
        (0, "3s", version),
        (160, "6h", 0, 30, 9, 17, 0, 124),
        (186, "B4xffB4xH", data_type, 350, 1, 0 if is_version_1 else 2, len(sample)),
    )
    if is_version_1:
        return data + pack_array(sample)
    flag = 0 if reference is None else -1
    reference = np.zeros(len(sample)) if reference is None else reference
    reference_header = struct.pack("<hddH5s", flag, 0, 0, 5, b"white")
    return data + pack_array(sample, "f8") + reference_header + pack_array(reference, "f8")


def build_perkin_elmer_bytes(values, unit=b"%T"):
    """Return a spectrum from 4000 to 400 cm-1."""
    members = {
        35698: struct.pack("<Hdd", 29981, 4000, 400),
        35701: struct.pack("<HI", 29995, len(values)),
        35703: struct.pack("<HH", 29987, 4) + b"cm-1",
        35704: struct.pack("<HH", 29987, len(unit)) + unit,
        35708: struct.pack("<HI", 29974, 8 * len(values)) + pack_array(values, "f8"),
    }
    body = b"".join(struct.pack("<HI", key, len(raw)) + raw for key, raw in members.items())
    return b"PEPE2D constant interval DataSet file".ljust(44, b"\0") + (
        struct.pack("<HI", 120, len(body)) + body
    )


def build_foss_bytes(values, references, deleted_rows=(), spacing_mode=1):
    """Return a .cal file of samples S0, S1, ... with segments from 400 and from 1100 nm."""
    point_count = len(values[0])
    counts = (len(values) - len(deleted_rows), len(deleted_rows), point_count, 2)
    data = pack_fields(
        896,
        (0, "5H", 2, *counts),
        (160, "3H", 2, 3, point_count - 3),
        (202, "Hff", spacing_mode, 400, 1100),
        (232, "ff", 0.1, 2),
        (384, "16s16s", b"Fat", b"Protein"),
    )
    for index, row in enumerate(values):
        data += pack_fields(256, (0, "13sH?", f"S{index}".encode(), index, index in deleted_rows))
        data += pack_array(row).ljust(128, b"\0") + pack_array(references[index]).ljust(128, b"\0")
    return data


def build_wdf_bytes(values, positions, capacity=None):
    """Return a series or map in which the stage's x is 0, 1.5, 3 and so on."""
    spectrum_count, point_count = np.shape(values)
    capacity = capacity or spectrum_count
    data = pack_fields(
        512,
        (0, "4sIQ", b"WDF1", 1, 512),
        (60, "IQQIIII", point_count, capacity, spectrum_count, 1, 1, point_count, 2),
    )
    unix_epoch_ticks = 116444736 * 10**9
    origins = (
        struct.pack("<III16s", 2, 0x80000003, 5, b"X")
        + pack_array(1.5 * np.arange(capacity), "f8")
        + struct.pack("<II16s", 11, 24, b"Time")
        + pack_array(unix_epoch_ticks + 10**7 * np.arange(capacity), "u8")
    )
    blocks = {
        b"DATA": pack_array(values).ljust(4 * capacity * point_count, b"\0"),
        b"XLST": struct.pack("<II", 1, 1) + pack_array(positions),
        b"ORGN": origins,
    }
    for tag, content in blocks.items():
        data += struct.pack("<4sIQ", tag, 0, 16 + len(content)) + content
    return data


def build_npy_bytes(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def build_spc_directory_bytes():
    """Return two traces, of 1s and 2s. The first has a stale copy, of 9s, before them."""
    data = pack_fields(512, (0, "BBBbIddIBB", 0xC4, 0x4B, 0, -128, 512 + 3 * 56, 0, 0, 2, 3, 2))
    for value in (9, 2, 1):
        data += pack_fields(32, (1, "b", -128), (16, "I", 3))
        data += pack_array([900, 902, 904]) + pack_array([value] * 3)
    return data + struct.pack("<IIfIIf", 512 + 2 * 56, 56, 0, 512 + 56, 56, 1)
