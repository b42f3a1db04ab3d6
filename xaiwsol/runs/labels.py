"""The classes of a run's samples: the true one, the predicted one and the one explained."""

from collections import defaultdict
from collections.abc import Sequence

from xaiwsol.data.ids import folder_name
from xaiwsol.data.samples import Sample
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.store.parts import Entry


class Labels:
    def __init__(self, run: Run, samples: Sequence[Sample]) -> None:
        self.classes, self._target = run.classes(), run.identity.target
        self._in_image: dict[str, list[str]] = defaultdict(list)
        for sample in samples:
            self._in_image[sample.image] += self._written(sample)

    def _written(self, sample: Sample) -> list[str]:
        """With no truth, its folder, if that is a class of the model."""
        if sample.subject or sample.size:
            return list(dict.fromkeys(filter(None, [sample.subject, *sample.labels])))
        folder = folder_name(sample.image)
        return [folder] if self.classes and self.classes.find(folder) else []

    def name(self, label: str) -> str:
        """The model's name for it, if it has one."""
        meanings = self.classes.meanings(label) if self.classes else []
        return self.classes.name(meanings[0]) if self.classes and len(meanings) == 1 else label

    def true(self, sample: Sample) -> list[str]:
        return list(dict.fromkeys(map(self.name, self._written(sample))))

    def explained(self, sample: Sample, entry: Entry) -> str | None:
        if self.classes and entry.target >= 0:
            return self.classes.name(entry.target)
        if str(self._target).startswith("class "):
            return str(self._target).removeprefix("class ")
        return self.name(sample.subject) or None

    def predicted(self, entry: Entry) -> str | None:
        is_known = self.classes and len(entry.top5) and entry.top5[0] >= 0
        return self.classes.name(entry.top5[0]) if self.classes and is_known else None

    def is_wrong(self, sample: Sample, entry: Entry) -> bool | None:
        """Whether the prediction is none of the photo's classes. None, if that is not known."""
        if not self.classes or not self.predicted(entry):
            return None
        meanings = [self.classes.meanings(label) for label in self._in_image[sample.image]]
        if not meanings or not all(meanings):
            return None
        return not any(entry.top5[0] in meant for meant in meanings)
