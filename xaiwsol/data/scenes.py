"""Synthetic scenes whose boxes are known by construction, from photos that scikit-image ships."""

from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from xaiwsol.files import atomic, write_text

WIDTH, HEIGHT = 448, 336


def write_scenes(folder: Path, count: int) -> None:
    """Write the photos, and their truth as wsolevaluation's `metadata` folder."""
    # Each object's photo, its box there, and the nearest ImageNet class.
    objects = [
        ("cat", data.chelsea(), (0, 0, 420, 300), 281),
        ("cup", data.coffee(), (70, 10, 490, 395), 967),
        ("motorcycle", data.stereo_motorcycle()[0], (110, 70, 690, 450), 665),
        ("rocket", data.rocket(), (240, 110, 400, 420), 657),
    ]
    grounds = data.grass(), data.gravel(), data.brick()
    textures = [Image.fromarray(ground).convert("RGB") for ground in grounds]
    random = np.random.default_rng(0)
    lines = defaultdict(list)
    pairs = islice(zip(cycle(objects), cycle(textures)), count)
    for number, ((name, pixels, crop, label), texture) in enumerate(pairs):
        cutout = Image.fromarray(pixels).crop(crop)
        share = random.uniform(0.45, 0.65)
        cutout.thumbnail((WIDTH * share, HEIGHT * share))
        # Towards a corner, so that a map which only marks the centre misses.
        room = np.array([WIDTH - cutout.width, HEIGHT - cutout.height])
        offset = abs(random.integers(0, 2, 2) - random.uniform(0.03, 0.2, 2))
        x, y = (room * offset).astype(int).tolist()
        right, bottom = x + cutout.width - 1, y + cutout.height - 1
        scene = texture.crop((0, 0, WIDTH, HEIGHT))
        scene.paste(cutout, (x, y))
        image = f"{number:03}-{name}.png"
        with atomic(folder / image) as temporary:
            scene.save(temporary, compress_level=1)
        lines["image_ids"].append(image)
        lines["image_sizes"].append(f"{image},{WIDTH},{HEIGHT}")
        lines["class_labels"].append(f"{image},{label}")
        lines["localization"].append(f"{image},{x},{y},{right},{bottom}")
    for name, rows in lines.items():
        write_text(folder / "metadata" / f"{name}.txt", "\n".join(rows) + "\n")
