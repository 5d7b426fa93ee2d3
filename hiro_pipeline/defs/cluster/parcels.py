"""A tree as one string of bytes, which the same files always give."""

import io
import tarfile
import zlib
from pathlib import Path

from hiro_pipeline.sandbox.folders import Tree, scratch


def pack(tree: Tree) -> bytes:
    content = io.BytesIO()
    with scratch() as folder, tarfile.open(fileobj=content, mode="w") as archive:
        tree.copy_to(folder / "tree")
        archive.add(folder / "tree", ".", filter=_anonymous)
    return zlib.compress(content.getbuffer(), level=1)


def unpack(parcel: bytes, folder: Path) -> Tree:
    with tarfile.open(fileobj=io.BytesIO(zlib.decompress(parcel))) as archive:
        # Python 3.14 would by default refuse a link that leaves the tree. Filters came with 3.11.4.
        archive.extraction_filter = getattr(tarfile, "tar_filter", None)
        archive.extractall(folder)
    return Tree(folder)


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mtime = entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry
