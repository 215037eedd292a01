"""Training the shipped sketch transformer further."""

from random import Random

import torch
from safetensors.torch import load_file

from videocanvas.nodes.backbones.sketch.export import load_autoencoder, load_transformer, stock_transformer
from videocanvas.nodes.backbones.sketch.loading import AUTOENCODER, TRANSFORMER, WEIGHTS
from videocanvas_core.training.sketch import refine
from videocanvas_core.training.sketch.schedule import Budget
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


def test_refining_goes_on_from_the_given_weights_and_then_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # a minute of compiling, for two steps
    for name, value in {"BATCH": 4, "FIRST_LOTS": 1, "SHAPES_A_LOT": 1}.items():
        monkeypatch.setattr(refine, name, value)
    shipped, refined, resumed = (load_transformer(WEIGHTS / TRANSFORMER, Size()) for _ in range(3))
    for model in (refined, resumed):
        refine.refine(model, load_autoencoder(WEIGHTS / AUTOENCODER), Budget(steps=2), tmp_path / "refined.pt")
    before, after, again = (model.get_parameter("blocks.0.ffn.0.weight") for model in (shipped, refined, resumed))
    assert 0 < (after - before).norm() < 0.1 * before.norm() and again.equal(after)
