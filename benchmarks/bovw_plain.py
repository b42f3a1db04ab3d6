"""The paper's recipe as a plain OpenCV and scikit-learn script: `bovw_plain.py IMAGES`."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.reference import sift

BACKGROUND = "BACKGROUND_Google"
COSTS, TREES = {"C": [0.1, 1, 10, 100, 1000]}, {"n_estimators": [25, 50, 100]}
GRIDS = {
    "linear-svm": (SVC(kernel="linear"), COSTS),
    "random-forest": (RandomForestClassifier(random_state=0), TREES),
    "adaboost": (
        AdaBoostClassifier(DecisionTreeClassifier(), random_state=0),
        TREES | {"estimator__max_depth": [1, 2]},
    ),
    "chi2-svm": (SVC(kernel="precomputed"), COSTS),
}


def describe(path):
    gray = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    return sift.describe(gray, *(range(8, side - 7, 6) for side in gray.shape)).astype(np.uint8)


def main(root):
    paths = sorted(root.glob("*/*.jpg"))
    labels = np.array([path.parent.name for path in paths])
    train, test = train_test_split(
        np.arange(len(paths)), test_size=0.5, stratify=labels, random_state=0
    )
    found, rng = [describe(path) for path in paths], np.random.default_rng(0)
    sample = np.concatenate([rng.choice(found[row], 200_000 // len(train)) for row in train])
    means = KMeans(100, random_state=0).fit(sample.astype(np.float32))
    x = np.array(
        [np.bincount(means.predict(d.astype(np.float32)), minlength=100) / len(d) for d in found]
    )

    precisions = {name: [] for name in GRIDS}
    for label in sorted(set(labels) - {BACKGROUND}):
        a, b = (half[np.isin(labels[half], [label, BACKGROUND])] for half in (train, test))
        for name, (estimator, grid) in GRIDS.items():
            seen, unseen = x[a], x[b]
            if name == "chi2-svm":
                seen, unseen = additive_chi2_kernel(x[a]), additive_chi2_kernel(x[b], x[a])
                seen, unseen = np.exp(-seen / seen.mean()), np.exp(-unseen / seen.mean())
            search = GridSearchCV(estimator, grid, scoring="average_precision", cv=3, n_jobs=-1)
            search.fit(seen, labels[a] == label)
            scores = (
                search.predict_proba(unseen)[:, 1]
                if "forest" in name
                else search.decision_function(unseen)
            )
            precisions[name].append(average_precision_score(labels[b] == label, scores))
    print(json.dumps({name: np.mean(values) for name, values in precisions.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
