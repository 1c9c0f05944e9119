"""A skill whose text stays on disk until it is asked for."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from skillwheel._catalog.skill import Origin, Skill
from skillwheel._errors import SkillError
from skillwheel._format import document
from skillwheel._format.document import Header, is_skill_file
from skillwheel._format.files import real_folder
from skillwheel._format.frontmatter import Frontmatter


class FileSkill(Skill):
    """A skill on disk. Only its header is in memory."""

    def __init__(self, file: str, header: Header, origin: Origin) -> None:
        self._describe(header, origin)
        self._file, self._digest, self._body_length = file, header.digest, header.body_length

    @cached_property
    def model_invocable(self) -> bool:
        # Looked for only now, since most of a large library is never shown.
        return self._header_allows_model and not document.is_manual_in_codex(self._file)

    def _read(self) -> Frontmatter:
        try:
            return document.read_document(self._file)
        except SkillError as error:
            raise SkillError(f"{self._file}: {error}") from error

    @property
    def path(self) -> Path:
        return Path(self._file)

    @property
    def directory(self) -> Path | None:
        folder = self.path.parent
        # A standalone file does not own the folder it lies in, nor a lone module the whole of site-packages.
        shared = self.origin.kind == "package" and str(folder) == self.origin.location
        # A plugin's command or agent names the plugin's other files by paths that start here.
        is_part = self.origin.kind == "plugin"
        return real_folder(self.path) if (is_skill_file(self._file) and not shared) or is_part else None

    def files(self) -> list[str]:
        return super().files() if is_skill_file(self._file) else []

    def search_text(self) -> str:
        with suppress(SkillError):  # Loading it will say what is wrong.
            raw = document.read_bytes(self._file, document.MAX_SKILL_FILE_BYTES)
            if document.file_digest(self._file, raw) == self._digest:
                return (text := document.decode(raw))[len(text) - self._body_length :]
        # It changed after discovery. No stored index may keep this text under the digest of the earlier one.
        self._digest = os.urandom(16)
        with suppress(SkillError):
            return self.content
        return ""

    def search_stamp(self) -> object:
        return self._digest
