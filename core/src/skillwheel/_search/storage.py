"""Builds tantivy indexes, in memory or in the cache.

Each process works on a private copy of a stored index: tantivy maps its files, and would crash if one were cut short
under it. An update is stored beside the old index, and a manifest with each file's checksum is swapped in last, so
readers and rival writers only ever see whole indexes.
"""

import atexit
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tantivy

from skillwheel._search.analysis import analyzer, prepare
from skillwheel.cache import PortableEntry, make_private_folder, prune, read_record, remove, write_record

Fields = Mapping[str, str]
Layout = Mapping[str, bool]
"""Each field's name, and whether its words are stemmed."""

KEY_FIELD = "skillwheel_key"

MAX_CHURN = 0.05
"""Replaced documents still count in the word statistics, so past this share the index is built anew."""

_WRITER_BYTES = 64_000_000
_ABANDONED_SECONDS = 3600


class _Manifest(NamedTuple):
    generation: str
    checksums: dict[str, int]
    stamps: dict[str, object]
    churn: int


def build_index(layout: Layout, documents: Iterable[tuple[str, Fields]]) -> tantivy.Index:
    """Builds an index in memory."""
    return _write(_open(layout, None), (), documents)


def open_stored(
    entry: PortableEntry, layout: Layout, stamps: Mapping[str, object], read: Callable[[str], Fields]
) -> tantivy.Index:
    """Opens the index stored in an entry, after bringing it up to date with `stamps`."""
    work = Path(tempfile.mkdtemp(prefix="skillwheel-index-"))
    try:
        old = _Manifest(*record) if (record := read_record(entry.source / "manifest")) else None
        is_same = old is not None and old.stamps == stamps
        outdated = [key for key, stamp in old.stamps.items() if stamps.get(key) != stamp] if old and not is_same else []
        churn = old.churn + len(outdated) if old else 0
        if old and churn <= MAX_CHURN * len(stamps) and _copied_whole(entry.source, old, work):
            index = _open(layout, work)
            if is_same:
                return index
            fresh = [key for key, stamp in stamps.items() if key not in old.stamps or old.stamps[key] != stamp]
        else:
            index, fresh, outdated, churn = _open(layout, work), list(stamps), [], 0
        _write(index, outdated, ((key, read(key)) for key in fresh))
        with suppress(OSError):
            _publish(work, entry.path, dict(stamps), churn)
            entry.mark_written()
            if old:
                remove(entry.path / old.generation)
        return index
    finally:
        # The index lives on in its mappings. Where open files cannot be deleted, as on Windows, they go at exit.
        remove(work)
        if work.exists():
            atexit.register(remove, work)


def _copied_whole(place: Path, manifest: _Manifest, work: Path) -> bool:
    """Copies the stored index into `work`, or leaves that empty if the copy is not what was stored."""
    with suppress(OSError):
        for name in manifest.checksums:
            shutil.copyfile(place / manifest.generation / name, work / name)
        if _checksums(work) == manifest.checksums:
            return True
    for path in work.iterdir():
        path.unlink()
    return False


def _publish(work: Path, place: Path, stamps: dict[str, object], churn: int) -> None:
    make_private_folder(place)
    prune(place, _ABANDONED_SECONDS)
    generation, checksums = Path(tempfile.mkdtemp(dir=place)), _checksums(work)
    for name in checksums:
        shutil.copyfile(work / name, generation / name)
    write_record(place / "manifest", (generation.name, checksums, stamps, churn))


def _checksums(folder: Path) -> dict[str, int]:
    checksums = {}
    for path in folder.iterdir():
        if path.suffix != ".lock":
            checksum = 0
            with path.open("rb") as file:
                while block := file.read(1 << 18):
                    checksum = zlib.crc32(block, checksum)
            checksums[path.name] = checksum
    return checksums


def _open(layout: Layout, folder: Path | None) -> tantivy.Index:
    builder = tantivy.SchemaBuilder().add_text_field(KEY_FIELD, stored=True, tokenizer_name="raw", index_option="basic")
    for field in layout:
        builder.add_text_field(field, tokenizer_name=f"skillwheel {field}", index_option="freq")
    index = tantivy.Index(builder.build(), str(folder) if folder else None)
    index.config_reader("manual")
    for field, stemmed in layout.items():
        index.register_tokenizer(f"skillwheel {field}", analyzer(stemmed=stemmed))
    return index


def _write(index: tantivy.Index, removed: Iterable[str], added: Iterable[tuple[str, Fields]]) -> tantivy.Index:
    # One thread keeps the documents in order, which keeps ties between them the same from build to build.
    writer = index.writer(_WRITER_BYTES, num_threads=1)
    for key in removed:
        writer.delete_documents_by_term(KEY_FIELD, key)
    for key, fields in added:
        document = tantivy.Document()
        document.add_text(KEY_FIELD, key)
        for field, text in fields.items():
            document.add_text(field, prepare(text))
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return index
