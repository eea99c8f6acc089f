import shutil

import pytest

import phenoloom as ph


@pytest.fixture
def folder(icu_run, tmp_path, render):
    return shutil.copytree(icu_run.report.parent, tmp_path / "run")


def test_titles_stay_with_the_run(cli, folder, icu_run, tmp_path):
    (tmp_path / "titles.csv").write_text("Phenotype;Title\nphenotype_2;Sepsis\n\n3;\n")
    done = cli("report", folder, "--titles", tmp_path / "titles.csv")
    assert (done.code, done.out.strip()) == (0, str(folder / "report.html"))
    expected = icu_run.model.summary["title"].tolist()
    expected[1] = "Sepsis"
    assert ph.load(folder / "phenotypes").summary["title"].tolist() == expected
    assert 'data-title-of="2">Sepsis<' in ph.report(folder).read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "phenotype,title\n11,Sepsis\n",
            "row 2: phenotype is '11', but the phenotypes are numbered",
        ),
        ("phenotype,title\n,Sepsis\n", "row 2: phenotype is blank"),
        ("phenotype,title\n1,A\n1,B\n", "row 3: phenotype is '1', which has another title"),
        ("phenotype,label\n1,A\n", "has no title column"),
        ("phenotype,title\n", "holds no titles"),
    ],
)
def test_bad_titles_change_nothing(cli, folder, icu_run, tmp_path, content, message):
    (tmp_path / "titles.csv").write_text(content)
    done = cli("report", folder, "--titles", tmp_path / "titles.csv")
    assert done.code == 1
    assert message in done.err
    assert (folder / "report.html").read_bytes() == icu_run.report.read_bytes()


def test_other_mistakes_are_named(cli, folder):
    assert "ends in .html" in cli("report", folder, "--out", folder / "metrics.json").err
    assert "Give a saved 'run' result" in cli("report", folder / "embedding").err
    assert "Give 11 or more" in cli("report", folder, "--min-cell", 1).err


def test_a_higher_limit_reaches_the_page(folder):
    page = ph.report(folder, min_cell=21).read_text("utf-8")
    assert "fewer than 21" in page
    assert "fewer than 11" not in page
