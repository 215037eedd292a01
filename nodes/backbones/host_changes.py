"""Says who is at fault when a model's insides are not as the pack knows them."""

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import comfyui_version
from torch.nn import Module

from videocanvas_core.errors import CanvasError

NEWEST_TESTED = 0, 33


def host_changed(family: str, detail: str) -> CanvasError:
    return CanvasError(
        f"ComfyUI {comfyui_version.__version__} has changed how {family} works inside ({detail}), so this VideoCanvas "
        "cannot guide it. Update VideoCanvas. Other model families are not affected."
    )


@contextmanager
def model_internals(family: str, network: Module, wrappers: Sequence[object] = ()) -> Iterator[None]:
    """Turns a missing piece of `network` into a message. `wrappers` are those that ran before ours."""
    try:
        yield
    except CanvasError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        others = ", ".join(_other_code(network, wrappers))
        version = tuple(map(int, re.findall(r"\d+", comfyui_version.__version__)[:2]))
        if not others and version > NEWEST_TESTED:
            raise host_changed(family, repr(error)) from error
        suspect = f"Another node has changed it: {others}." if others else "Another node may have changed it."
        raise CanvasError(
            f"VideoCanvas cannot guide this {family} model ({error!r}). {suspect} Try without that node."
        ) from error


def _other_code(network: Module, wrappers: Sequence[object]) -> list[str]:
    """The modules, besides ComfyUI's own, that run in this network or around it."""
    members = [*vars(network).values(), *vars(type(network)).values()]
    code = [*wrappers, *map(type, network.modules()), *filter(inspect.isroutine, members)]
    modules = {getattr(part, "__module__", None) or "comfy" for part in code}
    return sorted(name for name in modules if name.partition(".")[0] not in ("comfy", "torch"))
