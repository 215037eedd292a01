"""Training the shipped sketch transformer further."""

from random import Random

import torch
from safetensors.torch import load_file

from videocanvas.benchmarks.refine_sketch import main
from videocanvas.nodes.backbones.sketch.export import load_autoencoder, load_transformer, stock_transformer
from videocanvas.nodes.backbones.sketch.loading import AUTOENCODER, TRANSFORMER, WEIGHTS
from videocanvas_core.training.sketch import refine
from videocanvas_core.training.sketch.shelves import Shelf, by_length
from videocanvas_core.training.sketch.train_transformer import mixed_batches
from videocanvas_core.training.sketch.transformer import Size


def test_the_shipped_file_is_read_back_whole():
    shipped, again = (
        load_file(WEIGHTS / TRANSFORMER),
        stock_transformer(load_transformer(WEIGHTS / TRANSFORMER, Size())),
    )
    assert again.keys() == shipped.keys() and all(again[name].half().equal(shipped[name]) for name in shipped)


def test_a_shelf_gives_back_its_latest_examples_and_padding_changes_no_prediction(inference):
    source = mixed_batches(load_autoencoder(WEIGHTS / AUTOENCODER), "stills", lambda *_: (3, 48, 48))
    batch, model = next(source(Random(0), 1)), load_transformer(WEIGHTS / TRANSFORMER, Size())
    (columns,) = by_length([batch]).values()
    shelf, sigma = Shelf(columns, 2, torch.device("cpu")), torch.full((8,), 0.5)
    truth = batch.predict(model, batch.clean, sigma)[:, :27]
    for added, latest in ((0, {0}), (1, {0, 1}), (2, {1, 2})):
        shelf.add([column[added][None] for column in columns])
        drawn = shelf.draw(8)
        errors = (drawn.predict(model, drawn.clean, sigma)[:, None, :27] - truth).abs().mean((2, 3))
        assert drawn.clean.shape[1] > batch.clean.shape[1]
        assert set(errors.argmin(1).tolist()) == latest and errors.amin(1).max() < 5e-3


def test_refining_starts_from_the_shipped_weights(tmp_path, monkeypatch):
    for name, value in {"BATCH": 4, "FIRST_LOTS": 1, "SHAPES_A_LOT": 1}.items():
        monkeypatch.setattr(refine, name, value)
    main(["--out", str(tmp_path), "--minutes", "0.005"])
    before, after = (load_file(folder / TRANSFORMER)["blocks.0.ffn.0.weight"].float() for folder in (WEIGHTS, tmp_path))
    assert 0 < (after - before).norm() < 0.1 * before.norm()
