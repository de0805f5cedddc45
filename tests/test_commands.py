import csv
import io
import json
import re
from math import comb
from pathlib import Path

import pytest
from conftest import pick

from icl_lab import Lab, batching
from icl_lab.commands import train
from icl_lab.scripts import script
from icl_lab.sweeps import sweep
from icl_world import SHIPPED, Recipe, Shape, load

TABLES = {
    "01": ["posterior", "shots", "formats", "training_length"],
    "02": ["demonstrations"],
    "03": ["order", "majority", "calibration"],
    "04": ["flip", "label_words", "alignment", "many_shot"],
    "05": ["chain_of_thought", "zero_shot"],
}


@pytest.fixture
def passes(monkeypatch):
    """Grows by one each time that a model really reads some prompts."""
    made, last_logits = [], batching.last_logits
    monkeypatch.setattr(
        batching, "last_logits", lambda *given: made.append(1) or last_logits(*given)
    )
    return made


@pytest.mark.parametrize("number", TABLES)
def test_a_script_prints_its_tables_from_any_folder(clone, number):
    out, _ = clone.run(f"{number}_*.py", "--trials", "4")
    titles = [line for line in out.splitlines() if line.startswith("Notes ")]
    assert [title.split(":")[0].split()[-1] for title in titles] == TABLES[number]
    assert f"(code {number}" in titles[0]
    models = re.findall(r"(\w+)\s\([\d,]+\s(?:parameters|steps)", out)
    assert 0 < len(models) == len(set(models))
    assert "Your world differs" not in out
    assert "\\u" not in out
    assert max(map(len, out.splitlines())) <= 100
    assert not clone.cache.exists()


def test_all_is_one_list_with_a_record_for_each_cell_and_draws_each_table(records, tmp_path):
    pytest.importorskip("matplotlib")
    found = records("all", "--trials", 3, "--plot", tmp_path)
    names = [name for names in TABLES.values() for name in names]
    names.sort(key=lambda name: name in ("training_length", "zero_shot"))  # ours come last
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
    before = records("02", "--trials", 300)
    out, err = command("02", "--trials", 300, "--prior", "Size_Flip = 0", "--format", "json")
    after = json.loads(out)
    cell = {"task": "size", "condition": "random_labels", "predictor": "bayes"}
    claim = {"claim": "random labels make Bayes hesitate on size"}
    assert pick(before, **cell) == pytest.approx([0.64], abs=0.1)
    assert pick(after, **cell) == [1]
    assert (pick(before, **claim), pick(after, **claim)) == ([True], [False])
    for model in "small", "large":
        assert pick(before, predictor=model) == pick(after, predictor=model)
    assert "Trained before your change to PRIORS: small, large." in err


def test_every_table_survives_a_bare_world(clone):
    clone.edit('PRIORS = {"price": 1}; NOISE = 0')
    out, err = clone.run("all", "--trials", "3")
    assert "size_flip has no prior" in out
    assert "nan" not in out.split()
    assert "PRIORS, NOISE" in err


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ('CATALOGUE += "yak animal brown huge dear"', "'yak'"),
        ("DOCUMENT_LENGTHS = 40", "DOCUMENT_LENGTHS"),
        ("SYMBOLS = (1, 2, 3, 4, 5)", "each of SYMBOLS as one word"),
        ('SYMBOLS = tuple("ABCDEFGHIJKLMNOPQRSTUVWXYZ")', "358,800 concepts, and the limit is"),
    ],
)
def test_a_mistaken_edit_is_named(clone, edit, named):
    clone.edit(edit)
    assert named in clone.run("all", status=2)[1]


@pytest.mark.parametrize(
    ("number", "old", "new", "flags", "named"),
    [
        ("04", "share=0.67", "share=67", "--only alignment", "share of aligned_weak is 67"),
        ("04", "REFUSES = 0.9", "REFUSES = 90", "--only many_shot --shipped", "SHOP_REFUSES is 90"),
        ("03", "K = 8", "K = 16", "--only majority", "lower K, or add to CATALOGUE"),
        ("01", "16, 32)", "16, 64)", "--only shots", "(K or SHOTS), or add to CATALOGUE"),
    ],
)
def test_a_mistaken_edit_to_a_script_is_named(clone, number, old, new, flags, named):
    clone.replace(old, new, f"{number}*")
    (line,) = clone.run(f"{number}*", *flags.split(), status=2)[1].splitlines()
    assert named in line


