"""`videocanvas train`, on the host's own model code."""

import dataclasses
import socket
import subprocess
import sys
import time
from random import Random

import comfy.sd
import comfy.utils
import pytest
import torch
from comfy_extras import nodes_train
from safetensors.torch import load_file

from videocanvas.cli.main import main
from videocanvas.nodes.engine.denoise import Schedule
from videocanvas.nodes.host.adapters import find_adapter
from videocanvas.nodes.host.latents import joined
from videocanvas.nodes.trainer import loop
from videocanvas.nodes.trainer.examples import Example, TextEncoder
from videocanvas.nodes.training_node import VideoCanvasTrainLoRA
from videocanvas.tests.support.random_models import MODELS, random_prompt
from videocanvas.tests.support.stock import lora_on, patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.encode.adapter import EVERY_FORM
from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.writer import write_playable
from videocanvas_core.training.settings import Settings
from videocanvas_core.training.sketch.scenes import random_scene


def write_clips(folder, count=3, frames=22):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        write_playable(
            folder / f"{number}.mp4", random_scene(Random(number), 64, 64).render(range(frames)), (64, 64), 24
        )
    (folder / "0.txt").write_bytes(b"\xef\xbb\xbfleft\r\n")
    return folder


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    """A GPU would train in bf16, and a process can have only one precision."""
    monkeypatch.setattr(comfy.model_management, "should_use_bf16", lambda *_, **__: False)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return write_clips(tmp_path_factory.mktemp("clips"))


def flags(clips, out, *more):
    small = "--model sketch --frames 9 --size 48 --draws 2 --rank 2 --learning-rate 0.003 --sample-every 0"
    return ["train", *small.split(), "--data", str(clips), "--out", str(out), *more]


def same(a, b, tolerance=0):
    torch.testing.assert_close(load_file(a), load_file(b), atol=tolerance, rtol=0)
    assert any(weight.any() for name, weight in load_file(a).items() if "lora_up" in name)


@pytest.mark.parametrize("family", ["wan", "wan_5b", "ltxv", "ltx2_3", "ltx2_5"])
def test_loss_falls_and_the_stock_loader_reproduces_the_trainer(tiny, checkpoints, vaes, clips, tmp_path, family):
    p, losses = tiny(family), []
    given = {"model": family, "data": clips, "out": tmp_path / "a.safetensors", "frames": 22, "draws": 4, "rank": 4}
    settings = Settings.of(given | {"steps": 48, "learning_rate": 0.02, "sample_every": 48, "sample_clips": 1})
    text = TextEncoder(family, lambda: lambda caption: random_prompt(family))
    trainable, _ = loop.train(
        settings, checkpoints(family), vaes(MODELS[family][2]), text, lambda _, loss: losses.append(loss)
    )
    assert sum(losses[-12:]) < 0.95 * sum(losses[:12])
    assert list(settings.folder.glob("samples/*.mp4")) and list(settings.folder.glob("logs/events*"))

    weights, metadata = trainable.export()
    adapted = comfy.sd.load_lora_for_models(p.model, None, weights, 1.0, 0, metadata)[0]
    # The same adapter at almost no strength is the control, as the sampler refuses a model without it.
    faint = comfy.sd.load_lora_for_models(p.model, None, weights, 1e-6, 0, metadata)[0]
    assert len(adapted.patches) == sum("lora_up" in name for name in weights)
    with torch.inference_mode():
        conditions = dataclasses.replace(p, model=adapted).encode(Canvas(64, 64, 22).place(patch(), 6))
        guide, backbone = conditions.opening, conditions.backbone
        assert backbone.recipe == EVERY_FORM.recipe
        start = [torch.zeros(1, *guide.tokens.latents.shape)]
        noise = torch.randn(start[0].shape, generator=torch.Generator().manual_seed(0))
        # One Euler step from pure noise lands on noise - velocity.
        velocity, _ = trainable.cpu().velocity(
            noise, torch.ones(1), Example(start[0][0], guide.tokens, 24), p.conditioning
        )
        if backbone.family.sound:
            start.append(
                backbone.family.sound.zeros(
                    1, backbone.family.sound.count(conditions.plan.shots[0].windows[0].length, 24)
                )
            )
        results = []
        for model in (adapted, faint):
            with pytest.MonkeyPatch.context() as patcher:
                noises = [torch.randn(s.shape, generator=torch.Generator().manual_seed(0)) for s in start]
                patcher.setattr(comfy.sample, "prepare_noise", lambda *_, n=noises: joined(n))
                schedule = Schedule.of(model, 1, 1.0, "euler", "simple", sigmas=torch.tensor([1.0, 0]))
                results.append(
                    backbone.latent_format.process_in(
                        schedule.run(
                            backbone,
                            guide,
                            {"positive": p.conditioning},
                            list(map(Stream.free, start)),
                            0,
                            lambda _: None,
                        )[0]
                    )
                )
    torch.testing.assert_close(results[0], noise - velocity, atol=2e-4, rtol=0)
    assert not torch.allclose(results[1], noise - velocity, atol=1e-2)


