"""Training a classifier: the loader, the trainer, and the folder of checkpoints."""

from xaiwsol.lazy import on_first_use

__getattr__, __all__ = on_first_use(__name__, finetune="finetuning")
