"""What the running workflow says about a node."""

from collections.abc import Iterable

from comfy_execution.graph import DynamicPrompt
from comfy_execution.graph_utils import is_link
from comfy_execution.progress import get_progress_state

WEIGHTS = (".safetensors", ".sft", ".gguf", ".ckpt", ".pt", ".pth")

Node = tuple[str, list[tuple[str, object]]]  # its kind, and its inputs by name


def upstream(prompt: DynamicPrompt, node_id: str, names: Iterable[str]) -> list[Node]:
    """The nodes and settings behind these inputs of a node, whatever their ids, as the host's own cache knows them."""
    order: dict[str, int] = {}
    pending: list[str] = []

    def written(value: object) -> object:
        if not (isinstance(value, list) and is_link(value)):
            return value
        if value[0] not in order:
            order[value[0]] = len(order)
            pending.append(value[0])
        return "link", order[value[0]], value[1]

    own = prompt.get_node(node_id)["inputs"]
    found: list[Node] = [("", [(name, written(own.get(name))) for name in names])]
    while pending:
        node = prompt.get_node(pending.pop())
        found.append((node["class_type"], [(name, written(value)) for name, value in sorted(node["inputs"].items())]))
    return found


def files_behind(prompt: DynamicPrompt, node_id: str, name: str) -> tuple[str, ...]:
    """The weights that are loaded on the way to an input. A loaded LoRA does not know its file's name."""
    found = []
    for _, inputs in upstream(prompt, node_id, [name]):
        # Some loaders keep each LoRA in a dict, with a switch.
        for entry in (dict(inputs), *(value for _, value in inputs if isinstance(value, dict))):
            if entry.get("strength_model") != 0 and entry.get("on", True):
                found += [value for value in entry.values() if isinstance(value, str) and value.endswith(WEIGHTS)]
    return tuple(found)


def readers(prompt: DynamicPrompt, node_id: str) -> list[tuple[str, str, str]]:
    """The inputs that a node's first output goes straight to, each as a node's id, its kind and the input's name."""
    return [
        (reader, node["class_type"], name)
        for reader, node in ((each, prompt.get_node(each)) for each in prompt.all_node_ids())
        for name, value in node["inputs"].items()
        if is_link(value) and list(value) == [node_id, 0]
    ]


def running_prompt() -> DynamicPrompt:
    """The host gives `fingerprint_inputs` no workflow, but has noted it for its progress bars by then."""
    return get_progress_state().dynprompt
