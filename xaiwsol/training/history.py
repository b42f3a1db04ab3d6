"""The tables of the training commands."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xaiwsol.report.table import Styled, Table, Tone


def history_table(card: Mapping[str, Any], best: int, folder: Path) -> Table:
    by, history, rows = card["best_by"], card["history"], []
    helped = not (by and best) or history[best][by] > history[0][by]
    for row in card["history"]:
        losses = ["–" if row[key] is None else f"{row[key]:.4f}" for key in ("train_loss", "loss")]
        accuracies = [
            f"{row[key]:.2f}" for key in ("accuracy", "tree_accuracy", "hard_tree_accuracy")
        ]
        tone: Tone = "gain" if row["epoch"] == best and helped else "plain"
        rows.append([Styled(text, tone) for text in (str(row["epoch"]), *losses, *accuracies)])
    photos = f"{card['history'][-1]['images']:,} {'validation' if by else 'training'} photos"
    choice = f"the best trained one by {by.replace('_', ' ')}" if by and best else "the last"
    choice += ", as there are no validation photos (see --val and --hold-out)" * (best and not by)
    notes = [f"{folder} means epoch {best}, {choice}. Name another as {folder / 'epoch-N'}."]
    if not helped:
        notes.insert(0, f"Training did not help: no epoch beats epoch 0 by {by.replace('_', ' ')}.")
    header = ["epoch", "training loss", "loss", "accuracy", "tree accuracy", "hard tree accuracy"]
    return Table(f"Loss, and accuracy in %, on {photos}", header, rows, notes)
