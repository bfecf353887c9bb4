"""A normalizer, pre-tokenizer, post-processor or decoder as a flat list of steps that can be compared."""

import json
from typing import Any

Step = dict[str, Any]


def canonical_steps(key: str, json_text: str | None) -> list[Step]:
    step = json.loads(json_text or "null")
    return [step] if step else []


def describe_step(step: Step) -> str:
    return str(step.get("type"))
