import csv
import io
import json
from pathlib import Path

import pytest

from icl_lab import train_command
from icl_world import Recipe, Shape, load

TABLES = {
    "01": ["posterior", "shots", "formats", "training_length"],
    "02": ["demonstrations"],
    "03": ["order", "majority", "calibration"],
    "04": ["flip", "label_words", "alignment"],
    "05": ["chain_of_thought"],
}


@pytest.fixture
def records(command):
    return lambda *arguments: json.loads(command(*arguments, "--format", "json")[0])


def pick(records, **wanted):
    return [record["value"] for record in records if wanted.items() <= record.items()]


@pytest.mark.parametrize("number", TABLES)
def test_a_script_prints_its_tables_from_any_folder(clone, number):
    out, _ = clone.run(f"{number}_*.py", "--trials", "4")
    titles = [
        line for line in out.splitlines() if line.startswith(f"{number} ") and "notes" in line
    ]
    assert [title.split(":")[0].split()[-1] for title in titles] == TABLES[number]
    assert "parameters, trained for" in out
    assert out.isascii()
    assert max(map(len, out.splitlines())) <= 100
    assert not clone.cache.exists()


def test_all_is_one_list_with_a_record_for_each_cell_and_draws_each_table(records, tmp_path):
    pytest.importorskip("matplotlib")
    found = records("all", "--trials", 3, "--plot", tmp_path)
    names = [name for names in TABLES.values() for name in names]
    assert list(dict.fromkeys(record["table"] for record in found)) == names
    addresses = [str({**record, "value": 0, "low": 0, "high": 0}) for record in found]
    assert len(set(addresses)) == len(addresses)
    accuracies = [r for r in found if r["metric"] == "accuracy" and r["value"] is not None]
    assert all(0 <= r["low"] <= r["value"] <= r["high"] <= 1 for r in accuracies)
    assert None in pick(found, metric="finding")  # three questions settle little
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == sorted(names)


def test_csv_holds_the_json_records(command, records):
    arguments = "01", "--only", "Formats,posterior", "--trials", 5
    rows = list(csv.DictReader(io.StringIO(command(*arguments, "--format", "CSV")[0])))
    for row, record in zip(rows, records(*arguments), strict=True):
        written = {
            k: v if isinstance(v, str) else json.dumps(v)
            for k, v in record.items()
            if v is not None
        }
        assert {k: v for k, v in row.items() if v} == written


def test_only_leaves_a_tables_questions_alone_and_seed_changes_them(records):
    def majority(*arguments):
        return pick(
            records("03", "--trials", 20, "--only", "majority", *arguments), table="majority"
        )

    assert majority() == majority("--only", "calibration") != majority("--seed", 1)


def test_a_prior_moves_bayes_and_a_verdict_but_not_the_models(command, records):
    before = records("02", "--trials", 150)
    out, err = command("02", "--trials", 150, "--prior", "Size_Flip = 0", "--format", "json")
    after = json.loads(out)
    cell = {"task": "size", "condition": "random_labels", "predictor": "bayes"}
    claim = {"claim": "random labels make Bayes hesitate on size"}
    assert pick(before, **cell) == pytest.approx([0.64], abs=0.1)
    assert pick(after, **cell) == [1]
    assert (pick(before, **claim), pick(after, **claim)) == ([True], [False])
    for model in "small", "large":
        assert pick(before, predictor=model) == pick(after, predictor=model)
    assert "priors[size_flip] 0.02 -> 0." in err
    assert "Nothing was retrained" in err


def test_every_table_survives_a_bare_world(clone):
    clone.edit('PRIORS = {"price": 1}; NOISE = 0')
    out, err = clone.run("all", "--trials", "3")
    assert "size_flip has prior 0" in out
    assert "nan" not in out.split()
    assert "noise 0.1 -> 0" in err


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ('CATALOGUE += "yak animal brown huge dear"', "'yak'"),
        ("DOCUMENT_LENGTHS = 40", "DOCUMENT_LENGTHS"),
    ],
)
def test_a_mistaken_edit_is_named(clone, edit, named):
    clone.edit(edit)
    assert named in clone.run("01_*.py", status=2)[1]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("02 --prior size_flp=0", "did you mean 'size_flip'"),
        ("02 --prior size=-1", "'size' has -1"),
        ("02 --prior size=nan", "'size' has nan"),
        ("02 --prior size", "like size_flip=0.05"),
        ("02 --noise 1", "NOISE"),
        ("02 --trials 0", "1 to 10000"),
        ("02 --trials 10001", "1 to 10000"),
        ("01 --only shot", "did you mean 'shots'"),
        ("01 --device toaster", "try cpu"),
        ("trian", "did you mean 'train'"),
    ],
)
def test_bad_flags(refusal, arguments, says):
    assert says in refusal(*arguments.split())


def test_world(command, records):
    assert "1688 concepts" in command("world")[0]
    described = records("world", "--prior", "flower_flip=1")
    assert described["priors"]["flower_flip"] == pytest.approx(0.5)
    assert (
        described["nouns"]["tulip"].items()
        >= {"category": "flower", "size": "small", "flower_flip": "no"}.items()
    )


def test_train_rebuilds_even_what_is_cached(command, monkeypatch, tmp_path):
    monkeypatch.setattr(train_command, "all_recipes", lambda: [Recipe("tiny", Shape(8, 1), 2, 20)])
    for _ in range(2):
        assert "training into" in command("train", "--train-seed", 3, "--out", tmp_path)[1]
    assert load(tmp_path / "tiny.npz").origin["seed"] == 3


def test_seeds_counts_each_finding(records):
    counts = records("seeds", "--only", "posterior", "--seeds", 1, 2, "--prior", "flower=0.01")
    assert [(count["holds"], count["seeds"]) for count in counts] == [(0, 2), (2, 2)]


@pytest.mark.slow
def test_an_added_noun_and_task_are_trained_and_seen_in_ask(clone):
    clone.edit('CATALOGUE += "yak animal brown big dear"; PRIORS["flower_flip"] = 0.1')
    clone.replace("steps: int = 1", "steps: int = 10  # 1")
    prompt = "lily : no ; yak : yes ; fig : yes ; rose :"
    assert "another vocabulary; training" in clone.run("ask", prompt)[1]
    answer = clone.json("ask", prompt)
    assert answer["posterior"]["flower_flip"] > 0.8
    assert "yak" in answer["predictions"]["large"]
    assert len(list(Path(clone.cache).iterdir())) == 2
