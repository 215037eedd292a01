"""What the engine's tests share."""

import pytest

from videocanvas.nodes.engine import denoise as denoising
from videocanvas_core.take.saved_windows import WindowStore


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """The arguments and result of each window that is really sampled, with a store of this test's own."""
    made, run = [], denoising.Schedule.run

    def recorded(self, backbone, guide, prompts, *rest):
        made.append((guide, prompts["positive"], run(self, backbone, guide, prompts, *rest)))
        return made[-1][2]

    monkeypatch.setattr(denoising.Schedule, "run", recorded)
    monkeypatch.setattr("videocanvas.nodes.sampling_nodes.window_store", lambda: WindowStore(tmp_path, 1 << 30))
    return made