@pytest.mark.parametrize(
    "arguments",
    [
        ("01", "--only", "posterior", "--lang", "zh"),
        ("01", "--only", "posterior", "--format", "csv"),
        ("ask", "hen : yes ; dog :", "--lang", "zh"),
        ("world", "--format", "json"),
        ("seeds", "--only", "posterior", "--seeds", "1"),
    ],
    ids=" ".join,
)
def test_output_holds_what_stdout_would(command, tmp_path, arguments):
    file = tmp_path / "新建 文件夹" / "表.md"
    assert command(*arguments, "--output", file)[0] == ""
    assert file.read_text(encoding="utf-8") == command(*arguments)[0]
    assert list(file.parent.iterdir()) == [file]


def test_output_is_whole_or_not_written_at_all(refusal, tmp_path, monkeypatch):
    file = tmp_path / "tables.md"
    file.write_text("mine")
    assert "is no file" in refusal("01", "--output", tmp_path)
    monkeypatch.setattr(script("01"), "SHOTS", (64,))  # the second table fails
    assert "CATALOGUE" in refusal("01", "--output", file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_closed_pipe_ends_the_run_quietly(clone):
    process = clone.start("01*", "--trials", "5")
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 1)
    process.stderr.close()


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
        ("02 --demo-noise 2", "0 to 1"),
        ("02 --sweep size_flp 0 1", "did you mean 'size_flip'"),
        ("02 --sweep noise 0.1", "2 to 50 values"),
        ("02 --sweep noise 0 x", "like: --sweep noise 0"),
        ("02 --sweep noise 0 1", "below 1"),
        ("02 --sweep noise 0 0.1 --sweep size 0 1", "given twice"),
        ("01 --only 4.3", "use one of: 2.2 2.3 2.4"),
        ("01 --plot-format jpg", "'svg'"),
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
    monkeypatch.setattr(train, "all_recipes", lambda: [Recipe("tiny", Shape(8, 1), 2, 20)])
    for _ in range(2):
        assert "training into" in command("train", "--train-seed", 3, "--out", tmp_path)[1]
    assert load(tmp_path / "tiny.npz").origin["seed"] == 3


@pytest.mark.slow
def test_train_runs_as_a_file_and_trains_each_model_once(clone):
    clone.replace("trange(1, recipe.steps + 1,", "trange(1, 3,")
    out, err = clone.run("icl_lab/__main__.p*", "train", "--out", "new")
    assert "Trained 9 models" in out
    assert err.count("training into") == 9
    assert len(list(clone.cache.iterdir())) == len(list(clone.root.parent.glob("new/*"))) == 9


def test_a_backup_of_a_script_is_not_run(clone):
    (clone.root / "02_demonstrations_backup.py").write_text("raise SystemExit(7)")
    assert "Notes 3.2" in clone.run("02", "--trials", "2")[0]


def test_seeds_counts_each_finding_with_each_seeds_own_model(records, monkeypatch):
    """Under seed 2, a model that has not learned the tasks takes large's place."""

    def by_seed(recipe, world, seed, **_):
        name = "small" if seed == 2 else recipe.name
        return load(SHIPPED / f"{name}.npz")

    monkeypatch.setattr("icl_lab.lab.trained_model", by_seed)
    (count,) = records("seeds", "--only", "label_words", "--seeds", 1, 2, 3, "--trials", 40)
    assert (count["holds"], count["seeds"], count["not_under"]) == (2, 3, "2")


@pytest.mark.parametrize("edit", [("--noise", 0.2), ("--prior", "cat=1", "--retrain")])
def test_another_world_is_pointed_out_also_in_a_table_without_models(command, edit):
    assert "Your world differs" in command("01", "--only", "posterior", *edit)[0]


def test_the_output_follows_the_settings(clone):
    clone.edit('FORMATS["x : y ,"] = 1')
    clone.edit('RULES["bargain"] = lambda noun: "yes" if noun["price"] == "cheap" else "no"')
    arguments = "--only", "shots,formats", "--trials", "20", "--prior", "bargain=0.1"
    found = clone.json("01_*.py", *arguments, "--prior", "flower_flip=0.1")
    for task in "bargain", "flower_flip":
        assert pick(found, task=task, k=32, predictor="bayes") == [1]
    assert pick(found, format="x : y ,", predictor="bayes", metric="accuracy") == [1]


