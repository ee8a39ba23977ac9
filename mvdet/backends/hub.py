"""Loading models of the transformers library, by hub name or from a folder."""

from pathlib import Path
from typing import Any

from mvdet.errors import InputError


def load_pretrained(kind: str, name: str) -> tuple[Any, Any]:
    """The model and its image processor. `kind` names one of the library's Auto classes."""
    try:
        import transformers
    except ImportError:
        raise InputError(
            f"the model '{name}' needs transformers: pip install \".[semantic]\""
        ) from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    source = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        model, report = getattr(transformers, kind).from_pretrained(
            source, dtype="float32", output_loading_info=True, trust_remote_code=False
        )
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # The hub's clients and the file readers share no base class.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the model '{name}' could not be loaded: {cause} "
            "Give a name on huggingface.co, or a folder written by save_pretrained"
        ) from None
    # The library would fill these with random numbers.
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"the model '{name}' has no weights for this task: {missing[0]} is missing"
        )
    return model.eval(), processor
