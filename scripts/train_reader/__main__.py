"""Train the default reader from generated lines. Run it again to go on after a stop.

python scripts/train_reader WORK --data DATA --characters CHARACTERS --fonts FONTS
"""

import argparse
import pickle
from pathlib import Path

import glyphs
import torch
from assembly import assembled
from batches import locator_batches, recogniser_batches
from descent import descend
from objectives import locator_loss, recogniser_loss
from scenes import Generator
from writing import Hands

from glyphmatch import load, save
from glyphmatch.reading.network import locator_network, recogniser_network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", type=Path, help="a folder for the checkpoints and the finished reader")
    add("--data", type=Path, required=True, help="holds MNIST/ and letters/")
    add("--characters", type=Path, required=True, help="holds the four npz files of characters")
    add("--fonts", type=Path, required=True, help="node_modules/@fontsource, with fonts.txt's")
    add("--locator-steps", type=int, default=13500)
    add("--steps", type=int, default=50000, help="batches for the recogniser")
    add("--start", type=Path, help="a reader to train further, in place of random weights")
    add("--rate", type=float, default=2e-3, help="the highest learning rate")
    add("--seed", type=int, default=0)
    add("--device", default="cpu")
    options = parser.parse_args()

    options.work.mkdir(parents=True, exist_ok=True)
    cache = options.work / "glyphs.pickle"
    if not cache.exists():
        cache.write_bytes(
            pickle.dumps(glyphs.collect(options.data, options.characters, options.fonts))
        )
    hands = Hands(pickle.loads(cache.read_bytes()))

    def generator(step: int) -> Generator:
        return Generator(hands, options.seed * 10**7 + step)

    torch.manual_seed(options.seed)
    locator, recogniser = locator_network(), recogniser_network()
    if options.start:
        start = load(options.start)
        locator, recogniser = start.locator.train(), start.recogniser.train()
        # The first layers find only strokes, and would cost a quarter of the time.
        recogniser.image[:2].requires_grad_(False)
    locator = descend(
        locator.to(options.device),
        lambda step, _: locator_batches(generator(step)),
        locator_loss,
        options.locator_steps,
        options.work / "locator.pt",
        options.rate,
    )
    recogniser = descend(
        recogniser.to(options.device),
        lambda step, learner: recogniser_batches(generator(step), learner),
        recogniser_loss,
        options.steps,
        options.work / "recogniser.pt",
        options.rate,
    )
    save(assembled(locator, recogniser, generator(10**7 - 1)), options.work / "default.safetensors")


main()