def test_markdown_links_its_figure(command, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    out, _ = command("01", "--only", "posterior", "--format", "markdown", "--plot", "my figures")
    assert "](my%20figures/posterior.png)" in out
    assert (tmp_path / "my figures" / "posterior.png").exists()


def test_a_sweep_follows_exercise_2_and_asks_the_models_once(records, passes):
    found = records("02", "--sweep", "size_flip", 0, 0.02, 0.5)
    cell = {"sweep": "size_flip", "task": "size", "condition": "random_labels"}
    for prior in 0, 0.02, 0.5:
        for_size = [m for m in range(9) if 0.12 * 9.0 ** (2 * m - 8) > prior]
        (record,) = [
            r for r in found if (cell | {"at": prior, "predictor": "bayes"}).items() <= r.items()
        ]
        assert record["low"] <= sum(comb(8, m) for m in for_size) / 256 <= record["high"]
    assert len(set(pick(found, **cell, predictor="large"))) == 1
    assert len(passes) == 2


@pytest.mark.parametrize(
    ("only", "tables"),
    [
        ("2.3", ["shots", "training_length"]),
        ("§4.3,order", ["order", "majority"]),
        ("3.3", ["demonstrations"]),
        ("6", ["chain_of_thought", "zero_shot"]),
    ],
)
def test_only_takes_a_section_of_the_notes(records, only, tables):
    found = records("all", "--only", only, "--trials", 2)
    assert list(dict.fromkeys(record["table"] for record in found)) == tables


@pytest.mark.parametrize(("ending", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_plot_formats(command, tmp_path, ending, start):
    pytest.importorskip("matplotlib")
    command("01", "--only", "posterior", "--plot", tmp_path, "--plot-format", ending.upper())
    assert (tmp_path / f"posterior.{ending}").read_bytes().startswith(start)


def test_plot_ignores_a_backend_inherited_from_a_notebook(clone, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setenv("MPLBACKEND", "a_backend_of_another_environment")
    assert "posterior.png" in clone.run("01_*.py", "--only", "posterior", "--plot", "figures")[1]


def test_a_rule_with_capitals_works_in_any_letter_case(clone):
    clone.edit('RULES["BigAnimal"] = lambda noun: "yes" if noun["name"] == "cow" else "no"')
    arguments = (
        "--only",
        "posterior",
        "--prior",
        "BigAnimal=0.1",
        "--sweep",
        "biganimal_flip",
        "0",
        "1",
    )
    found = clone.json("01_*.py", *arguments)
    assert pick(found, concept="BigAnimal", step=0) == pytest.approx([0.1 / 1.1, 0.1 / 2.1])


def test_undefined_cells_print_no_warning_and_no_nan(clone):
    clone.edit('del FORMATS["x = y |"]')
    out, err = clone.run("all", "--only", "2.4,3.2", "--noise", "0", "--trials", "6", "--claims")
    assert "Warning" not in err
    assert "nan" not in out.split()


def test_demo_noise_runs_from_right_to_flipped_labels(records):
    found = records("02", "--trials", 60, "--sweep", "demo-noise", 0, 0.5, 1)
    right, random, flipped = pick(found, task="size", condition="correct", predictor="bayes")
    assert (right, flipped) == (1, 0)
    assert random == pytest.approx(163 / 256, abs=0.15)
    assert len(set(pick(found, task="size", condition="no_demos", predictor="large"))) == 1


def test_a_sweep_prints_one_table_of_what_moves(command, tmp_path):
    pytest.importorskip("matplotlib")
    out, _ = command("02", "--trials", 20, "--sweep", "size_flip", 0, 0.5, "--plot", tmp_path)
    assert out.count("Notes 3.2") == 1
    rows = [line.split()[:2] for line in out.splitlines()]
    assert ["size", "random_labels"] in rows
    assert ["cat", "correct"] not in rows
    assert [path.name for path in tmp_path.iterdir()] == ["demonstrations.png"]
    (report,) = sweep([script("01").posterior], Lab(), "flower", 0, 0.5)
    assert report.figure().axes[0].get_xlabel() == "the prior of flower"


def test_a_sweep_says_first_that_it_trains(command, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("icl_lab.lab.trained_model", stop)
    arguments = "--only", "alignment", "--sweep", "noise", 0, 0.1, 0.2, "--retrain"
    assert command("04", *arguments, status=130)[1].startswith("This trains the models")


@pytest.mark.slow
def test_an_added_noun_and_task_are_trained_and_seen_in_ask(clone):
    clone.edit('CATALOGUE += "yak animal brown big dear"; PRIORS["flower_flip"] = 0.1')
    clone.replace("trange(1, recipe.steps + 1,", "trange(1, 3,")
    prompt = "lily : no ; yak : yes ; fig : yes ; rose :"
    assert "train, vocabulary, documents; undo it" in clone.run("ask", prompt)[1]
    answer = clone.json("ask", prompt)
    assert answer["posterior"]["flower_flip"] > 0.8
    assert "yak" in answer["predictions"]["large"]
    assert len(list(Path(clone.cache).iterdir())) == 2
