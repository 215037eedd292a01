"""Decides whether a saved window is the one that would be sampled. When in doubt it is not, and the artist is told."""

import logging
from collections.abc import Sequence
from pathlib import Path

import folder_paths
from comfyui_version import __version__ as host_version
from torch import Tensor

from videocanvas_core import __version__
from videocanvas_core.digest import digest
from videocanvas_core.take.saved_windows import WindowStore

from ..host.latents import KEY
from .identity import Identifier

STORE_BYTES = 8 << 30


def window_store() -> WindowStore:
    return WindowStore(Path(folder_paths.get_system_user_directory(KEY), "windows"), STORE_BYTES)


class Resume:
    """One render's saved windows. Within a shot, each key is chained to the one before, and so stands for it too.

    `graph` is what made the model, if the render runs in a workflow.
    """

    def __init__(self, store: WindowStore | None, graph: object = None) -> None:
        self.store, self.identifier = store, Identifier(from_a_graph=graph is not None)
        self.key, self.graph, self.doubt = digest((__version__, host_version)), graph, ""
        self.shared_key, self.resumed = self.key, 0

    def begin(self, *shared: object) -> None:
        if self.store:
            self.store.trim()
            self._chain(self.graph, *shared)
        self.shared_key = self.key

    def begin_shot(self, made: Sequence[Tensor]) -> None:
        """Of all earlier work, only the latents that it goes on from count."""
        self.key = self.shared_key
        if self.store:
            self._chain(made)

    def next(self, shaped_like: Sequence[Tensor], *own: object) -> list[Tensor] | None:
        """Moves on to the window that `own` identifies, and gives its streams if they were saved."""
        if self.store:
            self._chain(*own)
        saved = self.store.load(self.key) if self.store else None
        if saved and [s.shape for s in saved] == [s.shape for s in shaped_like]:
            self.resumed += 1
            return saved
        return None

    def save(self, streams: list[Tensor]) -> None:
        if self.store and (changed := self.identifier.changed_file()):
            self._give_up(f"{changed.name} changed while it was in use")
        if self.store:
            self.store.save(self.key, streams)

    def _chain(self, *values: object) -> None:
        try:
            self.key = self.identifier.of(self.key, *values)
        except Exception as error:  # other nodes may attach anything to a model, and none of it may stop a render
            self._give_up(f"the model or a patch on it holds something that cannot be identified ({error})")

    def _give_up(self, reason: str) -> None:
        self.store, self.doubt = None, f"This render is sampled afresh and cannot be resumed: {reason}."
        logging.warning("VideoCanvas: %s", self.doubt)
