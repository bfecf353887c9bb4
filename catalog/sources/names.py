"""What a file's name says about the part it plays in a model's folder."""

import re

TEMPLATE_FOLDER = "additional_chat_templates"

_COMPANION = re.compile(
    r"(added_tokens|special_tokens_map|tokenizer_config|config|generation_config|adapter_config|chat_template)\.json"
    rf"|merges\.txt|vocab\.bpe|chat_template\.jinja|{TEMPLATE_FOLDER}/.*\.jinja"
)
_BASE = re.compile(r"(tokenizer|vocab)\..+|tekken\.json|spiece\.model|sentencepiece.*\.model|(source|target)\.spm")
_SURE_BASE = re.compile(r".*\.(json|txt|model|spm|yml|yaml|vocab|tiktoken)")
_SIDE = re.compile(r"(source|target)_vocabulary\..+|(target)_vocab\.json")
_SPLIT_GGUF = re.compile(r"(.+)-\d{5}-of-(\d{5})\.gguf")
_HINT = re.compile(
    r"vocab|tokeniz|tekken|(^|[^a-z])(dict|tokens)([^a-z]|$)|^encoder\.json$"
    r"|\.(gguf|tiktoken|spm|onnx\.json)$|\.model(\.v\w+)?$"
)
_NEVER = re.compile(
    r"^\.|^(readme|license|notice|changelog)|_(config|args|state|results)\.json$|\.index\.json$|~$"
    r"|(^|[_.-])(counts?|freqs?|frequenc\w+|stats|per)[_.-]"
    r"|\.(pyc?|pyi|ipynb|js|ts|[ch](pp)?|cc|rs|go|java|sh|html?|css|xml|svg|rst|toml|lock|log|jinja|bak|orig"
    r"|pt|pth|ckpt|onnx|onnx_data|h5|msgpack|pb|ot|tflite|np[yz]|pkl|parquet|arrow|safetensors|db|sqlite"
    r"|so|dll|zip|gz|tar|png|jpe?g|gif|webp|pdf|wav|mp[34]|flac|incomplete|part)$"
)


def is_macos_metadata(name: str) -> bool:
    """On a foreign disk or in an archive, macOS keeps each file's attributes in a twin named `._NAME`."""
    return name.rpartition("/")[2].startswith("._")


def is_companion(name: str) -> bool:
    return _COMPANION.fullmatch(name) is not None


def is_base(name: str) -> bool:
    """A conventional name for a base vocabulary."""
    return _BASE.fullmatch(name) is not None and not is_companion(name) and not is_never_vocabulary(name)


def is_surely_base(name: str) -> bool:
    """So conventional that other content means damage, not a namesake such as tokenizer.log."""
    usual = is_base(name) and name.count(".") == 1 and _SURE_BASE.fullmatch(name) is not None
    return usual or side_of(name) is not None or name.endswith((".tiktoken", ".spm", ".onnx.json"))


def is_weights(name: str) -> bool:
    return name.endswith((".safetensors", ".safetensors.index.json"))


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def side_of(name: str) -> str | None:
    """`source` or `target`, for one half of a translation model's vocabulary."""
    found = _SIDE.fullmatch(name)
    return (found[1] or found[2]) if found else None


def split_set(name: str) -> str:
    """The name that all the parts of a split GGUF file share; any other name as it is."""
    found = _SPLIT_GGUF.fullmatch(name)
    return f"{found[1]}.gguf" if found else name


def hints_at_vocabulary(name: str) -> bool:
    return _HINT.search(name.lower()) is not None


def is_never_vocabulary(name: str) -> bool:
    return _NEVER.search(name.lower()) is not None


def stem_of(name: str) -> str:
    name = split_set(name)
    return name.rpartition(".")[0] or name
