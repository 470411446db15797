"""The registry of signatures that have a name."""

from collections.abc import Callable
from dataclasses import dataclass

from decomix.registry import Registry
from decomix.signatures.signature import Signature
from decomix.vocabulary import Assay


@dataclass(frozen=True)
class NamedSignature:
    name: str
    assay: Assay | None
    # One line for `decomix signature list`.
    summary: str
    terms: str
    # Called with whether whole-genome profiles are wanted too.
    loader: Callable[[bool], Signature]


SIGNATURES: Registry[NamedSignature] = Registry("signature", "decomix.signatures")
