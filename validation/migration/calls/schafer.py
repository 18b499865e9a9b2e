"""norm, cat and mix. A loop of chains and `imp.*` calls becomes one call to `pi.impute`."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from validation.agreement.case import Margin, measure
from validation.migration.calls.changes import saved_data
from validation.migration.code import invoke, source
from validation.migration.port import Arguments, Port, UnportableError, one_or_all
from validation.migration.record import Call, Earlier, as_list

_R_PRIOR = 0.5
_CLOSE = Margin(absolute=1e-5, units=1e-4)


def prepare(port: Port, call: Call) -> None:
    given, frame = Arguments(port, call), call.result["data"]
    given.used("x", "p")
    if (levels := given.take("levs")) is not None:
        codes = zip(frame, as_list(levels), strict=True)
        frame = frame.astype({name: pd.CategoricalDtype(range(1, k + 1)) for name, k in codes})
    if (counts := given.take("counts")) is not None:
        frame = frame.assign(**{_counts_name(call): np.array(as_list(counts), float)})
    given.finish()
    port.made[call.id] = saved_data(port, call, frame, call.label)


def estimate(port: Port, call: Call) -> None:
    given = Arguments(port, call)
    prepared = _prepared(port, given.take("s"))
    options = _model(given, prepared) | _layout(prepared)
    given.idle("showits", "start", "maxits", "criterion", "eps")
    given.finish()
    tight = {} if call.package == "norm" else {"tol": 1e-10}
    value = invoke(f"pi.{call.package}.em", port.made[prepared.id], **options, **tight)
    name = port.program.add(port.name_for(call), "estimate", value, call.line)
    port.program.show(name)
    ours, theirs, what = port.program.evaluate(name, port.own), call.result, call.name
    if "pi" in theirs:
        shares = np.asarray(ours.probabilities).ravel(order="F")
        port.compare(call, f"{what}: probabilities", shares, np.ravel(theirs["pi"], "F"), _CLOSE)
    if "sigma" in theirs:
        cov = np.atleast_2d(theirs["sigma"])
        sd, means = np.sqrt(np.diag(cov)), np.asarray(theirs["mu"], float).T
        mean = np.asarray(ours.mean)
        if call.package == "mix":
            mean = mean.reshape(*np.shape(ours.probabilities), -1).reshape(means.shape, order="F")
        port.compare(call, f"{what}: means", mean, measure(means, unit=sd), _CLOSE)
        port.compare(
            call, f"{what}: covariances", ours.cov, measure(cov, unit=np.outer(sd, sd)), _CLOSE
        )
    port.note(call, f"{what}: both sides run EM on to convergence, wherever the script stops it.")
    port.made[call.id] = name


def likelihood(port: Port, call: Call) -> None:
    given = Arguments(port, call)
    prepared, theta = _prepared(port, given.take("s")), given.take("theta")
    if not (isinstance(theta, Earlier) and theta.id in port.made):
        raise UnportableError(
            "Its parameters are not those of an EM fit.",
            f"Give your parameters to pi.{call.package}.loglik or logpost.",
        )
    options = _model(given, prepared) | _layout(prepared)
    given.finish()
    function = f"pi.{call.package}.{'logpost' if options['prior'] else 'loglik'}"
    value = invoke(function, port.made[prepared.id], port.made[theta.id], **options)
    name = port.program.add(port.name_for(call), "loglik", value, call.line)
    port.program.show(name)
    ours = port.program.evaluate(name, port.own)
    if call.package == "cat":
        port.compare(call, f"{call.name}: value", ours, call.result["value"], Margin(0.01))
    else:
        port.note(
            call,
            f"{call.name} is {call.result['value']:.6g} in R, which standardises and drops "
            f"the constant, and {ours:.6g} here. Only differences between fits are comparable.",
        )


def impute(port: Port, calls: Sequence[Call]) -> None:
    """Those calls of one line that impute the same data."""
    call, m = calls[0], len(calls)
    prepared = _prepared(port, call.arguments.get("s"))
    if "counts" in prepared.arguments:
        raise UnportableError(
            "It imputes grouped data.",
            "pi.cat.impute(data, probabilities, counts=) does so; pi.impute takes a row a person.",
        )
    data, seen = port.made[prepared.id], set[int]()
    chains = [_chain(port, each, seen) for each in calls]
    theta = call.arguments.get("theta")
    if any(chains):
        options = _chain_options(port, prepared, chains)

        def drawing(times: int, seed: int) -> Any:
            return invoke("pi.impute", data, call.package, m=times * m, seed=seed, **options)

    elif isinstance(theta, Earlier) and theta.id in port.made:
        port.note(
            call, f"{call.name} draws under fixed parameters, so pooled errors are too small."
        )

        def drawing(times: int, seed: int) -> Any:
            one = f"pi.{call.package}.impute({{}}, {{}}, seed={{}} + i)"
            sets = f"{{{{i: {one} for i in range(1, {{}})}}}}"
            frames = source(sets, data, port.made[theta.id], seed, times * m + 1)
            return invoke("pi.files.from_long", invoke("pd.concat", frames, names=[".imp", ".id"]))

    else:
        raise UnportableError(
            "Its parameters come from code other than EM and data augmentation.",
            f"Give your parameters to pi.{call.package}.impute.",
        )
    value = drawing(1, port.seed + len(port.sources))
    wanted = port.name_for(*calls) if m == 1 else ""
    name = port.program.add(wanted, "imps", value, call.line, redraw=drawing)
    port.run_drawn(calls, name, {"m": m, "cells": _joined(calls)})
    port.made |= dict.fromkeys(seen - port.made.keys())


def simulate(port: Port, calls: Sequence[Call]) -> None:
    """Chains that lead to no imputation."""
    call, given = calls[0], Arguments(port, calls[0])
    prepared = _prepared(port, given.take("s"))
    options = _model(given, prepared) | _layout(prepared)
    steps = sum(each.arguments.get("steps", 1) for each in calls)
    given.used("steps", "start", "theta")
    given.idle("showits")
    given.finish()
    function = f"pi.{call.package}.{'mda' if call.name.startswith('mda') else 'da'}"
    value = invoke(function, port.made[prepared.id], steps=steps, seed=port.seed, **options)
    name = port.program.add("", "chain", value, call.line)
    port.program.evaluate(name, port.own)
    port.note(
        call, f"{call.name}: {name.text} holds every step's parameters. They are not compared."
    )


def _prepared(port: Port, argument: Any) -> Call:
    if not (isinstance(argument, Earlier) and argument.id in port.made):
        raise UnportableError("Its `s` is not as prelim left it.", "Give the data frame itself.")
    return port.record.calls[argument.id]


def _counts_name(prepared: Call) -> str:
    return "count" + "_" * ("count" in prepared.result["data"])


def _categorical(prepared: Call) -> list[str]:
    names = list(prepared.result["data"])
    return names[
        : {"norm": 0, "cat": len(names)}.get(prepared.package, prepared.arguments.get("p"))
    ]


def _layout(prepared: Call) -> dict[str, Any]:
    if prepared.package == "mix":
        return {"categorical": _categorical(prepared)}
    return {"counts": _counts_name(prepared)} if "counts" in prepared.arguments else {}


def _model(given: Arguments, prepared: Call) -> dict[str, Any]:
    frame, prior = prepared.result["data"], given.take("prior")
    if prepared.package == "norm":
        return {"prior": prior and _normal_prior(frame, *as_list(prior))}
    shape = [int(frame[name].astype(float).max()) for name in _categorical(prepared)]
    if prior is not None and not np.isscalar(prior):
        prior = invoke("np.array", np.reshape(as_list(prior), shape, order="F").tolist())
    terms = groupby(as_list(given.take("margins")), bool)
    margins = [[frame.columns[j - 1] for j in term] for inside, term in terms if inside]
    options = {"prior": prior, "margins": margins or None}
    if (design := given.take("design")) is not None:
        # R's cells have the first column varying fastest, and pyimpute's the last.
        cells = np.arange(len(design)).reshape(shape, order="F").ravel()
        options["means"] = invoke("np.array", np.asarray(design, float)[cells].tolist())
    return options


def _normal_prior(frame: pd.DataFrame, tau: float, df: float, mean: Any, scale: Any) -> Any:
    """R's prior is on the scale of the standardised data."""
    size = frame.shape[1]
    scale = np.asarray(as_list(scale), float).reshape(size, size)
    if tau == 0 and df > 0 and np.allclose(scale, df * np.eye(size)):
        return invoke("pi.norm.Ridge", df)
    centre, spread = frame.mean().to_numpy(), frame.std(ddof=0).to_numpy()
    moments = centre + spread * np.array(as_list(mean)), np.outer(spread, spread) * scale
    return invoke("pi.norm.NormalInverseWishart", tau, df, *(each.tolist() for each in moments))


