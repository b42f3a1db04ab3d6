"""Where the samples and photos of `attribute` come from."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from xaiwsol import messages
from xaiwsol.data import images
from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.evaluation.targets import labels_in, only_objects, target_labels
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.truth import read_for_target


@dataclass(frozen=True)
class Source:
    root: Path
    annotations: Annotations | None
    like: Run | None  # whose samples and truth are taken
    frame: int
    limit: int | None

    def __post_init__(self) -> None:
        if self.like and (self.annotations or self.like.identity.frame != self.frame):
            raise UsageError(
                "--like brings the run's truth with it. Leave out --annotations, and give the "
                "run's --frame."
            )

    def read(
        self, target: int | str, classes: Classes | None
    ) -> tuple[list[Sample], dict[str, Path]]:
        """The samples for that target, and the photo of each image that has one."""
        if self.annotations:
            read = partial(read_annotations, self.annotations, self.root, frame=self.frame)
            read = partial(read, by_label=target == "label", note=cache(messages.note))
            annotated = read_for_target(read, target, classes, self.limit)
            if target == "label" and any(sample.fixations for sample in annotated):
                raise UsageError("--target label needs labels, and fixations have none.")
            return annotated, annotated.photos
        if self.like:
            samples = self._samples_of(self.like, target, classes)
            return samples, images.pair(list(dict.fromkeys(s.image for s in samples)), self.root)
        if target == "label":
            return self._in_class_folders()
        if not (photos := images.find_files(self.root)):
            raise InputError(f"{self.root} holds no images.")
        return [Sample(image) for image in photos][: self.limit], photos

    def _in_class_folders(self) -> tuple[list[Sample], dict[str, Path]]:
        photos = images.find_files(self.root)
        if loose := [image for image in photos if "/" not in image]:
            raise UsageError(
                f"--target label needs --annotations, or each photo in a folder of its class. "
                f"{some(loose)} is in none."
            )
        if not photos:
            raise InputError(f"{self.root} holds no images.")
        samples = [Sample(image, subject=image.partition("/")[0]) for image in photos]
        return samples[: self.limit], photos

    def _samples_of(self, run: Run, target: int | str, classes: Classes | None) -> list[Sample]:
        samples = (stored := run.samples())[: self.limit]
        if wanted := target_labels(labels_in(stored), target, classes):
            try:
                samples = only_objects(samples, wanted, self.frame)
            except InputError as error:
                raise InputError(f"In {run.name}, {error}. Give --annotations.") from None
        if target != "label" or samples[0].subject:
            return samples
        if not all(sample.label for sample in samples):
            raise UsageError(f"--target label needs one class for each sample of {run.name}.")
        return [sample._replace(subject=sample.label) for sample in samples]
