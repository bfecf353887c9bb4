"""The failures of the Hub's client, in plain words."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from huggingface_hub import constants, errors

from catalog.errors import CatalogError, GatedError, GoneError, SourceError


def is_timeout(error: BaseException) -> bool:
    # The HTTP library, and so the class of its exceptions, differs between versions of the client.
    return "Timeout" in type(error).__name__


def not_the_hub() -> str:
    return (
        f"{constants.ENDPOINT} answered with a web page or other text that is not the Hub's; "
        "check HF_ENDPOINT, and any proxy or network login"
    )


def _cause_of_status(response: Any) -> str:
    status = response.status_code
    if status == 429:
        return "the Hub is rate-limiting this address; wait some minutes, or run `hf auth login` for a higher limit"
    # With a valid token, a missing or private repository is a 404.
    if status == 401 and "authorization" in response.request.headers:
        return "the Hub refuses your token as invalid or expired; run `hf auth login`, or correct or unset HF_TOKEN"
    if status in (401, 403, 404):
        return f"not found on the Hub, or private (HTTP {status}); check the name, or run `hf auth login`"
    return f"the Hub answered HTTP {status}; try again later"


def _cause(error: BaseException) -> str:
    if isinstance(error, errors.RevisionNotFoundError):
        return "the repository has no such revision; check the branch, tag or commit after the @"
    # A mirror can omit the header that picks the error's class, so the status decides too.
    if (response := getattr(error, "response", None)) is not None:
        return _cause_of_status(response)
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "offline mode is on; unset HF_HUB_OFFLINE, or read what is downloaded with --hf-cache"
    if isinstance(error, errors.HFValidationError):
        return "not a valid repository name; write hf://org/name"
    if isinstance(error, errors.FileMetadataError | json.JSONDecodeError):
        return not_the_hub()
    if isinstance(error, OSError) and error.filename:
        return f"cannot write {error.filename} ({error.strerror}); check the Hugging Face cache"
    if isinstance(error, OSError) and error.errno:
        return f"the download cannot be kept ({error.strerror}); check the Hugging Face cache"
    if is_timeout(error):
        return (
            f"the Hub sent nothing for {constants.HF_HUB_DOWNLOAD_TIMEOUT} s, on every try; "
            "try again later, or raise HF_HUB_DOWNLOAD_TIMEOUT"
        )
    if "ConnectError" not in type(error).__name__ and "Proxy" not in type(error).__name__:
        return f"the transfer failed ({type(error).__name__}: {error}); try again later"
    return (
        f"the Hub cannot be reached, so you may be offline ({type(error).__name__}); "
        "check the network, or read what is downloaded with --hf-cache"
    )


def _failure(subject: object, error: BaseException) -> SourceError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        return _failure(subject, error.__cause__)
    if isinstance(error, errors.GatedRepoError):
        return GatedError(
            f"{subject}: the repository is gated; accept its terms on its Hub page, then run `hf auth login`"
        )
    # A 401 does not show that a repository is gone: it may be private, and the user logged out.
    is_gone = getattr(getattr(error, "response", None), "status_code", None) == 404
    return (GoneError if is_gone else SourceError)(f"{subject}: {_cause(error)}")


@contextmanager
def explained(subject: object) -> Iterator[None]:
    """`subject` starts the message: an address, or the option that asked for a listing."""
    try:
        yield
    except (CatalogError, MemoryError):
        raise
    except Exception as error:
        raise _failure(subject, error) from error
