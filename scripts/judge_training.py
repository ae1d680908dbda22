"""From recorded contests to the weights of the judge's networks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from judge_contests import Record
from torch.nn.functional import softplus

from eigencut.partition.judge import MOST_DEVIATIONS

# The judge is the mean of a few small networks, which varies less than one larger one.
NETWORKS = 5
HIDDEN = 20
EPOCHS = 60
BATCHES = 12
LEARNING_RATE = 0.01
# The loss is the expected shortfall in accuracy. A little cross-entropy, towards partitions within
# about the temperature of the best, keeps the judge's credit honest.
TEMPERATURE = 0.05
# An input has structure if some partition is this accurate. Below, its classes say nothing of that.
STRUCTURED = 0.2
ACCURATE = 0.75
# Structureless inputs are the fewer, so each counts for more.
FALSE_STRUCTURE = 2.5
# Suites of few sets, or of a kind that generated inputs stand in for poorly, count for more.
IMPORTANCE = {"graphs": 2.0, "sparse": 2.0, "shapes": 2.0}


class Settings(NamedTuple):
    """The weights' decay, what a generated input counts for, and the cross-entropy's share."""

    decay: float
    generated: float
    cross_entropy: float


# Each was the best of a few, by cross-validation.
SETTINGS = {
    "points/proposals": Settings(1e-3, 1, 0.03),
    "graph/proposals": Settings(3e-3, 3, 0.1),
    "points/counts": Settings(2e-4, 3, 0.15),
    "graph/counts": Settings(1e-3, 1, 0.03),
}
OF_STRUCTURE = Settings(1e-4, 1, 0)

Loss = Callable[[torch.Tensor], torch.Tensor]


def fit_weights(records: list[Record]) -> dict[str, np.ndarray]:
    torch.set_num_threads(1)
    weights = {}
    for kind in sorted({record.kind for record in records}):
        own = [record for record in records if record.kind == kind]
        clustered = [record for record in own if record.true_count > 1]
        questions = {"accuracy": (clustered, _shortfall, SETTINGS[kind])}
        if kind.endswith("counts"):
            clear = [r for r in own if r.true_count == 1 or r.accuracy.max() > STRUCTURED]
            questions["structure"] = clear, _missed_structure, OF_STRUCTURE
        for question, arguments in questions.items():
            parts = _fit(*arguments)
            weights |= {f"{kind}/{question}/{name}": part for name, part in parts.items()}
    return weights


def _padded(values: list[np.ndarray], fill: float) -> torch.Tensor:
    tensors = [torch.tensor(one, dtype=torch.float32) for one in values]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=fill)


def _shortfall(records: list[Record], settings: Settings) -> Loss:
    accuracy = _padded([record.accuracy for record in records], -1e3)
    shortfall = (accuracy.max(1, keepdim=True).values - accuracy).clamp(max=2)
    wanted = torch.softmax(accuracy / TEMPERATURE, 1)

    def loss(scores: torch.Tensor) -> torch.Tensor:
        logs = torch.log_softmax(scores, -1)
        return (logs.exp() * shortfall - settings.cross_entropy * wanted * logs).sum(-1)

    return loss


def _missed_structure(records: list[Record], _: Settings) -> Loss:
    """Structure must show in the accurate partitions, and in none of structureless data."""
    accuracy = _padded([record.accuracy for record in records], -1e3)
    best, is_one = accuracy.max(1).values, torch.tensor([r.true_count == 1 for r in records])
    counted = (accuracy >= ACCURATE * best[:, None]) | is_one[:, None]

    def loss(scores: torch.Tensor) -> torch.Tensor:
        odds = torch.logsumexp(scores.masked_fill(~counted, -1e4), -1)
        return torch.where(is_one, FALSE_STRUCTURE * softplus(odds), (best + 0.5) * softplus(-odds))

    return loss


def _inputs(records: list[Record], names: list[str]) -> np.ndarray:
    """A row for each partition of each contest."""
    return np.vstack(
        [
            np.array([r.evidence.get(name, np.zeros(len(r.names), "f4")) for name in names]).T
            for r in records
        ]
    )


def _mean_loss(records: list[Record], loss: Loss, generated: float) -> Loss:
    """From each network's scores for the rows of `_inputs`, to the sum of their mean losses."""
    exists = _padded([np.ones(len(record.names)) for record in records], 0).bool()
    places = exists.ravel().nonzero().ravel()
    of_suite = IMPORTANCE | {"generated": generated}
    importance = torch.tensor([(1 + r.is_whole_set) * of_suite.get(r.suite, 1.0) for r in records])

    def mean_loss(found: torch.Tensor) -> torch.Tensor:
        scores = torch.full((NETWORKS, exists.numel()), -1e4).index_copy(1, places, found.T)
        return (loss(scores.view(NETWORKS, *exists.shape)) @ importance).sum() / importance.sum()

    return mean_loss


def _fit(
    records: list[Record], loss_of: Callable[[list[Record], Settings], Loss], settings: Settings
) -> dict[str, np.ndarray]:
    names = sorted({name for record in records for name in record.evidence})
    order = np.random.default_rng(0).permutation(len(records))
    batches = [[records[place] for place in order[start::BATCHES]] for start in range(BATCHES)]
    inputs = [_inputs(batch, names) for batch in batches]
    centre, scale = np.vstack(inputs).mean(axis=0), np.vstack(inputs).std(axis=0) + np.float32(1e-3)
    standard = [
        torch.tensor(((one - centre) / scale).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS))
        for one in inputs
    ]
    losses = [_mean_loss(batch, loss_of(batch, settings), settings.generated) for batch in batches]
    random = torch.Generator().manual_seed(0)
    hidden = torch.randn(len(names), NETWORKS * HIDDEN, generator=random) / (3 * len(names)) ** 0.5
    out = torch.randn(NETWORKS, HIDDEN, generator=random) / (3 * HIDDEN) ** 0.5
    bias, offset = torch.zeros(NETWORKS * HIDDEN), torch.zeros(NETWORKS)
    optimiser = torch.optim.Adam([one.requires_grad_() for one in (hidden, bias, out, offset)])
    for step in range(steps := EPOCHS * BATCHES):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
        units = torch.tanh(torch.addmm(bias, standard[step % BATCHES], hidden))
        error = losses[step % BATCHES](units @ torch.block_diag(*out).T + offset)
        optimiser.zero_grad()
        (error + settings.decay * (hidden.square().sum() + 0.1 * out.square().sum())).backward()
        optimiser.step()
    mean = torch.cat([out.ravel() / NETWORKS, offset.mean()[None]])
    fitted = {"hidden": hidden, "bias": bias, "out": mean}
    return {"names": np.array(names), "centre": centre, "scale": scale} | {
        name: part.detach().numpy().astype(np.float16) for name, part in fitted.items()
    }
