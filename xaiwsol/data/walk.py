"""Walking a tree of folders that may link to each other."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder once, by the path with the fewest links, with the names of its visible files."""
    seen: set[Path] = set()
    starts = deque([root])
    top = root.resolve()
    while starts:
        for folder, subfolders, names in os.walk(starts.popleft()):
            base, real = Path(folder), Path(folder).resolve()
            if real in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
            for link in filter(Path.is_symlink, map(base.joinpath, subfolders)):
                # A link upwards would bring in everything beside the folder.
                if not any(inner.is_relative_to(link.resolve()) for inner in (real, top)):
                    starts.append(link)
            yield base, [name for name in names if not is_hidden(name)]
