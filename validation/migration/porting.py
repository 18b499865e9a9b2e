"""Taking the recorded calls in order, each to the function that ports it."""

from collections.abc import Callable, Hashable

import pandas as pd

from pyimpute._support.errors import PyimputeError
from validation.migration.calls import amelia, designs, fits, mice, pooling, reworked, schafer
from validation.migration.code import Name, invoke, method, source
from validation.migration.port import BY_HAND, Port, UnportableError, Unported
from validation.migration.program import Program
from validation.migration.record import Call, Earlier, Record

_EACH_FRAME = "Fit it to each completed frame with {}, and give the fits to pi.pool."
_SELECTION = "Loop over formulas with pi.analyze, and compare them by pi.d1."
_NEAREST = {
    **dict.fromkeys(["step", "stepAIC"], _SELECTION),
    **dict.fromkeys(["survfit", "survreg", "survdiff", "svykm"], _EACH_FRAME.format("lifelines")),
    **dict.fromkeys(["parlmice", "futuremice"], "Call mice itself: pi.impute uses every core."),
    **dict.fromkeys(["svytable", "svychisq"], "pi.crosstab gives the table and Rao and Scott's F."),
    **dict.fromkeys(["svyratio", "svycontrast", "svyttest"], "Use pi.contrast on the estimates."),
    **dict.fromkeys(["regTermTest", "testModels", "pool.compare"], "Use pi.d1, pi.d2 or pi.d3."),
    **dict.fromkeys(["testEstimates", "pool.table"], "Use pi.pool or pi.pool_estimates."),
    **dict.fromkeys(["panImpute", "jomoImpute"], "Use pi.impute with cluster=."),
    **dict.fromkeys(["lm.mids", "glm.mids"], "Write with(imp, lm(...)), which is ported."),
    "lme": 'Use pi.analyze with a term such as "(1 | group)", as for lmer.',
    "svyvar": "Use pi.correlations.",
    "as.svrepdesign": "Save the replicate weights as columns, and name them in pi.Design.",
    "overimpute": "Use pi.emb.overimpute.",
    "disperse": "Use pi.emb.disperse.",
    "ipf": "Use pi.cat.ipf.",
    "bipf": "Use pi.cat.bipf.",
    "loglik.mix": "A result of pi.mix.em has .loglik.",
    "pool.syn": "Apply Reiter's rules to the result's .within and .between.",
}


def port_record(record: Record, program: Program, seed: int) -> Port:
    port = Port(record, program, seed)
    groups: dict[Hashable, list[Call]] = {}
    poolings = 0
    for call in record.calls.values():
        groups.setdefault((poolings, _group_key(call)), []).append(call)
        poolings += call.kind == "pooled"
    # A loop's fits wait for all of its imputations, and a chain for the imputations it may lead to.
    for calls in sorted(
        groups.values(), key=lambda calls: (calls[0].kind == "chain", _turn(calls))
    ):
        with port.attempting(calls[0]):
            _port(port, calls)
    _run_as_written(port)
    for line, name in record.forked:
        reason = "It ran in a forked process, where nothing can be recorded."
        port.problems[Unported(line, name, reason, "Use lapply in place of mclapply.")] = None
    return port


def _run_as_written(port: Port) -> None:
    """A step that works on R's imputations may yet fail on the port's own."""
    for step in port.program.used():
        try:
            port.program.evaluate(Name(step.name), port.own)
        except PyimputeError as error:
            reason = f"It stops here under the port's own seed: {error}"
            port.problems[Unported(step.line, "study.py", reason, BY_HAND)] = None
            port.analyses = [each for each in port.analyses if each.name.text in port.own]
            return


def _group_key(call: Call) -> Hashable:
    if call.kind == "fit":
        return fits.fit_key(call)
    if call.kind in ("drawn", "chain"):
        # Imputations under one model are one set, wherever the script asks for them.
        return call.name, str(call.arguments.get("s")), call.line
    return call.id


def _turn(calls: list[Call]) -> int:
    return calls[0 if calls[0].kind == "drawn" else -1].id


def _port(port: Port, calls: list[Call]) -> None:
    call = calls[0]
    if "failure" in call.result:
        raise UnportableError(f"Its result could not be read: {call.result['failure']}", BY_HAND)
    if call.kind == "fit":
        fits.port_fits(port, calls)
    elif call.kind == "drawn":
        schafer.impute(port, calls)
    elif call.kind == "chain":
        if not any(each.id in port.made for each in calls):
            schafer.simulate(port, calls)
    else:
        _PORTERS.get(call.name, _PORTERS.get(call.kind, _refuse))(port, call)


def _refuse(port: Port, call: Call) -> None:
    nearest = _NEAREST.get(call.name, _EACH_FRAME.format("statsmodels"))
    raise UnportableError(f"{call.package}::{call.name} is not ported.", nearest)


def _complete(port: Port, call: Call) -> None:
    """Written only where the script keeps the result under a name."""
    imputations, action = call.arguments["data"], call.arguments.get("action", 1)
    known = isinstance(imputations, Earlier) and imputations.id in port.sources
    if not (known and (wanted := port.name_for(call))):
        return
    imps = port.sources[imputations.id].name
    value: object
    if action == "long":
        value = method(imps, "long", include=call.arguments.get("include") or None)
    elif isinstance(action, int):
        value = source("{}[{}]", imps, action - 1) if action else source("{}.data", imps)
    elif action == "all":
        value = invoke("list", imps)
    else:
        raise UnportableError(f"The layout {action!r} is not ported.", "Reshape imps.long().")
    port.program.add(wanted, "completed", value, call.line)


def _describe_gaps(port: Port, call: Call) -> None:
    frame = next(iter(call.arguments.values()))
    if isinstance(frame, pd.DataFrame):
        data = port.program.data(frame.rename(columns=str), call.label, call.line)
        name = "flux" if call.name == "flux" else "patterns"
        value = invoke(f"pi.diagnostics.{name}", data)
        port.program.show(step := port.program.add(port.name_for(call), name, value, call.line))
        port.program.evaluate(step, port.own)


_PORTERS: dict[str, Callable[[Port, Call], None]] = {
    "mice": mice.mice,
    "mice.mids": mice.resume,
    "mids": mice.bind,
    "quickpred": mice.quickpred,
    "complete.mids": _complete,
    "plain": _describe_gaps,
    "amelia": amelia.amelia,
    "ameliabind": amelia.bind,
    "prepared": schafer.prepare,
    "em": schafer.estimate,
    "value": schafer.likelihood,
    "frames": reworked.rework,
    "design": designs.design,
    "with": pooling.each_imputation,
    "pooled": pooling.pool,
    "summary.mipo": pooling.summarise,
    "pool.r.squared": pooling.r_squared,
    **dict.fromkeys(["D1", "D2", "D3"], pooling.joint_test),
}
