"""Noticing that packages were installed or removed, without starting an interpreter."""

from collections.abc import Iterable
from pathlib import Path

from hiro_pipeline.domain.record import sha256


def installed_in(folders: Iterable[str]) -> dict[str, str]:
    """A digest of the packages, with their versions, in each folder that holds any."""
    listings = {folder: sorted(file.name for file in Path(folder).glob("*.dist-info")) for folder in folders}
    return {folder: sha256(ascii(names)) for folder, names in listings.items() if names}
