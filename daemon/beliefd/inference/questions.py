"""What an engine can be asked about a slice. Each is a term, so arithmetic on them is a question too."""

from dataclasses import dataclass

from beliefd.model.terms import Term


@dataclass(frozen=True)
class Probability(Term):
    """That the discrete variables are, together, in these states."""

    variables: tuple[str, ...]
    states: tuple[int, ...]


@dataclass(frozen=True)
class Mean(Term):
    variable: str


@dataclass(frozen=True)
class Covariance(Term):
    variables: tuple[str, str]


@dataclass(frozen=True)
class LogLikelihood(Term):
    """Of the slice's readings, given all earlier ones."""
