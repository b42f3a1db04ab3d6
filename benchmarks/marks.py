"""Marks to plant in photos, as a watermark or a scanner would leave them."""

from PIL import ImageDraw, ImageFont

KINDS = "corner", "centre", "frame"
_WORDS = "PHOTO", "stock", "©2019", "SAMPLE"


def planted(photo, kind, seed):
    """A word on 2 % of the photo, or a frame 2 % wide. One seed gives one look and place."""
    photo = photo.convert("RGB")
    pen, (width, height) = ImageDraw.Draw(photo), photo.size
    colour = ("white", "yellow", "black", "red")[seed % 4]
    if kind == "frame":
        pen.rectangle((0, 0, width - 1, height - 1), None, colour, round(0.02 * min(photo.size)))
        return photo
    word = _WORDS[seed // 2 % 4]
    left, top, right, bottom = ImageFont.load_default(100).getbbox(word)
    size = 100 * (0.02 * width * height / ((right - left) * (bottom - top))) ** 0.5
    across, down = (-1, 1)[seed % 2], (1, -1)[seed // 2 % 2]
    x, y = (0.3, 0.42) if kind == "corner" else (0.08, 0.1)
    place = (0.5 + across * x) * width, (0.5 + down * y) * height
    edge = "white" if colour == "black" else "black"
    pen.text(
        place, word, colour, ImageFont.load_default(size), "mm", stroke_width=1, stroke_fill=edge
    )
    return photo
