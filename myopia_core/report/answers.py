"""An answer for each threat, in plain words, with what to do next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .evidence import RUNS, CheckedPhoto, Evidence
from .findings import Finding
from .verdict import (
    INCONCLUSIVE,
    NOT_PROTECTED,
    PROTECTED,
    PROTECTED_BELOW,
    WEAKENED,
    Judgement,
    overall,
    unlearned,
    worst,
)

NOT_TESTED = "not tested"
ONE_PHOTO, YOU, POSTED = "one_photo", "likeness_to_you", "likeness_to_posted"
QUESTIONS = {
    ONE_PHOTO: "Tools that need one photo",
    YOU: "A trained model's likeness to you",
    POSTED: "A trained model's likeness to the photos as posted",
}
AT_BEST_WEAKENED = "at best weakened"  # It is inconclusive, but surely not protected.
STRONGER = "Cloak the originals again at a higher strength, and check again."
POST_LESS = "Post fewer clear, close photos of your face, and only where you choose who sees them."
#: For each question about training, each outcome's headline and next step.
WORDS = {
    YOU: {
        PROTECTED: (
            "Recognisers do not take the trained model's pictures for you.",
            "Post only the cloaked copies. Clean photos that are online can still be trained on.",
        ),
        WEAKENED: ("Recognisers find the trained model's pictures less like you, but may still match them.", STRONGER),
        AT_BEST_WEAKENED: ("The cloak at best weakens the attack: the model still learned your face.", STRONGER),
        NOT_PROTECTED: ("The trained model learned your face nearly as well as from clean photos.", STRONGER),
    },
    POSTED: {
        PROTECTED: (
            "The trained model does not draw the face that you posted.",
            "Look at its pictures to be sure: people know faces in ways that recognisers do not.",
        ),
        WEAKENED: ("The trained model draws the face that you posted less well. People may still know it.", POST_LESS),
        AT_BEST_WEAKENED: ("The trained model draws a face like the one you posted. People may know it.", POST_LESS),
        NOT_PROTECTED: (
            "The trained model draws the face that you posted. People who know you will know it.",
            POST_LESS,
        ),
    },
}
PHOTO_RESULTS = {
    PROTECTED: "not recognised",
    WEAKENED: "recognised, but only by a recogniser that the common tools do not read",
    NOT_PROTECTED: "RECOGNISED",
    NOT_TESTED: "not tested: the person was not found in the original",
}


@dataclass(frozen=True)
class Answer:
    threat: str  # A key of QUESTIONS.
    outcome: str  # A verdict, NOT_TESTED or AT_BEST_WEAKENED.
    headline: str
    next_step: str
    reasons: Sequence[str] = ()

    @property
    def verdict(self) -> str:
        return INCONCLUSIVE if self.outcome == AT_BEST_WEAKENED else self.outcome

    @property
    def question(self) -> str:
        return QUESTIONS[self.threat]

    @property
    def title(self) -> str:
        return f"{self.question}: {self.outcome}"

    def __str__(self) -> str:
        return f"{self.title}. {self.headline} Next: {self.next_step}"


@dataclass(frozen=True)
class PhotoAnswer:
    """What tools that need one photo get from this one."""

    photo: CheckedPhoto
    verdict: str
    likenesses: Mapping[str, float]  # By recogniser, of the face that is most recognisable to it.

    @property
    def result(self) -> str:
        return PHOTO_RESULTS[self.verdict]

    @property
    def figures(self) -> str:
        return ", ".join(f"{likeness:.2f} for {name}" for name, likeness in self.likenesses.items())

    def __str__(self) -> str:
        return f"{self.photo.name}: {self.result}" + (f" (likeness {self.figures})." if self.likenesses else ".")


def photo_answers(evidence: Evidence, findings: Sequence[Finding]) -> list[PhotoAnswer]:
    """The recognisers that tools read, and those that the cloak was meant to fool, decide. Others only weaken."""
    deciding = [each for each in findings if each.recogniser.read_by_tools or not each.recogniser.independent]
    answers, first = [], 0
    for photo in evidence.photos:
        faces = range(first, first + len(photo.appearances))
        first = faces.stop
        if not faces:
            answers.append(PhotoAnswer(photo, NOT_TESTED, {}))
            continue
        verdict = PROTECTED
        if any(each.recognises(face) for each in deciding or findings for face in faces):
            verdict = NOT_PROTECTED
        elif any(each.recognises(face) for each in findings for face in faces):
            verdict = WEAKENED
        likenesses = {each.recogniser.name: max(map(each.likeness, faces)) for each in findings}
        answers.append(PhotoAnswer(photo, verdict, likenesses))
    return answers


def one_photo_answer(photos: Sequence[PhotoAnswer], findings: Sequence[Finding], everyone: bool) -> Answer:
    """`everyone` says that there were no references, so that every face was checked."""
    tested = [each for each in photos if each.verdict != NOT_TESTED]
    if not tested:
        return Answer(ONE_PHOTO, NOT_TESTED, "No photos were given.", "Give the clean and the cloaked photos too.")
    verdict = worst(each.verdict for each in tested)
    failing = sum(each.verdict == verdict for each in tested)
    count = "the photo" if len(tested) == 1 else f"{failing} of the {len(tested)} photos"
    who = "a face" if everyone else "you"
    names = ", ".join(each.recogniser.name for each in findings)
    reasons = [f"Each photo was read as it is and after an upload, by {names}."]
    reasons += [str(each) for each in photos if each.verdict != PROTECTED]
    if verdict == PROTECTED:
        count = "the photo" if len(tested) == 1 else f"any of the {len(tested)} photos"
        headline = f"No recogniser finds {who} in {count}, so face swaps that read them would draw someone else."
        return Answer(ONE_PHOTO, verdict, headline, "Post the cloaked copies, and never the originals.", reasons)
    next_step = STRONGER + " If you left other faces uncloaked on purpose, give references of yourself." * everyone
    if verdict == WEAKENED:
        headline = f"The usual recognisers are fooled, but another one still knows {who} in {count}."
        return Answer(ONE_PHOTO, verdict, headline, next_step, reasons)
    headline = f"Recognisers still know {who} in {count}, so a face swap would work."
    return Answer(ONE_PHOTO, verdict, headline, f"Do not post what was recognised. {next_step}", reasons)


def training_answer(threat: str, findings: Sequence[Finding]) -> Answer:
    judged = [
        (finding.recogniser, run, judgement)
        for finding in findings
        for run, judgement in (finding.judgements if threat == YOU else finding.posted_judgements).items()
    ]
    if not judged:
        return _unjudged(threat, findings)
    verdict = overall([(judgement, recogniser.independent) for recogniser, _, judgement in judged])
    reasons = [f"{RUNS[run]}, by {recogniser.name}: {each.verdict}. {each.reason}" for recogniser, run, each in judged]
    judgements = [judgement for _, _, judgement in judged]
    if verdict != INCONCLUSIVE:
        return Answer(threat, verdict, *WORDS[threat][verdict], reasons)
    if any(each.interval and each.interval.low >= PROTECTED_BELOW for each in judgements):
        return Answer(threat, AT_BEST_WEAKENED, *WORDS[threat][AT_BEST_WEAKENED], reasons)
    return Answer(threat, verdict, "This test does not settle it.", _how_to_settle(judgements), reasons)


def _how_to_settle(judgements: Sequence[Judgement]) -> str:
    steps = dict.fromkeys(each.remedy for each in judgements if each.remedy)
    other = "Check with a recogniser that Protect did not use: only such a one can show protection."
    return f"{' '.join(steps) or other} Until then, assume the worst."


def _unjudged(threat: str, findings: Sequence[Finding]) -> Answer:
    runs = findings[0].runs
    if not runs:
        return Answer(threat, NOT_TESTED, "No attacker was trained.", "Run the full check.")
    if "cloaked" in runs:
        headline = "A model can learn the face as it was posted, even when recognisers are fooled."
        return Answer(threat, NOT_TESTED, headline, "Give the clean and the cloaked photos too.")
    failures = [unlearned(each.runs["clean"].matches, each.runs["untrained"].matches) for each in findings]
    reasons = [f"By {each.recogniser.name}: {why.reason}" for each, why in zip(findings, failures, strict=True) if why]
    headline = "The attacker did not learn your face even from the clean photos, so the check stopped there."
    return Answer(threat, INCONCLUSIVE, headline, _how_to_settle([*filter(None, failures)]), reasons)
