"""Classical picture measures from OpenCV. Videos are [frame, 3, H, W] in 0..1."""

import numpy
from numpy.typing import NDArray
from torch import Tensor

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.writer import as_bytes

try:
    import cv2
except ImportError:
    raise CanvasError('This needs the extra `bench`. In the pack\'s folder, run: pip install ".[bench]"') from None


def _grey(frame: Tensor) -> NDArray[numpy.uint8]:
    return cv2.cvtColor(as_bytes(frame).numpy(), cv2.COLOR_RGB2GRAY)


def sharpness(video: Tensor) -> float:
    """The variance of the Laplacian, averaged over frames."""
    return float(numpy.mean([cv2.Laplacian(_grey(frame), cv2.CV_64F).var() for frame in video]))


def texture(frame: Tensor) -> NDArray[numpy.float32]:
    """[H, W]: how much there is around each pixel to follow, in the direction where there is least."""
    return cv2.cornerMinEigenVal(_grey(frame), 11)


def fastest(flow: NDArray[numpy.float32]) -> float:
    """The mean length of the longest 5% of a field's vectors [..., 2], so that a small subject counts."""
    lengths = numpy.sort(numpy.linalg.norm(flow, axis=-1), axis=None)
    return float(lengths[-max(1, len(lengths) // 20) :].mean())


def farneback(a: Tensor, b: Tensor) -> NDArray[numpy.float32]:
    """The optical flow [H, W, 2] from one frame to another."""
    return cv2.calcOpticalFlowFarneback(_grey(a), _grey(b), None, 0.5, 3, 15, 3, 5, 1.2, 0)


def farneback_motion(video: Tensor) -> float:
    """Pixels a frame."""
    return float(numpy.mean([fastest(farneback(a, b)) for a, b in zip(video, video[1:], strict=False)]))
