"""Images on the command line: their options, and reading them. Nothing here imports scikit-learn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ranvier.cli.options import option, those_given
from ranvier.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from ranvier.data.images.files import ImageSet
    from ranvier.model import Predictor

IMAGES = "Images"
NOT_FOR_IMAGES, NOT_FOR_TABLES = "does not apply to images.", "applies only to images, and this is a table."
# Pictures are shrunk to this as they are read. It keeps a scan's pen line, and more than a network takes.
_LONGEST_SIDE = 512

Key = Annotated[str | None, option(IMAGES, "NAME", "The array of images, in an .npz file with several.")]
TestLabels = Annotated[str | None, option(IMAGES, "FILE", "The IDX file of labels for --test.")]


@dataclass(frozen=True)
class ImageFiles:
    labels: Annotated[str | None, option(IMAGES, "FILE", "The IDX file of labels for an IDX file.")] = None
    key: Key = None


@dataclass(frozen=True)
class ImageOptions:
    """Each field is the `ConvNetClassifier` parameter of that name. None leaves it open."""

    architecture: Annotated[str | None, option(IMAGES, "NAME", "compact, lenet5 or lenet1989.")] = None
    augment: Annotated[
        str | None,
        option(IMAGES, "NAME", "Distortions in training: auto, none, shifts, photos or handwriting."),
    ] = None
    image_size: Annotated[int | None, option(IMAGES, "N", "Resize to this many pixels a side.")] = None
    deskew: Annotated[
        bool | None, option(IMAGES, None, "Centre each figure and set it upright.", "--deskew")
    ] = None

    def parameters(self) -> dict[str, Any]:
        return those_given(**vars(self)) | ({"augment": None} if self.augment == "none" else {})


def holds_images(source: str) -> bool:
    from ranvier.data.images import files

    return source != "-" and files.holds_images(source)


def require_table(context: typer.Context, source: str) -> None:
    if holds_images(source):
        raise InputError(f"{context.info_name} needs a table here, but {source} is a folder or holds images.")


def read(source: str, labels: str | None = None, key: str | None = None, is_new: bool = True) -> "ImageSet":
    """Of an .npz file with images for training and for testing, the second are the new ones."""
    from ranvier.data.images.files import load_images

    return load_images(source, labels, key=key, max_side=_LONGEST_SIDE, part="test" if is_new else "train")


def file_names(found: "ImageSet") -> "pl.DataFrame":
    """The column `file`, for pictures. A name that is not valid text cannot be written as such."""
    import polars as pl

    names = [name.encode(errors="backslashreplace").decode() for name in found.names or ()]
    return pl.DataFrame({"file": names} if names else None)


def require_image_model(model: "Predictor", path: str, source: str) -> None:
    from ranvier.data.images.encoder import ImageEncoder

    if not isinstance(model.encoder, ImageEncoder):
        raise InputError(f"{path} was trained on a table, but {source} is a folder or holds images.")
