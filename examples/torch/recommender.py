"""Trains a recommender, kills it half way, resumes it, and serves all the while.

    python examples/torch/recommender.py FOLDER

The trainer is a process of its own, and writes no checkpoint. This one follows its
feed. At the end the same model is trained in plain PyTorch, to compare. Besides
PyTorch it needs `rdata`, and apt to fetch the ratings.
"""

import argparse
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import movielens
import numpy as np
import torch

import stowtable
import stowtable.torch as st

WIDTH = 32
BATCH = 512
EPOCHS = 6
RATE = 0.07
DEVIATION = 0.05

# The users, the movies and the stars of some ratings.
Ratings = list[torch.Tensor]


class Recommender(torch.nn.Module):
    """Matrix factorization. The first element of each row is its bias."""

    def __init__(self, users: torch.nn.Module, movies: torch.nn.Module) -> None:
        super().__init__()
        self.users, self.movies = users, movies
        self.mean = torch.nn.Parameter(torch.tensor(3.5))

    def forward(self, users: Any, movies: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """The predicted stars, and a penalty for large rows."""
        user, movie = self.users(users), self.movies(movies)
        taste = (user[:, 1:] * movie[:, 1:]).sum(1)
        penalty = 0.1 * (user.square() + movie.square()).sum(1)
        return self.mean + user[:, 0] + movie[:, 0] + taste, penalty


def stored_model(store: stowtable.Store | stowtable.View) -> Recommender:
    start = st.Initializer.normal(0, DEVIATION)
    return Recommender(
        st.Embedding(store, "users", WIDTH, initializer=start),
        st.Embedding(store, "movies", WIDTH, initializer=start),
    )


def split(folder: Path) -> tuple[Ratings, Ratings]:
    """Nine tenths to train on, and one held out."""
    columns = [torch.from_numpy(x) for x in np.load(folder / "ratings.npz").values()]
    order = np.random.default_rng(0).permutation(len(columns[0]))
    held_out, rest = np.split(order, [len(order) // 10])
    return [x[rest] for x in columns], [x[held_out] for x in columns]


def batches(ratings: Ratings, first: int = 0) -> Iterator[tuple[int, Ratings]]:
    """The order depends on the position alone, so a job can start anywhere."""
    count = len(ratings[0]) // BATCH
    for epoch in range(first // count, EPOCHS):
        order = np.random.default_rng(epoch).permutation(len(ratings[0]))
        for i in range(max(first - epoch * count, 0), count):
            chosen = order[i * BATCH : (i + 1) * BATCH]
            yield epoch * count + i, [x[chosen] for x in ratings]


def backward(model: Recommender, batch: Ratings) -> None:
    users, movies, stars = batch
    predicted, penalty = model(users, movies)
    model.zero_grad()
    ((predicted - stars).square() + penalty).mean().backward()


@torch.no_grad()
def error(model: Recommender, ratings: Ratings) -> float:
    users, movies, stars = ratings
    return float((model(users, movies)[0] - stars).square().mean().sqrt())


def train(folder: Path) -> None:
    torch.set_num_threads(1)
    with stowtable.open(
        folder / "store",
        durability="process_crash",
        feed_interval=0.1,
        feed_tables=["users", "movies", "job"],  # servers need no optimizer
    ) as store:
        model = stored_model(store)
        sparse = st.Adagrad(model, lr=RATE)
        dense = torch.optim.Adagrad([model.mean], lr=RATE)
        job = st.Job(store, model=model, dense=dense)
        first = job.restore(0)
        print(f"trainer: starting at step {first}", flush=True)
        for position, batch in batches(split(folder)[0], first):
            backward(model, batch)
            with job.step(position + 1):
                sparse.step()
                dense.step()


def train_plainly(ratings: Ratings, held_out: Ratings) -> float:
    torch.manual_seed(0)
    torch.sparse.check_sparse_tensor_invariants.disable()
    sizes = [int(max(ratings[i].max(), held_out[i].max())) + 1 for i in (0, 1)]
    layers = [torch.nn.Embedding(size, WIDTH, sparse=True) for size in sizes]
    for layer in layers:
        torch.nn.init.normal_(layer.weight, std=DEVIATION)
    model = Recommender(*layers)
    optimizer = torch.optim.Adagrad(model.parameters(), lr=RATE)
    for _, batch in batches(ratings):
        backward(model, batch)
        optimizer.step()
    return error(model, held_out)


def follow(folder: Path, trainer: Any) -> tuple[Recommender, st.Job]:
    """Waits until the trainer has made its store and its tables."""
    while True:
        is_running = trainer.is_alive()
        try:
            feed = stowtable.follow(folder / "store")
            model = stored_model(feed)
            return model, st.Job(feed, model=model)
        except stowtable.Error:
            if not is_running:
                raise
            time.sleep(0.1)


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    ratings, held_out = split(folder)
    steps = EPOCHS * (len(ratings[0]) // BATCH)
    for is_to_be_killed in True, False:
        trainer = multiprocessing.get_context("spawn").Process(
            target=train, args=(folder,), daemon=True
        )
        trainer.start()
        served, job = follow(folder, trainer)
        told = -steps
        while trainer.is_alive():
            # The rows keep themselves fresh. This brings the dense weights.
            step = job.restore(0)
            if step - told >= steps / 10:
                told = step
                print(f"server: step {step}, error {error(served, held_out):.4f}")
            if is_to_be_killed and step >= steps / 3:
                print("server: killing the trainer", flush=True)
                trainer.kill()
            trainer.join(0.1)
    if trainer.exitcode != 0:
        sys.exit("the trainer failed")

    served, job = follow(folder, trainer)
    print(f"held-out error in stars (root mean square) after {job.restore()} steps:")
    guess = (held_out[2] - ratings[2].mean()).square().mean().sqrt()
    print(f"  the mean alone  {guess:.4f}")
    print(f"  stowtable       {error(served, held_out):.4f}")
    print(f"  plain PyTorch   {train_plainly(ratings, held_out):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="for the ratings and the store")
    place = parser.parse_args().folder
    place.mkdir(exist_ok=True)
    print(movielens.CREDIT, flush=True)
    if not (place / "ratings.npz").exists():
        try:
            movielens.fetch(place / "ratings.npz")
        except (OSError, subprocess.CalledProcessError) as cause:
            sys.exit(f"cannot fetch the ratings: {cause}")
    main(place)
