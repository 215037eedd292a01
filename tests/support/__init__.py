"""What tests and benchmarks share."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"


def template_files() -> dict[str, Path]:
    """The browser's workflows, by the names of their API copies."""
    paths = ROOT.glob("workflows/*.json")
    return {json.loads(path.read_bytes())["extra"]["videocanvas"]["api"]: path for path in paths}


def template(name: str) -> Any:
    return json.loads(template_files()[name].read_bytes())
