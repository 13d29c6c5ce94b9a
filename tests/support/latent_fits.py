"""Small cached fits of the latent methods on the bundled samples."""

from functools import cache

from support.latent_reference import load_sample
from wavepick.engine.settings import Settings
from wavepick.engine.workflows.fitting import fit

_SETTINGS = {
    "every": {"y": "fat", "method": "pls,pcr,kpls,ann,t2-pls,uve-pls", "preprocess": "snv"},
    "two": {"y": ["fat", "protein"], "method": "pls,pcr", "nested": 3, "exclude": "5"},
    "coffee": {"y": "origin", "method": "plsda", "nested": 3},
    "coffee_simca": {"y": "origin", "method": "simca", "preprocess": "block:20"},
    "coffees": {"y": "origin", "method": "plsda", "nested": 3, "preprocess": ["none", "snv"]},
}


@cache
def get_latent_fit(name):
    data = load_sample("coffee") if "coffee" in name else load_sample("tecator").take(range(60))
    defaults = {"factors": 4, "folds": 4, "nested": 0, "workers": 1, "test": "kennard-stone:25%"}
    return fit(data, Settings(**defaults | _SETTINGS[name]))


def find_rank(fitted, prefix):
    """Return the rank of the first model whose name starts with `prefix`."""
    return next(
        rank for rank, model in enumerate(fitted.models, 1) if model.name.startswith(prefix)
    )
