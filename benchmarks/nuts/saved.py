"""The file of measurements, which keeps the latest of each system on each model."""

import json
from pathlib import Path

from nuts.measurement import Measurement

Saved = dict[str, dict[str, Measurement]]  # by model, then by system


def read(path: Path) -> Saved:
    if not path.exists():
        return {}
    try:
        return {
            model: {system: Measurement(**fields) for system, fields in systems.items()}
            for model, systems in json.loads(path.read_text("utf-8")).items()
        }
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise SystemExit(f"{path} is not a file of measurements: {error}") from None


def update(path: Path, model: str, system: str, measurement: Measurement | None) -> None:
    """None removes the entry, so that old figures do not stand in for a run that failed."""
    saved = read(path)
    systems = saved.setdefault(model, {})
    systems.pop(system, None)
    if measurement:
        systems[system] = measurement
    plain = {name: {s: m._asdict() for s, m in found.items()} for name, found in saved.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    # An interrupted write must not cost the peers' figures.
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(json.dumps(plain), "utf-8")
    draft.replace(path)
