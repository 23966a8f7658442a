"""Every hyperparameter, and the presets. Each field is a flag of `train`."""

import dataclasses
from typing import Any

from symdiff_jax.support.errors import InputError


def _field(default: Any, help: str, choices: tuple[str, ...] = ()) -> Any:
    return dataclasses.field(default=default, metadata={"help": help, "choices": choices})


@dataclasses.dataclass(frozen=True)
class Config:
    """What defines a training run. The defaults are the paper's."""

    model: str = _field("diffusion", "How tokens are written.", ("diffusion", "autoregressive"))
    noise: str = _field("uniform", "The diffusion's corruption.", ("uniform", "masked", "suffix"))
    seed: int = _field(0, "Seeds the weights, the data and the noise.")

    distribution: str = _field("bivariate", "The formulas to learn.", ("bivariate", "general"))
    data: str = _field("", "A SymbolicGPT file, or a folder of them, to train on instead.")
    num_problems: int = _field(
        500_000, "Size of a fixed set, split 90/5/5. 0 streams new problems."
    )

    encoder: str = _field(
        "tnet", "What reads the points.", ("tnet", "curves", "variables", "drafts")
    )
    encoder_width: int = _field(512, "The encoder's width, E in the paper.")
    encoder_layers: int = _field(3, "The encoder's depth. The T-Net always has three blocks.")
    width: int = _field(512, "The transformer's width.")
    heads: int = _field(8, "Attention heads.")
    layers: int = _field(8, "Transformer blocks.")
    feed_forward: int = _field(2048, "The width inside each block's MLP.")
    dropout: float = _field(0.15, "Dropout rate.")
    precision: str = _field(
        "auto",
        "Of training's matrix products. auto: bfloat16, but float32 on a CPU.",
        ("auto", "float32", "bfloat16"),
    )

    timesteps: int = _field(1000, "Uniform noise: the number of noising steps, T.")
    noise_schedule: str = _field(
        "beta", "Uniform noise: what follows a cosine.", ("beta", "alpha_bar")
    )
    loss: str = _field("hybrid", "Uniform noise: the objective.", ("hybrid", "cross_entropy"))
    cross_entropy_weight: float = _field(0.01, "Lambda in the hybrid loss.")
    sampling_steps: int = _field(1000, "Denoising steps when sampling, unless overridden there.")

    optimizer: str = _field("adamw", "The optimiser.", ("adamw", "muon"))
    learning_rate: float = _field(1e-4, "The peak learning rate.")
    weight_decay: float = _field(1e-4, "Decoupled weight decay.")
    clip_norm: float = _field(1.0, "The largest gradient norm.")
    batch_size: int = _field(64, "Problems in a step.")
    warmup_steps: int = _field(0, "Steps over which the rate rises to its peak.")
    decay_steps: int = _field(0, "The step where the rate reaches 0 and training ends. 0: never.")
    epoch_steps: int = _field(0, "Steps between validations. 0: one pass over a fixed set.")
    validation_problems: int = _field(25_000, "The most problems that a validation scores.")
    plateau_patience: int = _field(5, "Halve the rate after this many idle epochs. 0: never.")
    stop_patience: int = _field(15, "Stop after this many idle epochs. 0: never.")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), field.metadata["choices"]
            if choices and value not in choices:
                raise InputError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}")
            if not isinstance(value, str) and not 0 <= value < 2**31:
                raise InputError(f"{field.name} must lie between 0 and 2**31, not {value}")
            if value == 0 and field.name in _POSITIVE:
                raise InputError(f"{field.name} must be positive")
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        if (self.encoder in ("variables", "drafts")) != (self.distribution == "general"):
            raise InputError("the general distribution goes with the variables or drafts encoder")
        if self.distribution == "general" and (self.data or self.encoder_width % self.heads):
            raise InputError(
                "the general distribution takes no data, and heads must divide encoder_width"
            )
        if self.dropout >= 1:
            raise InputError("dropout must be below 1")
        if not (self.epoch_steps or self.num_problems or self.data):
            raise InputError("streamed problems have no epochs of their own: set epoch_steps")

    @property
    def reads_drafts(self) -> bool:
        """Whether the model can revise a fitted formula, with its residuals in view."""
        return self.encoder == "drafts"


_POSITIVE = (
    *("encoder_width", "width", "heads", "layers", "feed_forward", "timesteps", "sampling_steps"),
    *("learning_rate", "clip_norm", "batch_size", "validation_problems"),
)

_SMALL = Config(
    num_problems=0,
    encoder="curves",
    encoder_width=384,
    encoder_layers=4,
    width=96,
    heads=3,
    layers=3,
    feed_forward=192,
    dropout=0.0,
    noise_schedule="alpha_bar",
    loss="cross_entropy",
    sampling_steps=8,
    optimizer="muon",
    learning_rate=4e-3,
    weight_decay=0.02,
    batch_size=256,
    warmup_steps=50,
    decay_steps=4500,
    epoch_steps=500,
    validation_problems=2048,
    plateau_patience=0,
    stop_patience=0,
)
_GENERAL = dataclasses.replace(
    _SMALL,
    noise="suffix",
    distribution="general",
    encoder="drafts",
    encoder_width=256,
    encoder_layers=6,
    width=192,
    heads=4,
    layers=4,
    feed_forward=384,
    sampling_steps=16,
    learning_rate=2e-3,
    warmup_steps=200,
    decay_steps=12_000,
)
PRESETS = {"paper": Config(), "small": _SMALL, "general": _GENERAL}
