"""Trains a small convolutional network for a few steps, and prints each step's loss.

DEV=SWELL python train.py       # compiled by swell, and run on its emulator
DEV=AMD:LLVM python train.py    # compiled by swell, and run on a GPU
"""

from collections.abc import Iterator

import numpy as np
from tinygrad import Context, Tensor, nn

import swell.tinygrad


def train(steps: int) -> Iterator[Tensor]:
    """Fit random labels to random images."""
    random = np.random.default_rng(0)
    images = Tensor(random.standard_normal((16, 1, 8, 8), np.float32))
    labels = Tensor(random.integers(0, 4, 16, np.int32))
    shapes = (4, 1, 3, 3), (36, 16), (16, 4)
    weights = [Tensor(random.standard_normal(shape, np.float32) * 0.3) for shape in shapes]
    optimizer = nn.optim.Adam(weights, lr=0.02)
    for _ in range(steps):
        with Context(TRAINING=1):
            optimizer.zero_grad()
            features = images.conv2d(weights[0]).relu().max_pool2d().flatten(1)
            loss = ((features @ weights[1]).tanh() @ weights[2]).sparse_categorical_crossentropy(labels)
            loss.backward().realize(*optimizer.schedule_step())
        yield loss


if __name__ == "__main__":
    swell.tinygrad.enable()
    for loss in train(4):
        print(loss.item())
