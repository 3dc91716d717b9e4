import torch

from glyphmatch.search.cuda import race
from glyphmatch.search.cuda.tiles import ProductTile


def test_fastest_tile_that_gives_the_trusted_answer_wins(monkeypatch, caplog):
    trusted, fast, slow, wrong, broken = (ProductTile(stages=cost) for cost in (4, 3, 5, 2, 1))
    monkeypatch.setattr(race, "_seconds", lambda run, tile, device: tile.stages)

    def run(tile):
        if tile == broken:
            raise RuntimeError("out of shared memory")
        return torch.tensor([tile == wrong])

    assert race.fastest_tile(run, trusted, [slow, wrong, broken, fast]) == fast
    assert "answers differ" in caplog.text and "out of shared memory" in caplog.text
    assert race.fastest_tile(run, trusted, [slow]) == trusted
