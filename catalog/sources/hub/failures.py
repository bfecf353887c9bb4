"""The failures of the Hub's client, in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import errors

from catalog.errors import CatalogError, SourceError
from catalog.sources.hub.address import HubAddress


def _cause(error: BaseException) -> str:
    # A mirror can omit the header that picks the error's class, so the status decides too.
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.GatedRepoError):
        return "the repository is gated; accept its terms on its Hub page, then run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the repository has no such revision; check the branch, tag or commit after the @"
    if status == 429:
        return "the Hub is rate-limiting this address; wait some minutes, or run `hf auth login` for a higher limit"
    if status in (401, 403, 404):
        return f"not found on the Hub, or private (HTTP {status}); check the name, or run `hf auth login`"
    if status is not None:
        return f"the Hub answered HTTP {status}; try again later"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "offline mode is on; unset HF_HUB_OFFLINE, or read what is downloaded with --hf-cache"
    if isinstance(error, errors.HFValidationError):
        return "not a valid repository name; write hf://org/name"
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        return _cause(error.__cause__)
    if isinstance(error, OSError) and error.filename:
        return f"cannot write {error.filename} ({error.strerror}); check the Hugging Face cache"
    return (
        f"the Hub cannot be reached, so you may be offline ({type(error).__name__}); "
        "check the network, or read what is downloaded with --hf-cache"
    )


@contextmanager
def explained(address: HubAddress) -> Iterator[None]:
    try:
        yield
    except (CatalogError, MemoryError):
        raise
    # The HTTP library, and so its exceptions, differs between versions of the client.
    except Exception as error:
        raise SourceError(f"{address}: {_cause(error)}") from error
