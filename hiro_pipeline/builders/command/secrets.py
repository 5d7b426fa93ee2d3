"""Keeping secrets out of the files that an agent is given, and out of those that it leaves."""

from pathlib import Path

from hiro_pipeline.records.redaction import LARGEST_FILE_BYTES, Redaction


def scrub(file: Path, secrets: Redaction) -> bool:
    """Mask them in the file, and say whether there were any. A link could lead outside, so it is left."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size > LARGEST_FILE_BYTES:
        return False
    text = file.read_bytes().decode(errors="surrogateescape")
    if not any(value in text for value in secrets.names):
        return False
    file.unlink()
    file.write_bytes(secrets.mask(text).encode(errors="surrogateescape"))
    return True