def test_h3_is_refused(checkpoints, vaes, clips, tmp_path):
    settings = Settings.of({"model": "h3", "data": clips, "out": tmp_path / "a.safetensors"})
    with pytest.raises(CanvasError, match="cannot be trained"):
        loop.train(settings, checkpoints("h3"), vaes("h3"), None)


def test_two_processes_match_one_with_twice_the_batch(clips, tmp_path):
    assert main(flags(clips, one := tmp_path / "one.safetensors", "--steps", "4", "--batch-size", "2")) == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        str(port),
    ]
    subprocess.run(
        [*launch, "-m", "videocanvas", *flags(clips, two := tmp_path / "two.safetensors", "--steps", "4")],
        check=True,
        cwd=tmp_path,
    )
    same(one, two, 2e-5)


def test_a_killed_run_resumes_to_the_same_weights(clips, tmp_path, capsys):
    more = "--steps", "24", "--save-every", "4"
    broken = flags(clips, tmp_path / "broken.safetensors", *more)
    with subprocess.Popen([sys.executable, "-m", "videocanvas", *broken], cwd=tmp_path) as process:
        while not (tmp_path / "broken_run" / "checkpoint.pt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert torch.load(tmp_path / "broken_run" / "checkpoint.pt")["step"] < 24
    assert main(broken) == 2 and "--resume" in capsys.readouterr().err
    assert main([*broken, "--resume", "--rank", "3"]) == 2 and "rank was 2" in capsys.readouterr().err
    assert main([*broken, "--resume"]) == 0
    assert main(flags(clips, tmp_path / "whole.safetensors", *more)) == 0
    same(tmp_path / "whole.safetensors", tmp_path / "broken.safetensors", 1e-5)


def test_gradient_checkpointing_changes_nothing(clips, tmp_path):
    for name in ("--gradient-checkpointing", "--no-gradient-checkpointing"):
        assert main(flags(clips, tmp_path / f"{name[2]}.safetensors", "--steps", "3", name)) == 0
    same(tmp_path / "g.safetensors", tmp_path / "n.safetensors", 1e-6)


def test_mixed_precision_and_the_papers_preset_from_a_toml_file(clips, tmp_path):
    text = (
        f"model = 'sketch'\r\ndata = '{clips}'\r\nout = 'résumé.safetensors'\r\npreset = 'paper'\r\nsteps = "
        "2\r\nframes = 5\r\ndraws = 1\r\nsample_every = 0\r\n"
    )
    (config := tmp_path / "run.toml").write_bytes(text.encode("utf-8-sig"))
    subprocess.run(
        [sys.executable, "-m", "videocanvas", "train", "--config", config, "--precision", "bf16"], check=True, cwd=clips
    )
    identity = torch.load(tmp_path / "résumé_run" / "checkpoint.pt")["identity"]
    assert (identity["learning_rate"], identity["conditions"], identity["precision"]) == (5e-5, "paper", "bf16")
    examples = [Example.load(path) for path in tmp_path.glob("*_run/cache/*_0.pt")]
    assert [len(example.conditions.appended) for example in examples] == [3, 3, 3]


@pytest.mark.parametrize(
    ("paradigm", "inputs"), [("in_context", 16), ("latent_replacement", 16), ("channel_concatenation", 32)]
)
def test_full_fine_tuning_of_each_paradigm_gives_a_stock_checkpoint(sketch, clips, tmp_path, paradigm, inputs):
    out = tmp_path / "full.safetensors"
    assert (
        main(
            flags(
                clips,
                out,
                "--steps",
                "2",
                "--mode",
                "full",
                "--paradigm",
                paradigm,
                "--sample-every",
                "2",
                "--sample-clips",
                "1",
            )
        )
        == 0
    )
    model = comfy.sd.load_diffusion_model(str(out))
    network = model.model.diffusion_model
    assert network.in_dim == inputs and network.patch_embedding.weight[:, -1].any()
    assert not torch.equal(network.head.head.weight.float(), sketch.model.model.diffusion_model.head.head.weight)
    assert (find_adapter(model) is not None) == (paradigm == "in_context")


def test_bad_input(clips, tmp_path, capsys):
    def refused(arguments, message):
        assert main(arguments) == 2
        assert message in capsys.readouterr().err

    out, folder = tmp_path / "a.safetensors", tmp_path / "data"
    folder.mkdir()
    refused(flags(folder, out), "no clips")
    (config := tmp_path / "run.toml").write_text("lerning_rate = 1")
    refused(flags(clips, out, "--config", str(config)), "lerning_rate: unknown key")
    write_clips(folder, 1)
    (folder / "broken.mp4").write_bytes(b"not a video")
    write_playable(folder / "short.mp4", torch.rand(3, 3, 64, 64), (64, 64), 24)
    assert main(flags(folder, out, "--steps", "1")) == 0
    said = capsys.readouterr().out
    assert "Skipped 2 files" in said and "broken.mp4 is damaged" in said and "short.mp4 is too short" in said
    before = out.read_bytes()
    refused(flags(folder, out, "--steps", "1"), "exists")
    assert out.read_bytes() == before
    refused(
        flags(folder, tmp_path / "b.safetensors", "--steps", "40", "--save-every", "1", "--learning-rate", "1e30"),
        "no longer finite",
    )
    assert all(
        weight.isfinite().all() for weight in torch.load(tmp_path / "b_run" / "checkpoint.pt")["weights"].values()
    )


def test_the_node_feeds_save_lora_and_auto_knows_the_file_under_another_lora(tiny, input_folder, tmp_path, monkeypatch):
    import folder_paths

    p, text = (
        tiny("wan"),
        type("Encoder", (), {"tokenize": str, "encode_from_tokens_scheduled": lambda *_: random_prompt("wan")})(),
    )
    write_clips(input_folder / "footage", 1)
    monkeypatch.setattr(folder_paths, "output_directory", str(tmp_path))
    with torch.inference_mode():
        lora, model, report = VideoCanvasTrainLoRA.execute(p.model, p.vae, "footage", clip=text, steps=3, rank=2).args
        nodes_train.SaveLoRA.execute(lora, "adapter")
        saved, metadata = comfy.utils.load_torch_file(str(next(tmp_path.glob("adapter*"))), return_metadata=True)
        reloaded = comfy.sd.load_lora_for_models(p.model, None, saved, 1.0, 0, metadata)[0]
        assert find_adapter(lora_on(model)) == find_adapter(lora_on(reloaded)) == EVERY_FORM
        assert find_adapter(lora_on(p.model)) is None and "Skipped 0" in report

        comfy.model_management.interrupt_current_processing()
        with pytest.raises(comfy.model_management.InterruptProcessingException):
            VideoCanvasTrainLoRA.execute(p.model, p.vae, "footage", clip=text, steps=1000, rank=2)
        assert not comfy.model_management.in_training
        with pytest.raises(CanvasError, match="not a file inside"):
            VideoCanvasTrainLoRA.execute(p.model, p.vae, "../..", clip=text, steps=1)
