import numpy as np
from dataset_files import noisy_classes

from glyphmatch.data.labelled import LabelledImages

AUTO = "model=l2 k=auto model.weights=auto"
SMALL = "dataset.max_images=600"


def test_auto_on_mnist(evaluate, data_dir):
    run = evaluate(f"dataset=mnist {AUTO} figures=false", f"data_dir={data_dir}")
    assert run.json()["chosen"] == [{"k": 4, "weights": "distance"}]
    assert run.json()["correct"] == 9714
    curve = [int(row["correct"]) for row in run.csv("selection.csv")]
    assert (len(curve), max(curve)) == (100, 58_543)


def test_the_choice_and_the_suspects_come_from_the_training_images_alone(evaluate):
    train, test = noisy_classes(list("abc"), 20, 1), noisy_classes(list("abc"), 5, 2)
    truth, train.labels[33] = train.labels[33], "z"
    first = evaluate(f"{evaluate.files(train, test)} {AUTO} split.train_size=60")
    assert first.pictures >= {"selection.png", "mislabelled.png"}
    suspects = [(row["row"], row["suggested"]) for row in first.csv("mislabelled.csv")]
    assert suspects == [("33", truth)]
    scrambled = LabelledImages(test.images, np.roll(test.labels, 1))
    second = evaluate(f"{evaluate.files(train, scrambled)} {AUTO} figures=false")
    assert second.json()["accuracy"] < first.json()["accuracy"]
    assert second.json()["chosen"] == first.json()["chosen"]
    assert second.csv("selection.csv") == first.csv("selection.csv")


def test_only_what_is_auto_is_chosen(evaluate):
    line = f"{SMALL} model=l2 figures=false"
    assert evaluate(f"{line} k=auto").json()["chosen"][0]["weights"] == "uniform"
    auto = evaluate(f"{line} k=60 model.weights=auto")
    assert auto.json()["chosen"] == [{"k": 60, "weights": "distance"}]
    assert auto.csv() == evaluate(f"{line} k=60 model.weights=distance").csv()


def test_cross_validation_chooses_within_each_fold(evaluate):
    run = evaluate(f"{SMALL} {AUTO} split=kfold split.folds=3 figures=false")
    results = run.json()
    assert (results["total"], results["training_images"], len(results["chosen"])) == (600, 400, 3)
    assert np.isclose(np.mean(results["fold_accuracies"]), results["accuracy"])
    assert 0.75 < results["accuracy"] < 0.92
    assert len({row["row"] for row in run.csv()}) == 600


def test_a_learning_curve_keeps_its_test_images(evaluate):
    run = evaluate("-m split.train_size=100,1000 figures=false")
    small, large = run.csv("jobs.csv")
    assert small["total"] == large["total"] == "2000"
    assert float(small["accuracy"]) + 0.1 < float(large["accuracy"])
