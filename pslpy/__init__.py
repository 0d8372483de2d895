"""Probabilistic soft logic: weighted rules in, the most probable truth values out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pslpy.errors import PSLError, PSLWarning

if TYPE_CHECKING:
    from pslpy.api.features import as_evidence
    from pslpy.api.model import Model, load, parse
    from pslpy.api.program import Program
    from pslpy.api.purchases import BudgetResult, Provider, ProviderError
    from pslpy.api.result import Result

__all__ = [
    "BudgetResult",
    "Model",
    "PSLError",
    "PSLWarning",
    "Program",
    "Provider",
    "ProviderError",
    "Result",
    "as_evidence",
    "load",
    "parse",
]

# Imported on first use, so that `pslpy --help` loads no numerical library.
_HOMES = {
    "as_evidence": "features",
    "Model": "model",
    "load": "model",
    "parse": "model",
    "Program": "program",
    "Result": "result",
    "BudgetResult": "purchases",
    "Provider": "purchases",
    "ProviderError": "purchases",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pslpy' has no attribute {name!r}")
    return getattr(import_module(f"pslpy.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
