"""Naming a tree's inner nodes by their classes' nearest common ancestor in WordNet."""

from collections.abc import Sequence

from xaiwsol.data.classes import Classes
from xaiwsol.data.wordnet import find_wordnet


def inner_names(merges: Sequence[Sequence[int]], classes: Classes) -> list[str]:
    """For each merge of two earlier nodes, of which the classes are the first; or else ""."""
    if not classes.has_names or not (wordnet := find_wordnet()):
        return [""] * len(merges)
    # A name with several senses has the ancestors of them all, and its neighbours choose.
    shared = [
        frozenset[int]().union(*map(wordnet.ancestors, wordnet.senses(n))) for n in classes.names
    ]
    names = []
    for left, right in merges:
        shared.append(shared[left] & shared[right])
        nearest = max(shared[-1], key=lambda n: (len(wordnet.ancestors(n)), n), default=None)
        synset = wordnet.synset(nearest) if nearest else None
        names.append(synset.word if synset else "")
    return names
