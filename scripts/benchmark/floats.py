"""`Index` on float vectors beside faiss, scikit-learn and torch, with 60,000 references.

Each time covers building the index and searching it. Peers compute in float32.
"""

import argparse
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from timing import settled
from torch import nn

from glyphmatch import Index
from glyphmatch.data.named import load_dataset

REFERENCES = 60_000
_CHECKED_QUERIES = 100


def principal_components(pixels, labels):
    centred = pixels - pixels[:REFERENCES].mean(dim=0)
    sample = centred[:REFERENCES:4]
    return centred @ torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -50:].flip(1)


def network_embeddings(width, pixels, labels):
    """The last hidden layer of a small convolutional network, trained for 300 steps."""
    torch.manual_seed(0)
    body = nn.Sequential(
        *(nn.Unflatten(1, (1, 28, 28)), nn.Conv2d(1, 16, 5, 2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(800, width), nn.ReLU()),
    )
    network = nn.Sequential(body, nn.Linear(width, 10))
    optimiser = torch.optim.Adam(network.parameters(), 2e-3)
    for batch in torch.randint(REFERENCES, (300, 64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(pixels[batch]), labels[batch]).backward()
        optimiser.step()
    with torch.no_grad():
        return torch.cat([body(batch) for batch in pixels.split(500)])


def standardised(pixels, labels):
    spread, mean = torch.std_mean(pixels[:REFERENCES], dim=0)
    return (pixels - mean) / spread.where(spread > 0, 1)


def noise(width, pixels, labels):
    return torch.randn(len(pixels), width, generator=torch.Generator().manual_seed(0))


def heavy_tails(width, pixels, labels):
    return torch.empty(len(pixels), width).cauchy_(generator=torch.Generator().manual_seed(0))


def tight_clusters(width, pixels, labels):
    """Twenty of them, each a thousandth as wide as the gaps between them."""
    rows = noise(width, pixels, labels)
    return rows[rows[:, :20].argmax(dim=1)] + rows / 1000


DATA = {
    "pca50": principal_components,
    "network256": partial(network_embeddings, 256),
    "network768": partial(network_embeddings, 768),
    "standardised": standardised,
    "noise50": partial(noise, 50),
    "noise256": partial(noise, 256),
    "cauchy50": partial(heavy_tails, 50),
    "cauchy256": partial(heavy_tails, 256),
    "clusters50": partial(tight_clusters, 50),
    "clusters256": partial(tight_clusters, 256),
}


def ours(references, queries, metric, k):
    return Index(references, metric).search(queries, k)[1].numpy()


def faiss_flat(references, queries, metric, k):
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    # By default it takes its far slower loop for up to a few thousand narrow queries.
    faiss.cvar.distance_compute_blas_threshold = 1
    kinds = {"l2": faiss.METRIC_L2, "l1": faiss.METRIC_L1, "cosine": faiss.METRIC_INNER_PRODUCT}
    return faiss.knn(*_points(metric, queries, references), k, kinds[metric])[1]


def sklearn_brute(references, queries, metric, k):
    """Its Euclidean search of unit rows is several times faster than its own cosine."""
    from sklearn.neighbors import NearestNeighbors

    queries, references = _points(metric, queries, references)
    model = NearestNeighbors(algorithm="brute", p=1 if metric == "l1" else 2).fit(references)
    return model.kneighbors(queries, k, return_distance=False)


def torch_topk(references, queries, metric, k):
    queries, references = map(torch.from_numpy, _points(metric, queries, references))
    norms = references.square().sum(dim=1)

    def distances(batch):
        if metric == "l1":
            return torch.cdist(batch, references, p=1)
        return torch.addmm(norms, batch, references.T, alpha=-2)

    parts = [distances(batch).topk(k, largest=False).indices for batch in queries.split(128)]
    return torch.cat(parts).numpy()


PEERS = {"faiss": faiss_flat, "scikit-learn": sklearn_brute, "torch": torch_topk}


def _points(metric, *parts):
    if metric != "cosine":
        return parts
    return [nn.functional.normalize(torch.from_numpy(part)).numpy() for part in parts]


def share_right(references, queries, metric, rows):
    """Of the first queries, the share whose rows are those of a float64 brute force."""
    parts = np.float64(queries[:_CHECKED_QUERIES]), np.float64(references)
    distances = torch.cdist(*map(torch.from_numpy, _points(metric, *parts)), 1 + (metric != "l1"))
    expected = distances.topk(rows[0].shape[1], largest=False).indices.numpy()
    return [np.mean((found[:_CHECKED_QUERIES] == expected).all(axis=1)) for found in rows]


def compare(name, rows, metric, options):
    references, queries = rows[:REFERENCES], rows[REFERENCES:][: options.queries]
    searches = {"glyphmatch": ours} | {peer: PEERS[peer] for peer in options.peers}
    timings = {}
    for searcher, search in searches.items():
        search(references[:5000], queries[:300], metric, options.k)
        timings[searcher] = settled(partial(search, references, queries, metric, options.k), 2)
    seconds, found = zip(*timings.values(), strict=True)
    print(f"\n{name}, {metric}: {min(seconds[1:]) / seconds[0]:.1f}x the fastest peer")
    for line in zip(timings, seconds, share_right(references, queries, metric, found), strict=True):
        print("  {:14}{:8.3f} s{:6.0%} right".format(*line), flush=True)


def main(argv):
    parser = argparse.ArgumentParser(prog="python scripts/benchmark floats", description=__doc__)
    parser.add_argument("--data-dir", help="where MNIST is, or is downloaded to")
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    metrics = ["l2", "cosine", "l1"]
    parser.add_argument("--metric", nargs="+", choices=metrics, default=metrics[:2])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--k", type=int, default=10)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args(argv)
    torch.set_num_threads(options.threads)
    train, test = load_dataset("mnist", options.data_dir)
    pixels = torch.from_numpy(np.concatenate([train.images, test.images])).flatten(1) / 255
    labels = torch.tensor(train.labels, dtype=torch.int64)
    print(f"{options.queries:,} queries, k={options.k}, {options.threads} threads")
    with threadpool_limits(options.threads):
        for name in options.data:
            rows = DATA[name](pixels, labels).contiguous().numpy()
            for metric in options.metric:
                compare(name, rows, metric, options)
