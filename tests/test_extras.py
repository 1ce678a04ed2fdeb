"""With numpy alone, each optional feature names the extra that brings its package."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import rcinfer as rc

ROOT = Path(__file__).parents[1]
OPTIONAL = ["dask", "distributed", "matplotlib", "opt_einsum", "pandas", "pygraphviz", "sklearn"]
OPTIONAL += ["pgmpy", "pyagrum"]
PRELUDE = f"""
import sys
sys.modules.update(dict.fromkeys({OPTIONAL}))
import rcinfer as rc
from rcinfer import cli, plot
path = {str(ROOT / "examples" / "espresso.bif")!r}
model = rc.load(path)
"""
FEATURES = [
    ("plot", "plot.network(model)"),
    ("plot", "rc.Engine(model).marginals().plot()"),
    ("plot", "rc.Engine(model).tradeoff('log_evidence').plot()"),
    ("plot", "rc.DTree.from_order(model, model.variables).plot()"),
    ("plot", "sys.exit(cli.main(['tradeoff', path, '--plot', 'curve.png']))"),
    ("einsum", "rc.EinsumOptimizer"),
    ("pandas", "rc.read_cases('cases.csv', model)"),
    ("dask", "sys.exit(cli.main(['query', path, '--scheduler', 'inproc://none']))"),
    ("sklearn", "import rcinfer.sklearn"),
    ("pgmpy", "import rcinfer.pgmpy"),
    ("pgmpy", "model.to_pgmpy()"),
    ("pyagrum", "model.to_pyagrum()"),
]


@pytest.mark.parametrize(("extra", "line"), FEATURES)
def test_a_feature_names_its_extra(extra, line, tmp_path):
    command = [sys.executable, "-c", PRELUDE + line]
    failed = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert failed.returncode != 0
    assert failed.stderr.endswith(f"install it, or rcinfer with its '{extra}' extra\n")


def test_the_features_name_just_the_extras_that_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert {extra for extra, _ in FEATURES} == project["optional-dependencies"].keys()


@pytest.mark.parametrize("call", [rc.Engine, rc.find_order])
def test_an_address_in_place_of_a_client_names_dask(call):
    with pytest.raises(TypeError, match=r"Dask Client.*'dask' extra"):
        call(rc.load(ROOT / "examples" / "espresso.bif"), client="inproc://none")
