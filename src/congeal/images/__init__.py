"""Arrays or paths in, checked images out."""

from congeal.images.collection import ImageSet, as_image, as_images, find_image_files, read_image
from congeal.images.pixels import check_image, to_grey, without_alpha

__all__ = [
    "ImageSet",
    "as_image",
    "as_images",
    "check_image",
    "find_image_files",
    "read_image",
    "to_grey",
    "without_alpha",
]
