"""Influence diagrams in files and in pictures."""

import re

import pytest
import rcinfer as rc
from corpus import CORPUS, or_skipped
from diagrams import Joint, drawn, oil, recomputed

FORMATS = ["xdsl", "net", "dne", "xmlbif"]
SUMS = """<smile version="1.0" id="n"><nodes>
<decision id="D"><state id="a"/><state id="b"/></decision>
<utility id="U"><parents>D</parents><utilities>1 -2</utilities></utility>
<utility id="V"><utilities>5</utilities></utility>
<utility id="W"><parents>D</parents><utilities>0 7</utilities></utility>
<mau id="Inner"><parents>U V</parents><weights>2 3</weights></mau>
<mau id="Outer"><parents>Inner U</parents><weights>10 -1</weights></mau>
</nodes></smile>"""
REFUSED = {
    "Oil_Wildcatter_Extended.dnet": "'Oil' has no table",
    "Separable1.dnet": "'A' has no table",
    "Zhang93_p121.dnet": "'C1' has no table",
    "Zhang93_p55.dnet": "'M' has no table",
    "poker_subnet.net": "'MH' is an instance",
    "mikailo.bifxml": "'imp1' has a row .* that sums to 100",
}


def contents(diagram):
    chance = {v: diagram.cpt(v) for v in diagram.variables if v not in diagram.decisions}
    return chance, diagram.decisions, diagram.utilities


@pytest.mark.parametrize("format", FORMATS)
def test_saving_keeps_every_number(tmp_path, format):
    states = {"a <b> & c": ["x y", "ü"], "decision": ["only"]}
    odd = rc.InfluenceDiagram(
        states,
        {"a <b> & c": ([], [0.1, 0.9])},
        {"decision": ["a <b> & c"]},
        {"Total": (list(states), [[-1e-300], [1e300]]), 'a "cost"': ([], -3)},
    )
    for diagram in [oil(), odd, *(drawn(seed, 6) for seed in range(25))]:
        diagram.save(tmp_path / f"d.{format}.gz")
        assert contents(rc.load_diagram(tmp_path / f"d.{format}.gz")) == contents(diagram)


@pytest.mark.parametrize("format", FORMATS)
def test_load_names_the_loader(tmp_path, format):
    oil().save(tmp_path / "oil", format)
    with pytest.raises(rc.FormatError, match=r"'Test' is .*: load_diagram"):
        rc.load(tmp_path / "oil", format)


def test_other_formats(tmp_path, examples):
    with pytest.raises(rc.FormatError, match="only XDSL, NET, DNE and XMLBIF"):
        oil().save(tmp_path / "oil.bif")
    assert not list(tmp_path.iterdir())
    solution = rc.load_diagram(examples / "espresso.bif").solve()
    assert (solution.expected_utility, solution.model) == (0, rc.load(examples / "espresso.bif"))


def test_weighted_sums(tmp_path):
    (tmp_path / "d.xdsl").write_text(SUMS)
    utilities = rc.load_diagram(tmp_path / "d.xdsl").utilities
    assert [table.values.tolist() for table in utilities.values()] == [[19, -38], 150, [0, 7]]


def test_a_utility_that_is_impossible_is_avoided(tmp_path):
    oil().save(path := tmp_path / "oil.dne")
    path.write_text(path.read_text().replace("-10.0", "@imposs"))
    assert rc.load_diagram(path).solve().expected_utility == pytest.approx(20)


@pytest.mark.parametrize(
    ("format", "old", "new", "cause"),
    [
        ("xdsl", "<weights>1 1</weights>", "<expression>a*b</expression>", "by an expression"),
        ("xdsl", "<weights>1 1<", "<weights>1<", "'Total' has 2 parents, but 1 weights"),
        ("xdsl", "<weights>1 1<", "<weights>1e308 1<", "not finite"),
        ("xdsl", ">Cost Gain<", ">Cost Test<", "adds up 'Test', which is not a utility"),
        ("xdsl", ">Result<", ">Cost<", "'Drill' has the parent 'Cost', which is a utility"),
        ("xdsl", "-10.0 0.0", "-10.0 inf", "utilities must be finite"),
        ("net", "(Test)", "(Test | Drill)", "has a cycle"),
        ("net", "Drill | Result", "Drill | Result Result", "has the parent 'Result' twice"),
        ("net", "-10.0 0.0", "-10.0", "'Cost' needs 2 numbers, but has 1"),
        ("net", "utility Cost", "utility Idle {} utility Cost", "'Idle' has no table"),
        ("dne", "functable", "equation", "'Cost' has no table"),
        ("xmlbif", "0.5 0.3 0.2", "5 3 2", "normalize=True"),
    ],
)
def test_defects_are_named(tmp_path, format, old, new, cause):
    oil().save(path := tmp_path / f"oil.{format}")
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(rc.FormatError, match=re.escape(cause)) as refusal:
        rc.load_diagram(path)
    assert refusal.value.line


@pytest.mark.parametrize(
    "path", or_skipped(sorted(CORPUS.glob("applied/decisions/*"))), ids=lambda p: p and p.name
)
def test_the_corpus(path, tmp_path):
    if cause := REFUSED.get(path.name):
        with pytest.raises(rc.FormatError, match=cause):
            rc.load_diagram(path)
        return
    diagram = rc.load_diagram(path)
    solution = diagram.solve(sequence=(sequence := list(diagram.decisions)))
    expected = pytest.approx(solution.expected_utility, rel=1e-9, abs=1e-9)
    assert recomputed(diagram, solution.model) == expected
    if len(diagram.variables) <= 10:
        assert Joint(diagram).by_tree(sequence) == expected
    for format in FORMATS[:3] if path.suffix == ".net" else FORMATS:  # names may end in a space
        diagram.save(tmp_path / "again", format)
        again = rc.load_diagram(tmp_path / "again", format)
        assert contents(again) == contents(diagram)
        assert again.positions.keys() == diagram.positions.keys()


def test_pictures_have_the_usual_shapes():
    pytest.importorskip("matplotlib")
    from matplotlib import pyplot
    from rcinfer import plot

    html = oil(utilities={"<b>": (["Test"], [1, 2])})._repr_html_()
    assert [html.count(f"<{tag} ") for tag in ("ellipse", "rect", "polygon")] == [4, 4, 2]
    assert "<b>" not in html
    ax = plot.diagram(oil())
    shapes = [type(part).__name__ for part in ax.get_children() if part.get_gid() == "node"]
    assert shapes == ["Ellipse", "FancyBboxPatch"] * 2 + ["Polygon"] * 2
    arcs = [part.get_linestyle() for part in ax.get_children() if part.get_gid() == "arc"]
    assert sorted(arcs) == ["-"] * 5 + ["--"]
    pyplot.close(ax.figure)


def test_a_decision_that_sees_itself_is_a_cycle(tmp_path):
    (tmp_path / "d.xdsl").write_text(SUMS.replace("</decision>", "<parents>D</parents></decision>"))
    with pytest.raises(rc.FormatError, match=r"cycle: 'D' -> 'D'$"):
        rc.load_diagram(tmp_path / "d.xdsl")
