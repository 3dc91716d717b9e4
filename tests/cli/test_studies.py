import pytest
from dataset_files import idx_files, noisy_classes, write_files
from scipy.stats import binomtest

LETTERS = "experiment=letters_comparison"


def write_emnist_letters(data_dir, train_each, test_each):
    parts = {
        "emnist-letters-train": noisy_classes(range(1, 27), train_each, 1, side=8, flips=0.01),
        "emnist-letters-test": noisy_classes(range(1, 27), test_each, 2, side=8, flips=0.01),
    }
    write_files(data_dir / "EMNIST" / "raw", idx_files(parts))


def test_the_pair_match_study(evaluate, data_dir):
    run = evaluate("experiment=pair_match_mnist", f"data_dir={data_dir}")
    results = run.json()
    assert (results["training_images"], results["total"]) == (63_000, 7_000)
    assert 0.955 < results["accuracy"] < 0.968
    for predicted, row in enumerate(run.csv("counts.csv")):
        counts = [int(row[str(label)]) for label in range(10)]
        assert counts == [results["confusion"][label][predicted] for label in range(10)]
    assert "true class in columns" in run.out
    assert "Published, for another draw" in run.out
    assert run.pictures >= {"counts.png", "examples.png"}


def test_other_data_gets_no_published_figure(evaluate):
    run = evaluate("+experiment=pair_match_mnist dataset=mnist_sample figures=false")
    assert run.json()["total"] == 1200
    assert "Published" not in run.out


def test_the_letters_study_at_its_own_size(evaluate, tmp_path):
    write_emnist_letters(tmp_path, 900, 150)
    run = evaluate(f"{LETTERS} data_dir=. figures=false")
    table = run.csv("comparison.csv")
    assert [row["model"] for row in table] == ["l2 k=28", "l1 k=28", "l2 k=1", "svm C=1"]
    published = [int(row["published_correct_another_draw"]) for row in table]
    assert published == [9496, 9202, 10096, 9518]
    assert "another draw" in run.out
    assert (run.json()["training_images"], table[0]["total"]) == (13_000, "13000")
    rows = [[row["row"] for row in run.csv(f"{model['name']}/predictions.csv")] for model in table]
    assert rows == [rows[0]] * 4


def test_the_letters_study_can_be_varied(evaluate, tmp_path):
    write_emnist_letters(tmp_path, 8, 2)
    run = evaluate(f"{LETTERS} data_dir=. k=3 model=pair_match compare.fitcecoc.C=2 figures=false")
    titles = [model["model"] for model in run.json()["models"].values()]
    assert titles == ["l2 k=3", "l1 k=3", "l2 k=1", "svm C=2", "pair_match k=3"]
    assert "published" not in run.out


def test_a_comparison_tests_every_pair_of_models(evaluate):
    run = evaluate("dataset.max_images=300 +model@compare.grey=l2 compare.grey.k=28")
    grey, pairs = (
        [row["correct"] == "1" for row in run.csv(f"{name}/predictions.csv")]
        for name in ("grey", "pair_match")
    )
    wins = sum(ours and not theirs for ours, theirs in zip(grey, pairs, strict=True))
    losses = wins + sum(pairs) - sum(grey)
    (test,) = run.csv("mcnemar.csv")
    assert (int(test["only_first_right"]), int(test["only_second_right"])) == (wins, losses)
    assert float(test["p_value"]) == pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert run.pictures == {"confusion.png", "samples.png"}


def test_the_letters_subset_gives_the_right_answers(evaluate, data_dir, device):
    run = evaluate(
        f"{LETTERS} dataset=file split=official device={device} figures=false",
        f"dataset.path={data_dir}/letters/train.npz",
        f"dataset.test_path={data_dir}/letters/test.npz",
    )
    *neighbours, svm = run.json()["models"].values()
    assert [model["correct"] for model in neighbours] == [6289, 6144, 6745]
    assert neighbours[0]["balanced_accuracy"] == pytest.approx(0.58, abs=0.01)
    assert svm["accuracy"] == pytest.approx(0.72, abs=0.01)
    assert run.out.count("I and L") == 4
    assert "published" not in run.out
