"""A trial as the report tells it: its steps, with the failure, the corrections and their replays in place."""

import posixpath
from pathlib import Path

import msgspec
from msgspec import Struct

from aeval.records.result import Correction, ReplayNote, TrialResult
from aeval.records.transcript import Step, Transcript
from aeval.report.images import SUFFIXES, data_url
from aeval.report.trials import saved_files
from aeval.sandbox.files import read_file
from aeval.store import OUTPUTS, TRANSCRIPT

# What keeps the page small enough for a browser.
TEXT_BUDGET = 16 << 20
PASSING_TEXT_BUDGET = 4 << 20
"""Trials that passed have their own, so that they never crowd out one that didn't."""
IMAGE_BUDGET = 20 << 20
LARGEST_IMAGE = 3 << 20
MOST_IMAGES = 8
EDGE_STEPS = 60
"""Shown from each end of a long trial, besides those that are marked."""


class TimelineStep(Struct):
    step: Step
    failed: bool = False
    corrections: list[Correction] = []
    """Those that this step is part of."""
    explained: list[Correction] = []
    """Those that end with it."""
    replays: list[ReplayNote] = []
    left_out: int = 0
    """Steps before it that aren't shown."""

    @property
    def ending(self) -> str:
        """Empty if the step went well."""
        if self.step.refused or self.step.timed_out:
            return "refused" if self.step.refused else "timed out"
        return f"exit {self.step.exit_code}" if self.step.exit_code else ""


class Timeline(Struct):
    transcript: Transcript | None = None
    missing: str = ""
    events: list[TimelineStep] = []
    corrections: list[Correction] = []
    replays: list[ReplayNote] = []
    """Both: those that belong to no step."""
    outputs: list[str] = []
    images: list[tuple[str, str]] = []
    """Names and data URLs."""


def read_timeline(root: Path, trial: TrialResult) -> Timeline:
    """A trial's timeline, with every step and no output file. `root` is the result's folder."""
    timeline = Timeline()
    if trial.folder:
        try:
            data = read_file(root, f"{trial.folder}/{TRANSCRIPT}")
            timeline.transcript = msgspec.json.decode(data, type=Transcript)
        except (OSError, ValueError, RecursionError):
            timeline.missing = "Its transcript is missing or can't be read."
    _arrange(timeline, trial)
    return timeline


class Timelines:
    """Reads the timelines of one HTML page, within that page's limits on text and images."""

    def __init__(self, root: Path) -> None:
        self.root, self.images_left = root.resolve(), IMAGE_BUDGET
        self.text_left = {"pass": PASSING_TEXT_BUDGET, "other": TEXT_BUDGET}

    def read(self, trial: TrialResult) -> Timeline:
        kind = "pass" if trial.verdict == "pass" else "other"
        if trial.folder and self.text_left[kind] <= 0:
            timeline = Timeline(missing=f"This page is full. The steps are in {trial.folder}.")
            _arrange(timeline, trial)
            return timeline
        timeline = read_timeline(self.root, trial)
        timeline.events = shortened(timeline.events)
        if trial.folder:
            self._add_outputs(timeline, f"{trial.folder}/{OUTPUTS}")
        self.text_left[kind] -= sum(500 + min(len(event.step.output), 6000) for event in timeline.events)
        return timeline

    def _add_outputs(self, timeline: Timeline, folder: str) -> None:
        for path, size in saved_files(self.root, folder).items():
            name = path.removeprefix(f"{folder}/")
            suffix = posixpath.splitext(name)[1].lower()
            fits = size <= min(LARGEST_IMAGE, self.images_left) and len(timeline.images) < MOST_IMAGES
            if suffix in SUFFIXES and fits and (url := data_url(suffix, read_file(self.root, path, size))):
                self.images_left -= size
                timeline.images.append((name, url))
            else:
                timeline.outputs.append(name)


def _arrange(timeline: Timeline, trial: TrialResult) -> None:
    steps = timeline.transcript.steps if timeline.transcript else []
    events = {step.number: TimelineStep(step) for step in steps}
    for number in events.keys() & _failed_steps(trial, steps):
        events[number].failed = True
    ends = {}
    for correction in trial.corrections:
        own = [events[number] for number in sorted(correction.steps) if number in events]
        for event in own:
            event.corrections.append(correction)
        if own:
            own[-1].explained.append(correction)
            ends[correction.id] = own[-1].step.number
        else:
            timeline.corrections.append(correction)
    for replay in trial.replays:
        # The unchanged replay stays ahead of the one that it is the control for.
        timeline.replays.append(replay)
        if after := [ends[name] for name in replay.without if name in ends]:
            events[max(after)].replays += timeline.replays
            timeline.replays = []
    timeline.events = list(events.values())


def _failed_steps(trial: TrialResult, steps: list[Step]) -> list[int]:
    if trial.verdict == "fail" and trial.cause == "skill" and not trial.corrections:
        # Nothing worked round it, so the last error is where it stopped.
        return [step.number for step in steps if step.exit_code and not step.refused][-1:]
    return [each.failed_step for each in trial.corrections if each.failed_step is not None]


def shortened(events: list[TimelineStep]) -> list[TimelineStep]:
    shown, left_out = [], 0
    for index, event in enumerate(events):
        if event.failed or event.corrections or not EDGE_STEPS <= index < len(events) - EDGE_STEPS:
            event.left_out, left_out = left_out, 0
            shown.append(event)
        else:
            left_out += 1
    return shown
