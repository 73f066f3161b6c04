"""The cleaner's settings, as a model file and a config hold them."""

from typing import Annotated

from pydantic import Field

from otalc_edge.settings import Settings

Seconds = Annotated[float, Field(ge=0, le=600)]

Coefficients = tuple[float, float, float]
"""Of a logistic model: the weights of a segment's log-odds and of the log of its duration, and the bias."""
UNCALIBRATED: Coefficients = (1.0, 0.0, 0.0)
"""Makes the confidence the model's mean probability."""


class DecoderSettings(Settings):
    """`otalc-edge tune` works these out for one model; see docs/cleaning.md."""

    scale: float = Field(default=1.0, gt=0, le=1e9, description="Multiplies the scores, to make them log-odds.")
    evidence_s: float = Field(default=0.5, ge=0.001, le=3600, description="The time that counts as one fresh look.")
    confidence: float = Field(default=0.8, ge=0, le=1, description="The probability at which a step is confirmed.")
    min_seen_s: Seconds = Field(default=0.3, description="The least time the model must rank a step first.")
    max_wait_s: float = Field(
        default=4.0, gt=0, le=36000, description="The furthest that a step is backdated; it is then confirmed anyway."
    )
    typical_s: float = Field(default=10.0, gt=0, description="The mean length of a step not in `durations_s`.")
    durations_s: dict[str, Annotated[float, Field(gt=0)]] = Field(default={}, description="Steps' mean lengths.")
    follows: dict[str, dict[str, Annotated[int, Field(ge=1, le=10**12)]]] = Field(
        default={}, description="How often each step was followed by each other. Empty: no order is preferred."
    )


class CalibrationSettings(Settings):
    """Turns scores into segments' `confidence`. `train` and `tune` fit these on held-out recordings."""

    scale: float = Field(default=1.0, gt=0, le=1e9, description="Multiplies the scores, to make them log-odds.")
    started: Coefficients = Field(default=UNCALIBRATED, description="The coefficients for `segment_started`.")
    ended: Coefficients = Field(default=UNCALIBRATED, description="The coefficients for `segment_ended`.")


class CleanerSettings(Settings):
    """O-TALC's settings. With a `decoder`, that confirms the steps instead."""

    cutoff_s: Seconds = Field(default=1.0, description="How long a step must last to be confirmed.")
    join_s: Seconds = Field(default=0.3, description="A step is joined over interruptions shorter than this.")
    class_cutoffs_s: dict[str, Seconds] = Field(default={}, description="Steps' own cutoffs, by name.")
    offset_s: float = Field(
        default=0.0, ge=-60, le=60, description="How late boundaries fall beyond the model's lag; they are moved back."
    )
    uncertain_after_s: float = Field(
        default=3.0, gt=0, le=3600, description="How long the confirmed step may go unseen before it is in doubt."
    )
    decoder: DecoderSettings | None = None
    calibration: CalibrationSettings = CalibrationSettings()

    def overridden_by(self, other: "CleanerSettings") -> "CleanerSettings":
        """These settings, as tuned, with those that `other` states in their place.

        What is stated must take effect: a setting of O-TALC's sets a tuned decoder aside, and a cutoff sets aside the
        tuned class cutoffs.
        """
        tuned, stated = self.model_dump(), other.model_dump(exclude_unset=True)
        if "cutoff_s" in stated:
            tuned["class_cutoffs_s"] = {}
        if stated.keys() & {"cutoff_s", "join_s", "class_cutoffs_s"} and "decoder" not in stated:
            tuned["decoder"] = None
        for key, value in stated.items():
            tuned[key] = (tuned[key] or {}) | value if isinstance(value, dict) else value
        return CleanerSettings.model_validate(tuned)
