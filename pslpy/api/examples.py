"""The bundled models."""

import os
import shutil
from pathlib import Path

from pslpy.atomic import replacing
from pslpy.errors import PSLError, suggest
from pslpy.locations import bundled


def list_examples() -> dict[str, str]:
    """Each model's name, and the comment on its first line."""
    models = (folder / f"{folder.name}.psl" for folder in sorted(bundled("models").iterdir()))
    return {
        model.stem: model.read_text("utf-8").partition("\n")[0].lstrip("# ")
        for model in models
        if model.is_file()
    }


def copy_example(name: str, folder: str | os.PathLike[str]) -> Path:
    """Copy a model and its data into `folder`, and return the model's path there."""
    if name not in (known := list_examples()):
        raise PSLError(f"there is no example {name}", fix=suggest(name, known))
    home = bundled("models") / name
    files = [f for f in sorted(home.rglob("*")) if f.is_file() and "__pycache__" not in f.parts]
    copies = [Path(folder, file.relative_to(home)) for file in files]
    for file, copy in zip(files, copies, strict=True):
        if os.path.isfile(copy) and copy.read_bytes() != file.read_bytes():
            raise PSLError(f"{copy} exists, and differs from the example", fix="name a new folder")
    with replacing(copies) as drafts:
        for file, draft in zip(files, drafts, strict=True):
            shutil.copyfile(file, draft)
    return Path(folder, f"{name}.psl")