def _chain(port: Port, call: Call, seen: set[int]) -> list[Call]:
    """The calls that drew its parameters, back to EM or to the last imputation's."""
    chain: list[Call] = []
    while isinstance(link := call.arguments.get("theta", call.arguments.get("start")), Earlier):
        if (call := port.record.calls[link.id]).kind != "chain" or call.id in seen:
            break
        seen.add(call.id)
        chain.append(call)
    return chain


def _chain_options(port: Port, prepared: Call, chains: list[list[Call]]) -> dict[str, Any]:
    last = next(chain[0] for chain in chains if chain)
    given, frame = Arguments(port, last), prepared.result["data"]
    options = _model(given, prepared)
    given.used("s", "start", "theta", "steps")
    given.idle("showits", "return.ymis")
    given.finish()
    levels = _categorical(prepared)
    if prepared.package == "norm":
        options["prior"] = options["prior"] or invoke("pi.norm.NormalInverseWishart")
    else:
        options["prior"] = _R_PRIOR if options["prior"] is None else options["prior"]
        options["margins"] = options["margins"] or "saturated"
    if prepared.package == "mix":
        options.setdefault("means", "saturated")
    return {
        "steps": max(sum(each.arguments.get("steps", 1) for each in chain) for chain in chains),
        "ordinal": one_or_all(levels),
        "continuous": one_or_all(name for name in frame if name not in levels),
        **options,
    }


def _joined(calls: Sequence[Call]) -> dict[str, Any]:
    return {
        name: cells | {"values": np.concatenate([c.result["cells"][name]["values"] for c in calls])}
        for name, cells in dict(calls[0].result["cells"] or {}).items()
    }
