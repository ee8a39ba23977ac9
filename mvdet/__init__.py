"""Find people on the floor from several calibrated cameras."""

from typing import TYPE_CHECKING, Any

from mvdet.errors import InputError

if TYPE_CHECKING:
    from mvdet.detector import Detector

__version__ = "0.1.0"
__all__ = ["Detector", "InputError", "__version__"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and several commands never need it.
    if name == "Detector":
        from mvdet.detector import Detector

        return Detector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
