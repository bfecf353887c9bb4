"""A quoted Python string or bytes literal."""

import ast
import warnings
from typing import Any

from catalog.errors import FormatError


def python_string(source: str) -> Any:
    with warnings.catch_warnings():
        # An unknown escape such as \d stays as it is written.
        warnings.simplefilter("ignore")
        try:
            return ast.literal_eval(source)
        except (SyntaxError, ValueError):
            raise FormatError(f"{source[:60]!a} is not a valid quoted string; correct its escapes") from None
